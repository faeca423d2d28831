/* A result, as its order asked for it: tensors, the best classes, or a picture's objects. */
#ifndef SERVER_CORE_RESPONSE_H
#define SERVER_CORE_RESPONSE_H

#include "server/core/validation.h"

/* Slow: it ranks classes and writes to shared memory. The caller owns the reply, which keeps `result` alive. */
infer_response *response_create(const validated_request *request, abr_result *result, GError **error);

#endif
