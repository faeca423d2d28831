/* abreast._pipeline: options, cascades, pipelines and trackers. It needs GLib, and no codec. abreast._site takes and
 * gives the same handles. */
#ifndef PYTHON_PIPELINE_H
#define PYTHON_PIPELINE_H

#include "common.h"

#include <abreast/pipeline.h>

/* Takes `found`. */
PyObject *detections_handle(abr_detections *found);

PyObject *create_options(PyObject *module, PyObject *arguments);
PyObject *set_option(PyObject *module, PyObject *arguments);
PyObject *add_camera(PyObject *module, PyObject *arguments);
PyObject *describe_detections(PyObject *module, PyObject *handle);
PyObject *detections_json(PyObject *module, PyObject *handle);

/* The caller frees the result with PyMem_Free(). From a list of (box, score, class, track, label, attributes' labels),
 * whose texts it borrows; the last three may be left out. NULL with an error set. */
abr_detection *objects_from(PyObject *rows);

#endif
