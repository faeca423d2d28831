#include "util/await.h"

#include <abreast/abreast.h>
#include <poll.h>

#define SECOND_NS 1000000000

await_outcome await(int fd, gint64 until_ns, GCancellable *stop)
{
    struct pollfd watched[] = { { fd, POLLIN, 0 }, { g_cancellable_get_fd(stop), POLLIN, 0 } };
    for (int ready = -1; ready < 0;) {
        const int64_t left_ns = MAX(until_ns - abr_now_ns(), 0);
        const struct timespec left = { left_ns / SECOND_NS, left_ns % SECOND_NS };
        ready = ppoll(watched, G_N_ELEMENTS(watched), until_ns == NEVER ? NULL : &left, NULL);
    }
    g_cancellable_release_fd(stop);
    return g_cancellable_is_cancelled(stop) ? AWAIT_STOPPED : watched[0].revents ? AWAIT_READY : AWAIT_TIME;
}
