// What the files of a compiled library share, and what the compiler defines for them.
#pragma once

#include "runtime/cuda/cuda.h"
#include "runtime/frame.h"

// These three are generated.
extern const TnImage tn_compiled_image;
extern const TnCudaCode *const tn_compiled_gpu_code; // NULL in a library for the CPU
int tn_cpu_is_fit(void);

typedef struct TnLibraryDtype {
    uint8_t code, bits; // DLPack's
    const char *name, *safetensors;
} TnLibraryDtype;

const TnLibraryDtype *tn_dtype_of(const TnImageTensor *tensor);

typedef struct TnWeightFile {
    void *bytes;
    int64_t length;
} TnWeightFile;

// Maps a safetensors file, and finds each of the image's weights in it. Close the file whether or not that succeeds.
bool tn_weights_open(TnWeightFile *file, const char *path, const TnImage *image, TnWeight *weights, TnRunError *error);
void tn_weights_close(TnWeightFile *file);
