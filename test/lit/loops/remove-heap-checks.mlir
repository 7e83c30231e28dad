// RUN: oarlock opt %s --remove-heap-checks | FileCheck %s
// The codes 131074 and 262146 are those of vectors with rows of 8 and 16 bytes.
module attributes {oar.level = "kernels"} {

// A check in a branch says nothing after it.
// CHECK-LABEL: func.func @layouts
// CHECK-NEXT:    "oar.object_new"
// CHECK-NEXT:    "oar.object_expect"(%arg0) {code = 131074
// CHECK-NEXT:    scf.if
// CHECK-NEXT:      "oar.object_expect"(%arg0) {code = 262146
// CHECK-NEXT:    {{^ *[}]$}}
// CHECK-NEXT:    "oar.object_expect"(%arg0) {code = 262146
// CHECK-NEXT:    return
func.func @layouts(%v: i64, %c: i1) {
  %new = "oar.object_new"() {code = 131074} : () -> i64
  "oar.object_expect"(%new) {code = 131074} : (i64) -> ()
  "oar.object_expect"(%v) {code = 131074} : (i64) -> ()
  scf.if %c {
    "oar.object_expect"(%v) {code = 131074} : (i64) -> ()
    "oar.object_expect"(%v) {code = 262146} : (i64) -> ()
  }
  "oar.object_expect"(%v) {code = 262146} : (i64) -> ()
  return
}

// Only a vector of the same layout can be the same vector.
// CHECK-LABEL: func.func @counts_up_to_the_length
// CHECK:         scf.for
// CHECK-NEXT:      "oar.rows_remove"
// CHECK-NEXT:      "oar.object_load"
// CHECK-NEXT:    {{^ *[}]$}}
func.func @counts_up_to_the_length(%v: i64, %other: i64) {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  "oar.object_expect"(%v) {code = 131074} : (i64) -> ()
  %n = "oar.object_load"(%v) {code = 131074, offset = 8} : (i64) -> i64
  scf.for %i = %zero to %n step %one : i64 {
    "oar.rows_remove"(%other, %zero, %one) {code = 262146} : (i64, i64, i64) -> ()
    %now = "oar.object_load"(%v) {code = 131074, offset = 8} : (i64) -> i64
    %at = "oar.check_index"(%i, %now) {axis = 0, wraps = 1} : (i64, i64) -> i64
    "oar.row_check"(%v, %at) {code = 131074} : (i64, i64) -> ()
  }
  return
}

// The callee runs after the check in one iteration, and so before it in the next.
// CHECK-LABEL: func.func @shortened_by_a_callee
// CHECK:         "oar.row_check"
// CHECK-NEXT:    scf.for
// CHECK-NEXT:      "oar.row_check"
func.func @shortened_by_a_callee(%v: i64, %other: i64, %at: i64) {
  %one = arith.constant 1 : i64
  "oar.object_expect"(%v) {code = 131074} : (i64) -> ()
  "oar.row_check"(%v, %at) {code = 131074} : (i64, i64) -> ()
  scf.for %i = %one to %at step %one : i64 {
    "oar.row_check"(%v, %at) {code = 131074} : (i64, i64) -> ()
    func.call @shorten(%other, %one) : (i64, i64) -> ()
  }
  return
}

func.func private @shorten(%v: i64, %n: i64) attributes {oar.callee} {
  "oar.rows_remove"(%v, %n, %n) {code = 131074} : (i64, i64, i64) -> ()
  return
}
}
