// RUN: oarlock opt --load-passes %S/passes.py --print-pdl mixed_spellings | FileCheck %s --check-prefix=PDL
// RUN: oarlock opt --load-passes %S/passes.py --mixed_spellings %s | FileCheck %s
// A NumPy operator and PaddlePaddle's `elementwise_add` are one op, and `sum` is `add_n`.
// PDL:      %[[INNER:.+]] = operation "oar.add"
// PDL-NEXT: %[[SUM:.+]] = result 0 of %[[INNER]]
// PDL:      %[[OUTER:.+]] = operation "oar.add"(%[[SUM]],
// PDL:      rewrite %[[OUTER]]
// PDL:        operation "oar.add_n"
// PDL:        replace %[[OUTER]]
// PDL-NEXT:   erase %[[INNER]]
!t = tensor<4xf32>

// CHECK-LABEL: func.func @chain
// CHECK-SAME:    (%[[A:[^:]+]]: {{[^,]+}}, %[[B:[^:]+]]: {{[^,]+}}, %[[C:[^:]+]]:
// CHECK-NEXT:    %[[R:.+]] = "oar.add_n"(%[[A]], %[[B]], %[[C]])
// CHECK-NEXT:    return %[[R]] :
func.func @chain(%a: !t, %b: !t, %c: !t) -> !t {
  %0 = "oar.add"(%a, %b) : (!t, !t) -> !t
  %1 = "oar.add"(%0, %c) : (!t, !t) -> !t
  return %1 : !t
}

// CHECK-LABEL: func.func @middle_has_another_user
// CHECK-NEXT:    "oar.add"
// CHECK-NEXT:    "oar.add"
func.func @middle_has_another_user(%a: !t, %b: !t, %c: !t) -> (!t, !t) {
  %0 = "oar.add"(%a, %b) : (!t, !t) -> !t
  %1 = "oar.add"(%0, %c) : (!t, !t) -> !t
  return %0, %1 : !t, !t
}
