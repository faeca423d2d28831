/* Sleeping until something happens, at no cost meanwhile. */
#ifndef UTIL_AWAIT_H
#define UTIL_AWAIT_H

#include <gio/gio.h>

#define NEVER G_MAXINT64

typedef enum { AWAIT_READY, AWAIT_TIME, AWAIT_STOPPED } await_outcome;

/* Waits until `fd` can be read or has failed, abr_now_ns() reaches `until_ns`, or `stop` is cancelled.
 * `fd` may be -1, and `stop` NULL. */
await_outcome await(int fd, gint64 until_ns, GCancellable *stop);

#endif
