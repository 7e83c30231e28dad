// RUN: oarlock opt %s --form-kernels --transpose-operands | FileCheck %s

// Pairwise distances allocate their result, and no 30x20x3 difference. So few rows do not repay a copy.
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
// CHECK-NEXT:  %[[COPY:.+]] = "oar.alloc"(%[[COUNT]])
// CHECK-NEXT:  call @kernel_{{[0-9]+}}(%[[COPY]],
// CHECK-NEXT:  call @kernel_{{[0-9]+}}({{.*}}%[[COPY]]
func.func @many_distances(%a: tensor<300x1x3xf64>, %b: tensor<1x200x3xf64>) -> tensor<300x200xf64> {
  %d = "oar.subtract"(%a, %b) : (tensor<300x1x3xf64>, tensor<1x200x3xf64>) -> tensor<300x200x3xf64>
  %q = "oar.square"(%d) : (tensor<300x200x3xf64>) -> tensor<300x200x3xf64>
  %s = "oar.reduce_sum"(%q) {axes = array<i64: 2>, keepdims = 0} : (tensor<300x200x3xf64>) -> tensor<300x200xf64>
  return %s : tensor<300x200xf64>
}
