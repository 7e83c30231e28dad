// RUN: split-file %s %t
// RUN: oarlock opt %t/sound.mlir --check-types | FileCheck %s --check-prefix=SOUND
// RUN: oarlock opt %t/recursive.mlir --check-types | FileCheck %s --check-prefix=RECURSIVE
// RUN: not oarlock opt %t/program.mlir --check-types 2>&1 | FileCheck %s --check-prefix=PROGRAM
// RUN: oarlock opt %t/undefined.mlir --check-types | FileCheck %s --check-prefix=UNDEFINED
// RUN: not oarlock opt %t/second-result.mlir --check-types 2>&1 | FileCheck %s --check-prefix=SECOND

// SOUND: call @swap
// RECURSIVE: call @again
// PROGRAM: `other` is not a callee that this function may call
// UNDEFINED: "oar.undefined"
// SECOND: the result should be tensor<3x2xf64>, not tensor<3x3xf64>

//--- sound.mlir
func.func @main(%x: i64, %y: f64) -> f64 {
  %r:2 = func.call @swap(%x, %y) : (i64, f64) -> (f64, i64)
  return %r#0 : f64
}
func.func private @swap(%x: i64, %y: f64) -> (f64, i64) attributes {oar.callee} {
  return %y, %x : f64, i64
}
//--- recursive.mlir
func.func private @again() attributes {oar.callee} {
  func.call @again() : () -> ()
  return
}
//--- program.mlir
func.func @main() {
  func.call @other() : () -> ()
  return
}
func.func @other() {
  return
}
//--- undefined.mlir
func.func private @nothing() -> tensor<4xf32> attributes {oar.callee} {
  %r = "oar.undefined"() {type = tensor<4xf32>} : () -> tensor<4xf32>
  return %r : tensor<4xf32>
}
//--- second-result.mlir
func.func @main(%a: tensor<3x2xf64>) {
  %f:2 = "oar.qr_factors"(%a) {vectors = 1} : (tensor<3x2xf64>) -> (tensor<3x2xf64>, tensor<3x3xf64>)
  return
}
