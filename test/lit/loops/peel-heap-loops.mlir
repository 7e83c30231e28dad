// RUN: oarlock opt %s --strip-mine-loops --peel-heap-loops | FileCheck %s
module attributes {oar.level = "kernels"} {

// CHECK-LABEL: func.func @reads_one_object
// CHECK:         scf.for %[[FIRST:[^ ]+]] = {{.+}} iter_args(%[[START:[^ ]+]] =
// CHECK:           "oar.poll_iterations"
// CHECK:           %[[FIELD:.+]] = "oar.object_load"
// CHECK-NEXT:      %[[SUM:.+]] = arith.addi %[[START]], %[[FIELD]]
// CHECK-NEXT:      %[[SECOND:.+]] = arith.addi %[[FIRST]], %c1
// CHECK-NEXT:      scf.for %{{[^ ]+}} = %[[SECOND]] {{.+}} = %[[SUM]])
// CHECK-NEXT:        "oar.object_load"
func.func @reads_one_object(%record: i64, %n: i64) -> i64 {
  %one = arith.constant 1 : i64
  %total = scf.for %i = %one to %n step %one iter_args(%sum = %n) -> i64 : i64 {
    "oar.poll"() : () -> ()
    %field = "oar.object_load"(%record) {code = 131073, offset = 8} : (i64) -> i64
    %more = arith.addi %sum, %field : i64
    scf.yield %more : i64
  }
  return %total : i64
}

// CHECK-LABEL: func.func @follows_a_chain
// CHECK:         "oar.object_load"
// CHECK-NOT:     "oar.object_load"
func.func @follows_a_chain(%record: i64, %n: i64) -> i64 {
  %one = arith.constant 1 : i64
  %last = scf.for %i = %one to %n step %one iter_args(%node = %record) -> i64 : i64 {
    "oar.poll"() : () -> ()
    %next = "oar.object_load"(%node) {code = 131077, offset = 8} : (i64) -> i64
    scf.yield %next : i64
  }
  return %last : i64
}
}
