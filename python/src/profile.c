/* tenon.Step, and a run that records its steps. */
#include "extension.h"

static PyTypeObject *step_type;

/* The first exception is held back until the run has returned. */
typedef struct recorder {
    PyObject *steps;
    PyObject *type, *value, *traceback;
} recorder;

static PyObject *make_shape(const void *item) {
    const tn_tensor_desc *desc = item;
    if (desc->dtype == TN_DTYPE_UNDEFINED) {
        Py_RETURN_NONE;
    }
    return tn_py_integers(desc->shape, desc->rank);
}

static PyObject *make_step(const tn_step_profile *step) {
    PyObject *fields = Py_BuildValue(
        "(NNNNNNKK)", tn_py_text(step->node ? step->node : ""), tn_py_text(step->op_type),
        tn_py_text(step->algorithm ? step->algorithm : ""), tn_py_device_name(step->device),
        tn_py_tuple(step->inputs, step->input_count, sizeof *step->inputs, make_shape),
        tn_py_tuple(step->outputs, step->output_count, sizeof *step->outputs, make_shape),
        (unsigned long long)step->start_ns, (unsigned long long)step->duration_ns);
    return tn_py_record(step_type, fields);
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
    static PyStructSequence_Field fields[] = {
        {"node", "The node's name."},
        {"op_type", "The operator, or 'Copy' for a change of layout or device."},
        {"algorithm", "The algorithm that ran."},
        {"device", "Where it ran."},
        {"input_shapes", "None stands for an omitted input."},
        {"output_shapes", "None stands for an omitted output."},
        {"start_ns", "Nanoseconds since the run began."},
        {"duration_ns", "Nanoseconds."},
        {0},
    };
    static PyStructSequence_Desc desc = {"tenon.Step", "One step of a run.", fields,
                                         sizeof fields / sizeof fields[0] - 1};
    step_type = PyStructSequence_NewType(&desc);
    return step_type && PyModule_AddType(module, step_type) == 0;
}
