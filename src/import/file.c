// Maps or reads input files.
#include "import/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { SMALLEST_MAPPED_BYTES = 1 << 16 };
// A pipe has to be held in memory, and may never end.
static const size_t max_stream_bytes = (size_t)1 << 32;

static TnFile *new_file(const char *name) {
    TnFile *file = tn_alloc(1, sizeof *file);
    file->source.name = tn_arena_string(&file->arena, name, strlen(name));
    return file;
}

// The file is laid over zeroed pages that are one byte longer, so a NUL follows it whatever its length.
static bool map_whole(TnFile *file, int descriptor, size_t length) {
    char *pages = mmap(NULL, length + 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (pages == MAP_FAILED)
        return false;
    if (mmap(pages, length, PROT_READ, MAP_PRIVATE | MAP_FIXED, descriptor, 0) == MAP_FAILED) {
        munmap(pages, length + 1);
        return false;
    }
    file->bytes = pages;
    file->length = length;
    file->is_mapped = true;
    return true;
}

// Returns 0 or an errno.
static int read_whole(TnFile *file, int descriptor) {
    size_t capacity = 0;
    for (;;) {
        if (file->length == capacity) {
            if (capacity >= max_stream_bytes)
                return EFBIG;
            capacity = capacity ? capacity * 2 : SMALLEST_MAPPED_BYTES;
            char *larger = realloc((char *)file->bytes, capacity + 1);
            if (!larger)
                return ENOMEM;
            file->bytes = larger;
        }
        char *end = (char *)file->bytes + file->length;
        ssize_t count = read(descriptor, end, capacity - file->length);
        if (count == 0) {
            *end = '\0';
            return 0;
        }
        if (count > 0)
            file->length += (size_t)count;
        else if (errno != EINTR)
            return errno;
    }
}

static int fill(TnFile *file, int descriptor) {
    struct stat status;
    if (descriptor < 0 || fstat(descriptor, &status) != 0)
        return errno;
    bool is_mappable =
        S_ISREG(status.st_mode) && status.st_size >= SMALLEST_MAPPED_BYTES && lseek(descriptor, 0, SEEK_CUR) == 0;
    if (is_mappable && map_whole(file, descriptor, (size_t)status.st_size))
        return 0;
    return read_whole(file, descriptor);
}

TnFile *tn_file_open(const char *path, TnDiagnostics *diagnostics) {
    bool is_stdin = strcmp(path, "-") == 0;
    TnFile *file = new_file(is_stdin ? "<stdin>" : path);
    int descriptor = is_stdin ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);
    int error = fill(file, descriptor);
    if (!is_stdin && descriptor >= 0)
        close(descriptor);
    if (!error)
        return file;
    tn_error(diagnostics, (TnLocation){0}, "cannot read %s: %s", file->source.name, strerror(error));
    tn_file_close(file);
    return NULL;
}

TnFile *tn_file_of_bytes(const char *name, const void *bytes, size_t length) {
    TnFile *file = new_file(name);
    char *copy = tn_realloc(NULL, length + 1, 1);
    if (length)
        memcpy(copy, bytes, length);
    copy[length] = '\0';
    file->bytes = copy;
    file->length = length;
    return file;
}

void tn_file_close(TnFile *file) {
    if (!file)
        return;
    if (file->is_mapped)
        munmap((void *)file->bytes, file->length + 1);
    else
        free((void *)file->bytes);
    TN_EACH (buffer, file->buffers)
        free(*buffer);
    tn_arena_free(&file->arena);
    free(file);
}

void *tn_file_buffer(TnFile *file, size_t length) {
    void *buffer = length > PTRDIFF_MAX ? NULL : malloc(length ? length : 1);
    if (buffer)
        TN_PUSH(&file->arena, file->buffers, buffer);
    return buffer;
}
