// RUN: oarlock opt %s --remove-dead-code | FileCheck %s

// An unused index can still raise IndexError.
// CHECK-LABEL: func.func @keeps_what_may_raise
// CHECK-NOT:     "oar.exp"
// CHECK:         "oar.pick"(%{{.+}}, %{{.+}})
// CHECK-NEXT:    return
func.func @keeps_what_may_raise(%x: tensor<4xf32>, %i: i64) {
  %dead = "oar.exp"(%x) : (tensor<4xf32>) -> tensor<4xf32>
  %safe = "oar.pick"(%dead) {axes = array<i64: 0>, indices = array<i64: 3>} : (tensor<4xf32>) -> tensor<f32>
  %risky = "oar.pick"(%x, %i) {axes = array<i64: 0>, indices = array<i64: -9223372036854775808>} : (tensor<4xf32>, i64) -> tensor<f32>
  return
}

// CHECK-LABEL: func.func @unused_loop_and_branch
// CHECK-NEXT:    return
func.func @unused_loop_and_branch(%x: tensor<4xf32>, %n: i64, %flag: i1) {
  %one = "oar.constant"() {type = i64, value = dense<1> : tensor<i64>} : () -> i64
  %r = scf.for %i = %one to %n step %one iter_args(%old = %x) -> tensor<4xf32> : i64 {
    "oar.poll"() : () -> ()
    %new = scf.if %flag -> tensor<4xf32> {
      %e = "oar.exp"(%old) : (tensor<4xf32>) -> tensor<4xf32>
      scf.yield %e : tensor<4xf32>
    } else {
      scf.yield %old : tensor<4xf32>
    }
    scf.yield %new : tensor<4xf32>
  }
  return
}

// %a only feeds itself. The result of %b is unused too, but it feeds %c.
// CHECK-LABEL: func.func @unused_carried_value
// CHECK:         %[[R:.+]]:2 = scf.for {{.+}} iter_args(%[[B:.+]] = %arg1, %[[C:.+]] = %arg2)
// CHECK-NEXT:      "oar.poll"
// CHECK-NEXT:      %[[NEW_B:.+]] = "oar.sin"(%[[B]])
// CHECK-NEXT:      %[[NEW_C:.+]] = "oar.add"(%[[B]], %[[C]])
// CHECK-NEXT:      scf.yield %[[NEW_B]], %[[NEW_C]] :
// CHECK:         return %[[R]]#1
func.func @unused_carried_value(%x: tensor<f32>, %y: tensor<f32>, %z: tensor<f32>, %n: i64) -> tensor<f32> {
  %one = "oar.constant"() {type = i64, value = dense<1> : tensor<i64>} : () -> i64
  %r:3 = scf.for %i = %one to %n step %one iter_args(%a = %x, %b = %y, %c = %z)
      -> (tensor<f32>, tensor<f32>, tensor<f32>) : i64 {
    "oar.poll"() : () -> ()
    %new_a = "oar.exp"(%a) : (tensor<f32>) -> tensor<f32>
    %new_b = "oar.sin"(%b) : (tensor<f32>) -> tensor<f32>
    %new_c = "oar.add"(%b, %c) : (tensor<f32>, tensor<f32>) -> tensor<f32>
    scf.yield %new_a, %new_b, %new_c : tensor<f32>, tensor<f32>, tensor<f32>
  }
  return %r#2 : tensor<f32>
}

// The loop may never end, so it stays, but without the array that it carries.
// CHECK-LABEL: func.func @keeps_what_may_not_end
// CHECK-NEXT:    scf.while (%[[GO:.+]] = %arg1) : (i1) -> () {
// CHECK-NEXT:      scf.condition(%[[GO]]){{$}}
// CHECK-NEXT:    } do {
// CHECK-NEXT:      scf.yield %arg1 : i1
func.func @keeps_what_may_not_end(%x: tensor<4xf32>, %flag: i1) {
  %r = scf.while (%old = %x, %go = %flag) : (tensor<4xf32>, i1) -> tensor<4xf32> {
    scf.condition(%go) %old : tensor<4xf32>
  } do {
  ^body(%passed: tensor<4xf32>):
    %new = "oar.exp"(%passed) : (tensor<4xf32>) -> tensor<4xf32>
    scf.yield %new, %flag : tensor<4xf32>, i1
  }
  return
}

// CHECK-LABEL: func.func @keeps_a_branch_that_writes
// CHECK-NEXT:    scf.if %arg2 {
// CHECK-NEXT:      "oar.write"
// CHECK-NEXT:    } else {
// CHECK-NEXT:    }
func.func @keeps_a_branch_that_writes(%to: !oar.ref<tensor<4xf32>>, %x: tensor<4xf32>, %flag: i1) {
  %r = scf.if %flag -> tensor<4xf32> {
    "oar.write"(%to, %x) : (!oar.ref<tensor<4xf32>>, tensor<4xf32>) -> ()
    scf.yield %x : tensor<4xf32>
  } else {
    %e = "oar.exp"(%x) : (tensor<4xf32>) -> tensor<4xf32>
    scf.yield %e : tensor<4xf32>
  }
  return
}

// CHECK-LABEL: func.func @calls
// CHECK-NEXT:    call @may_raise
// CHECK-NEXT:    return
// CHECK-NOT:   @pure
func.func @calls(%x: tensor<4xf32>, %i: i64) {
  %dead = func.call @pure(%x) : (tensor<4xf32>) -> tensor<4xf32>
  %risky = func.call @may_raise(%x, %i) : (tensor<4xf32>, i64) -> tensor<f32>
  return
}
func.func private @pure(%x: tensor<4xf32>) -> tensor<4xf32> attributes {oar.callee} {
  %r = "oar.exp"(%x) : (tensor<4xf32>) -> tensor<4xf32>
  return %r : tensor<4xf32>
}
func.func private @may_raise(%x: tensor<4xf32>, %i: i64) -> tensor<f32> attributes {oar.callee} {
  %r = "oar.pick"(%x, %i) {axes = array<i64: 0>, indices = array<i64: -9223372036854775808>} : (tensor<4xf32>, i64) -> tensor<f32>
  return %r : tensor<f32>
}
