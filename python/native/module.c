/* The functions of abreast._native. */
#include "native.h"

static PyMethodDef functions[] = {
    { "create_engine", create_engine, METH_VARARGS, NULL }, { "load_model", load_model, METH_VARARGS, NULL },
    { "describe_model", describe_model, METH_O, NULL },     { "run_tensors", run_tensors, METH_VARARGS, NULL },
    { "lend_outputs", lend_outputs, METH_O, NULL },         { 0 },
};

static PyModuleDef definition = { PyModuleDef_HEAD_INIT, "abreast._native", .m_size = -1, .m_methods = functions };

PyMODINIT_FUNC PyInit__native(void);

PyMODINIT_FUNC PyInit__native(void)
{
    PyObject *module = PyType_Ready(&output_type) == 0 ? PyModule_Create(&definition) : NULL;
    if (module && PyModule_AddStringConstant(module, "VERSION", abr_version()) != 0)
        Py_CLEAR(module);
    return module;
}
