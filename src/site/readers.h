/* Threads that call into the cameras' sources. Nothing can interrupt a driver or an element that hangs, so a run that
 * is stopped leaves such threads behind. */
#ifndef SITE_READERS_H
#define SITE_READERS_H

#include "state.h"

typedef void reader_job(abr_site *site, camera *cam);

/* Runs `job` on a thread for each camera that has a source. One that waits gets the thread of another. Shows the site's
 * progress meanwhile. Returns when every thread has ended or been left behind, which sets `site->stuck`. Does nothing
 * if that is set already. */
void readers_run_each(abr_site *site, reader_job *job);

/* The same, with one thread, which may call into any of the sources. */
void readers_run_one(abr_site *site, void (*job)(abr_site *site));

#endif
