// RUN: oarlock opt %s --form-kernels --plan-buffers --emit-cpu-kernels --lower-host --convert-to-llvm \
// RUN:   | FileCheck %s --implicit-check-not='"oar.{{[a-z_]+}}"(' --implicit-check-not=scf. --implicit-check-not=arith.

// An overflow returns from inside the loop.
// CHECK-LABEL: llvm.func @program_doubling
// CHECK:         llvm.intr.sadd.with.overflow
// CHECK:         llvm.call @oar_callback
// CHECK-NOT:     llvm.intr.sadd
// CHECK:         llvm.return
func.func @doubling(%start: i64, %stop: i64, %step: i64) -> i64 {
  %one = "oar.constant"() {value = dense<1> : tensor<i64>, type = i64} : () -> i64
  %r = scf.for %i = %start to %stop step %one iter_args(%x = %step) -> i64 : i64 {
    %twice = "oar.py_add"(%x, %x) : (i64, i64) -> i64
    scf.yield %twice : i64
  }
  return %r : i64
}
