// Contraction kernels.
#include "llvm/emitter.h"

TnLaunchShape tn_emit_contraction(TnEmitter *emitter, const TnKernel *kernel) { return tn_emit_map(emitter, kernel); }
