// RUN: oarlock opt %s --plan-buffers | FileCheck %s
!buffer = !oar.buffer<f32>
module attributes {oar.level = "kernels"} {
func.func private @kernel(!buffer, !buffer)

// Each iteration gives the last one's buffer back, so two buffers alternate.
// CHECK-LABEL: func.func @carried
// CHECK-SAME:    (%[[X:[^:]+]]:
// CHECK:         "oar.retain"(%[[X]])
// CHECK-NEXT:    scf.for {{.+}} iter_args(%[[OLD:.+]] = %[[X]])
// CHECK-NEXT:      %[[NEW:.+]] = "oar.alloc"
// CHECK-NEXT:      call @kernel
// CHECK-NEXT:      "oar.release"(%[[OLD]])
// CHECK-NEXT:      scf.yield %[[NEW]]
func.func @carried(%x: !buffer, %n: i64) -> !buffer {
  %one = arith.constant 1 : i64
  %r = scf.for %i = %one to %n step %one iter_args(%old = %x) -> !buffer : i64 {
    %new = "oar.alloc"(%one) : (i64) -> !buffer
    func.call @kernel(%new, %old) : (!buffer, !buffer) -> ()
    scf.yield %new : !buffer
  }
  return %r : !buffer
}

// CHECK-LABEL: func.func @small_and_local
// CHECK:         "oar.stack_alloc"() {count = 16 : i64}
// CHECK-NOT:     "oar.release"
func.func @small_and_local(%x: !buffer) {
  %count = arith.constant 16 : i64
  %temporary = "oar.alloc"(%count) : (i64) -> !buffer
  func.call @kernel(%temporary, %x) : (!buffer, !buffer) -> ()
  return
}

// A callee may return the buffer that it borrows, so that cannot be on the stack. It gives the caller a count.
// CHECK-LABEL: func.func @passed_to_a_callee
// CHECK:         %[[NEW:.+]] = "oar.alloc"
// CHECK-NEXT:    %[[SAME:.+]] = call @identity(%[[NEW]])
// CHECK-NEXT:    "oar.release"(%[[NEW]])
// CHECK-NEXT:    return %[[SAME]]
// CHECK-LABEL: func.func private @identity
// CHECK-NEXT:    "oar.retain"
func.func @passed_to_a_callee() -> !buffer {
  %count = arith.constant 16 : i64
  %new = "oar.alloc"(%count) : (i64) -> !buffer
  %same = func.call @identity(%new) : (!buffer) -> !buffer
  return %same : !buffer
}
func.func private @identity(%x: !buffer) -> !buffer attributes {oar.callee} {
  return %x : !buffer
}

// CHECK-LABEL: func.func @only_borrows
// CHECK-NEXT:    call @kernel
// CHECK-NEXT:    return
func.func @only_borrows(%x: !buffer, %y: !buffer) {
  func.call @kernel(%x, %y) : (!buffer, !buffer) -> ()
  return
}
}
