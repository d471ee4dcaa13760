// RUN: tenon compile %s --emit=llvm --triple x86_64-linux-gnu --cpu x86-64-v4 | FileCheck %s --check-prefix=LLVM
// LLVM: target triple = "x86_64-unknown-linux-gnu"
// LLVM: fmul <{{[0-9]+}} x float>
// RUN: tenon compile %s --emit=asm --triple x86_64-linux-gnu --cpu x86-64-v4 | FileCheck %s --check-prefix=AVX512
// AVX512: vmulps {{.*}}%zmm
// RUN: tenon compile %s --emit=asm --triple x86_64-linux-gnu | FileCheck %s --check-prefix=SSE --implicit-check-not=vmulps
// SSE: mulps {{.*}}%xmm
// RUN: tenon compile %s --emit=asm --triple aarch64-linux-gnu | FileCheck %s --check-prefix=NEON
// NEON: fmul v{{[0-9]+}}.4s

// RUN: not tenon compile %s --triple x86_64-linux-gnu --cpu pentium9 2>&1 | FileCheck %s --check-prefix=CPU
// CPU: error: 'pentium9' is not a CPU that Tenon knows for x86_64-unknown-linux-gnu
// CPU: the choices are {{.*}}x86-64-v3
// RUN: not tenon compile %s --triple sparc-sun-solaris 2>&1 | FileCheck %s --check-prefix=TRIPLE
// TRIPLE: error: cannot compile for 'sparc-sun-solaris'

// A failure leaves nothing behind.
// RUN: rm -rf %t && mkdir %t
// RUN: not env TENON_CC=false tenon compile %s -o %t/square.so 2>&1 | FileCheck %s --check-prefix=LINKER
// LINKER: error: false cannot link the library
// RUN: not tenon compile %s -o %t/absent/square.o 2>&1 | FileCheck %s --check-prefix=FOLDER
// FOLDER: error: cannot write {{.*}}square.o: No such file or directory
// RUN: rmdir %t

!vector = !torch.vtensor<[?],f32>
func.func @main(%x: !vector) -> !vector {
  %square = torch.aten.mul.Tensor %x, %x : !vector, !vector -> !vector
  return %square : !vector
}
