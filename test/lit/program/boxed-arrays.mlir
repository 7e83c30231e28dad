// RUN: oarlock opt %s --promote-references --merge-duplicates --remove-dead-code | FileCheck %s
!array = !oar.ref<tensor<4xf64>>

// The arrays that come in on the heap were not tested against the argument.
// CHECK-LABEL: func.func @takes_a_handle
// CHECK-SAME:    (%[[X:[^:]+]]: !oar.ref
// CHECK:         "oar.read"(%[[X]])
// CHECK-NEXT:    call @fill
// CHECK-NEXT:    "oar.read"(%[[X]])
func.func @takes_a_handle(%x: !array, %box: !oar.handle) -> tensor<4xf64> attributes {oar.disjoint} {
  %before = "oar.read"(%x) : (!array) -> tensor<4xf64>
  func.call @fill(%box, %before) : (!oar.handle, tensor<4xf64>) -> ()
  %after = "oar.read"(%x) : (!array) -> tensor<4xf64>
  return %after : tensor<4xf64>
}

// CHECK-LABEL: func.func @boxes_its_own_array
// CHECK-SAME:    (%{{[^:]+}}: tensor<4xf64>)
func.func @boxes_its_own_array(%x: !array) attributes {oar.disjoint} {
  %value = "oar.read"(%x) : (!array) -> tensor<4xf64>
  %own = "oar.new"(%value) : (tensor<4xf64>) -> !array
  %box = "oar.box"(%own) : (!array) -> !oar.handle
  func.call @fill(%box, %value) : (!oar.handle, tensor<4xf64>) -> ()
  return
}

func.func private @fill(%box: !oar.handle, %value: tensor<4xf64>) attributes {oar.callee} {
  %array = "oar.unbox"(%box) {type = !array} : (!oar.handle) -> !array
  %negated = "oar.negative"(%value) : (tensor<4xf64>) -> tensor<4xf64>
  "oar.write"(%array, %negated) : (!array, tensor<4xf64>) -> ()
  return
}
