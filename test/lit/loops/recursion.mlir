// RUN: split-file %s %t
// RUN: oarlock opt %t/tree.mlir --form-kernels --peel-base-cases | FileCheck %s --check-prefix=PEELED
// RUN: oarlock opt %t/tree.mlir --form-kernels --unroll-recursion | FileCheck %s --check-prefix=UNROLLED
// RUN: oarlock opt %t/tree.mlir --form-kernels --plan-buffers --emit-cpu-kernels --lower-host | FileCheck %s --check-prefix=NATIVE
// RUN: oarlock opt %t/knot.mlir --form-kernels --peel-base-cases --unroll-recursion | FileCheck %s --check-prefix=KNOT

// The test stays, to be inlined. The branch that recurses takes the one value that it uses, and copies its constant.
// PEELED:       func.func private @[[TREE:tree[.0-9]+]](%[[N:[^:]+]]: i64) -> i64 attributes {oar.callee, oar.inline}
// PEELED:         arith.cmpi
// PEELED:         } else {
// PEELED-NEXT:      call @[[TREE]].inner(%[[N]])
// PEELED-NEXT:      scf.yield
// PEELED:       func.func private @[[TREE]].inner(%{{[^:]+}}: i64) -> i64 attributes {oar.callee}
// PEELED-COUNT-2: call @[[TREE]](

// UNROLLED:       func.func private @[[TREE:tree[.0-9]+]].unrolled({{.+}} attributes {oar.callee, oar.inline}
// UNROLLED-COUNT-2: call @[[TREE]](
// UNROLLED:       func.func private @[[TREE]]({{.+}} attributes {oar.callee}
// UNROLLED-COUNT-2: call @[[TREE]].unrolled(

// The callee tests its stack as it begins. Python is called on the thread's own, and the program runs on a segment.
// NATIVE:       func.func private @[[TREE:callee_main_tree[.0-9]+]].detour(
// NATIVE:         call @oar_pause.at_home(
// NATIVE:         call @oar_enter_segment(
// NATIVE:         call @[[TREE]](
// NATIVE:         call @oar_leave_segment(
// NATIVE:       func.func private @[[TREE]](
// NATIVE:         llvm.intr.stacksave
// NATIVE:         call @[[TREE]].detour(
// NATIVE:         call @oar_callback.at_home(
// NATIVE:       func.func @program_main(
// NATIVE:         call @oar_enter_segment(
// NATIVE:         call @program_main.on_segment(

// Neither has a base case, and neither is on every cycle.
// KNOT-NOT: oar.inline
// KNOT-COUNT-2: func.func private
// KNOT-NOT: oar.inline
// KNOT-NOT: func.func

//--- tree.mlir
func.func @main(%n: i64) -> i64 {
  %r = func.call @tree(%n) : (i64) -> i64
  return %r : i64
}
func.func private @tree(%n: i64) -> i64 attributes {oar.callee} {
  %one = "oar.constant"() {type = i64, value = dense<1> : tensor<i64>} : () -> i64
  %is_leaf = "oar.py_lt"(%n, %one) : (i64, i64) -> i1
  %r = scf.if %is_leaf -> i64 {
    scf.yield %one : i64
  } else {
    %less = "oar.py_sub"(%n, %one) : (i64, i64) -> i64
    %a = func.call @tree(%less) : (i64) -> i64
    %b = func.call @tree(%a) : (i64) -> i64
    scf.yield %b : i64
  }
  return %r : i64
}
//--- knot.mlir
func.func @main() {
  func.call @one() : () -> ()
  return
}
func.func private @one() attributes {oar.callee} {
  func.call @one() : () -> ()
  func.call @other() : () -> ()
  return
}
func.func private @other() attributes {oar.callee} {
  func.call @other() : () -> ()
  func.call @one() : () -> ()
  return
}
