// RUN: oarlock opt %s --inline-all-calls | FileCheck %s
!ref = !oar.ref<tensor<4xf32>>
!value = tensor<4xf32>

// The array that crossed the calls becomes a tensor, and the error gets the whole chain of lines.
// CHECK-LABEL: func.func @nested
// CHECK-SAME:    (%[[X:[^:]+]]: tensor<4xf32>
// CHECK-NEXT:    scf.if
// CHECK-NEXT:      "oar.raise"{{.+}}main.py\22, 3, 1], {{.+}}outer.py\22, 7, 1], {{.+}}inner.py\22, 9, 1]]
// CHECK:         %[[E:.+]] = "oar.exp"(%[[X]])
// CHECK-NEXT:    return %[[E]]
// CHECK-NOT:   oar.callee
func.func @nested(%x: !value, %fails: i1) -> !value {
  %array = func.call @outer(%x, %fails) : (!value, i1) -> !ref loc("main.py":3:1)
  %r = "oar.read"(%array) : (!ref) -> !value
  return %r : !value
}
func.func private @outer(%x: !value, %fails: i1) -> !ref attributes {oar.callee} {
  func.call @inner(%fails) : (i1) -> () loc("outer.py":7:1)
  %e = "oar.exp"(%x) : (!value) -> !value
  %r = "oar.new"(%e) : (!value) -> !ref
  return %r : !ref
}
func.func private @inner(%fails: i1) attributes {oar.callee} {
  scf.if %fails {
    "oar.raise"() {
      error = "[\"exception\", [\"error_type\", \"ValueError\"], [\"tuple\"], false, {\"calls\": [[\"inner\", \"inner.py\", 9, 1]]}]",
      operandSegmentSizes = array<i32: 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0,
                                       0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0>
    } : () -> ()
  }
  return
}

// CHECK-LABEL: func.func @leaves_composites
// CHECK-NEXT:    "oar.relu"
func.func @leaves_composites(%x: !value) -> !value {
  %r = "oar.relu"(%x) {body = "body", errors = "", type = !value} : (!value) -> !value
  return %r : !value
}
func.func private @body(%x: !value) -> !value attributes {oar.composite} {
  return %x : !value
}
