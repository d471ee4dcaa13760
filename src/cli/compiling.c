// The options and the progress line of a compilation.
#include "cli/compiling.h"

#include <string.h>
#include <time.h>
#include <unistd.h>

enum { QUIET_MS = 700 };

double now_ms(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e3 + (double)time.tv_nsec / 1e6;
}

static void show_progress(void *data, int done, int total) {
    Compiling *compiling = data;
    if (now_ms() - compiling->start < QUIET_MS)
        return;
    compiling->shows_progress = true;
    fprintf(stderr, "\rcompiling kernel %d of %d", done, total);
}

void start_compiling(const Invocation *invocation, Compiling *compiling) {
    const char *target = option_value(invocation, "target");
    bool is_cuda = target && strcmp(target, "cuda") == 0;
    *compiling = (Compiling){.start = now_ms()};
    compiling->options = (TnCompileOptions){
        .triple = is_cuda ? "nvptx64-nvidia-cuda" : option_value(invocation, "triple"),
        .cpu = option_value(invocation, "cpu"),
        .no_fusion = has_option(invocation, "no-fusion"),
        .check_finite = has_option(invocation, "check-finite"),
        .profile = has_option(invocation, "profile"),
        .progress = isatty(STDERR_FILENO) ? show_progress : NULL,
        .progress_data = compiling,
    };
}

double finish_compiling(Compiling *compiling) {
    if (compiling->shows_progress)
        fputs("\r\033[K", stderr);
    return now_ms() - compiling->start;
}
