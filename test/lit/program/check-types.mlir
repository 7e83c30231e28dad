// RUN: split-file %s %t
// RUN: oarlock opt %t/sound.mlir --check-types | FileCheck %s --check-prefix=SOUND
// RUN: not oarlock opt %t/false-type.mlir --check-types 2>&1 | FileCheck %s --check-prefix=FALSE
// RUN: not oarlock opt %t/foreign.mlir --check-types 2>&1 | FileCheck %s --check-prefix=FOREIGN

// SOUND: "oar.add"
// FALSE: the result should be tensor<?x3xf64>, not tensor<?x3xf32>
// FOREIGN: arith.addi: this op is not allowed in a program

//--- sound.mlir
func.func @weak_scalar(%x: tensor<?x3xf32>, %y: f64) -> tensor<?x3xf32> {
  %r = "oar.add"(%x, %y) : (tensor<?x3xf32>, f64) -> tensor<?x3xf32>
  return %r : tensor<?x3xf32>
}
//--- false-type.mlir
func.func @strong_scalar(%x: tensor<?x3xf32>, %y: tensor<f64>) -> tensor<?x3xf32> {
  %r = "oar.add"(%x, %y) : (tensor<?x3xf32>, tensor<f64>) -> tensor<?x3xf32>
  return %r : tensor<?x3xf32>
}
//--- foreign.mlir
func.func @wraps(%x: i64) -> i64 {
  %r = arith.addi %x, %x : i64
  return %r : i64
}
