// RUN: oarlock opt %s --inline-composites | FileCheck %s
!value = tensor<4xf32>

// CHECK-LABEL: func.func @twice
// CHECK-SAME:    (%[[X:[^:]+]]:
// CHECK-NEXT:    %[[A:.+]] = "oar.absolute"(%[[X]])
// CHECK-NEXT:    %[[B:.+]] = "oar.absolute"(%[[A]])
// CHECK-NEXT:    return %[[B]]
// CHECK-NOT:   @body
func.func @twice(%x: !value) -> !value {
  %a = "oar.relu"(%x) {body = "body", errors = "", type = !value} : (!value) -> !value
  %b = "oar.relu"(%a) {body = "body", errors = "", type = !value} : (!value) -> !value
  return %b : !value
}
func.func private @body(%x: !value) -> !value attributes {oar.composite} {
  %r = "oar.absolute"(%x) : (!value) -> !value
  return %r : !value
}

// CHECK-LABEL: func.func @leaves_calls
// CHECK-NEXT:    call @callee
// CHECK:       func.func private @callee
func.func @leaves_calls(%x: !value) -> !value {
  %r = func.call @callee(%x) : (!value) -> !value
  return %r : !value
}
func.func private @callee(%x: !value) -> !value attributes {oar.callee} {
  return %x : !value
}
