/* How a run is going, and how it went, on standard error. */
#ifndef CLI_SUMMARY_H
#define CLI_SUMMARY_H

#include "rig.h"

/* Safe while the rig runs. */
void summary_show_progress(const rig *r);

/* Prints nothing if no frame ran. */
void summary_print(const rig *r);

#endif
