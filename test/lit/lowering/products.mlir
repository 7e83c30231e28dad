// RUN: split-file %s %t
// RUN: oarlock opt %t/windows.mlir --form-kernels | FileCheck %s --check-prefix=WINDOWS
// RUN: oarlock opt %t/heads.mlir --form-kernels | FileCheck %s --check-prefix=HEADS
// RUN: oarlock opt %t/long.mlir --form-kernels | FileCheck %s --check-prefix=LONG

// A convolution reads its windows from the signal: the result is its only allocation.
// WINDOWS:     "oar.alloc"
// WINDOWS-NOT: "oar.alloc"
// WINDOWS:     func.func private @kernel_0
// WINDOWS:     %[[P:.+]] = "oar.product"
// WINDOWS:     "oar.tanh"(%[[P]])
// WINDOWS-NOT: func.func
//--- windows.mlir
func.func @convolve(%x: tensor<50x16xf32>, %w: tensor<48x8xf32>) -> tensor<48x8xf32> {
  %v = "oar.windows"(%x) {axis = 0 : i64, sizes = array<i64: 3>} : (tensor<50x16xf32>) -> tensor<48x16x3xf32>
  %r = "oar.reshape"(%v) {shape = array<i64: 48, 48>} : (tensor<48x16x3xf32>) -> tensor<48x48xf32>
  %p = "oar.matmul"(%r, %w) : (tensor<48x48xf32>, tensor<48x8xf32>) -> tensor<48x8xf32>
  %t = "oar.tanh"(%p) : (tensor<48x8xf32>) -> tensor<48x8xf32>
  return %t : tensor<48x8xf32>
}

// Attention's heads are joined as the product is stored.
// HEADS:     call @kernel_0
// HEADS-NOT: call
// HEADS:     "oar.product"
//--- heads.mlir
func.func @join(%w: tensor<4x30x30xf32>, %v: tensor<4x30x16xf32>) -> tensor<30x64xf32> {
  %p = "oar.matmul"(%w, %v) : (tensor<4x30x30xf32>, tensor<4x30x16xf32>) -> tensor<4x30x16xf32>
  %t = "oar.transpose"(%p) {axes = array<i64: 1, 0, 2>} : (tensor<4x30x16xf32>) -> tensor<30x4x16xf32>
  %r = "oar.reshape"(%t) {shape = array<i64: 30, 64>} : (tensor<30x4x16xf32>) -> tensor<30x64xf32>
  return %r : tensor<30x64xf32>
}

// A long sum with a small result is made in parts, which a second kernel adds up.
// LONG: "oar.product"
// LONG: func.func private @kernel_1
// LONG: "oar.fold"
//--- long.mlir
func.func @gram(%a: tensor<8x100000xf32>, %b: tensor<100000x8xf32>) -> tensor<8x8xf32> {
  %p = "oar.matmul"(%a, %b) : (tensor<8x100000xf32>, tensor<100000x8xf32>) -> tensor<8x8xf32>
  return %p : tensor<8x8xf32>
}
