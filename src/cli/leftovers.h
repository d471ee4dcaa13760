// What must not outlive the program, however it ends: unfinished files, and the processes of a test.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

// From here on, an interruption, an abort, an exit or a lack of memory removes the leftovers.
void guard_against_leftovers(void);
void remove_leftovers(void);

// Paths are borrowed. With `old` NULL it adds a file, and is false if there is no room; with `new` NULL it forgets one.
bool replace_leftover_file(const char *old, const char *new);
// One folder, which holds only files; NULL for none.
void set_leftover_folder(const char *path);
// One process group; 0 for none.
void set_leftover_group(pid_t group);
