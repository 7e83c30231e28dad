// RUN: oarlock opt %s --parallelise-loops | FileCheck %s
!ints = !oar.buffer<i64>
module attributes {oar.level = "kernels"} {

// One kernel looks for a bad index, and a second adds. The loop runs only if they have not done its work.
// CHECK-LABEL: func.func @histogram
// CHECK-SAME:    (%[[COUNTS:[^:]+]]:
// CHECK:         %[[IS_DONE:.+]] = scf.if
// CHECK:           %[[CELL:.+]] = "oar.alloc"
// CHECK-NEXT:      call @kernel_0(%[[CELL]],
// CHECK:           %[[FAILS:.+]] = "oar.load"(%[[CELL]],
// CHECK:           scf.if %[[FAILS]]
// CHECK:           } else {
// CHECK-NEXT:        call @kernel_1(%[[COUNTS]],
// CHECK:         } else {
// CHECK-NEXT:      scf.for
// CHECK:             "oar.check_index"
// CHECK:           } {oar.fallback}
func.func @histogram(%counts: !ints, %bins: i64, %items: !ints, %n: i64) {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  scf.for %i = %zero to %n step %one : i64 {
    %item = "oar.load"(%items, %i) {alias_class = 0} : (!ints, i64) -> i64
    %bin = "oar.check_index"(%item, %bins) {axis = 0, wraps = 1} : (i64, i64) -> i64
    %old = "oar.load"(%counts, %bin) {alias_class = 1} : (!ints, i64) -> i64
    %new = "oar.add"(%old, %one) : (i64, i64) -> i64
    "oar.store"(%counts, %bin, %new) {alias_class = 1} : (!ints, i64, i64) -> ()
  }
  return
}

// Each iteration reads what the one before it has stored.
// CHECK-LABEL: func.func @recurrence
// CHECK-NOT:     call
// CHECK:         return
func.func @recurrence(%x: !ints, %n: i64) {
  %one = arith.constant 1 : i64
  scf.for %i = %one to %n step %one : i64 {
    %old = "oar.load"(%x, %i) {alias_class = 1} : (!ints, i64) -> i64
    %next = arith.addi %i, %one : i64
    "oar.store"(%x, %next, %old) {alias_class = 1} : (!ints, i64, i64) -> ()
  }
  return
}

// Two iterations may pick one element, and the second must square what the first has left.
// CHECK-LABEL: func.func @order_matters
// CHECK-NOT:     call
// CHECK:         return
func.func @order_matters(%x: !ints, %items: !ints, %n: i64) {
  %one = arith.constant 1 : i64
  scf.for %i = %one to %n step %one : i64 {
    %at = "oar.load"(%items, %i) {alias_class = 0} : (!ints, i64) -> i64
    %old = "oar.load"(%x, %at) {alias_class = 1} : (!ints, i64) -> i64
    %new = "oar.multiply"(%old, %old) : (i64, i64) -> i64
    "oar.store"(%x, %at, %new) {alias_class = 1} : (!ints, i64, i64) -> ()
  }
  return
}
}
