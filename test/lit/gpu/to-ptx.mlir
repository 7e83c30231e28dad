// Each pass runs alone, on the text that the one before it printed.
// RUN: oarlock opt %s --place-on-gpu --form-kernels --plan-buffers -o %t.kernels
// RUN: oarlock opt %t.kernels --emit-gpu-kernels | tee %t.loops | FileCheck %s --check-prefix=EMIT
// RUN: oarlock opt %t.loops --lower-gpu-host | tee %t.native | FileCheck %s --check-prefix=HOST
// RUN: oarlock opt %t.native --convert-to-nvvm | tee %t.nvvm | FileCheck %s --check-prefix=NVVM
// RUN: oarlock opt %t.nvvm --serialise-device-code | FileCheck %s --check-prefix=PTX --implicit-check-not=gpu.

// The kernel gets device code and a launcher. The program's own code stays.
// EMIT:       oar.level = "loops"
// EMIT-LABEL: func.func @squares
// EMIT:         "oar.alloc"
// EMIT:         call @kernel_0(
// EMIT:       gpu.func @kernel_0_launch_0
// EMIT:       func.func private @run_kernel_0

// An array is device memory, and a sum of two Python floats never leaves the host.
// HOST:       oar.level = "native"
// HOST-LABEL: func.func @program_squares
// HOST:         call @cuda_allocate
// HOST:         call @run_kernel_0
// HOST-LABEL: func.func @program_scalars
// HOST-NOT:     call @cu
// HOST:         arith.addf
// HOST-NOT:     call @cu
// HOST:         return

// Only the device's code is converted.
// NVVM:       gpu.module @device
// NVVM:         llvm.func @kernel_0_launch_0
// NVVM:           llvm.fmul
// NVVM-LABEL: func.func @program_scalars
// NVVM:         arith.addf

// PTX:        func.func @program_squares({{.+}}oar.interface = {{.+}}.entry kernel_0_launch_0(
// PTX-LABEL:  func.func @program_scalars
// PTX:          arith.addf
func.func @squares(%x: tensor<1001xf32>) -> tensor<1001xf32> {
  %r = "oar.multiply"(%x, %x) : (tensor<1001xf32>, tensor<1001xf32>) -> tensor<1001xf32>
  return %r : tensor<1001xf32>
}

func.func @scalars(%x: f64) -> f64 {
  %r = "oar.py_add"(%x, %x) : (f64, f64) -> f64
  return %r : f64
}
