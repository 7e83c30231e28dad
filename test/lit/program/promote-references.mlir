// RUN: oarlock opt %s --promote-references | FileCheck %s
!ref = !oar.ref<tensor<4xf32>>
!value = tensor<4xf32>

// CHECK-LABEL: func.func @never_written
// CHECK-SAME:    (%[[X:[^:]+]]: tensor<4xf32>)
// CHECK-NEXT:    %[[E:.+]] = "oar.exp"(%[[X]])
// CHECK-NEXT:    %[[N:.+]] = "oar.negative"(%[[E]])
// CHECK-NEXT:    "oar.new"(%[[N]])
func.func @never_written(%x: !ref) -> !ref {
  %a = "oar.read"(%x) : (!ref) -> !value
  %b = "oar.exp"(%a) : (!value) -> !value
  %temporary = "oar.new"(%b) : (!value) -> !ref
  %c = "oar.read"(%temporary) : (!ref) -> !value
  %d = "oar.negative"(%c) : (!value) -> !value
  %r = "oar.new"(%d) : (!value) -> !ref
  return %r : !ref
}

// The caller may pass one array twice, so %from could change too.
// CHECK-LABEL: func.func @may_overlap
// CHECK-SAME:    : !oar.ref<tensor<4xf32>>, %{{.+}}: !oar.ref<tensor<4xf32>>)
func.func @may_overlap(%to: !ref, %from: !ref) {
  %a = "oar.read"(%from) : (!ref) -> !value
  "oar.write"(%to, %a) : (!ref, !value) -> ()
  return
}

// CHECK-LABEL: func.func @known_apart
// CHECK-SAME:    : !oar.ref<tensor<4xf32>>, %{{.+}}: tensor<4xf32>)
func.func @known_apart(%to: !ref, %from: !ref) attributes {oar.disjoint} {
  %a = "oar.read"(%from) : (!ref) -> !value
  "oar.write"(%to, %a) : (!ref, !value) -> ()
  return
}

// The callee writes only its first argument, and no caller writes what it passes as the second.
// CHECK-LABEL: func.func @through_a_call
// CHECK-SAME:    (%[[TO:[^:]+]]: !oar.ref<tensor<4xf32>>, %[[FROM:[^:]+]]: tensor<4xf32>)
// CHECK-NEXT:    call @copy(%[[TO]], %[[FROM]])
// CHECK-LABEL: func.func private @copy
// CHECK-SAME:    : !oar.ref<tensor<4xf32>>, %{{.+}}: tensor<4xf32>)
func.func @through_a_call(%to: !ref, %from: !ref) attributes {oar.disjoint} {
  func.call @copy(%to, %from) : (!ref, !ref) -> ()
  return
}
func.func private @copy(%to: !ref, %from: !ref) attributes {oar.callee} {
  %a = "oar.read"(%from) : (!ref) -> !value
  "oar.write"(%to, %a) : (!ref, !value) -> ()
  return
}

// The write is to the call's result, which is the argument under another name.
// CHECK-LABEL: func.func @written_through_a_result
// CHECK:         "oar.write"
// CHECK-NEXT:    %[[AFTER:.+]] = "oar.read"
// CHECK-NEXT:    return %[[AFTER]]
func.func @written_through_a_result(%x: !value, %y: !value) -> !value {
  %array = "oar.new"(%x) : (!value) -> !ref
  %same = func.call @identity(%array) : (!ref) -> !ref
  "oar.write"(%same, %y) : (!ref, !value) -> ()
  %r = "oar.read"(%array) : (!ref) -> !value
  return %r : !value
}
func.func private @identity(%x: !ref) -> !ref attributes {oar.callee} {
  return %x : !ref
}
