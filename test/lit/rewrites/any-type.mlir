// RUN: oarlock opt --load-passes %S/passes.py --print-pdl any_transpose | FileCheck %s --check-prefix=PDL
// RUN: oarlock opt --load-passes %S/passes.py --any_transpose %s | FileCheck %s
// Without specs the operand has no type, and the unset `axes` is not mentioned.
// PDL:      %[[X:.+]] = operand{{$}}
// PDL:      operation "oar.transpose"(%[[X]] : !pdl.value) ->

// CHECK-LABEL: func.func @matrix
// CHECK-NEXT:    "oar.reduce_max"(%arg0) {axes = array<i64: 0, 1>
func.func @matrix(%x: tensor<2x3xf32>) -> tensor<f32> {
  %0 = "oar.transpose"(%x) {axes = array<i64: 1, 0>} : (tensor<2x3xf32>) -> tensor<3x2xf32>
  %1 = "oar.reduce_max"(%0) {axes = array<i64: 0, 1>, keepdims = 0} : (tensor<3x2xf32>) -> tensor<f32>
  return %1 : tensor<f32>
}

// CHECK-LABEL: func.func @other_rank_size_and_dtype
// CHECK-NEXT:    "oar.reduce_max"(%arg0) {axes = array<i64: 0, 1, 2>
func.func @other_rank_size_and_dtype(%x: tensor<?x3x5xi8>) -> tensor<i8> {
  %0 = "oar.transpose"(%x) {axes = array<i64: 1, 2, 0>} : (tensor<?x3x5xi8>) -> tensor<3x5x?xi8>
  %1 = "oar.reduce_max"(%0) {axes = array<i64: 0, 1, 2>, keepdims = 0} : (tensor<3x5x?xi8>) -> tensor<i8>
  return %1 : tensor<i8>
}
