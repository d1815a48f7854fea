/* One run: Python objects are borrowed as inputs, and the outputs become a dict. */
#include "extension.h"

/* The dict and the tuple are private copies: other threads run while the model does. */
typedef struct call {
    PyObject *inputs;
    tn_py_names output_names; /* with no texts for all outputs */
    size_t input_count;
    size_t output_count;
    tn_py_loan *loans;
    tn_binding *bindings;
    tn_tensor **outputs;
} call;

const tn_tensor_desc *tn_py_borrow(PyObject *value, const char *name, tn_py_loan *lent) {
    if (Py_IS_TYPE(value, tn_py_tensor_type)) {
        return &tn_py_tensor_of(value)->desc;
    }
    /* A buffer is several times cheaper than a capsule, but cannot be on a GPU or hold bf16. */
    bool has_buffer = PyObject_CheckBuffer(value);
    if (has_buffer && PyObject_GetBuffer(value, &lent->view, PyBUF_RECORDS_RO) == 0) {
        return tn_py_describe_buffer(&lent->view, name, &lent->view_desc) ? &lent->view_desc : NULL;
    }
    PyErr_Clear();
    if (!PyObject_HasAttrString(value, "__dlpack__")) {
        PyErr_Format(PyExc_TypeError,
                     "input '%s' must be an array with the buffer protocol or __dlpack__, not %R",
                     name, Py_TYPE(value));
        return NULL;
    }
    lent->imported = tn_py_borrow_dlpack(value);
    return lent->imported ? &lent->imported->desc : NULL;
}

void tn_py_end_loan(tn_py_loan *lent) {
    PyBuffer_Release(&lent->view);
    tn_py_tensor_release(lent->imported);
}

static PyObject *copy_inputs(PyObject *inputs) {
    if (PyDict_CheckExact(inputs)) {
        return PyDict_Copy(inputs);
    }
    if (!PyObject_HasAttrString(inputs, "keys")) {
        return PyErr_Format(PyExc_TypeError, "inputs must map names to arrays, not be %R",
                            Py_TYPE(inputs));
    }
    return PyObject_CallFunctionObjArgs((PyObject *)&PyDict_Type, inputs, NULL);
}

static bool bind_inputs(call *run, PyObject *inputs) {
    run->inputs = copy_inputs(inputs);
    if (!run->inputs) {
        return false;
    }
    size_t count = (size_t)PyDict_Size(run->inputs);
    run->loans = PyMem_Calloc(count, sizeof *run->loans);
    run->bindings = PyMem_Calloc(count, sizeof *run->bindings);
    if (!run->loans || !run->bindings) {
        PyErr_NoMemory();
        return false;
    }
    PyObject *key, *value;
    for (Py_ssize_t position = 0; PyDict_Next(run->inputs, &position, &key, &value);) {
        size_t i = run->input_count++;
        const char *name = tn_py_name(key, "input");
        run->bindings[i] =
            (tn_binding){name, name ? tn_py_borrow(value, name, &run->loans[i]) : NULL};
        if (!run->bindings[i].desc) {
            return false;
        }
    }
    return true;
}

/* The names of all outputs but those that a runner carries. */
static PyObject *own_output_names(const tn_py_model *model) {
    if (!model->runner) {
        return Py_NewRef(model->output_names);
    }
    PyObject *names = PyList_New(0);
    for (Py_ssize_t i = 0; names && i < PyTuple_Size(model->output_names); i++) {
        if (!tn_runner_carries(model->runner, (size_t)i) &&
            PyList_Append(names, PyTuple_GetItem(model->output_names, i)) < 0) {
            Py_CLEAR(names);
        }
    }
    PyObject *tuple = names ? PyList_AsTuple(names) : NULL;
    Py_XDECREF(names);
    return tuple;
}

static bool bind_outputs(call *run, const tn_py_model *model, PyObject *outputs) {
    if (Py_IsNone(outputs)) {
        run->output_names.tuple = own_output_names(model);
    } else if (!tn_py_read_names(outputs, "outputs", "output", &run->output_names)) {
        return false;
    }
    if (!run->output_names.tuple) {
        return false;
    }
    size_t count = (size_t)PyTuple_Size(run->output_names.tuple);
    run->outputs = PyMem_Calloc(count, sizeof(tn_tensor *));
    if (!run->outputs) {
        PyErr_NoMemory();
        return false;
    }
    run->output_count = count;
    return true;
}

static PyObject *take_outputs(call *run) {
    PyObject *result = PyDict_New();
    for (size_t i = 0; result && i < run->output_count; i++) {
        if (!run->outputs[i]) {
            continue; /* It is under a mask that is off. */
        }
        PyObject *name = PyTuple_GetItem(run->output_names.tuple, (Py_ssize_t)i);
        PyObject *tensor = tn_py_tensor_wrap(run->outputs[i]);
        run->outputs[i] = NULL;
        if (!tensor || PyDict_SetItem(result, name, tensor) < 0) {
            Py_CLEAR(result);
        }
        Py_XDECREF(tensor);
    }
    return result;
}

static void finish(call *run) {
    for (size_t i = 0; i < run->output_count; i++) {
        tn_py_tensor_release(run->outputs[i]);
    }
    for (size_t i = 0; i < run->input_count; i++) {
        tn_py_end_loan(&run->loans[i]);
    }
    PyMem_Free(run->outputs);
    PyMem_Free(run->bindings);
    PyMem_Free(run->loans);
    tn_py_free_names(&run->output_names);
    Py_XDECREF(run->inputs);
}

PyObject *tn_py_run(tn_py_model *model, PyObject *inputs, PyObject *outputs,
                    const tn_run_options *options) {
    call run = {0};
    PyObject *result = NULL;
    if (bind_inputs(&run, inputs) && bind_outputs(&run, model, outputs) && tn_py_is_idle(model)) {
        tn_status status;
        model->running = model->runner != NULL;
        TN_WITHOUT_GIL(
            status = model->runner
                         ? tn_runner_run(model->runner, options, run.bindings, run.input_count,
                                         run.output_names.texts, run.output_count, run.outputs)
                         : tn_model_run(model->model, options, run.bindings, run.input_count,
                                        run.output_names.texts, run.output_count, run.outputs));
        model->running = false;
        result = tn_py_check(tn_py_error, status) ? take_outputs(&run) : NULL;
    }
    finish(&run);
    return result;
}
