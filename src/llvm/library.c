// Writes a library's three files. They are made in a temporary folder beside their places, and moved when all are
// whole.
#include "llvm/library.h"

#include "import/tensors.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef enum { HEADER, WEIGHTS, OBJECT, SHARED, FILE_COUNT } File;

typedef struct Library {
    TnArena arena;
    TnDiagnostics *diagnostics;
    void (*note_drafts)(const char *folder);
    const char *name; // of its C symbols
    char *folder;     // the temporary one
    const char *drafts[FILE_COUNT];
    const char *paths[FILE_COUNT]; // NULL for one that is not delivered
} Library;

static const char *base_name(const char *path) { return strrchr(path, '/') ? strrchr(path, '/') + 1 : path; }

// out/libgpt-2.so comes with out/gpt-2.h and out/gpt-2.weights.safetensors, and exports gpt_2_run.
static void choose_names(Library *library, const char *path, File code) {
    TnArena *arena = &library->arena;
    const char *stem = base_name(path);
    int folder_length = (int)(stem - path);
    if (code == SHARED && tn_starts_with(stem, "lib") && stem[3] && stem[3] != '.')
        stem += strlen("lib");
    int length = (int)strcspn(stem, ".");
    library->paths[code] = path;
    library->paths[HEADER] = tn_arena_format(arena, "%.*s%.*s.h", folder_length, path, length, stem);
    library->paths[WEIGHTS] = tn_arena_format(arena, "%.*s%.*s.weights.safetensors", folder_length, path, length, stem);
    library->folder = tn_arena_format(arena, "%s%.*s.tenon-XXXXXX", *path == '/' ? "" : "./", folder_length, path);
    char *name = tn_arena_format(arena, "%s%.*s", isalpha((unsigned char)*stem) ? "" : "model", length, stem);
    for (char *at = name; *at; at++)
        *at = isalnum((unsigned char)*at) ? *at : '_';
    library->name = name;
}

static bool cannot_write(const Library *library, const char *path, const char *cause) {
    return tn_error(library->diagnostics, (TnLocation){0}, "cannot write %s: %s", path, cause);
}

// Returns the mask to restore.
static sigset_t hold_signals(void) {
    sigset_t all, earlier;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &earlier);
    return earlier;
}

static bool make_folder(const Library *library) {
    sigset_t earlier = hold_signals();
    bool is_made = mkdtemp(library->folder);
    if (is_made && library->note_drafts)
        library->note_drafts(library->folder);
    pthread_sigmask(SIG_SETMASK, &earlier, NULL);
    return is_made;
}

static bool start_drafts(Library *library, const char *path) {
    static const char *const names[] = {"model.h", "model.safetensors", "model.o", "model.so"};
    if (strcmp(path, library->paths[HEADER]) == 0 || strcmp(path, library->paths[WEIGHTS]) == 0)
        return cannot_write(library, path, "that is the name of a file that goes beside it");
    for (File file = 0; file < FILE_COUNT; file++) {
        struct stat status;
        if (library->paths[file] && stat(library->paths[file], &status) == 0 && !S_ISREG(status.st_mode))
            return cannot_write(library, library->paths[file], "it is not a regular file");
    }
    if (!make_folder(library))
        return cannot_write(library, path, strerror(errno));
    for (File file = 0; file < FILE_COUNT; file++)
        library->drafts[file] = tn_arena_format(&library->arena, "%s/%s", library->folder, names[file]);
    return true;
}

static bool write_bytes(void *stream, const void *bytes, size_t length) {
    return fwrite(bytes, 1, length, stream) == length;
}

static bool close_draft(const Library *library, File file, FILE *stream) {
    bool is_whole = stream && !ferror(stream);
    if ((stream && fclose(stream) != 0) || !is_whole)
        return cannot_write(library, library->paths[file] ? library->paths[file] : library->paths[SHARED],
                            strerror(errno));
    return true;
}

static bool write_draft(const Library *library, File file, const char *bytes, size_t length) {
    FILE *stream = fopen(library->drafts[file], "wbe");
    if (stream)
        write_bytes(stream, bytes, length);
    return close_draft(library, file, stream);
}

static bool write_weights(const Library *library, const TnHost *host) {
    FILE *stream = fopen(library->drafts[WEIGHTS], "wbe");
    bool is_written = stream && tn_safetensors_write(host->weights.count, host->weights.items, library->diagnostics,
                                                     write_bytes, stream);
    return close_draft(library, WEIGHTS, stream) && is_written;
}

static bool write_header(const Library *library, const TnGeneration *generation) {
    TnText text = {0};
    tn_write_header(&text, generation, library->name, base_name(library->paths[WEIGHTS]));
    bool succeeded = write_draft(library, HEADER, text.bytes, text.length);
    tn_text_free(&text);
    return succeeded;
}

static bool write_code(const Library *library, const TnGeneration *generation) {
    TnDiagnostics *diagnostics = library->diagnostics;
    LLVMModuleRef module = generation->last.module;
    LLVMMemoryBufferRef object = NULL;
    if (!tn_llvm_succeeded(tn_optimize(module, generation->target, generation->machine), diagnostics) ||
        !tn_make_standalone(generation, library->name, diagnostics) ||
        !tn_llvm_succeeded(tn_emit_machine_code(module, generation->machine, LLVMObjectFile, &object), diagnostics))
        return false;
    bool succeeded = write_draft(library, OBJECT, LLVMGetBufferStart(object), LLVMGetBufferSize(object));
    LLVMDisposeMemoryBuffer(object);
    return succeeded && (!library->paths[SHARED] || tn_link_shared(generation->target, library->drafts[OBJECT],
                                                                   library->drafts[SHARED], diagnostics));
}

static bool exchange(const Library *library, File file) {
    return renameat2(AT_FDCWD, library->drafts[file], AT_FDCWD, library->paths[file], RENAME_EXCHANGE) == 0;
}

// Moves this file and the later ones into place. If one cannot be, what was there before comes back, where the file
// system can exchange files.
static bool deliver(const Library *library, File file) {
    if (file == FILE_COUNT)
        return true;
    if (!library->paths[file])
        return deliver(library, file + 1);
    bool is_exchanged = exchange(library, file);
    if (!is_exchanged && rename(library->drafts[file], library->paths[file]) != 0)
        return cannot_write(library, library->paths[file], strerror(errno));
    if (deliver(library, file + 1))
        return true;
    if (!is_exchanged || !exchange(library, file))
        unlink(library->paths[file]);
    return false;
}

// An interruption waits, since it would leave new code with old weights.
static bool finish_drafts(const Library *library, bool are_whole) {
    sigset_t earlier = hold_signals();
    are_whole = are_whole && deliver(library, HEADER);
    for (File file = 0; file < FILE_COUNT; file++)
        unlink(library->drafts[file]);
    rmdir(library->folder);
    if (library->note_drafts)
        library->note_drafts(NULL);
    pthread_sigmask(SIG_SETMASK, &earlier, NULL);
    return are_whole;
}

bool tn_emit_library(const TnTarget *target, TnModule *module, const TnInference *inference,
                     const TnCompileOptions *options, TnEmitKind kind, const char *path) {
    Library library = {.diagnostics = &module->context->diagnostics, .note_drafts = options->note_drafts};
    if ((uintptr_t)tn_runtime_bitcode_end == (uintptr_t)tn_runtime_bitcode)
        return tn_error(
            library.diagnostics, (TnLocation){0},
            "this Tenon cannot emit objects or libraries: Clang and DLPack were not installed when it was built");
    choose_names(&library, path, kind == TN_EMIT_LIBRARY ? SHARED : OBJECT);
    TnGeneration generation = {target, tn_target_machine_new(target), ""};
    bool succeeded = tn_generate(&generation, module, inference, options) &&
                     tn_gpu_compile(&generation.gpu, false, library.diagnostics) && start_drafts(&library, path) &&
                     finish_drafts(&library, write_code(&library, &generation) && write_header(&library, &generation) &&
                                                 write_weights(&library, &generation.host));
    tn_generation_release(&generation);
    LLVMDisposeTargetMachine(generation.machine);
    tn_arena_free(&library.arena);
    return succeeded;
}
