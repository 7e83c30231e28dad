// RUN: oarlock opt %s --form-kernels --plan-buffers | oarlock opt --emit-cpu-kernels | FileCheck %s

// Neither few rows by a transposed matrix nor a small product copies an operand.
// CHECK-NOT: pack_
// CHECK:     call @"dot_tile
// CHECK-NOT: pack_
// CHECK:     call @"outer_tile
// CHECK-NOT: pack_
func.func @layers(%x: tensor<4x512xf32>, %w: tensor<64x512xf32>, %v: tensor<64x10xf32>) -> tensor<4x10xf32> {
  %t = "oar.transpose"(%w) {axes = array<i64: 1, 0>} : (tensor<64x512xf32>) -> tensor<512x64xf32>
  %h = "oar.matmul"(%x, %t) : (tensor<4x512xf32>, tensor<512x64xf32>) -> tensor<4x64xf32>
  %y = "oar.matmul"(%h, %v) : (tensor<4x64xf32>, tensor<64x10xf32>) -> tensor<4x10xf32>
  return %y : tensor<4x10xf32>
}
