/* DLPack capsules, by the rules of the Python array API standard.
 *
 * No deleter here needs the GIL: an export holds only the library's storage, and the standard has
 * an import's deleter take the GIL itself. */
#include "extension.h"

#include "exchange_api.h"

#define VERSIONED "dltensor_versioned"
#define LEGACY "dltensor"

/* The standard's numbers for CUDA streams. Any larger one is a stream's handle. */
enum {
    STREAM_NO_SYNC = -1,
    STREAM_LEGACY_DEFAULT = 1
};

/* `stream=None` is the only value for the host, and on CUDA asks for the data to be ready on the
 * default stream. It must be spelled out, since PyTorch's own default is not to synchronize. */
static PyObject *request_capsule(PyObject *producer) {
    PyObject *method = PyObject_GetAttrString(producer, "__dlpack__");
    PyObject *arguments = method ? PyTuple_New(0) : NULL;
    PyObject *keywords = arguments ? Py_BuildValue("{sOs(II)}", "stream", Py_None, "max_version",
                                                   TN_DLPACK_MAJOR_VERSION, TN_DLPACK_MINOR_VERSION)
                                   : NULL;
    PyObject *capsule = keywords ? PyObject_Call(method, arguments, keywords) : NULL;
    if (keywords && !capsule && PyErr_ExceptionMatches(PyExc_TypeError)) {
        /* A producer from before DLPack 1.0 does not know max_version. */
        PyErr_Clear();
        if (PyDict_DelItemString(keywords, "max_version") == 0) {
            capsule = PyObject_Call(method, arguments, keywords);
        }
    }
    Py_XDECREF(keywords);
    Py_XDECREF(arguments);
    Py_XDECREF(method);
    return capsule;
}

/* Null unless the capsule has this name. Renaming it makes the caller the owner. */
static void *take(PyObject *capsule, const char *name, const char *used_name) {
    if (!PyCapsule_IsValid(capsule, name)) {
        return NULL;
    }
    void *managed = PyCapsule_GetPointer(capsule, name);
    PyCapsule_SetName(capsule, used_name);
    return managed;
}

tn_tensor *tn_py_import_dlpack(PyObject *producer) {
    PyObject *capsule = request_capsule(producer);
    if (!capsule) {
        return NULL;
    }
    tn_dl_managed_tensor_versioned *versioned = take(capsule, VERSIONED, "used_" VERSIONED);
    tn_dl_managed_tensor *legacy = take(capsule, LEGACY, "used_" LEGACY);
    tn_tensor *tensor = NULL;
    if (versioned) {
        tn_py_check(tn_py_exchange_error, tn_tensor_from_dlpack(versioned, NULL, &tensor));
    } else if (legacy) {
        tn_py_check(tn_py_exchange_error, tn_tensor_from_dlpack_legacy(legacy, NULL, &tensor));
    } else {
        tn_py_raise(tn_py_exchange_error, TN_INVALID_ARGUMENT,
                    "__dlpack__ gave %R: expected an unused DLPack capsule", capsule);
    }
    Py_DECREF(capsule);
    return tensor;
}

static void delete_managed(void *managed, bool versioned) {
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    if (versioned) {
        TN_WITHOUT_GIL(((tn_dl_managed_tensor_versioned *)managed)->deleter(managed));
    } else {
        TN_WITHOUT_GIL(((tn_dl_managed_tensor *)managed)->deleter(managed));
    }
    PyErr_Restore(type, value, traceback);
}

/* Null, with no exception, unless the object's type has a table of the version that Tenon knows. */
static const tn_dl_exchange_api *find_exchange_api(PyObject *producer) {
    PyObject *capsule =
        PyObject_GetAttrString((PyObject *)Py_TYPE(producer), "__dlpack_c_exchange_api__");
    const tn_dl_exchange_header *header =
        capsule ? PyCapsule_GetPointer(capsule, "dlpack_exchange_api") : NULL;
    PyErr_Clear();
    Py_XDECREF(capsule); /* a table lives as long as the process */
    while (header && header->version.major != TN_DLPACK_MAJOR_VERSION) {
        header = header->prev_api;
    }
    return (const tn_dl_exchange_api *)header;
}

tn_tensor *tn_py_borrow_dlpack(PyObject *producer) {
    const tn_dl_exchange_api *api = find_exchange_api(producer);
    tn_dl_managed_tensor_versioned *managed = NULL;
    if (!api || api->managed_tensor_from_py_object_no_sync(producer, &managed) != 0) {
        /* __dlpack__ gives the better account of what cannot be exported. */
        PyErr_Clear();
        return tn_py_import_dlpack(producer);
    }
    tn_tensor *tensor = NULL;
    tn_device device = managed->dl_tensor.device;
    void *stream = NULL;
    if (device.type == TN_DEVICE_CUDA &&
        api->current_work_stream(device.type, device.index, &stream) != 0) {
        if (managed->deleter) {
            delete_managed(managed, true);
        }
        return NULL;
    }
    tn_py_check(tn_py_exchange_error, tn_tensor_from_dlpack(managed, stream, &tensor));
    return tensor;
}

static void delete_if_unused(PyObject *capsule) {
    bool versioned = PyCapsule_IsValid(capsule, VERSIONED);
    if (versioned || PyCapsule_IsValid(capsule, LEGACY)) {
        delete_managed(PyCapsule_GetPointer(capsule, PyCapsule_GetName(capsule)), versioned);
    }
}

static PyObject *make_capsule(const tn_tensor *tensor, bool versioned, bool copied) {
    tn_dl_managed_tensor_versioned *current = NULL;
    tn_dl_managed_tensor *legacy = NULL;
    tn_status status =
        versioned ? tn_tensor_to_dlpack(tensor, TN_DLPACK_SAME_SHAPE, NULL, &current)
                  : tn_tensor_to_dlpack_legacy(tensor, TN_DLPACK_SAME_SHAPE, NULL, &legacy);
    if (!tn_py_check(tn_py_exchange_error, status)) {
        return NULL;
    }
    if (versioned && copied) {
        current->flags |= TN_DLPACK_FLAG_IS_COPIED;
    }
    void *managed = versioned ? (void *)current : (void *)legacy;
    PyObject *capsule = PyCapsule_New(managed, versioned ? VERSIONED : LEGACY, delete_if_unused);
    if (!capsule) {
        delete_managed(managed, versioned);
    }
    return capsule;
}

/* Reads the consumer's stream on `device`. */
static bool parse_stream(PyObject *argument, tn_device device, long long *stream) {
    *stream = Py_IsNone(argument) ? STREAM_LEGACY_DEFAULT : PyLong_AsLongLong(argument);
    if (PyErr_Occurred()) {
        return false;
    }
    if (device.type != TN_DEVICE_CUDA && !Py_IsNone(argument)) {
        tn_py_raise(tn_py_exchange_error, TN_INVALID_ARGUMENT,
                    "stream is %R: expected None, since the device is not a CUDA GPU", argument);
        return false;
    }
    if (*stream == 0 || *stream < STREAM_NO_SYNC) {
        tn_py_raise(tn_py_exchange_error, TN_INVALID_ARGUMENT,
                    "stream is %R: expected None, -1, 1, 2 or a CUDA stream's handle", argument);
        return false;
    }
    return true;
}

static bool make_ready(const tn_tensor *tensor, long long stream) {
    const tn_tensor_desc *desc = &tensor->desc;
    long long own = desc->stream ? (long long)(uintptr_t)desc->stream : STREAM_LEGACY_DEFAULT;
    bool ordered = desc->device.type == TN_DEVICE_CUDA && stream == own;
    if (desc->device.type == TN_DEVICE_CPU || ordered || stream == STREAM_NO_SYNC) {
        return true;
    }
    tn_status status;
    TN_WITHOUT_GIL(status = tn_tensor_sync(tensor, false));
    return tn_py_check(tn_py_exchange_error, status);
}

/* Leaves the two as they are if the argument is None. */
static bool parse_pair(PyObject *argument, const char *format, int32_t *first, int32_t *second) {
    return Py_IsNone(argument) || PyArg_Parse(argument, format, first, second);
}

PyObject *tn_py_export_dlpack(PyObject *self, PyObject *arguments, PyObject *keywords) {
    static char *names[] = {"stream", "max_version", "dl_device", "copy", NULL};
    PyObject *stream_argument = Py_None, *max_version = Py_None, *dl_device = Py_None;
    PyObject *copy_argument = Py_None;
    const tn_tensor *tensor = tn_py_tensor_of(self);
    tn_device own = tensor->desc.device, device = own;
    int32_t major = 0, minor = 0;
    long long stream;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "|$OOOO:__dlpack__", names,
                                     &stream_argument, &max_version, &dl_device, &copy_argument) ||
        !parse_pair(max_version, "(ii);max_version must be (major, minor)", &major, &minor) ||
        !parse_pair(dl_device, "(ii);dl_device must be (type, index)", &device.type,
                    &device.index) ||
        !parse_stream(stream_argument, device, &stream)) {
        return NULL;
    }
    bool versioned = major >= 1;
    bool moves = device.type != own.type || device.index != own.index;
    int copies = Py_IsNone(copy_argument) ? moves : PyObject_IsTrue(copy_argument);
    if (copies < 0) {
        return NULL;
    }
    if (moves && !copies) {
        return tn_py_raise(tn_py_exchange_error, TN_INVALID_ARGUMENT,
                           "an export to the device %R needs a copy, but copy is False", dl_device);
    }
    if (!copies) {
        return make_ready(tensor, stream) ? make_capsule(tensor, versioned, false) : NULL;
    }
    tn_tensor *copy = tn_py_tensor_copy(tensor, device, tn_py_exchange_error);
    PyObject *capsule = copy ? make_capsule(copy, versioned, true) : NULL;
    tn_py_tensor_release(copy);
    return capsule;
}
