/* abreast._native: engines, models and tensors. It needs no library but libabreast. */
#ifndef PYTHON_NATIVE_H
#define PYTHON_NATIVE_H

#include "common.h"

extern PyTypeObject output_type;

PyObject *create_engine(PyObject *module, PyObject *arguments);
PyObject *load_model(PyObject *module, PyObject *arguments);
PyObject *describe_model(PyObject *module, PyObject *handle);
PyObject *run_tensors(PyObject *module, PyObject *arguments);
PyObject *lend_outputs(PyObject *module, PyObject *handle);

#endif
