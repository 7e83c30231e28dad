// RUN: oarlock opt %s --strip-mine-loops | FileCheck %s
module attributes {oar.level = "kernels"} {

// CHECK-LABEL: func.func @scalars
// CHECK:         arith.constant 4096
// CHECK:         %[[RESULT:.+]] = scf.for %[[FIRST:[^ ]+]] = {{.+}} iter_args(%[[TOTAL:[^ ]+]] =
// CHECK:           "oar.poll_iterations"
// CHECK-NEXT:      %[[END:.+]] = arith.addi %[[FIRST]],
// CHECK-NEXT:      scf.for {{.+}} = %[[FIRST]] to %[[END]] {{.+}} = %[[TOTAL]])
// CHECK-NOT:         "oar.poll"
// CHECK:         return %[[RESULT]]
func.func @scalars(%n: i64) -> i64 {
  %one = arith.constant 1 : i64
  %0 = scf.for %i = %one to %n step %one iter_args(%total = %n) -> (i64) : i64 {
    "oar.poll"() : () -> ()
    %next = arith.addi %total, %i : i64
    scf.yield %next : i64
  }
  return %0 : i64
}

// One iteration may take any time, so each of them polls.
// CHECK-LABEL: func.func @calls
// CHECK:         scf.for
// CHECK-NEXT:      "oar.poll"()
// CHECK-NEXT:      call @scalars
func.func @calls(%n: i64) {
  %one = arith.constant 1 : i64
  scf.for %i = %one to %n step %one : i64 {
    "oar.poll"() : () -> ()
    %0 = func.call @scalars(%i) : (i64) -> i64
  }
  return
}
}
