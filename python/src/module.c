/* The module tenon._core. */
#include "extension.h"

static PyObject *from_dlpack(PyObject *Py_UNUSED(module), PyObject *producer) {
    if (!PyObject_HasAttrString(producer, "__dlpack__")) {
        return PyErr_Format(PyExc_TypeError, "expected an array with __dlpack__, not %R",
                            Py_TYPE(producer));
    }
    tn_tensor *tensor = tn_py_import_dlpack(producer);
    return tensor ? tn_py_tensor_wrap(tensor) : NULL;
}

static PyObject *instruction_set(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(arguments)) {
    return PyUnicode_FromString(tn_instruction_set());
}

static PyMethodDef functions[] = {
    {"from_dlpack", from_dlpack, METH_O,
     "from_dlpack($module, array, /)\n--\n\nA tensor over another library's array, with no copy."},
    {"instruction_set", instruction_set, METH_NOARGS,
     "instruction_set($module)\n--\n\n"
     "The instruction set of the CPU kernels: 'portable', 'avx2', 'avx512' or 'neon'."},
    {0},
};

static PyModuleDef definition = {
    .m_base = PyModuleDef_HEAD_INIT,
    .m_name = "tenon._core",
    .m_size = -1,
    .m_methods = functions,
};

PyMODINIT_FUNC PyInit__core(void);

PyMODINIT_FUNC PyInit__core(void) {
    PyObject *module = PyModule_Create(&definition);
    if (module && tn_py_add_errors(module) && tn_py_add_tensor(module) && tn_py_add_model(module) &&
        tn_py_add_runner(module) && tn_py_add_step(module) &&
        PyModule_AddStringConstant(module, "__version__", tn_version()) == 0) {
        return module;
    }
    Py_XDECREF(module);
    return NULL;
}
