// RUN: oarlock opt %s --remove-counter-checks | FileCheck %s
module attributes {oar.level = "kernels"} {

// CHECK-LABEL: func.func @counts_from_a_length
// CHECK-NOT:     "oar.check"
// CHECK:         return
func.func @counts_from_a_length(%n: i64) -> i64 {
  %one = arith.constant 1 : i64
  %length = "oar.size"(%n) : (i64) -> i64
  %0 = scf.for %i = %one to %n step %one iter_args(%count = %length) -> (i64) : i64 {
    %failed = "oar.fails"(%count, %one, %one) {op = "py_add", test = 0} : (i64, i64, i64) -> i1
    "oar.check"(%failed) {error = "OverflowError", message = "", values = array<i64>} : (i1) -> ()
    %next = arith.addi %one, %count : i64
    scf.yield %next : i64
  }
  return %0 : i64
}

// An argument may start next to the limit.
// CHECK-LABEL: func.func @counts_from_an_argument
// CHECK:         "oar.check"
func.func @counts_from_an_argument(%n: i64) -> i64 {
  %one = arith.constant 1 : i64
  %0 = scf.for %i = %one to %n step %one iter_args(%count = %n) -> (i64) : i64 {
    %failed = "oar.fails"(%count, %one, %one) {op = "py_add", test = 0} : (i64, i64, i64) -> i1
    "oar.check"(%failed) {error = "OverflowError", message = "", values = array<i64>} : (i1) -> ()
    %next = arith.addi %one, %count : i64
    scf.yield %next : i64
  }
  return %0 : i64
}

// The checked step is short, but the value that goes round the loop doubles.
// CHECK-LABEL: func.func @doubles
// CHECK:         "oar.check"
func.func @doubles(%n: i64) -> i64 {
  %one = arith.constant 1 : i64
  %0 = scf.for %i = %one to %n step %one iter_args(%count = %one) -> (i64) : i64 {
    %failed = "oar.fails"(%count, %one, %one) {op = "py_add", test = 0} : (i64, i64, i64) -> i1
    "oar.check"(%failed) {error = "OverflowError", message = "", values = array<i64>} : (i1) -> ()
    %next = arith.addi %count, %count : i64
    scf.yield %next : i64
  }
  return %0 : i64
}
}
