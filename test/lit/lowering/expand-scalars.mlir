// RUN: oarlock opt %s --expand-scalars | FileCheck %s
module attributes {oar.level = "kernels"} {

// CHECK-LABEL: func.func @check
// CHECK-SAME:    (%[[A:[^:]+]]: i64, %[[B:[^:]+]]: i64
// CHECK-NEXT:    %[[FAILED:.+]] = arith.cmpi ult, %[[A]], %[[B]]
// CHECK-NEXT:    scf.if %[[FAILED]] {
// CHECK:           "oar.stage"(%[[B]]) {word = 0
// CHECK-NEXT:      "oar.callback"() {site = {{.+}}ValueError{{.+}}below {}
// CHECK-NEXT:      "oar.exit"
func.func @check(%a: i64, %b: i64) {
  %failed = "oar.less"(%a, %b) {unsigned = array<i64: 0, 1>} : (i64, i64) -> i1
  %unused = "oar.multiply"(%a, %b) : (i64, i64) -> i64
  "oar.check"(%failed, %b) {error = "ValueError", message = "below {}", values = array<i64: -9223372036854775808>} : (i1, i64) -> ()
  return
}

// An index that is in range meets one test, and only another is wrapped.
// CHECK-LABEL: func.func @index
// CHECK-SAME:    (%[[I:[^:]+]]: i64, %[[SIZE:[^:]+]]: i64
// CHECK-NEXT:    arith.cmpi uge, %[[I]], %[[SIZE]]
// CHECK:         scf.if
// CHECK:           %[[WRAPPED:.+]] = arith.select
// CHECK:             IndexError
// CHECK:           scf.yield %[[WRAPPED]]
// CHECK-NEXT:    } else {
// CHECK-NEXT:      scf.yield %[[I]]
func.func @index(%i: i64, %size: i64) -> i64 {
  %at = "oar.check_index"(%i, %size) {axis = 0, wraps = 1} : (i64, i64) -> i64
  return %at : i64
}

// A kernel's ops are left for its own emitter.
// CHECK-LABEL: func.func private @kernel_0
// CHECK-NEXT:    "oar.axis"
// CHECK-NEXT:    "oar.negative"
func.func private @kernel_0(%out: !oar.buffer<i64>, %n: i64) attributes {oar.kernel} {
  %i = "oar.axis"(%n) : (i64) -> i64
  %value = "oar.negative"(%i) : (i64) -> i64
  "oar.output"(%out, %i, %value, %i) {axes = array<i64: -9223372036854775808>} : (!oar.buffer<i64>, i64, i64, i64) -> ()
  return
}
}
