#include "pipeline/legalize.h"
bool tn_legalize_for_torch_mlir(TnModule *module, const TnDecomposeOptions *options) {
    return tn_decompose(module, options);
}
