/* Threads that call into the cameras' sources. Nothing can interrupt a driver or an element that hangs, so a run that
 * is stopped leaves such threads behind. */
#ifndef CLI_LIVE_CREW_H
#define CLI_LIVE_CREW_H

#include "../rig.h"

typedef void crew_job(rig *r, camera *cam);

/* Runs `job` on a thread for each camera that has a source. One that waits gets the thread of another. Shows the rig's
 * progress meanwhile. Returns when every thread has ended or been left behind, which sets `r->stuck`. Does nothing if
 * that is set already. */
void crew_run_each(rig *r, crew_job *job);

/* The same, with one thread, which may call into any of the sources. */
void crew_run_one(rig *r, void (*job)(rig *r));

#endif
