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

// CHECK-LABEL: func.func @calls_that_read
// CHECK-NEXT:    %[[FIRST:.+]] = call @reads
// CHECK-NEXT:    call @writes
// CHECK-NEXT:    %[[AFTER:.+]] = call @reads
// CHECK-NEXT:    return %[[FIRST]], %[[FIRST]], %[[AFTER]]
func.func @calls_that_read(%x: !ref, %y: !value) -> (!value, !value, !value) {
  %a = func.call @reads(%x) : (!ref) -> !value
  %b = func.call @reads(%x) : (!ref) -> !value
  func.call @writes(%x, %y) : (!ref, !value) -> ()
  %c = func.call @reads(%x) : (!ref) -> !value
  return %a, %b, %c : !value, !value, !value
}

// CHECK-LABEL: func.func @each_call_allocates
// CHECK-COUNT-2: call @allocates
func.func @each_call_allocates(%y: !value) -> (!ref, !ref) {
  %a = func.call @allocates(%y) : (!value) -> !ref
  %b = func.call @allocates(%y) : (!value) -> !ref
  return %a, %b : !ref, !ref
}

// CHECK-LABEL: func.func @several_results
// CHECK-NEXT:    %[[F:.+]]:2 = "oar.qr_factors"
// CHECK-NEXT:    return %[[F]]#0, %[[F]]#1
func.func @several_results(%a: tensor<3x2xf64>) -> (tensor<3x2xf64>, tensor<3x2xf64>) {
  %f:2 = "oar.qr_factors"(%a) {vectors = 1} : (tensor<3x2xf64>) -> (tensor<3x2xf64>, tensor<3x2xf64>)
  %g:2 = "oar.qr_factors"(%a) {vectors = 1} : (tensor<3x2xf64>) -> (tensor<3x2xf64>, tensor<3x2xf64>)
  return %f#0, %g#1 : tensor<3x2xf64>, tensor<3x2xf64>
}

func.func private @reads(%x: !ref) -> !value attributes {oar.callee} {
  %r = "oar.read"(%x) : (!ref) -> !value
  return %r : !value
}
func.func private @writes(%x: !ref, %y: !value) attributes {oar.callee} {
  "oar.write"(%x, %y) : (!ref, !value) -> ()
  return
}
func.func private @allocates(%y: !value) -> !ref attributes {oar.callee} {
  %r = "oar.new"(%y) : (!value) -> !ref
  return %r : !ref
}
