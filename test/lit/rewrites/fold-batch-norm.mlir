// RUN: split-file %s %t
// RUN: oarlock compile %t/layer.py:normalised --input 'f32[2,2,9,9]' --input 'f32[4,2,3,3]' --input 'f32[4]' \
// RUN:   | oarlock opt --fold-batch-norm | FileCheck %s --check-prefix=FOLDED
// RUN: oarlock compile %t/layer.py:normalised --input 'f32[1,8,3,3]' --input 'f32[4,8,3,3]' --input 'f32[4]' \
// RUN:   | oarlock opt --fold-batch-norm | FileCheck %s --check-prefix=LEFT

// FOLDED-LABEL: func.func @main
// FOLDED:         %[[WEIGHT:.+]] = "oar.multiply"(%arg1,
// FOLDED:         "oar.conv2d"(%arg0, %[[WEIGHT]], %{{.+}})
// FOLDED-NOT:     "oar.batch_norm"

// With more weights than outputs, scaling the weights on each call would cost more than it saves.
// LEFT-LABEL:   func.func @main
// LEFT-NEXT:      "oar.conv2d"(%arg0, %arg1)
// LEFT-NEXT:      "oar.batch_norm"

//--- layer.py
import oarlock.nn.functional as F


def normalised(x, w, c):
    return F.batch_norm(F.conv2d(x, w, padding=1), c, c, c, c)
