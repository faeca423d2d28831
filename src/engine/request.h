/* Accepting a request. */
#ifndef ABR_ENGINE_REQUEST_H
#define ABR_ENGINE_REQUEST_H

#include "engine/result.h"

/* Checks a request that ABR_READ has made whole, plans for it if need be, and returns its result, not yet started. The
 * frame is taken only once the result is started or abandoned. `capture_ns` is as the request gave it. */
abr_result *abr_request_accept(abr_model *model, const abr_request *request, abr_cache_mode cache_mode, abr_error *err);

#endif
