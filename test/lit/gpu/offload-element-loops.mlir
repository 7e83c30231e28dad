// RUN: oarlock compile %S/sources.py:chase --input 'i64[?]' --input int \
// RUN:   | oarlock opt --promote-references --form-kernels --offload-element-loops | FileCheck %s

// The loop leaves the host, which raises its IndexError afterwards, from the report.
// CHECK-LABEL: func.func @
// CHECK-NOT:     scf.for
// CHECK:         call @loop_0(
// CHECK:         "oar.callback"() {site = {{.+}}IndexError
// CHECK:       func.func private @loop_0({{.+}} oar.serial
// CHECK:         scf.for
// CHECK-NOT:     {{oar.callback|oar.poll}}
// CHECK:         "oar.exit"

// RUN: oarlock compile %S/sources.py:chase_aloud --input 'i64[?]' --input int \
// RUN:   | oarlock opt --promote-references --form-kernels --offload-element-loops \
// RUN:   | FileCheck %s --check-prefix=LEFT --implicit-check-not=loop_0

// A loop that prints needs the interpreter, so it stays on the host.
// LEFT: scf.for
// LEFT:   "oar.load"
