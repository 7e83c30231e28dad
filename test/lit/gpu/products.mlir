// RUN: oarlock opt %s --form-kernels --plan-buffers --emit-gpu-kernels | FileCheck %s
// RUN: oarlock compile %S/sources.py:dense_layer --input 'f32[200,300]' --input 'f32[300,100]' --emit=ptx \
// RUN:   | FileCheck %s --check-prefix=SINGLE --implicit-check-not=mma --implicit-check-not=.entry
// RUN: oarlock compile %S/sources.py:dense_layer --input 'f16[200,300]' --input 'f16[300,100]' --emit=ptx \
// RUN:   | FileCheck %s --check-prefix=HALF

// A large product goes to cuBLAS if that is installed, and otherwise to tiles on tensor cores.
// CHECK:       gpu.func @kernel_0_launch_0
// CHECK:         nvvm.wmma.load
// CHECK:         nvvm.wmma.mma
// CHECK-COUNT-2: gpu.barrier
// CHECK:         nvvm.wmma.store
// CHECK:       func.func private @run_kernel_0
// CHECK:         call @cublasGemmStridedBatchedEx
// CHECK:         call @cuda_launch

// float32 stays off the tensor cores, and the epilogue is in the same kernel.
// SINGLE:      .entry kernel_0_launch_0
// SINGLE-DAG:  ld.shared.v4.b32
// SINGLE-DAG:  fma.rn.f32
// SINGLE-DAG:  st.global.v4.b32

// HALF-DAG:    ld.global.v4.b32
// HALF-DAG:    wmma.load.a.sync.aligned.row.m16n16k16.shared.f16
// HALF-DAG:    wmma.mma.sync.aligned.row.row.m16n16k16.f32.f32
func.func @halves(%a: tensor<1024x1024xf16>) -> tensor<1024x1024xf16> attributes {oar.gpu} {
  %r = "oar.matmul"(%a, %a) : (tensor<1024x1024xf16>, tensor<1024x1024xf16>) -> tensor<1024x1024xf16>
  return %r : tensor<1024x1024xf16>
}
