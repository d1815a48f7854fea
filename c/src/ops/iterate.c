#include "ops/iterate.h"

#include "device/registry.h"
#include "ops/body.h"
#include "ops/checks.h"
#include "ops/registry.h"
#include "ops/sequence_store.h"
#include "tensor/indexing.h"
#include "tensor/relayout.h"

#include <string.h>

/* The slices of one stacked output so far, one after another. */
typedef struct stack {
    tn_tensor_desc slice;
    char *data;
    size_t capacity;
} stack;

typedef struct iteration {
    const tn_call *call;
    const tn_iterate_params *params;
    tn_region region;
    int64_t number;
    int64_t limit;
    int64_t padded_length; /* of the stacked outputs, at least */
    bool condition;
    size_t first_sequence;  /* the first handle that was made inside the loop */
    int64_t **handles;      /* room for the carried ones */
    tn_tensor_desc *inputs; /* the body's */
    int *axes;              /* of the sliced inputs */
    tn_tensor **outputs;    /* the body's, from this iteration and then from the last */
    stack *stacks;
} iteration;

static size_t stacked_count(const iteration *it) {
    return it->call->output_count - it->params->carried;
}

/* Copies the bytes of a contiguous tensor, which may be on a device, to the host. */
static tn_status fetch(void *destination, const tn_tensor_desc *source) {
    tn_tensor *copy = NULL;
    TN_TRY(source->device.type == TN_DEVICE_CPU ? TN_OK : tn_upload(source, TN_HOST, &copy));
    memcpy(destination, copy ? copy->desc.data : source->data, tn_desc_bytes(source));
    tn_tensor_release(copy);
    return TN_OK;
}

static tn_status read_scalar(const tn_tensor_desc *desc, const char *what, void *value) {
    if (tn_desc_count(desc) != 1) {
        return TN_FAIL(TN_SHAPE_MISMATCH, "the %s is %s; expected one element", what,
                       tn_desc_format(desc).text);
    }
    return fetch(value, desc);
}

static tn_status read_condition(iteration *it, const tn_tensor_desc *desc) {
    uint8_t byte = 0;
    TN_TRY(read_scalar(desc, "condition", &byte));
    it->condition = byte != 0;
    return TN_OK;
}

static tn_status begin_loop(iteration *it) {
    const tn_call *call = it->call;
    TN_TRY(tn_call_has_input(call, 0) ? read_scalar(&call->inputs[0], "trip count", &it->limit)
                                      : TN_OK);
    TN_TRY(tn_call_has_input(call, 1) ? read_condition(it, &call->inputs[1]) : TN_OK);
    const int32_t *ranks = it->params->counter_ranks;
    const int64_t one = 1;
    TN_TRY(tn_tensor_desc_init(&it->inputs[0], TN_I64, ranks[0], &one, &it->number));
    return tn_tensor_desc_init(&it->inputs[1], TN_BOOL, ranks[1], &one, &it->condition);
}

static tn_status begin_scan(iteration *it) {
    for (size_t i = 0; i < it->params->sliced; i++) {
        tn_tensor_desc *slice = &it->inputs[it->params->carried + i];
        TN_TRY(tn_normalize_axis(it->params->input_axes[i].axis, slice->rank, &it->axes[i]));
        int64_t length = slice->shape[it->axes[i]];
        if (i > 0 && length != it->limit) {
            return TN_FAIL(TN_SHAPE_MISMATCH,
                           "scan input %zu has %lld steps, but the first has %lld", i,
                           (long long)length, (long long)it->limit);
        }
        it->limit = length;
        tn_desc_remove_axis(slice, it->axes[i]);
    }
    if (!it->params->has_length) {
        return TN_OK;
    }
    it->padded_length = it->limit;
    TN_TRY(read_scalar(&it->call->inputs[it->call->input_count - 1], "length", &it->limit));
    if (it->limit < 0 || it->limit > it->padded_length) {
        return TN_FAIL(TN_INVALID_ARGUMENT, "sequence_lens has the length %lld; expected 0 to %lld",
                       (long long)it->limit, (long long)it->padded_length);
    }
    return TN_OK;
}

static void select_slices(iteration *it) {
    for (size_t i = 0; i < it->params->sliced; i++) {
        const tn_tensor_desc *whole = &it->call->inputs[it->params->carried + i];
        int64_t at = it->params->input_axes[i].reversed ? it->limit - 1 - it->number : it->number;
        if (tn_desc_count(whole) > 0) {
            it->inputs[it->params->carried + i].data =
                tn_desc_element(whole, at * whole->strides[it->axes[i]]);
        }
    }
}

static tn_status push_slice(stack *s, int64_t number, const tn_tensor_desc *slice) {
    if (number == 0) {
        s->slice = *slice;
    } else if (!tn_desc_same_shape(&s->slice, slice)) {
        return TN_FAIL(
            TN_SHAPE_MISMATCH, "a scan output is %s in iteration %lld, but %s in the first",
            tn_desc_format(slice).text, (long long)number, tn_desc_format(&s->slice).text);
    }
    size_t bytes = tn_desc_bytes(slice);
    size_t used = (size_t)number * bytes;
    if (!s->data || used + bytes > s->capacity) {
        char *grown = tn_allocate(2 * used + bytes);
        if (!grown) {
            return TN_OUT_OF_MEMORY;
        }
        if (s->data) {
            memcpy(grown, s->data, used);
        }
        tn_free(s->data);
        s->data = grown;
        s->capacity = 2 * used + bytes;
    }
    return fetch(s->data + used, slice);
}

/* Frees the sequences that the loop has made and no longer carries. */
static tn_status collect_sequences(iteration *it) {
    const tn_graph *body = it->params->body;
    size_t count = 0;
    for (size_t i = 0; i < body->output_count; i++) {
        if (body->outputs[i].value->container) {
            it->handles[count++] = it->outputs[i]->desc.data;
        }
    }
    return tn_sequence_store_collect(*it->call->sequences, it->first_sequence, it->handles, count);
}

static tn_status run_once(iteration *it) {
    const tn_iterate_params *params = it->params;
    size_t count = params->body->output_count;
    for (size_t i = 0; i < count; i++) {
        tn_tensor_release(it->outputs[count + i]);
        it->outputs[count + i] = it->outputs[i];
        it->outputs[i] = NULL;
    }
    select_slices(it);
    TN_TRY(tn_run_body(it->call, it->inputs, it->outputs));
    TN_TRY(collect_sequences(it));
    tn_tensor *const *carried = it->outputs + tn_first_carried_output(params);
    for (size_t i = 0; i < params->carried; i++) {
        it->inputs[tn_first_carried_input(params) + i] = carried[i]->desc;
    }
    for (size_t i = 0; i < stacked_count(it); i++) {
        TN_TRY(push_slice(&it->stacks[i], it->number, &carried[params->carried + i]->desc));
    }
    return params->is_loop ? read_condition(it, &it->outputs[0]->desc) : TN_OK;
}

/* With no iteration, a slice has the shape that the body declares. */
static tn_tensor_desc declared_slice(const iteration *it, size_t index) {
    const tn_iterate_params *params = it->params;
    const tn_value_info *info =
        &params->body->outputs[tn_first_carried_output(params) + params->carried + index].info;
    tn_tensor_desc slice = {.dtype = info->dtype, .rank = (int32_t)tn_max(info->rank, 0)};
    for (int axis = 0; axis < slice.rank; axis++) {
        slice.shape[axis] = tn_max(info->dims[axis].size, 0);
    }
    return slice;
}

static tn_status write_stacked(const iteration *it, size_t index) {
    const stack *s = &it->stacks[index];
    tn_scan_axis place = it->params->output_axes[index];
    tn_tensor *result = it->call->results[it->params->carried + index];
    tn_tensor_desc slice = it->number > 0 ? s->slice : declared_slice(it, index);
    tn_tensor_desc all = slice;
    int axis = 0;
    TN_TRY(tn_set_rank(&all, slice.rank + 1));
    TN_TRY(tn_normalize_axis(place.axis, all.rank, &axis));
    for (int i = 0; i < slice.rank; i++) {
        all.shape[i + (i >= axis)] = slice.shape[i];
        all.strides[i + (i >= axis)] = slice.strides[i];
    }
    all.shape[axis] = tn_max(it->number, it->padded_length);
    TN_TRY(tn_tensor_resize(result, all.rank, all.shape));
    if (it->number < it->padded_length && result->byte_size > 0) {
        memset(result->desc.data, 0, result->byte_size);
    }
    tn_tensor_desc filled = result->desc;
    all.shape[axis] = filled.shape[axis] = it->number;
    if (tn_desc_count(&all) > 0) {
        all.strides[axis] = tn_desc_count(&slice);
        all.device = TN_HOST;
        all.data = s->data;
        if (place.reversed) {
            all.data = tn_desc_element(&all, (it->number - 1) * all.strides[axis]);
            all.strides[axis] = -all.strides[axis];
        }
        tn_relayout(it->call->threads, &filled, &all);
    }
    return TN_OK;
}

static tn_status iterate(iteration *it) {
    const tn_iterate_params *params = it->params;
    it->first_sequence = (*it->call->sequences)->count;
    for (size_t i = 0; i < params->body->input_count && i < it->call->input_count; i++) {
        it->inputs[i] = it->call->inputs[i];
    }
    TN_TRY(params->is_loop ? begin_loop(it) : begin_scan(it));
    /* A loop with a trip count and no condition ignores the one that its body computes. */
    bool counted = tn_call_has_input(it->call, 0) && !tn_call_has_input(it->call, 1);
    for (; it->number < it->limit && (it->condition || counted); it->number++) {
        TN_TRY(run_once(it));
    }
    for (size_t i = 0; i < params->carried; i++) {
        TN_TRY(tn_tensor_copy_from(it->call->results[i],
                                   &it->inputs[tn_first_carried_input(params) + i]));
    }
    for (size_t i = 0; i < stacked_count(it); i++) {
        TN_TRY(write_stacked(it, i));
    }
    return TN_OK;
}

static tn_status run(const tn_call *call) {
    const tn_iterate_params *params = call->params;
    size_t tensors = 2 * params->body->output_count;
    iteration it = {.call = call, .params = params, .limit = INT64_MAX, .condition = true};
    it.inputs = tn_region_allocate(&it.region, params->body->input_count, sizeof *it.inputs);
    it.axes = tn_region_allocate(&it.region, params->sliced, sizeof *it.axes);
    it.outputs = tn_region_allocate(&it.region, tensors, sizeof(tn_tensor *));
    it.stacks = tn_region_allocate(&it.region, stacked_count(&it), sizeof *it.stacks);
    it.handles = tn_region_allocate(&it.region, params->body->output_count, sizeof *it.handles);
    tn_status status = TN_OUT_OF_MEMORY;
    if (it.inputs && it.handles && it.axes && it.outputs && it.stacks) {
        status = iterate(&it);
        for (size_t i = 0; i < tensors; i++) {
            tn_tensor_release(it.outputs[i]);
        }
        for (size_t i = 0; i < stacked_count(&it); i++) {
            tn_free(it.stacks[i].data);
        }
    }
    tn_region_free(&it.region);
    return status;
}

static tn_status infer_types(tn_call *call) {
    const tn_iterate_params *params = call->params;
    const tn_graph_port *ports = params->body->outputs + tn_first_carried_output(params);
    for (size_t i = 0; i < call->output_count; i++) {
        call->outputs[i].dtype = ports[i].info.dtype;
    }
    return TN_OK;
}

const tn_op tn_iterate_ops[] = {
    {.domain = "tenon",
     .name = "Iterate",
     .flags = TN_OP_INTERNAL | TN_OP_IMPURE | TN_OP_DATA_DEPENDENT_SHAPE,
     .max_inputs = TN_VARIADIC,
     .max_outputs = TN_VARIADIC,
     .params_size = sizeof(tn_iterate_params),
     .infer_types = infer_types,
     .algorithms =
         (const tn_algorithm[]){{.name = "loop", .flags = TN_ALGORITHM_STRIDED, .run = run}, {0}}},
    {0},
};

const tn_op *const tn_iterate_op = &tn_iterate_ops[0];
