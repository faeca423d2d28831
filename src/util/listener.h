/* Listening sockets. */
#ifndef UTIL_LISTENER_H
#define UTIL_LISTENER_H

#include <glib.h>

/* Returns a socket that listens and does not block, which the caller owns, or -1. Port 0 takes a free one. `what` names
 * its use in the error. */
int listener_open(const char *what, const char *address, int port, GError **error);

/* The caller owns the result: HOST:PORT, in numbers. */
char *listener_address(int fd);

/* Raises the soft limit on descriptors, which is usually 1,024, to the hard one. */
void allow_descriptors(void);

#endif
