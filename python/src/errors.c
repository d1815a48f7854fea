/* The library's statuses as Python exceptions. */
#include "extension.h"

#include <stdarg.h>

PyObject *tn_py_error;
PyObject *tn_py_exchange_error;

static const char *status_name(tn_status status) {
    switch (status) {
    case TN_OK:
        break;
    case TN_INVALID_ARGUMENT:
        return "invalid_argument";
    case TN_TYPE_MISMATCH:
        return "type_mismatch";
    case TN_SHAPE_MISMATCH:
        return "shape_mismatch";
    case TN_INVALID_MODEL:
        return "invalid_model";
    case TN_UNSUPPORTED:
        return "unsupported";
    case TN_IO_ERROR:
        return "io_error";
    case TN_OUT_OF_MEMORY:
        return "out_of_memory";
    case TN_LIMIT_EXCEEDED:
        return "limit_exceeded";
    case TN_READ_ONLY:
        return "read_only";
    case TN_VERSION_MISMATCH:
        return "version_mismatch";
    case TN_DEVICE_ERROR:
        return "device_error";
    case TN_OPERATOR_FAILED:
        return "operator_failed";
    case TN_CANCELLED:
        return "cancelled";
    case TN_DEADLINE_EXCEEDED:
        return "deadline_exceeded";
    }
    return "unknown";
}

PyObject *tn_py_raise(PyObject *type, tn_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    PyObject *message = PyUnicode_FromFormatV(format, arguments);
    va_end(arguments);

    PyObject *error = message ? PyObject_CallFunctionObjArgs(type, message, NULL) : NULL;
    PyObject *name = error ? PyUnicode_FromString(status_name(status)) : NULL;
    if (name && PyObject_SetAttrString(error, "status", name) == 0) {
        PyErr_SetObject(type, error);
    }
    Py_XDECREF(name);
    Py_XDECREF(error);
    Py_XDECREF(message);
    return NULL;
}

bool tn_py_check(PyObject *type, tn_status status) {
    if (status != TN_OK) {
        tn_py_raise(type, status, "%s", tn_last_error());
    }
    return status == TN_OK;
}

bool tn_py_add_errors(PyObject *module) {
    tn_py_error = PyErr_NewExceptionWithDoc(
        "tenon.Error", "A call failed. `status` names the kind of failure.", NULL, NULL);
    PyObject *bases = tn_py_error ? PyTuple_Pack(2, tn_py_error, PyExc_BufferError) : NULL;
    if (!bases) {
        return false;
    }
    tn_py_exchange_error = PyErr_NewExceptionWithDoc(
        "tenon.ExchangeError", "A tensor cannot pass to or from another library as asked.", bases,
        NULL);
    Py_DECREF(bases);
    return PyModule_AddObjectRef(module, "ExchangeError", tn_py_exchange_error) == 0 &&
           PyModule_AddObjectRef(module, "Error", tn_py_error) == 0;
}
