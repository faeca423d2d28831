/* Tensors in and out, through the buffer protocol, and so without copies. */
#include "native.h"

#include <unistd.h>

/* Lends one output of a result, for writing too: no one else has a session's result. */
typedef struct {
    PyObject ob_base;
    abr_result *result;
    const abr_tensor *tensor;
    pid_t process;
    Py_ssize_t shape[ABR_MAX_RANK], strides[ABR_MAX_RANK];
} output;

/* The letters of the struct module. Of two for one type, NumPy prefers the first. */
static const struct {
    const char *format;
    abr_type type;
} formats[] = { { "f", ABR_FLOAT32 }, { "B", ABR_UINT8 },   { "b", ABR_INT8 },   { "H", ABR_UINT16 },
                { "h", ABR_INT16 },   { "i", ABR_INT32 },   { "l", ABR_INT64 },  { "q", ABR_INT64 },
                { "?", ABR_BOOL },    { "e", ABR_FLOAT16 }, { "d", ABR_FLOAT64 } };

static abr_type type_of(const Py_buffer *view)
{
    const char *format = view->format + strspn(view->format, "@=<");
    for (size_t i = 0; i < Py_ARRAY_LENGTH(formats); i++)
        if (strcmp(format, formats[i].format) == 0 && abr_type_size(formats[i].type) == (size_t)view->itemsize)
            return formats[i].type;
    return ABR_NO_TYPE;
}

static const char *format_of(abr_type type)
{
    size_t i = 0;
    while (formats[i].type != type)
        i++;
    return formats[i].format;
}

static int lend_output(PyObject *object, Py_buffer *view, int flags)
{
    output *self = (output *)object;
    const abr_tensor *tensor = self->tensor;
    if (PyBuffer_FillInfo(view, object, tensor->data ? (void *)tensor->data : self,
                          (Py_ssize_t)abr_tensor_bytes(tensor), 0, flags) != 0)
        return -1;
    if ((flags & PyBUF_RECORDS_RO) == PyBUF_RECORDS_RO) {
        view->format = (char *)format_of(tensor->type);
        view->itemsize = (Py_ssize_t)abr_type_size(tensor->type);
        view->ndim = tensor->rank;
        view->shape = self->shape;
        view->strides = self->strides;
    }
    return 0;
}

static void free_output(PyObject *object)
{
    const output *self = (output *)object;
    if (self->process == getpid()) /* In a forked child, a lock that it needs may be held for ever. */
        abr_result_unref(self->result);
    PyObject_Free(object);
}

PyTypeObject output_type = { .ob_base = { PyObject_HEAD_INIT(NULL) 0 },
                             .tp_name = "abreast._native.Output",
                             .tp_basicsize = sizeof(output),
                             .tp_dealloc = free_output,
                             .tp_as_buffer = &(PyBufferProcs){ .bf_getbuffer = lend_output },
                             .tp_flags = Py_TPFLAGS_DEFAULT };

static PyObject *output_of(const void *result, size_t index)
{
    const abr_tensor *tensor = abr_result_output(result, index);
    output *self = PyObject_New(output, &output_type);
    if (!self)
        return NULL;
    self->result = abr_result_ref((abr_result *)result);
    self->tensor = tensor;
    self->process = getpid();
    Py_ssize_t stride = (Py_ssize_t)abr_type_size(tensor->type);
    for (int i = tensor->rank - 1; i >= 0; i--) {
        self->shape[i] = tensor->dims[i];
        self->strides[i] = stride;
        stride *= Py_MAX(tensor->dims[i], 1);
    }
    return (PyObject *)self;
}

static PyObject *named_output_of(const void *result, size_t index)
{
    return Py_BuildValue("NN", text_from(abr_result_output(result, index)->name), output_of(result, index));
}

PyObject *lend_outputs(PyObject *Py_UNUSED(module), PyObject *handle)
{
    const abr_result *result = PyCapsule_GetPointer(handle, "result");
    return result ? list_of(result, abr_result_describe(result)->output_count, named_output_of) : NULL;
}

typedef struct {
    Py_buffer view;
    abr_tensor tensor;
} input;

/* Release the view afterwards, whether this succeeds or not. */
static bool read_input(PyObject *pair, input *to)
{
    PyObject *array;
    to->tensor = (abr_tensor)ABR_INIT(abr_tensor);
    if (!PyArg_ParseTuple(pair, "sO", &to->tensor.name, &array) ||
        PyObject_GetBuffer(array, &to->view, PyBUF_C_CONTIGUOUS | PyBUF_FORMAT) != 0)
        return false;
    to->tensor.type = type_of(&to->view);
    to->tensor.rank = to->view.ndim;
    to->tensor.data = to->view.buf;
    for (int i = 0; i < Py_MIN(to->view.ndim, ABR_MAX_RANK); i++)
        to->tensor.dims[i] = to->view.shape[i];
    if (to->tensor.type && to->tensor.rank <= ABR_MAX_RANK)
        return true;
    abr_error err = { .code = ABR_BAD_ARGUMENT };
    PyOS_snprintf(err.message, sizeof err.message, "input '%s' has %s", to->tensor.name,
                  to->tensor.type ? "too many dimensions" : "a type or a byte order that no model takes");
    raise_error(&err);
    return false;
}

/* Runs a request without the GIL; Ctrl-C cancels it. On failure, gives NULL with a Python error set. */
static abr_result *run_request(abr_model *model, abr_request *request)
{
    abr_error err;
    PyThreadState *thread = PyEval_SaveThread();
    request->user = thread;
    request->should_stop = is_main_thread() ? signal_raised : NULL;
    abr_result *result = abr_model_run(model, request, &err);
    PyEval_RestoreThread(thread);
    if (result && !PyErr_Occurred())
        return result;
    abr_result_unref(result);
    raise_error(&err);
    return NULL;
}

static PyObject *run_pairs(abr_model *model, PyObject *pairs, input *inputs, const abr_tensor **tensors)
{
    abr_request request = ABR_INIT(abr_request);
    request.inputs = tensors;
    request.input_count = PyTuple_GET_SIZE(pairs);
    for (size_t i = 0; i < request.input_count; i++) {
        if (!read_input(PyTuple_GET_ITEM(pairs, i), &inputs[i]))
            return NULL;
        tensors[i] = &inputs[i].tensor;
    }
    abr_result *result = run_request(model, &request);
    PyObject *outputs = result ? list_of(result, abr_result_describe(result)->output_count, output_of) : NULL;
    abr_result_unref(result);
    return outputs;
}

PyObject *run_tensors(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    PyObject *handle, *pairs;
    abr_model *model;
    if (!PyArg_ParseTuple(arguments, "OO!", &handle, &PyTuple_Type, &pairs) ||
        !(model = handle_pointer(handle, "model")))
        return NULL;
    const size_t count = PyTuple_GET_SIZE(pairs);
    input *inputs = PyMem_Calloc(count, sizeof *inputs);
    const abr_tensor **tensors = PyMem_Calloc(count, sizeof *tensors);
    PyObject *outputs = inputs && tensors ? run_pairs(model, pairs, inputs, tensors) : PyErr_NoMemory();
    for (size_t i = 0; inputs && i < count; i++)
        PyBuffer_Release(&inputs[i].view);
    PyMem_Free(inputs);
    PyMem_Free(tensors);
    return outputs;
}
