// RUN: split-file %s %t
// RUN: oarlock opt %t/rows.mlir --form-kernels | FileCheck %s --check-prefix=ROWS
// RUN: oarlock opt %t/columns.mlir --form-kernels | FileCheck %s --check-prefix=COLUMNS
// RUN: oarlock opt %t/epilogue.mlir --form-kernels | FileCheck %s --check-prefix=EPILOGUE
// RUN: oarlock opt %t/overlap.mlir --form-kernels | FileCheck %s --check-prefix=OVERLAP

// A row reduction, and the chains before and after it, are one kernel with one buffer.
// ROWS:     "oar.alloc"
// ROWS-NOT: "oar.alloc"
// ROWS:     call @kernel_0
// ROWS-NOT: call
// ROWS:     func.func private @kernel_0
// ROWS:     "oar.fold"{{.+}}reduction = "reduce_sum"
// ROWS:     "oar.divide"
//--- rows.mlir
func.func @softmax(%x: tensor<?x100xf32>) -> tensor<?x100xf32> {
  %e = "oar.exp"(%x) : (tensor<?x100xf32>) -> tensor<?x100xf32>
  %s = "oar.reduce_sum"(%e) {axes = array<i64: 1>, keepdims = 1} : (tensor<?x100xf32>) -> tensor<?x1xf32>
  %r = "oar.divide"(%e, %s) : (tensor<?x100xf32>, tensor<?x1xf32>) -> tensor<?x100xf32>
  return %r : tensor<?x100xf32>
}

// Fused, a column's sum would be computed again for every row.
// COLUMNS: call @kernel_0
// COLUMNS: call @kernel_1
//--- columns.mlir
func.func @centre(%x: tensor<50x100xf32>) -> tensor<50x100xf32> {
  %s = "oar.reduce_sum"(%x) {axes = array<i64: 0>, keepdims = 1} : (tensor<50x100xf32>) -> tensor<1x100xf32>
  %r = "oar.subtract"(%x, %s) : (tensor<50x100xf32>, tensor<1x100xf32>) -> tensor<50x100xf32>
  return %r : tensor<50x100xf32>
}

// The transpose and the activation cost no pass of their own, and equal layers share a kernel.
// EPILOGUE:     call @kernel_0
// EPILOGUE:     call @kernel_0
// EPILOGUE:     func.func private @kernel_0
// EPILOGUE:     %[[P:.+]] = "oar.product"
// EPILOGUE:     "oar.tanh"(%[[P]])
// EPILOGUE-NOT: func.func
//--- epilogue.mlir
!m = tensor<64x64xf32>
func.func @two_layers(%x: !m, %w: !m) -> !m {
  %t = "oar.transpose"(%w) {axes = array<i64: 1, 0>} : (!m) -> !m
  %a = "oar.matmul"(%x, %t) : (!m, !m) -> !m
  %b = "oar.tanh"(%a) : (!m) -> !m
  %c = "oar.matmul"(%b, %t) : (!m, !m) -> !m
  %d = "oar.tanh"(%c) : (!m) -> !m
  return %d : !m
}

// An update of the same elements needs no copy. One from other elements of the same array does.
// OVERLAP-LABEL: func.func @in_place
// OVERLAP-NOT:   "oar.alloc"
// OVERLAP-LABEL: func.func @mirrored
// OVERLAP:       "oar.alloc"
//--- overlap.mlir
!ref = !oar.ref<tensor<4x4xf32>>
!value = tensor<4x4xf32>
func.func @in_place(%x: !ref) {
  %old = "oar.read"(%x) : (!ref) -> !value
  %new = "oar.exp"(%old) : (!value) -> !value
  "oar.write"(%x, %new) : (!ref, !value) -> ()
  return
}
func.func @mirrored(%x: !ref) {
  %old = "oar.read"(%x) : (!ref) -> !value
  %new = "oar.transpose"(%old) {axes = array<i64: 1, 0>} : (!value) -> !value
  "oar.write"(%x, %new) : (!ref, !value) -> ()
  return
}
