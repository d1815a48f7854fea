/* tenon.Step, and a run that records its steps. */
#include "extension.h"

static PyObject *step_type;

/* The first exception is held back until the run has returned. */
typedef struct recorder {
    PyObject *steps;
    PyObject *type, *value, *traceback;
} recorder;

static PyObject *make_shape(const void *item) {
    const tn_tensor_desc *desc = item;
    if (desc->dtype == TN_DTYPE_UNDEFINED) {
        return Py_NewRef(Py_None);
    }
    return tn_py_integers(desc->shape, desc->rank);
}

static PyObject *make_step(const tn_step_profile *step) {
    return PyObject_CallFunction(
        step_type, "NNNNNNKK", tn_py_text(step->node ? step->node : ""), tn_py_text(step->op_type),
        tn_py_text(step->algorithm ? step->algorithm : ""), tn_py_device_name(step->device),
        tn_py_tuple(step->inputs, step->input_count, sizeof *step->inputs, make_shape),
        tn_py_tuple(step->outputs, step->output_count, sizeof *step->outputs, make_shape),
        (unsigned long long)step->start_ns, (unsigned long long)step->duration_ns);
}

static void record(void *user, const tn_step_profile *step) {
    recorder *log = user;
    if (log->type) {
        return;
    }
    PyGILState_STATE gil = PyGILState_Ensure();
    PyObject *item = make_step(step);
    if (!item || PyList_Append(log->steps, item) < 0) {
        PyErr_Fetch(&log->type, &log->value, &log->traceback);
    }
    Py_XDECREF(item);
    PyGILState_Release(gil);
}

PyObject *tn_py_profile(tn_py_model *model, PyObject *inputs, PyObject *outputs) {
    recorder log = {.steps = PyList_New(0)};
    tn_run_options options = {.size = sizeof options, .profile = record, .profile_user = &log};
    PyObject *results = log.steps ? tn_py_run(model, inputs, outputs, &options) : NULL;
    if (log.type) {
        PyErr_Restore(log.type, log.value, log.traceback);
    }
    if (!results || log.type) {
        Py_CLEAR(log.steps);
    }
    Py_XDECREF(results);
    return log.steps;
}

bool tn_py_add_step(PyObject *module) {
    step_type = tn_py_add_record(
        module, "Step",
        "node op_type algorithm device input_shapes output_shapes start_ns duration_ns");
    return step_type != NULL;
}
