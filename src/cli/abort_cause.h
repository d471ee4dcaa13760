// Tells an abort for lack of memory from a crash.
#pragma once

#include <stdbool.h>

// For a handler of SIGABRT. It allocates nothing, but may wait for the dynamic loader's lock.
bool aborted_for_lack_of_memory(void);
