/* abreast._media: what needs the system's codecs, and so is imported only when it is first wanted. */
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "media/image.h"

static PyObject *decode_image(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    Py_buffer file;
    if (!PyArg_ParseTuple(arguments, "y*", &file))
        return NULL;
    g_autoptr(GError) error = NULL;
    PyThreadState *thread = PyEval_SaveThread();
    g_autoptr(cairo_surface_t) surface = image_decode(file.buf, (size_t)file.len, IMAGE_MOST_PIXELS, &error);
    PyEval_RestoreThread(thread);
    PyBuffer_Release(&file);
    if (!surface)
        return PyErr_Format(PyExc_OSError, "%s", error->message);
    const Py_ssize_t height = cairo_image_surface_get_height(surface);
    return Py_BuildValue("y#n", cairo_image_surface_get_data(surface), height * cairo_image_surface_get_stride(surface),
                         height);
}

static PyMethodDef functions[] = { { "decode_image", decode_image, METH_VARARGS, NULL }, { 0 } };

static PyModuleDef definition = { PyModuleDef_HEAD_INIT, "abreast._media", .m_size = -1, .m_methods = functions };

PyMODINIT_FUNC PyInit__media(void);

PyMODINIT_FUNC PyInit__media(void)
{
    return PyModule_Create(&definition);
}
