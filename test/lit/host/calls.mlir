// RUN: oarlock opt %s --form-kernels | FileCheck %s --check-prefix=FORMED
// RUN: oarlock opt %s --form-kernels --plan-buffers --emit-cpu-kernels --lower-host | FileCheck %s
// RUN: not oarlock opt %s --place-on-gpu --form-kernels 2>&1 | FileCheck %s --check-prefix=GPU
!value = tensor<?xf32>

// GPU: run --inline-all-calls first

// The packed arrays share a callee, which gets only a buffer, a size and the index. The strided one needs its own.
// FORMED-LABEL: func.func @main
// FORMED:         call @[[PACKED:element[.0-9]+]]({{.+}}) : (!oar.buffer<f32>, i64, i64) -> f32
// FORMED:         call @[[PACKED]](
// FORMED:         call @{{element[.0-9]+}}({{.+}}) : (!oar.buffer<f32>, i64, i64, i64) -> f32

// The result comes back beside a status. A failure ends the program, once the error has the line of the call.
// CHECK-LABEL: func.func @program_main
// CHECK-SAME:    IndexError
// CHECK-SAME:    unwind
// CHECK:         %[[RETURNED:.+]]:2 = {{.*}}call @[[CALLEE:callee_main_element[.0-9]+]]({{.+}}) -> (i64, f32)
// CHECK:         arith.cmpi sgt, %[[RETURNED]]#0
// CHECK:         call @oar_unwind
// CHECK:         "oar.exit"
// CHECK-NOT:     oar_enter_segment
// CHECK:       func.func private @[[CALLEE]]({{.+}}) -> (i64, f32) {{.+}}noinline
// CHECK:         call @oar_callback
func.func @main(%x: !value, %y: !value, %z: !value, %i: i64) -> (tensor<f32>, tensor<f32>, tensor<f32>)
    attributes {oar.strided = array<i64: 2>} {
  %a = func.call @element(%x, %i) : (!value, i64) -> tensor<f32>
  %b = func.call @element(%y, %i) : (!value, i64) -> tensor<f32>
  %c = func.call @element(%z, %i) : (!value, i64) -> tensor<f32>
  return %a, %b, %c : tensor<f32>, tensor<f32>, tensor<f32>
}
func.func private @element(%x: !value, %i: i64) -> tensor<f32> attributes {oar.callee} {
  %r = "oar.pick"(%x, %i) {axes = array<i64: 0>, indices = array<i64: -9223372036854775808>} : (!value, i64) -> tensor<f32>
  return %r : tensor<f32>
}
