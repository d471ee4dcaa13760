// RUN: not tenon infer --color always %s 2>&1 | cat -v | FileCheck %s --check-prefix=COLOUR
// RUN: not tenon infer %s 2>&1 | cat -v | FileCheck %s --check-prefix=PLAIN
// RUN: env TERM=xterm %python %S/Inputs/on_terminal.py tenon infer %s | cat -v | FileCheck %s --check-prefix=COLOUR
// RUN: env TERM=xterm NO_COLOR=1 %python %S/Inputs/on_terminal.py tenon infer %s | cat -v | FileCheck %s --check-prefix=PLAIN
// COLOUR: {{\^\[\[1;31merror}}
// PLAIN: {{^}}error: aten.mm:
// PLAIN-NOT: {{\^\[}}
func.func @main(%x: !torch.vtensor<[2,3],f32>) {
  %y = torch.aten.mm %x, %x : !torch.vtensor<[2,3],f32>, !torch.vtensor<[2,3],f32> -> !torch.vtensor
  return
}
