// RUN: oarlock opt %s --form-kernels | FileCheck %s

// Two fields of the same records never meet, so one kernel updates one from the other, with no spare buffer.
// CHECK-LABEL: func.func @interleaved
// CHECK-NOT:     oar.alloc
// CHECK:         call @kernel_
// CHECK-NOT:     call @kernel_
func.func @interleaved(%rows: !oar.ref<tensor<?x12xui8>>) {
  %x = "oar.field"(%rows) {offset = 0 : i64, dtype = "float64", shape = array<i64>} : (!oar.ref<tensor<?x12xui8>>) -> !oar.ref<tensor<?xf64>>
  %v = "oar.field"(%rows) {offset = 8 : i64, dtype = "float32", shape = array<i64>} : (!oar.ref<tensor<?x12xui8>>) -> !oar.ref<tensor<?xf32>>
  %held = "oar.read"(%v) : (!oar.ref<tensor<?xf32>>) -> tensor<?xf32>
  "oar.write"(%x, %held) : (!oar.ref<tensor<?xf64>>, tensor<?xf32>) -> ()
  return
}

// These two share four bytes.
// CHECK-LABEL: func.func @overlapping
// CHECK:         oar.alloc
func.func @overlapping(%rows: !oar.ref<tensor<?x12xui8>>) {
  %x = "oar.field"(%rows) {offset = 0 : i64, dtype = "float64", shape = array<i64>} : (!oar.ref<tensor<?x12xui8>>) -> !oar.ref<tensor<?xf64>>
  %v = "oar.field"(%rows) {offset = 4 : i64, dtype = "float64", shape = array<i64>} : (!oar.ref<tensor<?x12xui8>>) -> !oar.ref<tensor<?xf64>>
  %held = "oar.read"(%v) : (!oar.ref<tensor<?xf64>>) -> tensor<?xf64>
  "oar.write"(%x, %held) : (!oar.ref<tensor<?xf64>>, tensor<?xf64>) -> ()
  return
}

// A file may pass rows whose bytes are not neighbours, and a field of those would reach past the buffer.
// CHECK-LABEL: func.func @scattered_bytes
// CHECK:         "oar.check"({{.*}}the bytes of a record lie apart
func.func @scattered_bytes(%byte: !oar.ref<tensor<1xui8>>) -> !oar.ref<tensor<f64>> {
  %row = "oar.broadcast_to"(%byte) {shape = array<i64: 8>} : (!oar.ref<tensor<1xui8>>) -> !oar.ref<tensor<8xui8>>
  %x = "oar.field"(%row) {offset = 0 : i64, dtype = "float64", shape = array<i64>} : (!oar.ref<tensor<8xui8>>) -> !oar.ref<tensor<f64>>
  return %x : !oar.ref<tensor<f64>>
}
