// RUN: oarlock opt %s --select-branches | FileCheck %s
module attributes {oar.level = "kernels"} {

// The overflow is tested before the condition, so that the only jump is one that is never taken.
// CHECK-LABEL: func.func @selects_past_a_check
// CHECK-SAME:    (%[[C:[^:]+]]: i1, %[[N:[^:]+]]: i64
// CHECK-NEXT:    %[[FAILED:.+]] = "oar.fails"
// CHECK-NEXT:    scf.if %[[FAILED]] {
// CHECK-NEXT:      %[[TAKEN:.+]] = "oar.logical_not"(%[[C]])
// CHECK-NEXT:      "oar.check"(%[[TAKEN]])
// CHECK:         %[[SQUARE:.+]] = arith.muli
// CHECK-NEXT:    %[[RESULT:.+]] = "oar.where"(%[[C]], %[[N]], %[[SQUARE]])
// CHECK-NEXT:    return %[[RESULT]]
func.func @selects_past_a_check(%c: i1, %n: i64) -> i64 {
  %0 = scf.if %c -> (i64) {
    scf.yield %n : i64
  } else {
    %failed = "oar.fails"(%n, %n, %n) {op = "py_mul", test = 0} : (i64, i64, i64) -> i1
    "oar.check"(%failed) {error = "OverflowError", message = "", values = array<i64>} : (i1) -> ()
    %square = arith.muli %n, %n : i64
    scf.yield %square : i64
  }
  return %0 : i64
}

// The condition may be all that keeps a load within its array.
// CHECK-LABEL: func.func @loads
// CHECK-NEXT:    scf.if
// CHECK-NOT:     "oar.where"
func.func @loads(%c: i1, %n: i64, %x: !oar.buffer<i64>) -> i64 {
  %0 = scf.if %c -> (i64) {
    %at = arith.addi %n, %n : i64
    %loaded = "oar.load"(%x, %at) : (!oar.buffer<i64>, i64) -> i64
    scf.yield %loaded : i64
  } else {
    scf.yield %n : i64
  }
  return %0 : i64
}
}
