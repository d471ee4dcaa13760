// An input file's bytes. Regular files are mapped, so the parts that nobody reads cost nothing.
#pragma once

#include "support/diagnostic.h"

typedef struct TnFile {
    TnSource source;   // what locations point to; a reader that finds text in the file sets `source.text`
    const char *bytes; // followed by a NUL
    size_t length;
    bool is_mapped;
    TN_VECTOR(void *) buffers; // heap memory that readers made from the file, freed with it
    TnArena arena;
} TnFile;

// "-" is standard input. On failure it reports why and returns NULL.
TnFile *tn_file_open(const char *path, TnDiagnostics *diagnostics);
// Copies the name and the bytes.
TnFile *tn_file_of_bytes(const char *name, const void *bytes, size_t length);
// The file must outlive the modules, tensors and diagnostics that were made from it. NULL is ignored.
void tn_file_close(TnFile *file);

// Uninitialised memory that lives as long as the file, for a size that the file merely claims. NULL if there is none.
void *tn_file_buffer(TnFile *file, size_t length);

static inline TnLocation tn_file_location(const TnFile *file) { return (TnLocation){.source = &file->source}; }
