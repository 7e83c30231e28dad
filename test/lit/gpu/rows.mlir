// RUN: oarlock compile %S/sources.py:softmax --input 'f32[5000,256]' --emit=gpu | FileCheck %s --check-prefix=HELD
// RUN: oarlock compile %S/sources.py:softmax --input 'f32[5000,20000]' --emit=gpu | FileCheck %s --check-prefix=LONG

// A warp holds this row in two vectors each. Nothing is loaded again, and there is no loop.
// HELD:         gpu.func @kernel_0_launch_0
// HELD-NOT:       scf.for
// HELD-COUNT-2:   !llvm.ptr<1> -> vector<4xf32>
// HELD:           arith.maximumf
// HELD:           gpu.shuffle
// HELD-NOT:       {{scf.for|!llvm.ptr<1>}}
// HELD:           gpu.return

// This one is too long for registers, so each of three loops reads it.
// LONG:         gpu.func @kernel_0_launch_0
// LONG-COUNT-3:   scf.for
// LONG:           gpu.return
