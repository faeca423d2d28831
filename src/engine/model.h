/* The inside of a model. Everything but its bindings and its queue is read-only once it has loaded. */
#ifndef ABR_ENGINE_MODEL_H
#define ABR_ENGINE_MODEL_H

#include "base/recycler.h"
#include "engine/bindings.h"
#include "engine/engine.h"
#include "vision/head.h"
#include "vision/input.h"
#include "vision/labels.h"

struct abr_model {
    atomic_size_t references; /* The owner's, and one for each result, which points at names in here. */
    abr_engine *engine;
    abr_network network;
    abr_model_info info;

    abr_image_input input;
    abr_head head;
    abr_labels labels;
    abr_settings settings;
    abr_error run_problem, frame_problem;
    abr_error native_problem; /* What the native back ends lack for it. */

    const abr_backend *backend;
    char device[sizeof "cuda:99"];
    abr_scheduler *scheduler;
    abr_program *program;
    abr_bindings bindings;
    abr_recycler *recycler;
    abr_recycler *device_recycler; /* For what the device reads or writes. On the CPU it is the same. */
    abr_queue callers;             /* The scheduler's, for abr_model_run(). */
};

#endif
