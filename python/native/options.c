/* Options, by the library's own table. */
#include "pipeline.h"

static void destroy_options(void *options)
{
    abr_options_destroy(options);
}

static void call_log(const char *line, void *log)
{
    const PyGILState_STATE state = PyGILState_Ensure();
    PyObject *answer = PyObject_CallFunction(log, "N", text_from(line));
    if (!answer)
        PyErr_WriteUnraisable(log);
    Py_XDECREF(answer);
    PyGILState_Release(state);
}

PyObject *create_options(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    PyObject *engine_handle, *log;
    abr_engine *engine;
    int keeps_outputs;
    if (!PyArg_ParseTuple(arguments, "OOp", &engine_handle, &log, &keeps_outputs) ||
        !(engine = handle_pointer(engine_handle, "engine")))
        return NULL;
    abr_options *options = abr_options_create(ABR_SPELL_KEYWORD);
    abr_options_set_engine(options, engine);
    abr_options_set_log(options, call_log, log);
    if (keeps_outputs)
        abr_options_keep_outputs(options);
    return handle_create("options", options, destroy_options, arguments);
}

static PyObject *set_list(abr_options *options, const char *name, PyObject *list)
{
    const size_t count = PyList_GET_SIZE(list);
    const char **values = PyMem_Calloc(count, sizeof *values);
    if (!values)
        return PyErr_NoMemory();
    abr_error err = { 0 };
    bool set = true;
    for (size_t i = 0; set && i < count; i++)
        set = PyArg_Parse(PyList_GET_ITEM(list, i), "y", &values[i]);
    set = set && abr_options_set_list(options, name, values, count, &err);
    PyMem_Free(values);
    return set ? Py_NewRef(Py_None) : raise_error(&err);
}

/* The value is bytes, a list of them, True to turn the option on, or False to leave it as it is. */
PyObject *set_option(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    PyObject *handle, *value;
    const char *name, *text = NULL;
    abr_options *options;
    if (!PyArg_ParseTuple(arguments, "OsO", &handle, &name, &value) || !(options = handle_pointer(handle, "options")))
        return NULL;
    if (PyList_Check(value))
        return set_list(options, name, value);
    if (!PyBool_Check(value) && !PyArg_Parse(value, "y", &text))
        return NULL;
    abr_error err;
    const bool set = value == Py_False ? abr_options_set_list(options, name, NULL, 0, &err)
                                       : abr_options_set(options, name, text, &err);
    return set ? Py_NewRef(Py_None) : raise_error(&err);
}

PyObject *add_camera(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    PyObject *handle;
    const char *name, *source;
    abr_options *options;
    if (!PyArg_ParseTuple(arguments, "Ozy", &handle, &name, &source) || !(options = handle_pointer(handle, "options")))
        return NULL;
    abr_options_add_camera(options, name, source);
    Py_RETURN_NONE;
}
