// RUN: oarlock opt %s --merge-duplicates | FileCheck %s
!ref = !oar.ref<tensor<4xf32>>
!value = tensor<4xf32>

// CHECK-LABEL: func.func @pure_ops_merge
// CHECK:         %[[E:.+]] = "oar.exp"
// CHECK-NEXT:    "oar.add"(%[[E]], %[[E]])
func.func @pure_ops_merge(%x: !value) -> !value {
  %a = "oar.exp"(%x) : (!value) -> !value
  %b = "oar.exp"(%x) : (!value) -> !value
  %r = "oar.add"(%a, %b) : (!value, !value) -> !value
  return %r : !value
}

// CHECK-LABEL: func.func @a_write_ends_a_read
// CHECK:         "oar.read"
// CHECK-NEXT:    "oar.write"
// CHECK-NEXT:    %[[AFTER:.+]] = "oar.read"
// CHECK-NEXT:    return %{{.+}}, %[[AFTER]]
func.func @a_write_ends_a_read(%x: !ref, %y: !value) -> (!value, !value) {
  %before = "oar.read"(%x) : (!ref) -> !value
  "oar.write"(%x, %y) : (!ref, !value) -> ()
  %after = "oar.read"(%x) : (!ref) -> !value
  return %before, %after : !value, !value
}
