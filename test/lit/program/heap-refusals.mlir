// RUN: split-file %s %t
// RUN: oarlock opt %t/null.mlir --check-types --form-kernels | FileCheck %s --check-prefix=NULL
// RUN: not oarlock opt %t/forged.mlir --check-types 2>&1 | FileCheck %s --check-prefix=FORGED
// RUN: not oarlock opt %t/null.mlir --place-on-gpu 2>&1 | FileCheck %s --check-prefix=GPU
// RUN: not oarlock opt %t/order.mlir --form-kernels 2>&1 | FileCheck %s --check-prefix=ORDER

// NULL: {{\[\[\\22}}handle
// NULL: %[[NULL:.+]] = arith.constant 0
// NULL: "oar.object_store"(%[[NULL]], %arg0)
// FORGED: oar.ask: this op cannot take or give a handle
// GPU: the GPU cannot hold objects
// ORDER: NumPy may lay it out in another order

//--- null.mlir
func.func @clears(%record: !oar.handle) -> !oar.handle {
  %null = "oar.undefined"() {type = !oar.handle} : () -> !oar.handle
  "oar.record_set"(%record, %null) {handles = 1, size = 8, offset = 0} : (!oar.handle, !oar.handle) -> ()
  return %record : !oar.handle
}
//--- forged.mlir
func.func @asks(%otherwise: !oar.handle) -> !oar.handle {
  %answer = "oar.ask"(%otherwise) {action = "null"} : (!oar.handle) -> !oar.handle
  return %answer : !oar.handle
}
//--- order.mlir
!matrix = !oar.ref<tensor<3x3xf64>>
func.func @through_a_box(%x: tensor<3x3xf64>) -> i64 {
  %turned = "oar.transpose"(%x) {axes = array<i64: 1, 0>} : (tensor<3x3xf64>) -> tensor<3x3xf64>
  %negated = "oar.negative"(%turned) : (tensor<3x3xf64>) -> tensor<3x3xf64>
  %made = "oar.new"(%negated) : (tensor<3x3xf64>) -> !matrix
  %box = "oar.box"(%made) : (!matrix) -> !oar.handle
  %found = "oar.unbox"(%box) {type = !matrix} : (!oar.handle) -> !matrix
  %stride = "oar.stride"(%found) {axis = 0} : (!matrix) -> i64
  return %stride : i64
}
