/* tenon.Runner. It shares the struct of tenon.Model, and with it the methods that run. */
#include "extension.h"

static PyTypeObject *runner_type;

PyObject *tn_py_runner_create(PyObject *model, PyObject *Py_UNUSED(arguments)) {
    const tn_py_model *source = (tn_py_model *)model;
    tn_py_model *self = (tn_py_model *)PyType_GenericAlloc(runner_type, 0);
    if (!self) {
        return NULL;
    }
    tn_model_retain(self->model = source->model);
    self->output_names = Py_NewRef(source->output_names);
    if (!tn_py_check(tn_py_error, tn_runner_create(self->model, &self->runner))) {
        Py_DECREF(self);
        return NULL;
    }
    return (PyObject *)self;
}

bool tn_py_is_idle(const tn_py_model *self) {
    if (self->running) {
        tn_py_raise(tn_py_error, TN_INVALID_ARGUMENT,
                    "the runner is in the middle of a run; expected one call at a time");
    }
    return !self->running;
}

static tn_runner *idle_runner(PyObject *object) {
    return tn_py_is_idle((tn_py_model *)object) ? ((tn_py_model *)object)->runner : NULL;
}

static PyObject *none_unless_failed(tn_status status) {
    return tn_py_check(tn_py_error, status) ? Py_NewRef(Py_None) : NULL;
}

static bool set_kind(tn_state_info *state, PyObject *axis, PyObject *limit, bool keep) {
    bool grows = !Py_IsNone(axis);
    if (Py_IsNone(limit) == grows || (keep && grows)) {
        PyErr_SetString(PyExc_TypeError, "expected both axis and limit, or keep, or none of them");
        return false;
    }
    state->kind = keep ? TN_STATE_KEPT : grows ? TN_STATE_GROWING : TN_STATE_REPLACED;
    return !grows ||
           (PyArg_Parse(axis, "i", &state->axis) && PyArg_Parse(limit, "L", &state->limit));
}

static PyObject *carry(PyObject *self, PyObject *arguments, PyObject *keywords) {
    static char *names[] = {"output", "input", "axis", "limit", "keep", NULL};
    tn_state_info state = {0};
    PyObject *axis = Py_None;
    PyObject *limit = Py_None;
    int keep = 0;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "ss|$OOp:carry", names, &state.output,
                                     &state.input, &axis, &limit, &keep) ||
        !set_kind(&state, axis, limit, keep)) {
        return NULL;
    }
    tn_runner *runner = idle_runner(self);
    return runner ? none_unless_failed(tn_runner_carry(runner, &state)) : NULL;
}

/* Calls a function with the one argument, an integer. */
static PyObject *call_with_size(PyObject *self, PyObject *argument,
                                tn_status (*function)(tn_runner *, int64_t)) {
    long long size = PyLong_AsLongLong(argument);
    tn_runner *runner = PyErr_Occurred() ? NULL : idle_runner(self);
    return runner ? none_unless_failed(function(runner, size)) : NULL;
}

static PyObject *carry_key_values(PyObject *self, PyObject *limit) {
    return call_with_size(self, limit, tn_runner_carry_key_values);
}

static PyObject *truncate_state(PyObject *self, PyObject *length) {
    return call_with_size(self, length, tn_runner_truncate);
}

static PyObject *reset(PyObject *self, PyObject *Py_UNUSED(arguments)) {
    tn_runner *runner = idle_runner(self);
    tn_runner_reset(runner);
    return runner ? Py_NewRef(Py_None) : NULL;
}

static PyObject *get_state(PyObject *self, PyObject *input) {
    const char *name = tn_py_name(input, "input");
    const tn_runner *runner = name ? idle_runner(self) : NULL;
    tn_tensor *value = NULL;
    return runner && tn_py_check(tn_py_error, tn_runner_get_state(runner, name, &value))
               ? tn_py_tensor_wrap(value)
               : NULL;
}

static PyObject *set_state(PyObject *self, PyObject *arguments) {
    const char *name;
    PyObject *value;
    if (!PyArg_ParseTuple(arguments, "sO:set_state", &name, &value)) {
        return NULL;
    }
    tn_py_loan loan = {0};
    const tn_tensor_desc *desc = tn_py_borrow(value, name, &loan);
    tn_runner *runner = desc ? idle_runner(self) : NULL;
    PyObject *result = runner ? none_unless_failed(tn_runner_set_state(runner, name, desc)) : NULL;
    tn_py_end_loan(&loan);
    return result;
}

static PyObject *get_length(PyObject *self, void *Py_UNUSED(closure)) {
    const tn_runner *runner = idle_runner(self);
    return runner ? PyLong_FromLongLong(tn_runner_length(runner)) : NULL;
}

static PyMethodDef methods[] = {
    TN_PY_RUN_METHODS,
    TN_KEYWORD_METHOD("carry", carry,
                      "carry($self, output, input, *, axis=None, limit=None, keep=False)\n--\n\n"
                      "Makes an output feed an input in the next run. With an axis and a limit, it "
                      "grows in place. With keep, only the first run after a reset sets it."),
    {"carry_key_values", carry_key_values, METH_O,
     "carry_key_values($self, limit, /)\n--\n\n"
     "Carries each output present.NAME to past_key_values.NAME, for up to that many tokens."},
    {"reset", reset, METH_NOARGS, "reset($self)\n--\n\nReturns all state to how it starts."},
    {"truncate", truncate_state, METH_O,
     "truncate($self, length, /)\n--\n\nCuts each growing state to that length."},
    {"get_state", get_state, METH_O,
     "get_state($self, input, /)\n--\n\nA copy of what a carried input holds."},
    {"set_state", set_state, METH_VARARGS,
     "set_state($self, input, value, /)\n--\n\nGives a carried input a copy of an array."},
    {0},
};

static PyGetSetDef properties[] = {
    {"length", get_length, NULL, "The length of the shortest growing state.", NULL},
    {0},
};

bool tn_py_add_runner(PyObject *module) {
    static PyType_Slot slots[] = {
        {Py_tp_doc, "Runs a model, one run at a time, and carries state between the runs."},
        {Py_tp_dealloc, (void *)tn_py_model_deallocate},
        {Py_tp_methods, methods},
        {Py_tp_getset, properties},
        {0},
    };
    static PyType_Spec spec = {
        .name = "tenon.Runner",
        .basicsize = sizeof(tn_py_model),
        .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION,
        .slots = slots,
    };
    runner_type = (PyTypeObject *)PyType_FromSpec(&spec);
    return runner_type && PyModule_AddType(module, runner_type) == 0;
}
