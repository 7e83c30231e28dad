// RUN: oarlock opt %s --peel-loops | FileCheck %s
module attributes {oar.level = "kernels"} {

// The other iterations start with a constant tag. The result's tag is the first loop's, which may not run at all.
// CHECK-LABEL: func.func @settles
// CHECK:         %[[SECOND:.+]] = arith.select
// CHECK-NEXT:    %[[FIRST:.+]]:2 = scf.for {{.+}} to %[[SECOND]] step
// CHECK-NOT:       "oar.poll"
// CHECK:         %[[SETTLED:.+]] = arith.constant true
// CHECK-NEXT:    %[[REST:.+]]:2 = scf.for {{.+}} = %[[SECOND]] to {{.+}} = %[[SETTLED]], {{.+}} = %[[FIRST]]#1)
// CHECK-NEXT:      "oar.poll"
// CHECK:         return %[[FIRST]]#0, %[[REST]]#1
func.func @settles(%n: i64, %start: i1) -> (i1, i64) {
  %one = arith.constant 1 : i64
  %true = arith.constant true
  %0:2 = scf.for %i = %one to %n step %one iter_args(%tag = %start, %total = %n) -> (i1, i64) : i64 {
    "oar.poll"() : () -> ()
    %next = arith.addi %total, %i : i64
    scf.yield %true, %next : i1, i64
  }
  return %0#0, %0#1 : i1, i64
}

// CHECK-LABEL: func.func @keeps_changing
// CHECK:         scf.for
// CHECK-NOT:     scf.for
func.func @keeps_changing(%n: i64) -> i64 {
  %one = arith.constant 1 : i64
  %0 = scf.for %i = %one to %n step %one iter_args(%total = %n) -> (i64) : i64 {
    "oar.poll"() : () -> ()
    %next = arith.addi %total, %i : i64
    scf.yield %next : i64
  }
  return %0 : i64
}
}
