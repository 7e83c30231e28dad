// RUN: oarlock opt %s --form-kernels --split-reductions | FileCheck %s

// A tall column sum is cut into parts of rows, whose sums a second kernel adds.
// CHECK-LABEL:   func.func @tall
// CHECK-COUNT-2: call @kernel
// CHECK-NOT:     call
// CHECK:         return
func.func @tall(%x: tensor<100000x5xf64>) -> tensor<5xf64> {
  %s = "oar.reduce_sum"(%x) {axes = array<i64: 0>, keepdims = 0} : (tensor<100000x5xf64>) -> tensor<5xf64>
  return %s : tensor<5xf64>
}

// A short one is not worth a second kernel.
// CHECK-LABEL: func.func @short
// CHECK:       call @kernel
// CHECK-NOT:   call
// CHECK:       return
func.func @short(%x: tensor<100x5xf64>) -> tensor<5xf64> {
  %s = "oar.reduce_sum"(%x) {axes = array<i64: 0>, keepdims = 0} : (tensor<100x5xf64>) -> tensor<5xf64>
  return %s : tensor<5xf64>
}

// With an open number of results, the sizes decide at run time.
// CHECK-LABEL: func.func @open
// CHECK:       %[[RESULT:.+]] = "oar.alloc"
// CHECK:       scf.if %[[IS_LONG:.+]] {
// CHECK:         %[[PARTS:.+]] = "oar.alloc"
// CHECK-NEXT:    call @kernel_{{[0-9]+}}(%[[PARTS]],
// CHECK-NEXT:    call @kernel_{{[0-9]+}}(%[[RESULT]], {{.*}}%[[PARTS]]
// CHECK:       %[[IS_SHORT:.+]] = "oar.logical_not"(%[[IS_LONG]])
// CHECK-NEXT:  scf.if %[[IS_SHORT]] {
// CHECK-NEXT:    call @kernel_{{[0-9]+}}(%[[RESULT]],
func.func @open(%x: tensor<?x?xf64>) -> tensor<?xf64> {
  %s = "oar.reduce_sum"(%x) {axes = array<i64: 0>, keepdims = 0} : (tensor<?x?xf64>) -> tensor<?xf64>
  return %s : tensor<?xf64>
}
