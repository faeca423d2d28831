#include "base/thread.h"

#include <signal.h>
#include <string.h>

bool abr_thread_start(pthread_t *thread, const char *name, void *(*body)(void *), void *argument, abr_error *err)
{
    sigset_t blocked, before;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGBUS);
    sigdelset(&blocked, SIGFPE);
    sigdelset(&blocked, SIGILL);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    const int failure = pthread_create(thread, NULL, body, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (failure)
        return abr_fail(err, ABR_NO_MEMORY, "cannot start a thread: %s", strerror(failure));
    pthread_setname_np(*thread, name);
    return true;
}
