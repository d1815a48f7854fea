/* tenon.Tensor. */
#include "extension.h"

#include <string.h>

PyTypeObject *tn_py_tensor_type;

void tn_py_tensor_release(tn_tensor *tensor) {
    if (!tensor) {
        return;
    }
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    if (tensor->desc.device.type == TN_DEVICE_CPU) {
        tn_tensor_release(tensor);
    } else {
        /* This may wait for the device, while another thread's deleter waits for the GIL. */
        TN_WITHOUT_GIL(tn_tensor_release(tensor));
    }
    PyErr_Restore(type, value, traceback);
}

PyObject *tn_py_tensor_wrap(tn_tensor *tensor) {
    tn_py_tensor *self = PyObject_New(tn_py_tensor, tn_py_tensor_type);
    if (!self) {
        tn_py_tensor_release(tensor);
        return NULL;
    }
    self->tensor = tensor;
    return &self->base;
}

static void deallocate(PyObject *self) {
    PyObject *type = (PyObject *)Py_TYPE(self);
    tn_py_tensor_release(tn_py_tensor_of(self));
    PyObject_Free(self);
    Py_DECREF(type);
}

static tn_status copy_and_wait(const tn_tensor *source, tn_device device, tn_tensor **copy) {
    tn_tensor_desc like = source->desc;
    like.device = device;
    like.stream = NULL;
    tn_status status = tn_tensor_sync(source, false);
    if (status == TN_OK) {
        status = tn_tensor_create(&like, copy);
    }
    if (status == TN_OK) {
        status = tn_tensor_copy_from(*copy, &source->desc);
    }
    return status == TN_OK ? tn_tensor_sync(*copy, false) : status;
}

tn_tensor *tn_py_tensor_copy(const tn_tensor *source, tn_device device, PyObject *error) {
    tn_tensor *copy = NULL;
    tn_status status;
    TN_WITHOUT_GIL(status = copy_and_wait(source, device, &copy));
    if (!tn_py_check(error, status)) {
        tn_py_tensor_release(copy);
        return NULL;
    }
    return copy;
}

static PyObject *to(PyObject *self, PyObject *arguments, PyObject *keywords) {
    static char *names[] = {"device", NULL};
    const char *name;
    tn_device device;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "s:to", names, &name) ||
        !tn_py_check(tn_py_error, tn_device_parse(name, &device))) {
        return NULL;
    }
    tn_tensor *copy = tn_py_tensor_copy(tn_py_tensor_of(self), device, tn_py_error);
    return copy ? tn_py_tensor_wrap(copy) : NULL;
}

static tn_dtype dtype_named(const char *name) {
    for (tn_dtype dtype = TN_F32; dtype <= TN_BF16; dtype++) {
        if (strcmp(name, tn_dtype_name(dtype)) == 0) {
            return dtype;
        }
    }
    return TN_DTYPE_UNDEFINED;
}

static PyObject *view(PyObject *self, PyObject *arguments, PyObject *keywords) {
    static char *names[] = {"dtype", NULL};
    const char *name;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "s:view", names, &name)) {
        return NULL;
    }
    const tn_tensor *tensor = tn_py_tensor_of(self);
    tn_tensor_desc desc = tensor->desc;
    desc.dtype = dtype_named(name);
    if (desc.dtype == TN_BOOL || tn_dtype_bits(desc.dtype) != tn_dtype_bits(tensor->desc.dtype)) {
        return tn_py_raise(tn_py_error, TN_TYPE_MISMATCH,
                           "cannot view %s as '%s': expected a numeric type of the same width",
                           tn_dtype_name(tensor->desc.dtype), name);
    }
    tn_callback_once deleter;
    tn_tensor *result;
    if (!tn_py_check(tn_py_error, tn_tensor_share(tensor, &desc.data, &deleter)) ||
        !tn_py_check(tn_py_error, tn_tensor_wrap(&desc, tensor->read_only, deleter, &result))) {
        return NULL;
    }
    return tn_py_tensor_wrap(result);
}

static PyObject *dlpack_device(PyObject *self, PyObject *Py_UNUSED(arguments)) {
    tn_device device = tn_py_tensor_of(self)->desc.device;
    return Py_BuildValue("(ii)", (int)device.type, (int)device.index);
}

static PyObject *get_shape(PyObject *self, void *Py_UNUSED(closure)) {
    const tn_tensor_desc *desc = &tn_py_tensor_of(self)->desc;
    return tn_py_integers(desc->shape, desc->rank);
}

static PyObject *get_strides(PyObject *self, void *Py_UNUSED(closure)) {
    const tn_tensor_desc *desc = &tn_py_tensor_of(self)->desc;
    return tn_py_integers(desc->strides, desc->rank);
}

static PyObject *get_dtype(PyObject *self, void *Py_UNUSED(closure)) {
    return PyUnicode_FromString(tn_dtype_name(tn_py_tensor_of(self)->desc.dtype));
}

static PyObject *get_device(PyObject *self, void *Py_UNUSED(closure)) {
    return tn_py_device_name(tn_py_tensor_of(self)->desc.device);
}

static PyObject *get_read_only(PyObject *self, void *Py_UNUSED(closure)) {
    return PyBool_FromLong(tn_py_tensor_of(self)->read_only);
}

static PyObject *represent(PyObject *self) {
    PyObject *fields = Py_BuildValue("(NNN)", get_dtype(self, NULL), get_shape(self, NULL),
                                     get_device(self, NULL));
    PyObject *format =
        fields ? PyUnicode_FromString("tenon.Tensor(dtype=%r, shape=%r, device=%r)") : NULL;
    PyObject *text = format ? PyUnicode_Format(format, fields) : NULL;
    Py_XDECREF(format);
    Py_XDECREF(fields);
    return text;
}

static PyMethodDef methods[] = {
    TN_KEYWORD_METHOD("to", to, "to($self, device)\n--\n\nA contiguous copy on a device."),
    TN_KEYWORD_METHOD("view", view,
                      "view($self, dtype)\n--\n\nThe same memory as another type of equal width."),
    TN_KEYWORD_METHOD("__array__", tn_py_to_array, "The same memory as a NumPy array."),
    TN_KEYWORD_METHOD("__dlpack__", tn_py_export_dlpack,
                      "__dlpack__($self, *, stream=None, max_version=None, dl_device=None, "
                      "copy=None)\n--\n\nA DLPack capsule, as the array API standard defines."),
    {"__dlpack_device__", dlpack_device, METH_NOARGS,
     "__dlpack_device__($self)\n--\n\nDLPack's device type, and the device's index."},
    {0},
};

static PyGetSetDef properties[] = {
    {"shape", get_shape, NULL, "The size of each axis.", NULL},
    {"strides", get_strides, NULL, "The step along each axis, in elements.", NULL},
    {"dtype", get_dtype, NULL, "'f32', 'i64', 'bool' and so on.", NULL},
    {"device", get_device, NULL, "'cpu' or 'cuda:N'.", NULL},
    {"read_only", get_read_only, NULL, "Whether the memory must not be written.", NULL},
    {0},
};

bool tn_py_add_tensor(PyObject *module) {
    static PyType_Slot slots[] = {
        {Py_tp_doc, "An array on a device. np.asarray and any from_dlpack take it with no copy."},
        {Py_tp_dealloc, (void *)deallocate},
        {Py_tp_repr, (void *)represent},
        {Py_tp_methods, methods},
        {Py_tp_getset, properties},
        {Py_bf_getbuffer, (void *)tn_py_get_buffer},
        {Py_bf_releasebuffer, (void *)tn_py_release_buffer},
        {0},
    };
    static PyType_Spec spec = {
        .name = "tenon.Tensor",
        .basicsize = sizeof(tn_py_tensor),
        .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION,
        .slots = slots,
    };
    tn_py_tensor_type = (PyTypeObject *)PyType_FromSpec(&spec);
    return tn_py_tensor_type && PyModule_AddType(module, tn_py_tensor_type) == 0;
}
