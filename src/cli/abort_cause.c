// LLVM aborts when an allocation fails, even while it is being loaded, and its C API has no hook for that.
#include "cli/abort_cause.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>
#include <unwind.h>

// The caller of abort lies under only the handler's frames and the C library's.
enum { MAX_FRAMES = 16 };

typedef struct {
    int frames_seen;
    bool found;
} Search;

static _Unwind_Reason_Code find_bad_alloc_report(struct _Unwind_Context *frame, void *state) {
    Search *search = state;
    Dl_info symbol;
    search->found = dladdr((void *)_Unwind_GetRegionStart(frame), &symbol) && symbol.dli_sname &&
                    strstr(symbol.dli_sname, "report_bad_alloc_error");
    return search->found || ++search->frames_seen == MAX_FRAMES ? _URC_END_OF_STACK : _URC_NO_REASON;
}

bool aborted_for_lack_of_memory(void) {
    // An uncaught std::bad_alloc leaves errno set.
    if (errno == ENOMEM)
        return true;
    // LLVM 22 clears errno as it prints its report, so the stack is the only witness.
    Search search = {0};
    _Unwind_Backtrace(find_bad_alloc_report, &search);
    return search.found;
}
