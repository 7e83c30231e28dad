// RUN: oarlock opt --load-passes %S/passes.py --print-pdl products_in_numpy | FileCheck %s --check-prefix=PDL
// RUN: oarlock opt --load-passes %S/passes.py --products_in_numpy %s | FileCheck %s
// RUN: oarlock opt --load-passes %S/passes.py --print-pdl products_in_ops | FileCheck %s --check-prefix=PDL
// RUN: oarlock opt --load-passes %S/passes.py --products_in_ops %s | FileCheck %s
// In both spellings, the slice bounds come from the matched operands' shapes.
// PDL:      %[[STARTS:.+]] = apply_native_rewrite "{{.*}}.slice3.starts"
// PDL-NEXT: %[[ENDS:.+]] = apply_native_rewrite "{{.*}}.slice3.ends"
// PDL:      operation "oar.slice"({{.*}} "starts" = %[[STARTS]], "ends" = %[[ENDS]]
!x = tensor<?x4xf32>

// CHECK-LABEL: func.func @five_and_nine
// CHECK:         "oar.slice"{{.*}} ends = array<i64: 5>, starts = array<i64: 0>
// CHECK-NEXT:    "oar.slice"{{.*}} ends = array<i64: 14>, starts = array<i64: 5>
func.func @five_and_nine(%x: !x, %u: tensor<4x5xf32>, %v: tensor<4x9xf32>) -> (tensor<?x5xf32>, tensor<?x9xf32>) {
  %0 = "oar.matmul"(%x, %u) : (!x, tensor<4x5xf32>) -> tensor<?x5xf32>
  %1 = "oar.matmul"(%x, %v) : (!x, tensor<4x9xf32>) -> tensor<?x9xf32>
  return %0, %1 : tensor<?x5xf32>, tensor<?x9xf32>
}

// CHECK-LABEL: func.func @widths_are_open
// CHECK-NOT:     "oar.concat"
func.func @widths_are_open(%x: !x, %u: tensor<4x?xf32>, %v: tensor<4x?xf32>) -> (tensor<?x?xf32>, tensor<?x?xf32>) {
  %0 = "oar.matmul"(%x, %u) : (!x, tensor<4x?xf32>) -> tensor<?x?xf32>
  %1 = "oar.matmul"(%x, %v) : (!x, tensor<4x?xf32>) -> tensor<?x?xf32>
  return %0, %1 : tensor<?x?xf32>, tensor<?x?xf32>
}
