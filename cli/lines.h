/* Each frame's line on standard output, and its tensors' files. */
#ifndef CLI_LINES_H
#define CLI_LINES_H

#include "pipeline/record.h"
#include "util/failure.h"

/* The result's tensors go into `outputs_folder`; if that is NULL, small ones go into the line. Safe from any thread. */
bool lines_write(const record_head *head, const abr_result *result, const GArray *findings, bool with_outputs,
                 const char *outputs_folder, GError **error);

#endif
