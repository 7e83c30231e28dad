// RUN: oarlock opt %s --plan-buffers | FileCheck %s
module attributes {oar.level = "kernels"} {

// CHECK-LABEL: func.func @borrows
// CHECK-NEXT:    "oar.box_borrow"
// CHECK-NOT:     "oar.release"
func.func @borrows(%box: i64, %at: i64) -> f64 {
  %buffer = "oar.box_buffer"(%box) {code = 16399} : (i64) -> !oar.buffer<f64>
  %x = "oar.load"(%buffer, %at) : (!oar.buffer<f64>, i64) -> f64
  %new = "oar.object_new"() {code = 1} : () -> i64
  return %x : f64
}

// The collection that may free the box comes after the load in one iteration, and so before it in the next.
// CHECK-LABEL: func.func @outlives_a_collection
// CHECK-NEXT:    %[[BUFFER:.+]] = "oar.box_buffer"
// CHECK:         "oar.object_new"
// CHECK-NEXT:    {{^ *[}]$}}
// CHECK-NEXT:    "oar.release"(%[[BUFFER]])
func.func @outlives_a_collection(%box: i64, %n: i64) {
  %buffer = "oar.box_buffer"(%box) {code = 16399} : (i64) -> !oar.buffer<f64>
  scf.for %i = %n to %n step %n : i64 {
    %x = "oar.load"(%buffer, %i) : (!oar.buffer<f64>, i64) -> f64
    %new = "oar.object_new"() {code = 1} : () -> i64
  }
  return
}

// CHECK-LABEL: func.func @a_boxed_buffer_stays_off_the_stack
// CHECK:         "oar.alloc"
func.func @a_boxed_buffer_stays_off_the_stack(%box: i64) {
  %two = arith.constant 2 : i64
  %buffer = "oar.alloc"(%two) : (i64) -> !oar.buffer<f64>
  "oar.box_hold"(%box, %buffer) {code = 16399} : (i64, !oar.buffer<f64>) -> ()
  return
}
}
