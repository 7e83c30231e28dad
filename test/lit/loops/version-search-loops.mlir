// RUN: oarlock opt %s --form-kernels --version-search-loops | FileCheck %s
!flags = tensor<?xi1>

// The fast version polls once, and makes both tests with no check and no branch. The other stays as it was.
// CHECK-LABEL: func.func private @search
// CHECK:         scf.if
// CHECK:           "oar.poll_iterations"
// CHECK-NEXT:      scf.for
// CHECK-NOT:         {{oar.poll|oar.check|scf.if}}
// CHECK:             %[[A:.+]] = "oar.load"
// CHECK-NOT:         {{oar.check|scf.if}}
// CHECK:             %[[B:.+]] = "oar.load"
// CHECK:             %[[BOTH:.+]] = "oar.bitwise_and"(%[[A]], %[[B]])
// CHECK:             scf.if %[[BOTH]]
// CHECK:               call @search
// CHECK:           scf.for
// CHECK-NEXT:        "oar.poll"
// CHECK:             "oar.check_index"

// Here a loop's index comes from memory, so its check cannot go before the loop.
// CHECK-LABEL: func.func private @follow
// CHECK-NOT:     oar.poll_iterations
func.func @main(%a: !flags, %b: !flags, %next: tensor<?xi64>, %n: i64) {
  func.call @search(%a, %b, %n) : (!flags, !flags, i64) -> ()
  func.call @follow(%next, %n) : (tensor<?xi64>, i64) -> ()
  return
}
func.func private @search(%a: !flags, %b: !flags, %n: i64) attributes {oar.callee} {
  %zero = "oar.constant"() {type = i64, value = dense<0> : tensor<i64>} : () -> i64
  %one = "oar.constant"() {type = i64, value = dense<1> : tensor<i64>} : () -> i64
  %false = "oar.constant"() {type = i1, value = dense<false> : tensor<i1>} : () -> i1
  scf.for %k = %zero to %n step %one : i64 {
    %x = "oar.pick"(%a, %k) {axes = array<i64: 0>, indices = array<i64: -9223372036854775808>} : (!flags, i64) -> tensor<i1>
    %first = "oar.item"(%x) : (tensor<i1>) -> i1
    %both = scf.if %first -> i1 {
      %y = "oar.pick"(%b, %k) {axes = array<i64: 0>, indices = array<i64: -9223372036854775808>} : (!flags, i64) -> tensor<i1>
      %second = "oar.item"(%y) : (tensor<i1>) -> i1
      scf.yield %second : i1
    } else {
      scf.yield %false : i1
    }
    scf.if %both {
      func.call @search(%a, %b, %k) : (!flags, !flags, i64) -> ()
    }
  }
  return
}
func.func private @follow(%next: tensor<?xi64>, %n: i64) attributes {oar.callee} {
  %zero = "oar.constant"() {type = i64, value = dense<0> : tensor<i64>} : () -> i64
  %one = "oar.constant"() {type = i64, value = dense<1> : tensor<i64>} : () -> i64
  %end = scf.for %k = %zero to %n step %one iter_args(%at = %zero) -> i64 : i64 {
    %x = "oar.pick"(%next, %at) {axes = array<i64: 0>, indices = array<i64: -9223372036854775808>} : (tensor<?xi64>, i64) -> tensor<i64>
    %then = "oar.item"(%x) : (tensor<i64>) -> i64
    func.call @follow(%next, %then) : (tensor<?xi64>, i64) -> ()
    scf.yield %then : i64
  }
  return
}
