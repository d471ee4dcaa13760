// Cleans up from signal handlers, so the clean-up makes only async-signal-safe calls.
#include "cli/leftovers.h"

#include "cli/abort_cause.h"
#include "cli/command.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_FILES = 8, FOLDER_ATTEMPTS = 16 };

// The program's only mutable global: a signal handler has no other way to find them.
static volatile struct {
    const char *files[MAX_FILES], *folder;
    pid_t group;
} leftovers;

bool replace_leftover_file(const char *old, const char *new) {
    for (int i = 0; i < MAX_FILES; i++)
        if (leftovers.files[i] == old) {
            leftovers.files[i] = new;
            return true;
        }
    return false;
}

void set_leftover_folder(const char *path) { leftovers.folder = path; }
void set_leftover_group(pid_t group) { leftovers.group = group; }

// NOLINTBEGIN(bugprone-signal-handler): it knows only POSIX's list, and these are bare system calls of Linux
static void empty_folder(const char *path) {
    int folder = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (folder < 0)
        return;
    _Alignas(struct dirent64) char entries[4096];
    ssize_t length = getdents64(folder, entries, sizeof entries);
    for (ssize_t at = 0; at < length; at += ((struct dirent64 *)(entries + at))->d_reclen)
        unlinkat(folder, entries + at + offsetof(struct dirent64, d_name), 0);
    close(folder);
}

void remove_leftovers(void) {
    if (leftovers.group)
        kill(-leftovers.group, SIGKILL);
    for (int i = 0; i < MAX_FILES; i++) {
        const char *path = leftovers.files[i];
        if (path)
            unlink(path);
        leftovers.files[i] = NULL;
    }
    // The linker may still be adding to it.
    const char *folder = leftovers.folder;
    for (int attempt = 0; folder && attempt < FOLDER_ATTEMPTS && rmdir(folder) != 0; attempt++)
        empty_folder(folder);
}

static _Noreturn void fail_at_once(const char *message) {
    remove_leftovers();
    (void)!write(STDERR_FILENO, message, strlen(message));
    _exit(STATUS_FAILED);
}

_Noreturn void tn_out_of_memory(void) { fail_at_once("error: out of memory\n"); }

// Dying of the same signal is what tells a shell to stop its script too.
static void die_of(int number) {
    remove_leftovers();
    signal(number, SIG_DFL);
    raise(number);
}

// It goes to the main thread, which holds signals back while it moves several files into place.
static void on_interruption(int number) {
    if (gettid() == getpid())
        die_of(number);
    else
        tgkill(getpid(), getpid(), number);
}

static void on_abort(int number) {
    if (aborted_for_lack_of_memory())
        tn_out_of_memory();
    die_of(number);
}

// NOLINTEND(bugprone-signal-handler)

static void on_lost_mapping(int number) {
    (void)number;
    fail_at_once("error: an input file shrank or became unreadable while it was being read\n");
}

void guard_against_leftovers(void) {
    static const int interruptions[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGXCPU};
    for (size_t i = 0; i < TN_COUNT_OF(interruptions); i++)
        if (signal(interruptions[i], on_interruption) == SIG_IGN)
            signal(interruptions[i], SIG_IGN);
    signal(SIGABRT, on_abort);
    signal(SIGBUS, on_lost_mapping);
    // The write fails instead, and is reported.
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    // OpenMP exits if it cannot start a thread.
    atexit(remove_leftovers);
}
