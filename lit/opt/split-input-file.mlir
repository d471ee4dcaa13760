// RUN: not tenon opt --split-input-file %s 2>%t.errors | FileCheck %s
// RUN: FileCheck %s --check-prefix=ERROR < %t.errors
// RUN: printf '@@module {}@@' | tenon opt --split-input-file=@@ --output-split-marker=next | FileCheck %s --check-prefix=MARKER

// MARKER: module {
// MARKER: next
// MARKER: module {
// MARKER: next
// MARKER: module {

// CHECK: func.func @same_name()
func.func @same_name() { return }

// -----
// A fault stops only its own part, and lines count from the top of the file.
// ERROR: split-input-file.mlir:[[@LINE+1]]:
func.func @broken() { return %missing : !torch.int }

// -----
// CHECK-COUNT-2: {{^// -{5}$}}
// CHECK: func.func @same_name(%x
func.func @same_name(%x: !torch.int) { return }
