/* Threads of the library's own. */
#ifndef ABR_BASE_THREAD_H
#define ABR_BASE_THREAD_H

#include "base/error.h"

#include <pthread.h>

/* The thread takes none of the program's signals, other than its own faults. `name` has at most 15 bytes. */
bool abr_thread_start(pthread_t *thread, const char *name, void *(*body)(void *), void *argument, abr_error *err);

#endif
