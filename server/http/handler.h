/* The HTTP frontend: takes each request from its headers to the last byte of its response. */
#ifndef SERVER_HTTP_HANDLER_H
#define SERVER_HTTP_HANDLER_H

#include "server/core/frontend.h"

frontend_start_fn http_start;

#endif
