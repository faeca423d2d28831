/* A private folder with a model and its external weights. ONNX Runtime maps such weights, so it gets these copies. */
#ifndef ABR_BACKEND_ORT_FOLDER_H
#define ABR_BACKEND_ORT_FOLDER_H

#include "graph/network.h"

#include <limits.h>
#include <sys/types.h>

/* All zero is no folder. */
typedef struct {
    char path[PATH_MAX], model[PATH_MAX];
    pid_t maker; /* A forked child leaves the folder to its parent. */
} abr_ort_folder;

/* Writes the network's files, with `name` for the model's. Remove the folder afterwards, even if this fails. */
bool abr_ort_folder_make(abr_ort_folder *folder, const abr_network *network, const char *name, abr_error *err);

/* What is open or mapped stays readable. It may be called again. */
void abr_ort_folder_remove(abr_ort_folder *folder);

#endif
