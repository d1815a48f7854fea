/* The buffer protocol, in both directions. */
#include "extension.h"

#include <string.h>

/* `codes` are the struct module's codes for a kind of number; the item size tells them apart. */
static const struct element_format {
    tn_dtype dtype;
    char *format;
    const char *codes;
} element_formats[] = {
    {TN_F32, "f", "f"},   {TN_I64, sizeof(long) == 8 ? "l" : "q", "lqn"},
    {TN_I32, "i", "iln"}, {TN_BOOL, "?", "?"},
    {TN_F16, "e", "e"},   {TN_F64, "d", "d"},
    {TN_I8, "b", "b"},    {TN_I16, "h", "h"},
    {TN_U8, "B", "B"},    {TN_U16, "H", "H"},
    {TN_U32, "I", "ILN"}, {TN_U64, sizeof(long) == 8 ? "L" : "Q", "LQN"},
};

#define FORMAT_COUNT (sizeof element_formats / sizeof element_formats[0])

static Py_ssize_t item_size(tn_dtype dtype) {
    return (Py_ssize_t)(tn_dtype_bits(dtype) / 8);
}

static tn_dtype dtype_of(const char *format, Py_ssize_t size) {
    if (*format && strchr(PY_LITTLE_ENDIAN ? "@=<" : "@=>!", *format)) {
        format++;
    }
    for (size_t i = 0; strlen(format) == 1 && i < FORMAT_COUNT; i++) {
        const struct element_format *entry = &element_formats[i];
        if (strchr(entry->codes, *format) && item_size(entry->dtype) == size) {
            return entry->dtype;
        }
    }
    return TN_DTYPE_UNDEFINED;
}

static char *format_of(tn_dtype dtype) {
    for (size_t i = 0; i < FORMAT_COUNT; i++) {
        if (element_formats[i].dtype == dtype) {
            return element_formats[i].format;
        }
    }
    return NULL;
}

bool tn_py_describe_buffer(const Py_buffer *view, const char *name, tn_tensor_desc *desc) {
    const char *format = view->format ? view->format : "B";
    tn_dtype dtype = dtype_of(format, view->itemsize);
    if (dtype == TN_DTYPE_UNDEFINED) {
        tn_py_raise(tn_py_error, TN_TYPE_MISMATCH,
                    "input '%s' has elements of format '%s': expected booleans, integers or floats "
                    "of up to 64 bits, in this machine's byte order",
                    name, format);
        return false;
    }
    if (view->ndim > TN_MAX_RANK) {
        tn_py_raise(tn_py_error, TN_LIMIT_EXCEEDED, "input '%s' has rank %d: the limit is %d", name,
                    view->ndim, TN_MAX_RANK);
        return false;
    }
    int64_t shape[TN_MAX_RANK] = {0};
    for (int axis = 0; axis < view->ndim; axis++) {
        shape[axis] = view->shape[axis];
    }
    if (!tn_py_check(tn_py_error, tn_tensor_desc_init(desc, dtype, view->ndim, shape, view->buf))) {
        return false;
    }
    for (int axis = 0; view->strides && axis < view->ndim; axis++) {
        if (shape[axis] <= 1) {
            continue;
        }
        if (view->strides[axis] % view->itemsize != 0) {
            tn_py_raise(tn_py_error, TN_UNSUPPORTED,
                        "input '%s' has a stride of %zd bytes, which is not a whole number of "
                        "elements: pass a contiguous copy",
                        name, view->strides[axis]);
            return false;
        }
        desc->strides[axis] = view->strides[axis] / view->itemsize;
    }
    return true;
}

static bool requests(int flags, int flag) {
    return (flags & flag) == flag;
}

/* The order, for PyBuffer_IsContiguous, that a consumer needs; 0 if any strides will do. */
static char needed_order(int flags) {
    if (requests(flags, PyBUF_C_CONTIGUOUS) || !requests(flags, PyBUF_STRIDES)) {
        return 'C';
    }
    if (requests(flags, PyBUF_F_CONTIGUOUS)) {
        return 'F';
    }
    return requests(flags, PyBUF_ANY_CONTIGUOUS) ? 'A' : 0;
}

static int refuse(tn_status status, const char *message) {
    tn_py_raise(tn_py_exchange_error, status, "%s", message);
    return -1;
}

int tn_py_get_buffer(PyObject *self, Py_buffer *view, int flags) {
    const tn_tensor *tensor = tn_py_tensor_of(self);
    const tn_tensor_desc *desc = &tensor->desc;
    char *format = format_of(desc->dtype);
    view->obj = NULL;
    if (desc->device.type != TN_DEVICE_CPU) {
        return refuse(TN_UNSUPPORTED, "the tensor is not in host memory: copy it with .to('cpu')");
    }
    if (!format) {
        return refuse(TN_UNSUPPORTED, "NumPy and the buffer protocol have no bf16: use "
                                      "torch.from_dlpack, or .view('u16') for the bits");
    }
    if (requests(flags, PyBUF_WRITABLE) && tensor->read_only) {
        return refuse(TN_READ_ONLY, "the tensor is read-only");
    }

    Py_ssize_t *layout = PyMem_Calloc(TN_MAX_RANK, 2 * sizeof *layout);
    if (!layout) {
        PyErr_NoMemory();
        return -1;
    }
    *view = (Py_buffer){
        .buf = desc->data,
        .len = (Py_ssize_t)tensor->byte_size,
        .itemsize = item_size(desc->dtype),
        .readonly = tensor->read_only,
        .ndim = desc->rank,
        .format = requests(flags, PyBUF_FORMAT) ? format : NULL,
        .shape = desc->rank ? layout : NULL,
        .strides = desc->rank ? layout + TN_MAX_RANK : NULL,
        .internal = layout,
    };
    for (int32_t axis = 0; axis < desc->rank; axis++) {
        view->shape[axis] = (Py_ssize_t)desc->shape[axis];
        /* Unsigned, since the stride of an axis that is never stepped along can be anything. */
        view->strides[axis] = (Py_ssize_t)((size_t)desc->strides[axis] * (size_t)view->itemsize);
    }

    char order = needed_order(flags);
    if (order && !PyBuffer_IsContiguous(view, order)) {
        PyMem_Free(layout);
        return refuse(TN_UNSUPPORTED, "the tensor is not contiguous in the order asked for");
    }
    if (!requests(flags, PyBUF_STRIDES)) {
        view->strides = NULL;
    }
    if (!requests(flags, PyBUF_ND)) {
        view->shape = NULL;
        view->ndim = 1;
    }
    view->obj = Py_NewRef(self);
    return 0;
}

void tn_py_release_buffer(PyObject *Py_UNUSED(self), Py_buffer *view) {
    PyMem_Free(view->internal);
}

/* When a buffer is refused, NumPy drops the error and comes here. Without this method it would
 * quietly make an array that holds the tensor as one Python object. */
PyObject *tn_py_to_array(PyObject *self, PyObject *arguments, PyObject *keywords) {
    PyObject *first = Py_BuildValue("(N)", PyMemoryView_FromObject(self));
    PyObject *all = first ? PySequence_Concat(first, arguments) : NULL;
    PyObject *numpy = all ? PyImport_ImportModule("numpy") : NULL;
    PyObject *convert = numpy ? PyObject_GetAttrString(numpy, "asarray") : NULL;
    PyObject *array = convert ? PyObject_Call(convert, all, keywords) : NULL;
    Py_XDECREF(convert);
    Py_XDECREF(numpy);
    Py_XDECREF(all);
    Py_XDECREF(first);
    return array;
}
