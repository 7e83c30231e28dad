// RUN: oarlock opt --load-passes %S/passes.py --print-pdl fixed_products | FileCheck %s --check-prefix=PDL
// RUN: oarlock opt --load-passes %S/passes.py --fixed_products %s | FileCheck %s
// One pattern has two roots, and replaces both.
// PDL:      %[[FIRST:.+]] = operation "oar.matmul"(%[[X:[0-9]+]],
// PDL:      %[[SECOND:.+]] = operation "oar.matmul"(%[[X]],
// PDL:      rewrite
// PDL:        operation "oar.concat"
// PDL:        operation "oar.matmul"
// PDL-COUNT-2: operation "oar.slice"
// PDL:        replace %[[SECOND]]
// PDL-NEXT:   replace %[[FIRST]]
!x = tensor<4x4xf32>
!u = tensor<4x2xf32>
!v = tensor<4x3xf32>

// The first product's user moves below the second's operand.
// CHECK-LABEL: func.func @user_between_the_outputs
// CHECK-NEXT:    %[[V:.+]] = "oar.exp"(%arg2)
// CHECK-NEXT:    %[[JOINED:.+]] = "oar.concat"(%arg1, %[[V]])
// CHECK-NEXT:    %[[BOTH:.+]] = "oar.matmul"(%arg0, %[[JOINED]])
// CHECK-NEXT:    %[[LEFT:.+]] = "oar.slice"(%[[BOTH]]) {{.*}} ends = array<i64: 2>, starts = array<i64: 0>
// CHECK-NEXT:    %[[RIGHT:.+]] = "oar.slice"(%[[BOTH]]) {{.*}} ends = array<i64: 5>, starts = array<i64: 2>
// CHECK-NEXT:    %[[USED:.+]] = "oar.tanh"(%[[LEFT]])
// CHECK-NEXT:    return %[[USED]], %[[RIGHT]]
func.func @user_between_the_outputs(%x: !x, %u: !u, %v: !v) -> (!u, !v) {
  %0 = "oar.matmul"(%x, %u) : (!x, !u) -> !u
  %1 = "oar.tanh"(%0) : (!u) -> !u
  %2 = "oar.exp"(%v) : (!v) -> !v
  %3 = "oar.matmul"(%x, %2) : (!x, !v) -> !v
  return %1, %3 : !u, !v
}

// CHECK-LABEL: func.func @one_feeds_the_other
// CHECK-NOT:     "oar.concat"
func.func @one_feeds_the_other(%x: !x, %u: !u, %v: !v) -> !u {
  %0 = "oar.matmul"(%x, %v) : (!x, !v) -> !v
  %1 = "oar.slice"(%0) {axes = array<i64: 1>, starts = array<i64: 0>, ends = array<i64: 2>, steps = array<i64: 1>} : (!v) -> !u
  %2 = "oar.matmul"(%x, %1) : (!x, !u) -> !u
  return %2 : !u
}
