// Tells a program's format by its content, and hands it to its reader.
#include "import/load.h"

#include "dialect/text/mlir.h"

TnModule *tn_load_module(TnContext *context, TnFile *file, TnWeights weights) {
    (void)weights;
    file->source.text = file->bytes;
    file->source.length = file->length;
    return tn_mlir_parse(context, &file->source, NULL);
}
