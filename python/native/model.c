/* Engines and models. */
#include "native.h"

static void destroy_engine(void *engine)
{
    abr_engine_destroy(engine);
}

static void destroy_model(void *model)
{
    abr_model_destroy(model);
}

PyObject *create_engine(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    abr_engine_options options = ABR_INIT(abr_engine_options);
    if (!PyArg_ParseTuple(arguments, "i", &options.threads))
        return NULL;
    abr_error err;
    abr_engine *engine = abr_engine_create(&options, &err);
    return engine ? handle_create("engine", engine, destroy_engine, NULL) : raise_error(&err);
}

PyObject *load_model(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    PyObject *owner;
    const char *path;
    abr_model_options options = ABR_INIT(abr_model_options);
    if (!PyArg_ParseTuple(arguments, "Oyzzz", &owner, &path, &options.backend, &options.device, &options.precision))
        return NULL;
    abr_engine *engine = handle_pointer(owner, "engine");
    if (!engine)
        return NULL;
    abr_error err;
    PyThreadState *thread = PyEval_SaveThread();
    abr_model *model = abr_model_load(engine, path, &options, &err);
    PyEval_RestoreThread(thread);
    return model ? handle_create("model", model, destroy_model, owner) : raise_error(&err);
}

static PyObject *size_of(const void *whole, size_t axis)
{
    const abr_tensor *tensor = whole;
    if (tensor->dims[axis] >= 0)
        return PyLong_FromLongLong(tensor->dims[axis]);
    return text_from(tensor->dim_names ? tensor->dim_names[axis] : NULL);
}

static PyObject *declaration_of(const abr_tensor *tensor)
{
    return Py_BuildValue("NsN", text_from(tensor->name), abr_type_name(tensor->type),
                         list_of(tensor, Py_MAX(tensor->rank, 0), size_of));
}

static PyObject *input_of(const void *model, size_t index)
{
    return declaration_of(abr_model_input(model, index));
}

static PyObject *output_of(const void *model, size_t index)
{
    return declaration_of(abr_model_output(model, index));
}

static PyObject *data_file_of(const void *model, size_t index)
{
    return PyUnicode_DecodeFSDefault(abr_model_data_file(model, index));
}

static PyObject *entry_of(const void *model, size_t index)
{
    const char *key = NULL, *value = NULL;
    abr_model_metadata(model, index, &key, &value);
    return Py_BuildValue("NN", text_from(key), text_from(value));
}

PyObject *describe_model(PyObject *Py_UNUSED(module), PyObject *handle)
{
    const abr_model *model = handle_pointer(handle, "model");
    if (!model)
        return NULL;
    const abr_model_info *info = abr_model_describe(model);
    size_t entries = 0, files = 0;
    while (abr_model_data_file(model, files))
        files++;
    for (const char *key, *value; abr_model_metadata(model, entries, &key, &value);)
        entries++;
    return Py_BuildValue("{sN sN sN s(NNNNNL) sN sN}", "inputs", list_of(model, info->input_count, input_of), "outputs",
                         list_of(model, info->output_count, output_of), "metadata", list_of(model, entries, entry_of),
                         "origin", text_from(info->producer), text_from(info->domain), text_from(info->description),
                         text_from(info->graph_name), text_from(info->graph_description), (long long)info->version,
                         "native_problem", text_from(info->native_problem), "data_files",
                         list_of(model, files, data_file_of));
}
