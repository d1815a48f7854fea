/* What the files of the extension share. All calls need the GIL. Those that fail set an exception
 * and return null or false. */
#ifndef TN_PYTHON_EXTENSION_H
#define TN_PYTHON_EXTENSION_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "tenon.h"

/* Runs a statement, which must not touch Python objects, while other Python threads go on. */
#define TN_WITHOUT_GIL(statement)                                                                  \
    do {                                                                                           \
        PyThreadState *saved_thread = PyEval_SaveThread();                                         \
        statement;                                                                                 \
        PyEval_RestoreThread(saved_thread);                                                        \
    } while (0)

#define TN_KEYWORD_METHOD(name, function, doc)                                                     \
    {name, (PyCFunction)(void (*)(void))(function), METH_VARARGS | METH_KEYWORDS, doc}

/* errors.c */

extern PyObject *tn_py_error;          /* tenon.Error */
extern PyObject *tn_py_exchange_error; /* a tenon.Error that is also a BufferError */

bool tn_py_add_errors(PyObject *module);

/* Raises `type`, one of the two above, with a message in the format of PyUnicode_FromFormat. */
PyObject *tn_py_raise(PyObject *type, tn_status status, const char *format, ...);

/* Unless the status is TN_OK, raises `type` with the library's message. */
bool tn_py_check(PyObject *type, tn_status status);

/* convert.c */

/* Text from a model, which need not be valid UTF-8. */
PyObject *tn_py_text(const char *text);

/* The UTF-8 of a str, valid as long as it. `role` says what it is, for errors. */
const char *tn_py_name(PyObject *name, const char *role);

/* A private copy of a list of names. */
typedef struct tn_py_names {
    PyObject *tuple;
    const char **texts;
    size_t count;
} tn_py_names;

/* Fills a zeroed list, which the caller frees in any case, from the argument `parameter`. */
bool tn_py_read_names(PyObject *given, const char *parameter, const char *role, tn_py_names *names);
void tn_py_free_names(tn_py_names *names);

PyObject *tn_py_integers(const int64_t *values, int32_t count);
PyObject *tn_py_device_name(tn_device device);

/* A tuple of make(&items[i]), for an array with elements of `item_size` bytes. */
PyObject *tn_py_tuple(const void *items, size_t count, size_t item_size,
                      PyObject *(*make)(const void *item));

/* Adds a named tuple class to the module, and gives it. `fields` are separated by spaces. */
PyObject *tn_py_add_record(PyObject *module, const char *name, const char *fields);

/* tensor.c */

typedef struct tn_py_tensor {
    PyObject base;
    tn_tensor *tensor; /* never changed */
} tn_py_tensor;

extern PyTypeObject *tn_py_tensor_type;

bool tn_py_add_tensor(PyObject *module);

/* Takes over the reference, also on failure. */
PyObject *tn_py_tensor_wrap(tn_tensor *tensor);

/* Drops a reference, which may run another library's deleter. A pending exception is kept. */
void tn_py_tensor_release(tn_tensor *tensor);

/* A finished, contiguous copy on a device. Failures raise `error`. */
tn_tensor *tn_py_tensor_copy(const tn_tensor *source, tn_device device, PyObject *error);

static inline tn_tensor *tn_py_tensor_of(PyObject *self) {
    return ((tn_py_tensor *)self)->tensor;
}

/* buffer.c: the buffer protocol, and Tensor.__array__ */

int tn_py_get_buffer(PyObject *self, Py_buffer *view, int flags);
void tn_py_release_buffer(PyObject *self, Py_buffer *view);
PyObject *tn_py_to_array(PyObject *self, PyObject *arguments, PyObject *keywords);

/* Describes a buffer that was requested with PyBUF_RECORDS_RO, as the input `name`. */
bool tn_py_describe_buffer(const Py_buffer *view, const char *name, tn_tensor_desc *desc);

/* dlpack.c */

/* Takes over the memory of an object that has __dlpack__. */
tn_tensor *tn_py_import_dlpack(PyObject *producer);

/* The same, but quicker, for the length of one call: the tensor may have the producer's stream. */
tn_tensor *tn_py_borrow_dlpack(PyObject *producer);

PyObject *tn_py_export_dlpack(PyObject *self, PyObject *arguments, PyObject *keywords);

/* model.c */

typedef struct tn_py_model {
    PyObject base;
    tn_model *model;
    PyObject *output_names; /* a tuple */
    PyObject *origin;       /* a tenon._reference.Origin */
    tn_runner *runner;      /* null unless it is a tenon.Runner */
    bool running;           /* the runner is */
} tn_py_model;

bool tn_py_add_model(PyObject *module);
void tn_py_model_deallocate(PyObject *object);
PyObject *tn_py_run_method(PyObject *self, PyObject *arguments, PyObject *keywords);
PyObject *tn_py_profile_method(PyObject *self, PyObject *arguments, PyObject *keywords);

#define TN_PY_RUN_METHODS                                                                          \
    TN_KEYWORD_METHOD("run", tn_py_run_method,                                                     \
                      "run($self, inputs, outputs=None, *, timeout=None)\n--\n\n"                  \
                      "Runs the model on arrays by name, and gives all or the named outputs."),    \
        TN_KEYWORD_METHOD("profile", tn_py_profile_method,                                         \
                          "profile($self, inputs, outputs=None)\n--\n\n"                           \
                          "Runs the model, and gives the steps that it took with their times.")

/* runner.c */

bool tn_py_add_runner(PyObject *module);
PyObject *tn_py_runner_create(PyObject *model, PyObject *arguments);

/* Fails while its runner runs, on another thread. */
bool tn_py_is_idle(const tn_py_model *self);

/* run.c */

/* Whichever of the two holds an input's memory during a call. It starts zeroed. */
typedef struct tn_py_loan {
    Py_buffer view;
    tn_tensor_desc view_desc;
    tn_tensor *imported;
} tn_py_loan;

/* Describes an array as the input `name`. The loan must be ended, also after a failure. */
const tn_tensor_desc *tn_py_borrow(PyObject *value, const char *name, tn_py_loan *lent);
void tn_py_end_loan(tn_py_loan *lent);

/* Runs a model on a mapping of inputs, for a sequence of output names or None. */
PyObject *tn_py_run(tn_py_model *model, PyObject *inputs, PyObject *outputs,
                    const tn_run_options *options);

/* profile.c */

bool tn_py_add_step(PyObject *module);

/* The same as tn_py_run, but gives a list of the run's steps. */
PyObject *tn_py_profile(tn_py_model *model, PyObject *inputs, PyObject *outputs);

#endif
