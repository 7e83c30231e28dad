// RUN: oarlock opt %s --place-on-gpu | FileCheck %s

// CHECK: func.func @program({{.+}}) -> f64 attributes {oar.gpu}
func.func @program(%x: f64) -> f64 {
  return %x : f64
}

// CHECK: func.func private @composite_body({{.+}}) -> f64 {
func.func private @composite_body(%x: f64) -> f64 {
  return %x : f64
}
