/* tenon.Model and tenon.ValueInfo. */
#include "extension.h"

#include <math.h>
#include <string.h>

static PyObject *value_info_type;

static PyObject *make_dim(const void *item) {
    const tn_dim *dim = item;
    if (dim->size != TN_UNKNOWN) {
        return PyLong_FromLongLong(dim->size);
    }
    return dim->name ? tn_py_text(dim->name) : Py_NewRef(Py_None);
}

static PyObject *make_name(const void *item) {
    return tn_py_text(((const tn_value_info *)item)->name);
}

static PyObject *make_value_info(const void *item) {
    const tn_value_info *info = item;
    PyObject *shape = info->rank == TN_UNKNOWN
                          ? Py_NewRef(Py_None)
                          : tn_py_tuple(info->dims, (size_t)info->rank, sizeof(tn_dim), make_dim);
    return PyObject_CallFunction(value_info_type, "NsN", make_name(info),
                                 tn_dtype_name(info->dtype), shape);
}

static bool load_memory(PyObject *source, const tn_model_options *options, tn_model **model) {
    Py_buffer view;
    if (PyObject_GetBuffer(source, &view, PyBUF_SIMPLE) < 0) {
        return false;
    }
    tn_status status;
    TN_WITHOUT_GIL(status = tn_model_load_memory(view.buf, (size_t)view.len, options, model));
    PyBuffer_Release(&view);
    return tn_py_check(tn_py_error, status);
}

static bool load_file(PyObject *source, const tn_model_options *options, tn_model **model) {
    PyObject *path;
    if (!PyUnicode_FSConverter(source, &path)) {
        return false;
    }
    const char *text = PyBytes_AsString(path);
    tn_status status;
    TN_WITHOUT_GIL(status = tn_model_load(text, options, model));
    Py_DECREF(path);
    return tn_py_check(tn_py_error, status);
}

static bool set_count(const char *name, Py_ssize_t given, size_t *count) {
    if (given < 0) {
        tn_py_raise(tn_py_error, TN_INVALID_ARGUMENT,
                    "%s is %zd: expected a count, or 0 for the default", name, given);
    }
    *count = (size_t)given;
    return given >= 0;
}

static bool set_precision(tn_model_options *options, const char *name) {
    bool fast = strcmp(name, "fast") == 0;
    if (!fast && strcmp(name, "exact") != 0) {
        tn_py_raise(tn_py_error, TN_INVALID_ARGUMENT,
                    "precision is '%s': expected 'exact' or 'fast'", name);
        return false;
    }
    options->precision = fast ? TN_PRECISION_FAST : TN_PRECISION_EXACT;
    return true;
}

/* `*path` lives as long as `*bytes`. None leaves both null. */
static bool set_path(PyObject *given, PyObject **bytes, const char **path) {
    if (!Py_IsNone(given) && !PyUnicode_FSConverter(given, bytes)) {
        return false;
    }
    *path = *bytes ? PyBytes_AsString(*bytes) : NULL;
    return true;
}

/* The options point into `names`. */
static bool set_overridable(PyObject *given, tn_py_names *names, tn_model_options *options) {
    bool read = !given || tn_py_read_names(given, "overridable", "initializer", names);
    options->overridable = names->texts;
    options->overridable_count = names->count;
    return read;
}

static bool note_origin(tn_py_model *self, PyObject *source, PyObject *keywords) {
    PyObject *module = PyImport_ImportModule("tenon._reference");
    if (module) {
        self->origin =
            PyObject_CallMethod(module, "Origin", "OO", source, keywords ? keywords : Py_None);
        Py_DECREF(module);
    }
    return self->origin != NULL;
}

static bool load(PyObject *arguments, PyObject *keywords, tn_py_model *self) {
    static char *names[] = {
        "source", "threads",      "device",      "precision",    "optimize", "external_data_folder",
        "tune",   "tuning_cache", "overridable", "memory_limit", NULL,
    };
    PyObject *source;
    Py_ssize_t threads = 0;
    const char *device = "cpu";
    const char *precision = "exact";
    int optimize = 1;
    PyObject *folder = Py_None;
    int tune = 0;
    PyObject *cache = Py_None;
    PyObject *overridable = NULL;
    Py_ssize_t memory_limit = 0;
    tn_model_options options = {.size = sizeof options};
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "O|$nsspOpOOn:Model", names, &source,
                                     &threads, &device, &precision, &optimize, &folder, &tune,
                                     &cache, &overridable, &memory_limit) ||
        !set_count("threads", threads, &options.threads) ||
        !set_count("memory_limit", memory_limit, &options.memory_limit) ||
        !set_precision(&options, precision) ||
        !tn_py_check(tn_py_error, tn_device_parse(device, &options.device))) {
        return false;
    }
    options.no_optimize = !optimize;
    options.tune = tune;
    PyObject *folder_bytes = NULL;
    PyObject *cache_bytes = NULL;
    tn_py_names initializers = {0};
    bool loaded = set_overridable(overridable, &initializers, &options) &&
                  set_path(folder, &folder_bytes, &options.external_data_folder) &&
                  set_path(cache, &cache_bytes, &options.tuning_cache) &&
                  note_origin(self, source, keywords) &&
                  (PyObject_CheckBuffer(source) ? load_memory(source, &options, &self->model)
                                                : load_file(source, &options, &self->model));
    tn_py_free_names(&initializers);
    Py_XDECREF(cache_bytes);
    Py_XDECREF(folder_bytes);
    return loaded;
}

static PyObject *create(PyTypeObject *type, PyObject *arguments, PyObject *keywords) {
    PyObject *object = PyType_GenericAlloc(type, 0);
    tn_py_model *self = (tn_py_model *)object;
    if (self && load(arguments, keywords, self)) {
        size_t count;
        const tn_value_info *outputs = tn_model_outputs(self->model, &count);
        self->output_names = tn_py_tuple(outputs, count, sizeof *outputs, make_name);
        if (self->output_names) {
            return object;
        }
    }
    Py_XDECREF(object);
    return NULL;
}

void tn_py_model_deallocate(PyObject *object) {
    tn_py_model *self = (tn_py_model *)object;
    PyObject *type = (PyObject *)Py_TYPE(object);
    TN_WITHOUT_GIL(tn_runner_release(self->runner); tn_model_release(self->model));
    Py_XDECREF(self->output_names);
    Py_XDECREF(self->origin);
    PyObject_Free(object);
    Py_DECREF(type);
}

/* None is no limit. */
static int read_timeout(PyObject *given, void *nanoseconds) {
    const double seconds = Py_IsNone(given) ? INFINITY : PyFloat_AsDouble(given);
    if (!(seconds > 0) && !PyErr_Occurred()) {
        tn_py_raise(tn_py_error, TN_INVALID_ARGUMENT,
                    "timeout is %R: expected seconds above 0, or None", given);
    }
    *(uint64_t *)nanoseconds = seconds > 0 && seconds < 1e10 ? (uint64_t)(seconds * 1e9) + 1 : 0;
    return seconds > 0;
}

PyObject *tn_py_run_method(PyObject *self, PyObject *arguments, PyObject *keywords) {
    static char *names[] = {"inputs", "outputs", "timeout", NULL};
    PyObject *inputs, *outputs = Py_None;
    tn_run_options options = {.size = sizeof options};
    return PyArg_ParseTupleAndKeywords(arguments, keywords, "O|O$O&:run", names, &inputs, &outputs,
                                       read_timeout, &options.timeout_ns)
               ? tn_py_run((tn_py_model *)self, inputs, outputs, &options)
               : NULL;
}

PyObject *tn_py_profile_method(PyObject *self, PyObject *arguments, PyObject *keywords) {
    static char *names[] = {"inputs", "outputs", NULL};
    PyObject *inputs, *outputs = Py_None;
    return PyArg_ParseTupleAndKeywords(arguments, keywords, "O|O:profile", names, &inputs, &outputs)
               ? tn_py_profile((tn_py_model *)self, inputs, outputs)
               : NULL;
}

static PyObject *describe(PyObject *self,
                          const tn_value_info *(*list)(const tn_model *, size_t *count)) {
    size_t count;
    const tn_value_info *values = list(((tn_py_model *)self)->model, &count);
    return tn_py_tuple(values, count, sizeof *values, make_value_info);
}

static PyObject *get_inputs(PyObject *self, void *Py_UNUSED(closure)) {
    return describe(self, tn_model_inputs);
}

static PyObject *get_outputs(PyObject *self, void *Py_UNUSED(closure)) {
    return describe(self, tn_model_outputs);
}

static PyObject *trim(PyObject *self, PyObject *Py_UNUSED(nothing)) {
    TN_WITHOUT_GIL(tn_model_trim(((tn_py_model *)self)->model));
    Py_RETURN_NONE;
}

static PyObject *reduce(PyObject *self, PyObject *Py_UNUSED(nothing)) {
    return PyObject_CallNoArgs(((tn_py_model *)self)->origin);
}

static PyMethodDef methods[] = {
    TN_PY_RUN_METHODS,
    {"runner", tn_py_runner_create, METH_NOARGS,
     "runner($self)\n--\n\nA new runner, which can carry state between its runs."},
    {"trim", trim, METH_NOARGS, "Gives back the working memory that no run is using."},
    {"__reduce__", reduce, METH_NOARGS, "Pickles the model as a reference to its file."},
    {0},
};

static PyGetSetDef properties[] = {
    {"inputs", get_inputs, NULL, "The model's inputs, in order.", NULL},
    {"outputs", get_outputs, NULL, "The model's outputs, in order.", NULL},
    {0},
};

bool tn_py_add_model(PyObject *module) {
    static PyType_Slot slots[] = {
        {Py_tp_doc, "Model(source, *, threads=0, device='cpu', precision='exact', optimize=True, "
                    "external_data_folder=None, tune=False, tuning_cache=None, overridable=(), "
                    "memory_limit=0)\n--\n\n"
                    "An ONNX model, loaded from a path or from bytes. Threads may share it."},
        {Py_tp_new, (void *)create},
        {Py_tp_dealloc, (void *)tn_py_model_deallocate},
        {Py_tp_methods, methods},
        {Py_tp_getset, properties},
        {0},
    };
    static PyType_Spec spec = {
        .name = "tenon.Model",
        .basicsize = sizeof(tn_py_model),
        .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE,
        .slots = slots,
    };
    PyObject *type = PyType_FromSpec(&spec);
    bool added = type && PyModule_AddType(module, (PyTypeObject *)type) == 0;
    Py_XDECREF(type);
    value_info_type = added ? tn_py_add_record(module, "ValueInfo", "name dtype shape") : NULL;
    return value_info_type != NULL;
}
