// RUN: oarlock opt %s --check-types --inline-calls --promote-references --merge-duplicates --remove-dead-code --form-kernels | FileCheck %s
// RUN: not oarlock opt %s --inline-all-calls --place-on-gpu --form-kernels 2>&1 | FileCheck %s --check-prefix=GPU
!vector = !oar.ref<tensor<?xi64>>

// GPU: the GPU cannot run a recursive function

// The offsets and the sizes vary with the level. The arrays stay packed and writable, and equal in size.
// CHECK-LABEL: func.func @main
// CHECK:         call @[[TAILS:tails[.0-9]+]](
// CHECK:       func.func private @[[TAILS]](%{{[^:]+}}: !oar.buffer<i64>, %{{[^:]+}}: i64, %{{[^:]+}}: i64, %{{[^:]+}}: !oar.buffer<i64>, %{{[^:]+}}: i64, %{{[^:]+}}: i64)
// CHECK-SAME:    -> (!oar.buffer<i64>, i64, i64)
// CHECK:         call @[[TAILS]](
// CHECK-NOT:   func.func private @tails
func.func @main(%x: !vector, %n: i64) -> (!vector, i64) {
  %r = func.call @tails(%x, %x, %n) : (!vector, !vector, i64) -> !vector
  %nothing = "oar.undefined"() {type = !vector} : () -> !vector
  %left = "oar.depth_left"() : () -> i64
  %s = func.call @ping(%nothing, %r, %n) : (!vector, !vector, i64) -> i64
  %t = "oar.py_sub"(%left, %s) : (i64, i64) -> i64
  return %r, %t : !vector, i64
}
func.func private @tails(%x: !vector, %y: !vector, %n: i64) -> !vector attributes {oar.callee} {
  "oar.poll"() : () -> ()
  %one = "oar.constant"() {type = i64, value = dense<1> : tensor<i64>} : () -> i64
  %done = "oar.py_lt"(%n, %one) : (i64, i64) -> i1
  %r = scf.if %done -> !vector {
    scf.yield %y : !vector
  } else {
    %first = "oar.pick"(%x) {axes = array<i64: 0>, indices = array<i64: 0>} : (!vector) -> !oar.ref<tensor<i64>>
    %value = "oar.cast"(%n) {dtype = "int64"} : (i64) -> tensor<i64>
    "oar.write"(%first, %value) : (!oar.ref<tensor<i64>>, tensor<i64>) -> ()
    %tail = "oar.slice"(%x) {axes = array<i64: 0>, ends = array<i64: 9223372036854775807>, starts = array<i64: 1>, steps = array<i64: 1>} : (!vector) -> !vector
    %less = "oar.py_sub"(%n, %one) : (i64, i64) -> i64
    %inner = func.call @tails(%tail, %tail, %less) : (!vector, !vector, i64) -> !vector
    scf.yield %inner : !vector
  }
  return %r : !vector
}

// Two callees that call each other are lowered together. An undefined array crosses as a null buffer.
// CHECK:       func.func private @[[PING:ping[.0-9]+]](
// CHECK:         call @[[PONG:pong[.0-9]+]](
// CHECK:       func.func private @[[PONG]](
// CHECK:         call @[[PING]](
func.func private @ping(%unused: !vector, %x: !vector, %n: i64) -> i64 attributes {oar.callee} {
  "oar.poll"() : () -> ()
  %one = "oar.constant"() {type = i64, value = dense<1> : tensor<i64>} : () -> i64
  %done = "oar.py_lt"(%n, %one) : (i64, i64) -> i1
  %r = scf.if %done -> i64 {
    %size = "oar.dim"(%x) {axis = 0 : i64} : (!vector) -> i64
    scf.yield %size : i64
  } else {
    %less = "oar.py_sub"(%n, %one) : (i64, i64) -> i64
    %inner = func.call @pong(%x, %less) : (!vector, i64) -> i64
    scf.yield %inner : i64
  }
  return %r : i64
}
func.func private @pong(%x: !vector, %n: i64) -> i64 attributes {oar.callee} {
  "oar.poll"() : () -> ()
  %odd = "oar.slice"(%x) {axes = array<i64: 0>, ends = array<i64: 9223372036854775807>, starts = array<i64: 0>, steps = array<i64: 2>} : (!vector) -> !vector
  %r = func.call @ping(%x, %odd, %n) : (!vector, !vector, i64) -> i64
  return %r : i64
}
