// The CPU as a device. Its threads are OpenMP's, so in a process that holds PyTorch the two share one pool.
#include "runtime/frame.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

enum {
    LINE_BYTES = 64,
    HUGE_PAGE_BYTES = 2 << 20,
    WORK_PER_THREAD = 1 << 16, // less takes about as long as waking a thread
};

typedef void Kernel(const int64_t *arguments, int64_t begin, int64_t end, char *scratch, TnFailure *failure);

static void *allocate(const TnDevice *device, int64_t bytes) {
    (void)device;
    bool is_huge = bytes >= HUGE_PAGE_BYTES;
    void *memory = NULL;
    if (posix_memalign(&memory, is_huge ? HUGE_PAGE_BYTES : LINE_BYTES, (size_t)(bytes ? bytes : LINE_BYTES)))
        return NULL;
    if (is_huge)
        madvise(memory, (size_t)bytes / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES, MADV_HUGEPAGE);
    return memory;
}

static void release(const TnDevice *device, void *memory) {
    (void)device;
    free(memory);
}

static bool read_scalar(TnFrame *frame, void *to, const void *from, int64_t bytes) {
    if (!from)
        return TN_FAIL(frame->error, "an input that is a number has no data");
    memcpy(to, from, (size_t)bytes);
    return true;
}

// GCC's OpenMP interface, which LLVM's and Intel's libraries have too.
typedef struct OpenMp {
    void (*parallel)(void (*body)(void *), void *data, unsigned threads, unsigned flags);
    int (*thread_number)(void);
    int (*team_size)(void);
    int (*default_threads)(void);
} OpenMp;

static void find_openmp(OpenMp *openmp) {
    void *library = RTLD_DEFAULT;
    if (!dlsym(library, "GOMP_parallel") && !(library = dlopen("libgomp.so.1", RTLD_NOW | RTLD_LOCAL)))
        return;
    *(void **)&openmp->thread_number = dlsym(library, "omp_get_thread_num");
    *(void **)&openmp->team_size = dlsym(library, "omp_get_num_threads");
    *(void **)&openmp->default_threads = dlsym(library, "omp_get_max_threads");
    if (openmp->thread_number && openmp->team_size && openmp->default_threads)
        *(void **)&openmp->parallel = dlsym(library, "GOMP_parallel");
}

// The process's own, or else the system's, opened when threads are first wanted. NULL if there is neither.
static const OpenMp *shared_openmp(void) {
    enum { UNOPENED, OPENING, OPENED };
    static OpenMp openmp;
    static atomic_int state;
    int expected = UNOPENED;
    if (atomic_load(&state) != OPENED && atomic_compare_exchange_strong(&state, &expected, OPENING)) {
        find_openmp(&openmp);
        atomic_store(&state, OPENED);
    }
    return atomic_load(&state) == OPENED && openmp.parallel ? &openmp : NULL;
}

// Each thread's memory is a line for its failure, and then its scratch.
typedef struct Team {
    const OpenMp *openmp;
    const TnLaunch *launch;
    Kernel *kernel;
    int workers;
    char *memory;
    int64_t stride;
} Team;

static TnFailure *failure_of(const Team *team, int worker) {
    return (TnFailure *)(team->memory + worker * team->stride);
}

static void do_share(const Team *team, int worker, int workers) {
    int64_t each = team->launch->tasks / workers, extra = team->launch->tasks % workers;
    int64_t begin = worker * each + (worker < extra ? worker : extra);
    TnFailure *failure = failure_of(team, worker);
    team->kernel(team->launch->arguments, begin, begin + each + (worker < extra), (char *)failure + LINE_BYTES,
                 failure);
}

// OpenMP may give fewer threads than were asked for, as it does inside another parallel region.
static void join_in(void *data) {
    const Team *team = data;
    int worker = team->openmp->thread_number(), present = team->openmp->team_size();
    int workers = present < team->workers ? present : team->workers;
    if (worker < workers)
        do_share(team, worker, workers);
}

static bool run_kernel(TnFrame *frame, const TnLaunch *launch) {
    int64_t useful = launch->work / WORK_PER_THREAD < launch->tasks ? launch->work / WORK_PER_THREAD : launch->tasks;
    Team team = {useful > 1 && frame->threads != 1 ? shared_openmp() : NULL, launch,
                 (Kernel *)frame->image->functions[launch->function], 1};
    if (team.openmp) {
        frame->threads = frame->threads > 0 ? frame->threads : team.openmp->default_threads();
        team.workers = useful < frame->threads ? (int)useful : frame->threads;
    }
    int64_t lines = launch->scratch_bytes > 0 ? launch->scratch_bytes / LINE_BYTES + 2 : 1, bytes = 0;
    if (__builtin_mul_overflow(lines, (int64_t)LINE_BYTES * team.workers, &bytes) ||
        !tn_reserve(frame->device, &frame->scratch, bytes))
        return TN_FAIL(frame->error, "there is not enough memory for %lld bytes of scratch",
                       (long long)launch->scratch_bytes);
    team.memory = frame->scratch.data;
    team.stride = lines * LINE_BYTES;
    for (int i = 0; i < team.workers; i++)
        failure_of(&team, i)->check = 0;
    // The team keeps its size even if some have no work, since a smaller one would make OpenMP end threads.
    if (team.workers > 1)
        team.openmp->parallel(join_in, &team, (unsigned)frame->threads, 0);
    else
        do_share(&team, 0, 1);
    for (int i = 0; i < team.workers; i++)
        if (failure_of(&team, i)->check)
            return tn_fail_check(frame, failure_of(&team, i));
    return true;
}

static int64_t now_ns(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

static bool launch_kernel(TnFrame *frame, const TnLaunch *launch) {
    int64_t start = launch->time ? now_ns() : 0;
    bool succeeded = run_kernel(frame, launch);
    if (launch->time)
        atomic_fetch_add(&launch->time->nanoseconds, now_ns() - start);
    return succeeded;
}

const TnDevice tn_cpu_device = {allocate, release, launch_kernel, read_scalar, "memory"};
