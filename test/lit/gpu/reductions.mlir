// RUN: oarlock opt %s --form-kernels --plan-buffers --emit-gpu-kernels | FileCheck %s
// RUN: oarlock compile %S/sources.py:row_sums --input 'f32[5000,4096]' --emit=ptx | FileCheck %s --check-prefix=LONG
// RUN: oarlock compile %S/sources.py:row_sums --input 'f32[5000,200]' --emit=ptx | FileCheck %s --check-prefix=SHORT

// Many blocks each reduce a part, by shuffles and then shared memory. A second launch reduces the parts.
// CHECK:         llvm.mlir.global internal @kernel_0_launch_0_shared_0() {addr_space = 3
// CHECK:         gpu.func @kernel_0_launch_0
// CHECK-COUNT-5:   gpu.shuffle xor
// CHECK-COUNT-2:   gpu.barrier
// CHECK:         gpu.func @kernel_0_launch_1
// CHECK-NOT:     gpu.func

// LONG:          ld.global{{(.nc)?}}.v4.b32
// LONG-COUNT-5:  shfl.sync.bfly.b32
// LONG:          st.shared
// LONG:          bar.sync
// LONG:          ld.shared

// One warp takes a short row, and needs no barrier.
// SHORT-COUNT-5: shfl.sync.bfly.b32
// SHORT-NOT:     bar.sync
func.func @largest(%x: tensor<1000003xf32>) -> tensor<f32> attributes {oar.gpu} {
  %r = "oar.reduce_max"(%x) {axes = array<i64: 0>, keepdims = 0 : i64} : (tensor<1000003xf32>) -> tensor<f32>
  return %r : tensor<f32>
}
