// RUN: oarlock opt %s --form-kernels | FileCheck %s
!ref = !oar.ref<tensor<?xf64>>
!element = !oar.ref<tensor<f64>>

// A loop is lowered once, with its poll and every check. What it reads is never written, so that is of class 0.
// CHECK-LABEL: func.func @shift
// CHECK:         scf.for %[[I:[^ ]+]] =
// CHECK-NEXT:      "oar.poll"
// CHECK-NEXT:      %[[FROM:.+]] = "oar.check_index"(%[[I]], %{{.+}}) {axis = 0 : i64, wraps = 1 : i64}
// CHECK-NEXT:      %[[VALUE:.+]] = "oar.load"(%{{.+}}, %[[FROM]]) {alias_class = 0
// CHECK-NEXT:      %[[FAILED:.+]] = "oar.fails"(%[[I]], {{.+}}) {op = "py_add"
// CHECK-NEXT:      "oar.check"(%[[FAILED]]) {error = "OverflowError"
// CHECK-NEXT:      %[[NEXT:.+]] = arith.addi
// CHECK-NEXT:      %[[TO:.+]] = "oar.check_index"(%[[NEXT]],
// CHECK-NEXT:      "oar.store"(%{{.+}}, %[[TO]], %[[VALUE]]) {alias_class = 1
// CHECK-NOT:     scf.for
func.func @shift(%out: !ref, %x: tensor<?xf64>, %start: i64, %stop: i64) {
  %one = "oar.constant"() {type = i64, value = dense<1> : tensor<i64>} : () -> i64
  scf.for %i = %start to %stop step %one : i64 {
    %value = "oar.pick"(%x, %i) {axes = array<i64: 0>, indices = array<i64: -9223372036854775808>} : (tensor<?xf64>, i64) -> tensor<f64>
    %next = "oar.py_add"(%i, %start) : (i64, i64) -> i64
    %place = "oar.pick"(%out, %next) {axes = array<i64: 0>, indices = array<i64: -9223372036854775808>} : (!ref, i64) -> !element
    "oar.write"(%place, %value) : (!element, tensor<f64>) -> ()
  }
  return
}
