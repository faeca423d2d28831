/* Makes the response that a request asked for: tensors, the best classes, or a picture's detections. */
#ifndef SERVER_CORE_RESPONSE_H
#define SERVER_CORE_RESPONSE_H

#include "server/core/validation.h"

/* Slow: it ranks classes and writes to shared memory. The caller owns the response, which keeps `result` alive.
 * `found` is NULL unless the request is of a picture. */
infer_response *response_create(const validated_request *request, abr_result *result, const abr_detections *found,
                                GError **error);

#endif
