// RUN: oarlock opt --load-passes %S/passes.py --print-pdl two_swaps | FileCheck %s --check-prefix=PDL
// RUN: oarlock opt --load-passes %S/passes.py --two_swaps %s | FileCheck %s
// The spec and the written attribute are tests in the PDL itself.
// PDL:      %[[TYPE:.+]] = type : tensor<2x2x2xf32>
// PDL-NEXT: %[[X:.+]] = operand : %[[TYPE]]
// PDL-NEXT: %[[AXES:.+]] = attribute = array<i64: 0, 2, 1>
// PDL:      operation "oar.transpose"(%[[X]] : !pdl.value) {"axes" = %[[AXES]]}
!t = tensor<2x2x2xf32>
!wide = tensor<2x2x2xf64>

// CHECK-LABEL: func.func @fits
// CHECK-NEXT:    return %arg0
func.func @fits(%x: !t) -> !t {
  %0 = "oar.transpose"(%x) {axes = array<i64: 0, 2, 1>} : (!t) -> !t
  %1 = "oar.transpose"(%0) {axes = array<i64: 0, 2, 1>} : (!t) -> !t
  return %1 : !t
}

// CHECK-LABEL:   func.func @other_dtype
// CHECK-COUNT-2:   "oar.transpose"
func.func @other_dtype(%x: !wide) -> !wide {
  %0 = "oar.transpose"(%x) {axes = array<i64: 0, 2, 1>} : (!wide) -> !wide
  %1 = "oar.transpose"(%0) {axes = array<i64: 0, 2, 1>} : (!wide) -> !wide
  return %1 : !wide
}

// CHECK-LABEL:   func.func @other_axes
// CHECK-COUNT-2:   "oar.transpose"
func.func @other_axes(%x: !t) -> !t {
  %0 = "oar.transpose"(%x) {axes = array<i64: 1, 0, 2>} : (!t) -> !t
  %1 = "oar.transpose"(%0) {axes = array<i64: 1, 0, 2>} : (!t) -> !t
  return %1 : !t
}
