/* ONNX Runtime's execution providers, and a session on one. */
#ifndef ABR_BACKEND_ORT_PROVIDERS_H
#define ABR_BACKEND_ORT_PROVIDERS_H

#include "backend/ort/folder.h"
#include "backend/ort/library.h"
#include "backend/ort/ort.h"

/* The caller owns the result. The library must be open. Remove `folder` after the session, even if this fails. */
OrtSession *abr_ort_session_create(const abr_target *target, abr_ort_folder *folder, abr_error *err);

#endif
