// RUN: oarlock opt %s --form-wavefronts | FileCheck %s
!floats = !oar.buffer<f64>
module attributes {oar.level = "kernels"} {

// The cell one up and one to the right is on the same diagonal, and in an earlier row.
// CHECK-LABEL: func.func @reads_above_right
// CHECK:         scf.for %[[TOP:[^ ]+]] = {{.+}} step %c8_i64
// CHECK:           scf.for %[[DIAGONAL:[^ ]+]] =
// CHECK-NEXT:        "oar.poll_iterations"
// CHECK:             scf.for %[[ROW:[^ ]+]] =
// CHECK-NEXT:          %[[START:.+]] = arith.addi %{{.+}}, %[[DIAGONAL]]
// CHECK-NEXT:          %[[DOWN:.+]] = arith.subi %[[ROW]], %[[TOP]]
// CHECK-NEXT:          %[[COLUMN:.+]] = arith.subi %[[START]], %[[DOWN]]
// CHECK-NEXT:          %[[OFFSET:.+]] = arith.muli %[[ROW]],
// CHECK-NEXT:          arith.addi %[[OFFSET]], %[[COLUMN]]
// CHECK:               "oar.store"
// CHECK-NOT:     scf.for
func.func @reads_above_right(%table: !floats, %other: !floats, %rows: i64) {
  %one = arith.constant 1 : i64
  %width = arith.constant 90 : i64
  %pitch = arith.constant 100 : i64
  %to_left = arith.constant -1 : i64
  %to_neighbour = arith.constant -99 : i64
  scf.for %i = %one to %rows step %one : i64 {
    %row = arith.muli %i, %pitch : i64
    scf.for %j = %one to %width step %one : i64 {
      %here = arith.addi %row, %j : i64
      %left = arith.addi %here, %to_left : i64
      %neighbour = arith.addi %here, %to_neighbour : i64
      %a = "oar.load"(%table, %left) {alias_class = 1} : (!floats, i64) -> f64
      %b = "oar.load"(%table, %neighbour) {alias_class = 1} : (!floats, i64) -> f64
      %sum = "oar.add"(%a, %b) : (f64, f64) -> f64
      "oar.store"(%table, %here, %sum) {alias_class = 1} : (!floats, i64, f64) -> ()
    }
  }
  return
}

// The cell one up and two to the right is on a later diagonal, so it would be read too soon.
// CHECK-LABEL: func.func @reads_further_right
// CHECK-NOT:     loop_annotation
// CHECK:         return
func.func @reads_further_right(%table: !floats, %other: !floats, %rows: i64) {
  %one = arith.constant 1 : i64
  %width = arith.constant 90 : i64
  %pitch = arith.constant 100 : i64
  %to_left = arith.constant -1 : i64
  %to_neighbour = arith.constant -98 : i64
  scf.for %i = %one to %rows step %one : i64 {
    %row = arith.muli %i, %pitch : i64
    scf.for %j = %one to %width step %one : i64 {
      %here = arith.addi %row, %j : i64
      %left = arith.addi %here, %to_left : i64
      %neighbour = arith.addi %here, %to_neighbour : i64
      %a = "oar.load"(%table, %left) {alias_class = 1} : (!floats, i64) -> f64
      %b = "oar.load"(%table, %neighbour) {alias_class = 1} : (!floats, i64) -> f64
      %sum = "oar.add"(%a, %b) : (f64, f64) -> f64
      "oar.store"(%table, %here, %sum) {alias_class = 1} : (!floats, i64, f64) -> ()
    }
  }
  return
}

// Another buffer of the same alias class may overlap the table anywhere.
// CHECK-LABEL: func.func @may_overlap
// CHECK-NOT:     loop_annotation
// CHECK:         return
func.func @may_overlap(%table: !floats, %other: !floats, %rows: i64) {
  %one = arith.constant 1 : i64
  %width = arith.constant 90 : i64
  %pitch = arith.constant 100 : i64
  %to_left = arith.constant -1 : i64
  %to_neighbour = arith.constant 0 : i64
  scf.for %i = %one to %rows step %one : i64 {
    %row = arith.muli %i, %pitch : i64
    scf.for %j = %one to %width step %one : i64 {
      %here = arith.addi %row, %j : i64
      %left = arith.addi %here, %to_left : i64
      %neighbour = arith.addi %here, %to_neighbour : i64
      %a = "oar.load"(%table, %left) {alias_class = 1} : (!floats, i64) -> f64
      %b = "oar.load"(%other, %neighbour) {alias_class = 1} : (!floats, i64) -> f64
      %sum = "oar.add"(%a, %b) : (f64, f64) -> f64
      "oar.store"(%table, %here, %sum) {alias_class = 1} : (!floats, i64, f64) -> ()
    }
  }
  return
}
}
