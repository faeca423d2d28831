#include "util/listener.h"

#include "util/failure.h"

#include <errno.h>
#include <netdb.h>
#include <sys/resource.h>
#include <unistd.h>

char *listener_address(int fd)
{
    struct sockaddr_storage place = { 0 };
    socklen_t size = sizeof place;
    char host[NI_MAXHOST], port[NI_MAXSERV];
    if (getsockname(fd, (struct sockaddr *)&place, &size) != 0 ||
        getnameinfo((struct sockaddr *)&place, size, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV) != 0)
        return g_strdup("?");
    const bool six = place.ss_family == AF_INET6;
    return g_strdup_printf("%s%s%s:%s", six ? "[" : "", host, six ? "]" : "", port);
}

int listener_open(const char *what, const char *address, int port, GError **error)
{
    const int brackets = address[0] == '[' && g_str_has_suffix(address, "]");
    g_autofree char *host = g_strndup(address + brackets, strlen(address) - 2 * (size_t)brackets);
    g_autofree char *number = g_strdup_printf("%d", port);
    const struct addrinfo wanted = { .ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM };
    struct addrinfo *place = NULL;
    const int cause = getaddrinfo(host, number, &wanted, &place);
    if (cause) {
        fail(error, "cannot listen for %s on %s: %s", what, address, gai_strerror(cause));
        return -1;
    }
    int fd = socket(place->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) != 0 ||
        bind(fd, place->ai_addr, place->ai_addrlen) != 0 || listen(fd, SOMAXCONN) != 0) {
        fail(error, "cannot listen for %s on %s:%d: %s", what, address, port, g_strerror(errno));
        if (fd >= 0)
            close(fd);
        fd = -1;
    }
    freeaddrinfo(place);
    return fd;
}

void allow_descriptors(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
}
