// RUN: oarlock opt %s --form-kernels --plan-buffers --emit-cpu-kernels --target avx2 | FileCheck %s -DLANES=8 -DWIDE=32
// RUN: oarlock opt %s --form-kernels --plan-buffers --emit-cpu-kernels --target avx512 | FileCheck %s -DLANES=16 -DWIDE=64
// RUN: oarlock opt %s --form-kernels --plan-buffers --emit-cpu-kernels --target neon | FileCheck %s -DLANES=4 -DWIDE=16

// Four registers accumulate, a masked loop takes the rest, and rows are shared between threads.
// CHECK-LABEL: func.func private @run_kernel_0_part
// CHECK:         math.fma {{.+}} : vector<[[WIDE]]xf32>
// CHECK:         llvm.intr.masked.load {{.+}} -> vector<[[LANES]]xf32>
// CHECK-LABEL: func.func private @run_kernel_0(
// CHECK:         call @oar_parallel
func.func @row_dots(%a: tensor<?x201xf32>, %b: tensor<201xf32>) -> tensor<?xf32> {
  %r = "oar.matmul"(%a, %b) : (tensor<?x201xf32>, tensor<201xf32>) -> tensor<?xf32>
  return %r : tensor<?xf32>
}
