// RUN: oarlock opt %s --inline-calls | FileCheck %s

// CHECK-LABEL: func.func @called_often
// CHECK-COUNT-4: call @insert_many
func.func @called_often(%list: !oar.handle, %n: i64) {
  func.call @insert_many(%list, %n) : (!oar.handle, i64) -> ()
  func.call @insert_many(%list, %n) : (!oar.handle, i64) -> ()
  func.call @insert_many(%list, %n) : (!oar.handle, i64) -> ()
  func.call @insert_many(%list, %n) : (!oar.handle, i64) -> ()
  return
}

// With 8 * 8 ops, this one is too large to copy four times. The one that it calls is not.
// CHECK-LABEL: func.func private @insert_many
// CHECK-NOT: call @insert_few
func.func private @insert_many(%list: !oar.handle, %n: i64) attributes {oar.callee} {
  func.call @insert_few(%list, %n) : (!oar.handle, i64) -> ()
  func.call @insert_few(%list, %n) : (!oar.handle, i64) -> ()
  func.call @insert_few(%list, %n) : (!oar.handle, i64) -> ()
  func.call @insert_few(%list, %n) : (!oar.handle, i64) -> ()
  func.call @insert_few(%list, %n) : (!oar.handle, i64) -> ()
  func.call @insert_few(%list, %n) : (!oar.handle, i64) -> ()
  func.call @insert_few(%list, %n) : (!oar.handle, i64) -> ()
  func.call @insert_few(%list, %n) : (!oar.handle, i64) -> ()
  return
}
func.func private @insert_few(%list: !oar.handle, %n: i64) attributes {oar.callee} {
  "oar.vector_insert"(%list, %n, %n) {handles = 0 : i64, size = 8 : i64} : (!oar.handle, i64, i64) -> ()
  "oar.vector_insert"(%list, %n, %n) {handles = 0 : i64, size = 8 : i64} : (!oar.handle, i64, i64) -> ()
  "oar.vector_insert"(%list, %n, %n) {handles = 0 : i64, size = 8 : i64} : (!oar.handle, i64, i64) -> ()
  "oar.vector_insert"(%list, %n, %n) {handles = 0 : i64, size = 8 : i64} : (!oar.handle, i64, i64) -> ()
  "oar.vector_insert"(%list, %n, %n) {handles = 0 : i64, size = 8 : i64} : (!oar.handle, i64, i64) -> ()
  "oar.vector_insert"(%list, %n, %n) {handles = 0 : i64, size = 8 : i64} : (!oar.handle, i64, i64) -> ()
  "oar.vector_insert"(%list, %n, %n) {handles = 0 : i64, size = 8 : i64} : (!oar.handle, i64, i64) -> ()
  "oar.vector_insert"(%list, %n, %n) {handles = 0 : i64, size = 8 : i64} : (!oar.handle, i64, i64) -> ()
  return
}
