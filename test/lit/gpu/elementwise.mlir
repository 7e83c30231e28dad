// RUN: oarlock opt %s --form-kernels --plan-buffers --emit-gpu-kernels | FileCheck %s
// RUN: oarlock opt %s --form-kernels --plan-buffers --emit-gpu-kernels --lower-gpu-host --convert-to-nvvm \
// RUN:   | FileCheck %s --check-prefix=NVVM
// RUN: oarlock compile %S/sources.py:scaled_sum --input 'f32[?,1000]' --input 'f32[1000]' --emit=ptx \
// RUN:   | FileCheck %s --check-prefix=PTX
// RUN: oarlock compile %S/sources.py:scaled_sum --input 'f16[1000]' --input 'f16[1000]' --emit=ptx \
// RUN:   | FileCheck %s --check-prefix=PTX

// A thread takes four neighbours, with one access where they are aligned.
// CHECK:       gpu.func @kernel_0_launch_0({{.+}}) kernel attributes {known_block_size = array<i32: 256, 1, 1>}
// CHECK:         gpu.block_id x
// CHECK:         gpu.thread_id x
// CHECK:         llvm.load {{.+}} {alignment = 16 : i64} : !llvm.ptr<1> -> vector<4xf32>
// CHECK-COUNT-4: arith.mulf
// CHECK:         llvm.store {{.+}} {alignment = 16 : i64} : vector<4xf32>
// CHECK:       call @cuLaunchKernel

// NVVM:        gpu.module @device [#nvvm.target<O = 3, chip = "sm_80">]
// NVVM:          nvvm.read.ptx.sreg.tid.x
// NVVM:        call @cuMemAllocFromPoolAsync

// PTX:         .target sm_80
// PTX:         .entry kernel_0_launch_0(
// PTX-COUNT-2: ld.global{{(.nc)?}}.v4.b32
// PTX-NOT:     fma
// PTX:         st.global.v4.b32
func.func @squares(%x: tensor<1001xf32>) -> tensor<1001xf32> {
  %r = "oar.multiply"(%x, %x) : (tensor<1001xf32>, tensor<1001xf32>) -> tensor<1001xf32>
  return %r : tensor<1001xf32>
}
