// RUN: oarlock opt --load-passes %S/passes.py --print-pdl double_negation | FileCheck %s --check-prefix=PDL
// RUN: oarlock opt --load-passes %S/passes.py --double_negation %s | FileCheck %s
// A replacement that returns an input makes no op.
// PDL:      %[[X:.+]] = operand
// PDL:      rewrite %[[OUTER:.+]] {
// PDL-NOT:    = operation
// PDL:        replace %[[OUTER]] with(%[[X]] : !pdl.value)
!t = tensor<4xf32>

// CHECK-LABEL: func.func @one_of_three_is_left
// CHECK-NEXT:    %[[R:.+]] = "oar.negative"(%arg0)
// CHECK-NEXT:    return %[[R]] :
func.func @one_of_three_is_left(%x: !t) -> !t {
  %0 = "oar.negative"(%x) : (!t) -> !t
  %1 = "oar.negative"(%0) : (!t) -> !t
  %2 = "oar.negative"(%1) : (!t) -> !t
  return %2 : !t
}
