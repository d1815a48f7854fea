/* Plain values between C and Python. */
#include "extension.h"

#include <string.h>

PyObject *tn_py_text(const char *text) {
    return PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "surrogateescape");
}

const char *tn_py_name(PyObject *name, const char *role) {
    if (!PyUnicode_Check(name)) {
        PyErr_Format(PyExc_TypeError, "an %s name must be a str, not %R", role, Py_TYPE(name));
        return NULL;
    }
    Py_ssize_t size;
    const char *text = PyUnicode_AsUTF8AndSize(name, &size);
    if (text && strlen(text) != (size_t)size) {
        tn_py_raise(tn_py_error, TN_INVALID_ARGUMENT, "the %s name %R holds a null character", role,
                    name);
        return NULL;
    }
    return text;
}

bool tn_py_read_names(PyObject *given, const char *parameter, const char *role,
                      tn_py_names *names) {
    if (PyUnicode_Check(given)) {
        PyErr_Format(PyExc_TypeError, "%s must be a list of names, such as [%R]", parameter, given);
        return false;
    }
    names->tuple = PySequence_Tuple(given);
    if (!names->tuple) {
        return false;
    }
    names->count = (size_t)PyTuple_Size(names->tuple);
    names->texts = PyMem_Calloc(names->count, sizeof *names->texts);
    if (!names->texts) {
        PyErr_NoMemory();
        return false;
    }
    for (size_t i = 0; i < names->count; i++) {
        names->texts[i] = tn_py_name(PyTuple_GetItem(names->tuple, (Py_ssize_t)i), role);
        if (!names->texts[i]) {
            return false;
        }
    }
    return true;
}

void tn_py_free_names(tn_py_names *names) {
    PyMem_Free(names->texts);
    Py_XDECREF(names->tuple);
}

PyObject *tn_py_tuple(const void *items, size_t count, size_t item_size,
                      PyObject *(*make)(const void *item)) {
    PyObject *tuple = PyTuple_New((Py_ssize_t)count);
    for (size_t i = 0; tuple && i < count; i++) {
        PyObject *item = make((const char *)items + i * item_size);
        if (!item || PyTuple_SetItem(tuple, (Py_ssize_t)i, item) < 0) {
            Py_CLEAR(tuple);
        }
    }
    return tuple;
}

static PyObject *make_integer(const void *item) {
    return PyLong_FromLongLong(*(const int64_t *)item);
}

PyObject *tn_py_integers(const int64_t *values, int32_t count) {
    return tn_py_tuple(values, (size_t)count, sizeof *values, make_integer);
}

PyObject *tn_py_device_name(tn_device device) {
    const char *name = tn_device_type_name(device.type);
    if (device.type == TN_DEVICE_CPU) {
        return PyUnicode_FromString(name);
    }
    return PyUnicode_FromFormat("%s:%d", name ? name : "unknown", (int)device.index);
}

PyObject *tn_py_add_record(PyObject *module, const char *name, const char *fields) {
    PyObject *collections = PyImport_ImportModule("collections");
    PyObject *type =
        collections ? PyObject_CallMethod(collections, "namedtuple", "ss", name, fields) : NULL;
    PyObject *home = type ? PyModule_GetNameObject(module) : NULL;
    if (!home || PyObject_SetAttrString(type, "__module__", home) < 0 ||
        PyModule_AddObjectRef(module, name, type) < 0) {
        Py_CLEAR(type);
    }
    Py_XDECREF(home);
    Py_XDECREF(collections);
    return type;
}
