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

// A tall column sum is cut into parts of rows, whose sums a second kernel adds.
// CHECK-LABEL:   func.func @tall
// CHECK-COUNT-2: call @kernel
// CHECK-NOT:     call
// CHECK:         return
func.func @tall(%x: tensor<100000x5xf64>) -> tensor<5xf64> {
  %s = "oar.reduce_sum"(%x) {axes = array<i64: 0>, keepdims = 0} : (tensor<100000x5xf64>) -> tensor<5xf64>
  return %s : tensor<5xf64>
}

// Pairwise distances allocate their result, and no 30x20x3 difference.
// CHECK-LABEL: func.func @distances
// CHECK:       %[[COUNT:.+]] = arith.constant 600 : i64
// CHECK-NEXT:  "oar.alloc"(%[[COUNT]])
// CHECK-NOT:   "oar.alloc"
func.func @distances(%a: tensor<30x1x3xf64>, %b: tensor<1x20x3xf64>) -> tensor<30x20xf64> {
  %d = "oar.subtract"(%a, %b) : (tensor<30x1x3xf64>, tensor<1x20x3xf64>) -> tensor<30x20x3xf64>
  %q = "oar.square"(%d) : (tensor<30x20x3xf64>) -> tensor<30x20x3xf64>
  %s = "oar.reduce_sum"(%q) {axes = array<i64: 2>, keepdims = 0} : (tensor<30x20x3xf64>) -> tensor<30x20xf64>
  %r = "oar.sqrt"(%s) : (tensor<30x20xf64>) -> tensor<30x20xf64>
  return %r : tensor<30x20xf64>
}

// With many rows, the other points are first transposed, into 3x200.
// CHECK-LABEL: func.func @many_distances
// CHECK:       %[[COUNT:.+]] = arith.constant 600 : i64
// CHECK-NEXT:  %[[TURNED:.+]] = "oar.alloc"(%[[COUNT]])
// CHECK-NEXT:  call @kernel_{{[0-9]+}}(%[[TURNED]],
// CHECK-NEXT:  call @kernel_{{[0-9]+}}({{.*}}%[[TURNED]]
func.func @many_distances(%a: tensor<300x1x3xf64>, %b: tensor<1x200x3xf64>) -> tensor<300x200xf64> {
  %d = "oar.subtract"(%a, %b) : (tensor<300x1x3xf64>, tensor<1x200x3xf64>) -> tensor<300x200x3xf64>
  %q = "oar.square"(%d) : (tensor<300x200x3xf64>) -> tensor<300x200x3xf64>
  %s = "oar.reduce_sum"(%q) {axes = array<i64: 2>, keepdims = 0} : (tensor<300x200x3xf64>) -> tensor<300x200xf64>
  return %s : tensor<300x200xf64>
}
