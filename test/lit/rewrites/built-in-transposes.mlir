// RUN: oarlock opt %s --merge-transposes | FileCheck %s --check-prefixes=CHECK,MERGE,UNFOLDED
// RUN: oarlock opt %s --fold-transposes-into-products | FileCheck %s --check-prefixes=CHECK,UNMERGED,FOLD
// RUN: oarlock opt %s --simplify | FileCheck %s --check-prefixes=CHECK,MERGE,FOLD
!cube = tensor<2x2x2xf32>
!square = tensor<3x3xf32>

// CHECK-LABEL:      func.func @chained
// MERGE-NEXT:         %[[R:.+]] = "oar.transpose"(%arg0) {axes = array<i64: 1, 2, 0>}
// MERGE-NEXT:         return %[[R]]
// UNMERGED-COUNT-2:   "oar.transpose"
func.func @chained(%x: !cube) -> !cube {
  %0 = "oar.transpose"(%x) {axes = array<i64: 1, 0, 2>} : (!cube) -> !cube
  %1 = "oar.transpose"(%0) {axes = array<i64: 0, 2, 1>} : (!cube) -> !cube
  return %1 : !cube
}

// CHECK-LABEL:   func.func @around_a_product
// FOLD-NEXT:       %[[R:.+]] = "oar.matmul"(%arg1, %arg0)
// FOLD-NEXT:       return %[[R]]
// UNFOLDED:        "oar.matmul"
// UNFOLDED-NEXT:   "oar.transpose"
func.func @around_a_product(%a: !square, %b: !square) -> !square {
  %0 = "oar.transpose"(%a) {axes = array<i64: 1, 0>} : (!square) -> !square
  %1 = "oar.transpose"(%b) {axes = array<i64: 1, 0>} : (!square) -> !square
  %2 = "oar.matmul"(%0, %1) : (!square, !square) -> !square
  %3 = "oar.transpose"(%2) {axes = array<i64: 1, 0>} : (!square) -> !square
  return %3 : !square
}

// No operand is transposed, so folding would add a transpose.
// CHECK-LABEL: func.func @after_a_plain_product
// CHECK-NEXT:    "oar.matmul"(%arg0, %arg1)
// CHECK-NEXT:    "oar.transpose"
func.func @after_a_plain_product(%a: !square, %b: !square) -> !square {
  %0 = "oar.matmul"(%a, %b) : (!square, !square) -> !square
  %1 = "oar.transpose"(%0) {axes = array<i64: 1, 0>} : (!square) -> !square
  return %1 : !square
}
