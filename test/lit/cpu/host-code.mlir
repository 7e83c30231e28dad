// RUN: oarlock opt %s --form-kernels --plan-buffers -o %t.before.mlir
// RUN: oarlock opt %t.before.mlir --emit-cpu-kernels -o %t.after.mlir
// RUN: FileCheck %s < %t.after.mlir

// Without a kernel there is nothing to emit. Only the module's level may differ.
// RUN: grep -v oar.level %t.before.mlir > %t.before
// RUN: grep -v oar.level %t.after.mlir > %t.after
// RUN: diff %t.before %t.after

// The user's own loop stays a scalar loop, whose additions keep their order.
// CHECK-LABEL: func.func @repeated_sum
// CHECK-NOT:     vector<
// CHECK:         arith.addf {{.+}} : f64
// CHECK-NOT:     vector<
func.func @repeated_sum(%x: f64, %n: i64) -> f64 {
  %zero = "oar.constant"() {type = i64, value = dense<0> : tensor<i64>} : () -> i64
  %one = "oar.constant"() {type = i64, value = dense<1> : tensor<i64>} : () -> i64
  %sum = scf.for %i = %zero to %n step %one iter_args(%total = %x) -> (f64) : i64 {
    %next = "oar.py_add"(%total, %x) : (f64, f64) -> f64
    scf.yield %next : f64
  }
  return %sum : f64
}
