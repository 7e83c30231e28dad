// RUN: oarlock opt %s --hoist-checks | FileCheck %s
!floats = !oar.buffer<f64>
module attributes {oar.level = "kernels"} {

// The index is tested in the first and the last iteration. The loop that keeps the check runs if either fails.
// CHECK-LABEL: func.func @linear
// CHECK-SAME:    (%[[X:[^:]+]]: {{[^,]+}}, %[[SIZE:[^:]+]]: i64, %[[START:[^:]+]]: i64, %[[STOP:[^:]+]]: i64
// CHECK:         %[[FIRST:.+]] = "oar.greater_equal"(%[[START]], %[[SIZE]]) {unsigned = array<i64: 0, 1>}
// CHECK:         %[[BACK:.+]] = arith.constant -1
// CHECK:         %[[END:.+]] = arith.addi %[[BACK]], %[[STOP]]
// CHECK:         %[[LAST:.+]] = "oar.greater_equal"(%[[END]], %[[SIZE]]) {unsigned = array<i64: 0, 1>}
// CHECK:         %[[FAILS:.+]] = "oar.logical_or"(%[[FIRST]], %[[LAST]])
// CHECK:         %[[PASSES:.+]] = "oar.logical_not"(%[[FAILS]])
// CHECK:         scf.if %[[PASSES]] {
// CHECK-NEXT:      scf.for %[[I:[^ ]+]] =
// CHECK-NEXT:        "oar.store"(%[[X]], %[[I]],
// CHECK:         } else {
// CHECK-NEXT:      scf.for
// CHECK-NEXT:        "oar.check_index"
// CHECK:           } {oar.fallback}
func.func @linear(%x: !floats, %size: i64, %start: i64, %stop: i64, %value: f64) {
  %one = arith.constant 1 : i64
  scf.for %i = %start to %stop step %one : i64 {
    %at = "oar.check_index"(%i, %size) {axis = 0, wraps = 1} : (i64, i64) -> i64
    "oar.store"(%x, %at, %value) : (!floats, i64, f64) -> ()
  }
  return
}

// Constant bounds need no test and no second loop.
// CHECK-LABEL: func.func @constant
// CHECK-NOT:     {{scf.if|oar.check_index}}
// CHECK:         return
func.func @constant(%x: !floats, %value: f64) {
  %one = arith.constant 1 : i64
  %size = arith.constant 100 : i64
  scf.for %i = %one to %size step %one : i64 {
    %at = "oar.check_index"(%i, %size) {axis = 0, wraps = 0} : (i64, i64) -> i64
    "oar.store"(%x, %at, %value) : (!floats, i64, f64) -> ()
  }
  return
}

// A square can leave the array between two ends that are in it. So can a product that wraps, or a loaded index.
// CHECK-LABEL:   func.func @not_monotonic
// CHECK-NOT:       scf.if
// CHECK-COUNT-3:   "oar.check_index"
// CHECK-NOT:       scf.for
func.func @not_monotonic(%x: !oar.buffer<i64>, %size: i64, %start: i64, %stop: i64) {
  %one = arith.constant 1 : i64
  scf.for %i = %start to %stop step %one : i64 {
    %square = arith.muli %i, %i : i64
    %a = "oar.check_index"(%square, %size) {axis = 0, wraps = 1} : (i64, i64) -> i64
    %wrapped = "oar.multiply"(%i, %stop) : (i64, i64) -> i64
    %b = "oar.check_index"(%wrapped, %size) {axis = 0, wraps = 1} : (i64, i64) -> i64
    %loaded = "oar.load"(%x, %a) : (!oar.buffer<i64>, i64) -> i64
    %c = "oar.check_index"(%loaded, %size) {axis = 0, wraps = 1} : (i64, i64) -> i64
    "oar.store"(%x, %c, %b) : (!oar.buffer<i64>, i64, i64) -> ()
  }
  return
}
}
