// Preloaded, it makes allocation number $FAIL_AT fail. At the exit, status 77 says that there were not that many.
#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <unistd.h>

// NOLINTBEGIN(bugprone-reserved-identifier): glibc's own names for the real allocator
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *memory, size_t size);
// NOLINTEND(bugprone-reserved-identifier)

static long left = -1;

__attribute__((constructor)) static void start(void) {
    left = atol(getenv("FAIL_AT"));
    unsetenv("LD_PRELOAD"); // the linker is not under test
}

__attribute__((destructor)) static void finish(void) {
    if (left >= 0)
        _exit(77);
}

static bool fails(void) {
    if (left-- != 0)
        return false;
    errno = ENOMEM;
    return true;
}

void *malloc(size_t size) { return fails() ? NULL : __libc_malloc(size); }
void *calloc(size_t count, size_t size) { return fails() ? NULL : __libc_calloc(count, size); }
void *realloc(void *memory, size_t size) { return fails() ? NULL : __libc_realloc(memory, size); }
