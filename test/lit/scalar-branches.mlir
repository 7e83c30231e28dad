// RUN: oarlock opt %s --form-kernels | FileCheck %s

// The overflow is tested before the condition, so that the only jump is one that is never taken.
// CHECK-LABEL: func.func @selects_past_a_check
// CHECK-SAME:    (%[[C:[^:]+]]: i1,
// CHECK:         with.overflow
// CHECK:         scf.if %{{[0-9]+}} {
// CHECK-NEXT:      scf.if %[[C]] {
// CHECK:         arith.select %[[C]]
func.func @selects_past_a_check(%c: i1, %n: i64) -> i64 {
  %0 = scf.if %c -> (i64) {
    %1 = "oar.py_mul"(%n, %n) : (i64, i64) -> i64
    scf.yield %1 : i64
  } else {
    scf.yield %n : i64
  }
  return %0 : i64
}

// CHECK-LABEL: func.func @a_counter_has_no_check
// CHECK-NOT:     with.overflow
// CHECK:         return
func.func @a_counter_has_no_check(%n: i64) -> i64 {
  %zero = "oar.constant"() {type = i64, value = dense<0> : tensor<i64>} : () -> i64
  %one = "oar.constant"() {type = i64, value = dense<1> : tensor<i64>} : () -> i64
  %0 = scf.for %i = %zero to %n step %one iter_args(%count = %zero) -> (i64) : i64 {
    %1 = "oar.py_add"(%count, %one) : (i64, i64) -> i64
    scf.yield %1 : i64
  }
  return %0 : i64
}
