// RUN: oarlock opt %s --remove-dead-code | FileCheck %s

// An unused index can still raise IndexError.
// CHECK-LABEL: func.func @keeps_what_may_raise
// CHECK-NOT:     "oar.exp"
// CHECK:         "oar.pick"(%{{.+}}, %{{.+}})
// CHECK-NEXT:    return
func.func @keeps_what_may_raise(%x: tensor<4xf32>, %i: i64) {
  %dead = "oar.exp"(%x) : (tensor<4xf32>) -> tensor<4xf32>
  %safe = "oar.pick"(%dead) {axes = array<i64: 0>, indices = array<i64: 3>} : (tensor<4xf32>) -> tensor<f32>
  %risky = "oar.pick"(%x, %i) {axes = array<i64: 0>, indices = array<i64: -9223372036854775808>} : (tensor<4xf32>, i64) -> tensor<f32>
  return
}
