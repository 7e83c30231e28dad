// RUN: oarlock opt %s --merge-narrow-products | FileCheck %s
!x = tensor<300x5xf32>

// CHECK-LABEL:   func.func @narrow
// CHECK:           "oar.concat"(%arg1, %arg2)
// CHECK-NEXT:      "oar.matmul"{{.+}} -> tensor<300x8xf32>
// CHECK-NOT:       "oar.matmul"
// CHECK-COUNT-2:   "oar.slice"
func.func @narrow(%x: !x, %u: tensor<5x4xf32>, %v: tensor<5x4xf32>) -> (tensor<300x4xf32>, tensor<300x4xf32>) {
  %0 = "oar.matmul"(%x, %u) : (!x, tensor<5x4xf32>) -> tensor<300x4xf32>
  %1 = "oar.matmul"(%x, %v) : (!x, tensor<5x4xf32>) -> tensor<300x4xf32>
  return %0, %1 : tensor<300x4xf32>, tensor<300x4xf32>
}

// Each of these fills its own tiles.
// CHECK-LABEL: func.func @wide
// CHECK-NEXT:    "oar.matmul"(%arg0, %arg1)
// CHECK-NEXT:    "oar.matmul"(%arg0, %arg2)
func.func @wide(%x: !x, %u: tensor<5x30xf32>, %v: tensor<5x30xf32>) -> (tensor<300x30xf32>, tensor<300x30xf32>) {
  %0 = "oar.matmul"(%x, %u) : (!x, tensor<5x30xf32>) -> tensor<300x30xf32>
  %1 = "oar.matmul"(%x, %v) : (!x, tensor<5x30xf32>) -> tensor<300x30xf32>
  return %0, %1 : tensor<300x30xf32>, tensor<300x30xf32>
}
