// RUN: split-file %s %t
// DEFINE: %{emit} = oarlock opt --emit-cpu-kernels --target avx2
// RUN: oarlock opt %t/large.mlir --form-kernels --plan-buffers | %{emit} | FileCheck %s --check-prefix=PARALLEL
// RUN: oarlock opt %t/small.mlir --form-kernels --plan-buffers | %{emit} | FileCheck %s --check-prefix=SERIAL
// RUN: oarlock opt %t/table.mlir --form-kernels --plan-buffers | %{emit} | FileCheck %s --check-prefix=SERIAL

// PARALLEL: func.func private @run_kernel_0(
// PARALLEL:   call @oar_parallel

// SERIAL-NOT: oar_parallel
// SERIAL:     func.func private @run_kernel_0(
// SERIAL-NOT:   oar_parallel
// SERIAL:       llvm.store {{.+}} : vector<
// SERIAL-NOT:   oar_parallel

// A large fill is divided between threads.
//--- large.mlir
func.func @fill(%x: tensor<f64>) -> tensor<1000000xf64> {
  %filled = "oar.broadcast_to"(%x) {shape = array<i64: 1000000>} : (tensor<f64>) -> tensor<1000000xf64>
  return %filled : tensor<1000000xf64>
}

// A small one would not repay a fork and a join.
//--- small.mlir
func.func @fill(%x: tensor<f64>) -> tensor<100xf64> {
  %filled = "oar.broadcast_to"(%x) {shape = array<i64: 100>} : (tensor<f64>) -> tensor<100xf64>
  return %filled : tensor<100xf64>
}

// The large fill stays on this thread if a scalar loop then updates the array, which it wants in its own cache.
//--- table.mlir
func.func @table(%x: tensor<f64>, %y: tensor<f64>, %n: i64) -> !oar.ref<tensor<1000000xf64>> {
  %zero = "oar.constant"() {type = i64, value = dense<0> : tensor<i64>} : () -> i64
  %one = "oar.constant"() {type = i64, value = dense<1> : tensor<i64>} : () -> i64
  %filled = "oar.broadcast_to"(%x) {shape = array<i64: 1000000>} : (tensor<f64>) -> tensor<1000000xf64>
  %table = "oar.new"(%filled) : (tensor<1000000xf64>) -> !oar.ref<tensor<1000000xf64>>
  scf.for %i = %zero to %n step %one : i64 {
    %cell = "oar.pick"(%table, %i) {axes = array<i64: 0>, indices = array<i64: -9223372036854775808>} : (!oar.ref<tensor<1000000xf64>>, i64) -> !oar.ref<tensor<f64>>
    "oar.write"(%cell, %y) : (!oar.ref<tensor<f64>>, tensor<f64>) -> ()
  }
  return %table : !oar.ref<tensor<1000000xf64>>
}
