// RUN: oarlock opt %s --form-kernels --offload-scalars | FileCheck %s

// The sum stays where its kernel left it, and the next kernel reads it there.
// CHECK-LABEL: func.func @normalised
// CHECK:         call @kernel_0(%[[SUM:[^,]+]], %arg0)
// CHECK-NOT:     oar.load
// CHECK:         call @kernel_1_cells_2({{.+}}, %arg0, %[[SUM]])
func.func @normalised(%x: tensor<1000xf32>) -> tensor<1000xf32> {
  %sum = "oar.reduce_sum"(%x) {axes = array<i64: 0>, keepdims = 0 : i64} : (tensor<1000xf32>) -> tensor<f32>
  %r = "oar.divide"(%x, %sum) : (tensor<1000xf32>, tensor<f32>) -> tensor<1000xf32>
  return %r : tensor<1000xf32>
}

// Arithmetic on it is a kernel of one thread.
// CHECK-LABEL: func.func @by_the_root
// CHECK-NOT:     {{oar.load|math.sqrt}}
// CHECK:         call @scalars_0(
// CHECK-NOT:     oar.load
// CHECK:         return
func.func @by_the_root(%x: tensor<1000xf32>) -> tensor<1000xf32> {
  %sum = "oar.reduce_sum"(%x) {axes = array<i64: 0>, keepdims = 0 : i64} : (tensor<1000xf32>) -> tensor<f32>
  %root = "oar.sqrt"(%sum) : (tensor<f32>) -> tensor<f32>
  %r = "oar.divide"(%x, %root) : (tensor<1000xf32>, tensor<f32>) -> tensor<1000xf32>
  return %r : tensor<1000xf32>
}

// A scalar that is returned has to come back.
// CHECK-LABEL: func.func @total
// CHECK:         %[[TOTAL:.+]] = "oar.load"
// CHECK-NEXT:    return %[[TOTAL]]
func.func @total(%x: tensor<1000xf32>) -> tensor<f32> {
  %sum = "oar.reduce_sum"(%x) {axes = array<i64: 0>, keepdims = 0 : i64} : (tensor<1000xf32>) -> tensor<f32>
  return %sum : tensor<f32>
}

// CHECK:       func.func private @scalars_0({{.+}} oar.serial
// CHECK:         math.sqrt
// CHECK:         oar.store
