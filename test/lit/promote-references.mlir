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
