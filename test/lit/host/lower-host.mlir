// RUN: oarlock opt %s --form-kernels --plan-buffers --emit-cpu-kernels --lower-host | FileCheck %s

// The index is checked before the load, and the interpreter is told where and why.
// CHECK-LABEL: func.func @program_element(%{{.+}}: i64, %{{.+}}: i64) -> i64
// CHECK-SAME:    IndexError
// CHECK:         arith.cmpi uge
// CHECK:         call @oar_callback
// CHECK:         "oar.exit"
// CHECK:         llvm.load {{.+}} -> f32
// CHECK-NOT:     !oar.buffer
func.func @element(%x: tensor<?xf32>, %i: i64) -> tensor<f32> {
  %r = "oar.pick"(%x, %i) {axes = array<i64: 0>, indices = array<i64: -9223372036854775808>} : (tensor<?xf32>, i64) -> tensor<f32>
  return %r : tensor<f32>
}

// Arithmetic that cannot fail is left as it is, with no way out but the return.
// CHECK-LABEL: func.func @program_cannot_fail
// CHECK-NOT:     oar_callback
// CHECK:         arith.addf
// CHECK-NOT:     "oar.exit"
// CHECK:         return
func.func @cannot_fail(%x: tensor<f32>) -> tensor<f32> {
  %r = "oar.add"(%x, %x) : (tensor<f32>, tensor<f32>) -> tensor<f32>
  return %r : tensor<f32>
}
