// RUN: oarlock opt %s --inline-calls | FileCheck %s
!scalar = tensor<f64>
!value = tensor<4xf64>
!ref = !oar.ref<tensor<4xf64>>

// CHECK-LABEL: func.func @large_callee
// CHECK-COUNT-2: call @large
func.func @large_callee(%x: !scalar) -> !scalar {
  %a = func.call @large(%x) : (!scalar) -> !scalar
  %b = func.call @large(%a) : (!scalar) -> !scalar
  return %b : !scalar
}

// CHECK-LABEL: func.func @small_callee
// CHECK-NOT:     call
// CHECK:         return
func.func @small_callee(%x: !scalar) -> !scalar {
  %a = func.call @small(%x) : (!scalar) -> !scalar
  %b = func.call @small(%a) : (!scalar) -> !scalar
  return %b : !scalar
}

// CHECK-LABEL: func.func @in_a_loop
// CHECK:         scf.for
// CHECK-NOT:       call @large
// CHECK-COUNT-2:   call @looping
func.func @in_a_loop(%x: !scalar, %to: !ref, %from: !ref, %n: i64) -> !scalar attributes {oar.disjoint} {
  %one = "oar.constant"() {type = i64, value = dense<1> : tensor<i64>} : () -> i64
  %r = scf.for %i = %one to %n step %one iter_args(%old = %x) -> !scalar : i64 {
    %a = func.call @large(%old) : (!scalar) -> !scalar
    %b = func.call @looping(%a, %to, %from, %n) : (!scalar, !ref, !ref, i64) -> !scalar
    %c = func.call @looping(%b, %from, %to, %n) : (!scalar, !ref, !ref, i64) -> !scalar
    scf.yield %c : !scalar
  }
  return %r : !scalar
}

// The other calls of @looping need not allow for an overlap.
// CHECK-LABEL: func.func @aliased_operands
// CHECK-NOT:     call @looping
// CHECK:         return
func.func @aliased_operands(%x: !scalar, %array: !ref, %n: i64) -> !scalar {
  %r = func.call @looping(%x, %array, %array, %n) : (!scalar, !ref, !ref, i64) -> !scalar
  return %r : !scalar
}

// The two products fuse into one kernel.
// CHECK-LABEL: func.func @array_code
// CHECK-NOT:     call @scaled
// CHECK:         %[[A:.+]] = "oar.multiply"(%arg0,
// CHECK-NOT:     call @scaled
// CHECK:         "oar.multiply"(%[[A]],
func.func @array_code(%array: !value, %x: !scalar) -> !value {
  %a = func.call @scaled(%array, %x) : (!value, !scalar) -> !value
  %b = func.call @scaled(%a, %x) : (!value, !scalar) -> !value
  return %b : !value
}

// CHECK-LABEL: func.func @called_once
// CHECK-NEXT:    call @large
func.func @called_once(%x: !scalar) -> !scalar {
  %r = func.call @wrapper(%x) : (!scalar) -> !scalar
  return %r : !scalar
}

func.func private @wrapper(%x: !scalar) -> !scalar attributes {oar.callee} {
  %r = func.call @large(%x) : (!scalar) -> !scalar
  return %r : !scalar
}
func.func private @scaled(%array: !value, %x: !scalar) -> !value attributes {oar.callee} {
  %factor = func.call @large(%x) : (!scalar) -> !scalar
  %r = "oar.multiply"(%array, %factor) : (!value, !scalar) -> !value
  return %r : !value
}
func.func private @looping(%x: !scalar, %to: !ref, %from: !ref, %n: i64) -> !scalar attributes {oar.callee} {
  %one = "oar.constant"() {type = i64, value = dense<1> : tensor<i64>} : () -> i64
  scf.for %i = %one to %n step %one : i64 {
    %held = "oar.read"(%from) : (!ref) -> !value
    "oar.write"(%to, %held) : (!ref, !value) -> ()
  }
  %r = func.call @large(%x) : (!scalar) -> !scalar
  return %r : !scalar
}

// A callee's size counts all that it calls: this has 4 * 5 * 5 sines.
func.func private @large(%x: !scalar) -> !scalar attributes {oar.callee} {
  %1 = func.call @medium(%x) : (!scalar) -> !scalar
  %2 = func.call @medium(%1) : (!scalar) -> !scalar
  %3 = func.call @medium(%2) : (!scalar) -> !scalar
  %4 = func.call @medium(%3) : (!scalar) -> !scalar
  return %4 : !scalar
}
func.func private @medium(%x: !scalar) -> !scalar attributes {oar.callee} {
  %1 = func.call @small(%x) : (!scalar) -> !scalar
  %2 = func.call @small(%1) : (!scalar) -> !scalar
  %3 = func.call @small(%2) : (!scalar) -> !scalar
  %4 = func.call @small(%3) : (!scalar) -> !scalar
  %5 = func.call @small(%4) : (!scalar) -> !scalar
  return %5 : !scalar
}
func.func private @small(%x: !scalar) -> !scalar attributes {oar.callee} {
  %1 = "oar.sin"(%x) : (!scalar) -> !scalar
  %2 = "oar.sin"(%1) : (!scalar) -> !scalar
  %3 = "oar.sin"(%2) : (!scalar) -> !scalar
  %4 = "oar.sin"(%3) : (!scalar) -> !scalar
  %5 = "oar.sin"(%4) : (!scalar) -> !scalar
  return %5 : !scalar
}
