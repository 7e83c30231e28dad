// RUN: oarlock opt --load-passes %S/passes.py --print-pdl add_first | FileCheck %s --check-prefix=PDL
// RUN: oarlock opt --load-passes %S/passes.py --add_first %s | FileCheck %s
// Conditions are the pattern's constraint, and a mapped attribute comes from a callback.
// PDL:      apply_native_constraint "add_first.admit"
// PDL:      %[[AXES:.+]] = apply_native_rewrite "add_first.transpose1.axes"
// PDL:      operation "oar.transpose"({{.*}}) {"axes" = %[[AXES]]}
!even = tensor<2x2x2xf32>
!odd = tensor<3x3x3xf32>

// CHECK-LABEL: func.func @holds
// CHECK-NEXT:    %[[SUM:.+]] = "oar.add"(%arg0, %arg1)
// CHECK-NEXT:    "oar.transpose"(%[[SUM]]) {axes = array<i64: 2, 0, 1>}
func.func @holds(%a: !even, %b: !even) -> !even {
  %0 = "oar.transpose"(%a) {axes = array<i64: 2, 0, 1>} : (!even) -> !even
  %1 = "oar.transpose"(%b) {axes = array<i64: 2, 0, 1>} : (!even) -> !even
  %2 = "oar.add"(%0, %1) : (!even, !even) -> !even
  return %2 : !even
}

// CHECK-LABEL:   func.func @axes_differ
// CHECK-COUNT-2:   "oar.transpose"
func.func @axes_differ(%a: !even, %b: !even) -> !even {
  %0 = "oar.transpose"(%a) {axes = array<i64: 2, 0, 1>} : (!even) -> !even
  %1 = "oar.transpose"(%b) {axes = array<i64: 1, 2, 0>} : (!even) -> !even
  %2 = "oar.add"(%0, %1) : (!even, !even) -> !even
  return %2 : !even
}

// CHECK-LABEL:   func.func @size_is_odd
// CHECK-COUNT-2:   "oar.transpose"
func.func @size_is_odd(%a: !odd, %b: !odd) -> !odd {
  %0 = "oar.transpose"(%a) {axes = array<i64: 2, 0, 1>} : (!odd) -> !odd
  %1 = "oar.transpose"(%b) {axes = array<i64: 2, 0, 1>} : (!odd) -> !odd
  %2 = "oar.add"(%0, %1) : (!odd, !odd) -> !odd
  return %2 : !odd
}
