// RUN: oarlock opt %s --unroll-short-loops | FileCheck %s
// CHECK: #llvm.loop_unroll<full = true>
module attributes {oar.level = "kernels"} {

// The outer loop is short too, once the inner one is straight code.
// CHECK-LABEL:   func.func @neighbours
// CHECK-NOT:       "oar.poll"
// CHECK-COUNT-2:   } {loop_annotation
func.func @neighbours(%x: !oar.buffer<i64>) {
  %one = arith.constant 1 : i64
  %four = arith.constant 4 : i64
  scf.for %i = %one to %four step %one : i64 {
    "oar.poll"() : () -> ()
    scf.for %j = %one to %four step %one : i64 {
      "oar.poll"() : () -> ()
      "oar.store"(%x, %i, %j) : (!oar.buffer<i64>, i64, i64) -> ()
    }
  }
  return
}

// CHECK-LABEL:   func.func @holds_a_long_loop
// CHECK-COUNT-2:   "oar.poll"
// CHECK-NOT:       loop_annotation
func.func @holds_a_long_loop(%x: !oar.buffer<i64>, %n: i64) {
  %one = arith.constant 1 : i64
  %four = arith.constant 4 : i64
  scf.for %i = %one to %four step %one : i64 {
    "oar.poll"() : () -> ()
    scf.for %j = %one to %n step %one : i64 {
      "oar.poll"() : () -> ()
      "oar.store"(%x, %i, %j) : (!oar.buffer<i64>, i64, i64) -> ()
    }
  }
  return
}
}
