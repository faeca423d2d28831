/* The state of a site, shared by the files that run it. */
#ifndef SITE_STATE_H
#define SITE_STATE_H

#include "camera.h"

struct abr_site {
    site_state run;
    camera *cameras;
    int count;
    int depth;                /* Of each camera's pipeline. */
    bool opened;              /* Its sources are, and so have lengths to show progress by. */
    _Atomic int64_t start_ns; /* When the frames began to run; 0 while they are preloaded. */
    int64_t late_ticks;
    bool stuck; /* A source would not stop, and its thread was left behind. */
    char *summary;
};

#endif
