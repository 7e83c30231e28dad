// RUN: oarlock opt %s --form-kernels | FileCheck %s
!vector = tensor<100xf64>
!ref = !oar.ref<!vector>

// An update and the reduction after it are one loop, which reads the array once.
// CHECK-LABEL: func.func @update_and_norm
// CHECK:       call @[[BOTH:kernel_[0-9]+]]
// CHECK-NOT:   call
// CHECK:       return
// CHECK:       func.func private @[[BOTH]]
// CHECK:       %[[NEW:.+]] = "oar.subtract"
// CHECK-NOT:   "oar.load"
// CHECK:       %[[SQUARE:.+]] = "oar.multiply"(%[[NEW]], %[[NEW]])
// CHECK:       %[[TERM:.+]] = "oar.also"({{.+}}, %[[NEW]], %[[SQUARE]])
// CHECK:       "oar.fold"(%[[TERM]]
func.func @update_and_norm(%r: !ref, %p: !vector) -> tensor<f64> {
  %old = "oar.read"(%r) : (!ref) -> !vector
  %new = "oar.subtract"(%old, %p) : (!vector, !vector) -> !vector
  "oar.write"(%r, %new) : (!ref, !vector) -> ()
  %now = "oar.read"(%r) : (!ref) -> !vector
  %norm = "oar.matmul"(%now, %now) : (!vector, !vector) -> tensor<f64>
  return %norm : tensor<f64>
}

// The second result reads the first one's elements in another order, so it waits for all of them.
// CHECK-LABEL:   func.func @mirrored_later
// CHECK-COUNT-2: call @kernel
func.func @mirrored_later(%x: tensor<9x9xf64>) -> (tensor<9x9xf64>, tensor<9x9xf64>) {
  %e = "oar.exp"(%x) : (tensor<9x9xf64>) -> tensor<9x9xf64>
  %t = "oar.transpose"(%e) {axes = array<i64: 1, 0>} : (tensor<9x9xf64>) -> tensor<9x9xf64>
  %s = "oar.add"(%t, %x) : (tensor<9x9xf64>, tensor<9x9xf64>) -> tensor<9x9xf64>
  return %e, %s : tensor<9x9xf64>, tensor<9x9xf64>
}
