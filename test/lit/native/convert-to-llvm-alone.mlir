// RUN: oarlock opt %s --convert-to-llvm | FileCheck %s
// CHECK: oar.level = "llvm"
module attributes {oar.level = "native"} {
  // An exit becomes a return from inside the branch.
  // CHECK-LABEL: llvm.func @early
  // CHECK:         llvm.cond_br
  // CHECK:         llvm.return %arg1
  // CHECK:         llvm.add
  // CHECK:         llvm.return
  func.func @early(%failed: i1, %status: i64) -> i64 {
    scf.if %failed {
      "oar.exit"(%status) : (i64) -> ()
    }
    %twice = arith.addi %status, %status : i64
    return %twice : i64
  }

  // CHECK-LABEL: llvm.func @already_lowered
  // CHECK-NEXT:    %[[R:.+]] = llvm.mul %arg0, %arg0
  // CHECK-NEXT:    llvm.return %[[R]]
  llvm.func @already_lowered(%x: i64) -> i64 {
    %r = llvm.mul %x, %x : i64
    llvm.return %r : i64
  }
}
