// RUN: oarlock opt %s --inline-calls | FileCheck %s

// CHECK-LABEL: func.func @called_often
// CHECK-COUNT-4: call @lengths
func.func @called_often(%list: !oar.handle) -> i64 {
  %0 = func.call @lengths(%list) : (!oar.handle) -> i64
  %1 = func.call @lengths(%list) : (!oar.handle) -> i64
  %2 = func.call @lengths(%list) : (!oar.handle) -> i64
  %3 = func.call @lengths(%list) : (!oar.handle) -> i64
  return %3 : i64
}

// Its 8 * 8 reads make this one too large to copy four times.
// CHECK-LABEL: func.func private @lengths
// CHECK-NOT: call @few_lengths
func.func private @lengths(%list: !oar.handle) -> i64 attributes {oar.callee} {
  %0 = func.call @few_lengths(%list) : (!oar.handle) -> i64
  %1 = func.call @few_lengths(%list) : (!oar.handle) -> i64
  %2 = func.call @few_lengths(%list) : (!oar.handle) -> i64
  %3 = func.call @few_lengths(%list) : (!oar.handle) -> i64
  %4 = func.call @few_lengths(%list) : (!oar.handle) -> i64
  %5 = func.call @few_lengths(%list) : (!oar.handle) -> i64
  %6 = func.call @few_lengths(%list) : (!oar.handle) -> i64
  %7 = func.call @few_lengths(%list) : (!oar.handle) -> i64
  return %7 : i64
}
func.func private @few_lengths(%list: !oar.handle) -> i64 attributes {oar.callee} {
  %0 = "oar.vector_length"(%list) {handles = 0 : i64, size = 8 : i64} : (!oar.handle) -> i64
  %1 = "oar.vector_length"(%list) {handles = 0 : i64, size = 8 : i64} : (!oar.handle) -> i64
  %2 = "oar.vector_length"(%list) {handles = 0 : i64, size = 8 : i64} : (!oar.handle) -> i64
  %3 = "oar.vector_length"(%list) {handles = 0 : i64, size = 8 : i64} : (!oar.handle) -> i64
  %4 = "oar.vector_length"(%list) {handles = 0 : i64, size = 8 : i64} : (!oar.handle) -> i64
  %5 = "oar.vector_length"(%list) {handles = 0 : i64, size = 8 : i64} : (!oar.handle) -> i64
  %6 = "oar.vector_length"(%list) {handles = 0 : i64, size = 8 : i64} : (!oar.handle) -> i64
  %7 = "oar.vector_length"(%list) {handles = 0 : i64, size = 8 : i64} : (!oar.handle) -> i64
  return %7 : i64
}
