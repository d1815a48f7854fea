/* SplitToSequence and ConcatFromSequence. */
#include "graph/evaluate.h"
#include "ops/checks.h"
#include "ops/concat.h"
#include "ops/registry.h"
#include "ops/sequence_store.h"

#include <inttypes.h>

static tn_status infer_split(tn_call *call) {
    TN_TRY(tn_require_kind(call, 0, 0));
    TN_TRY(tn_require_kind(call, 1, 0));
    tn_set_container(call, 0, TN_SEQUENCE | call->inputs[0].dtype);
    return tn_require_type(call, 1, TN_INDEX_TYPES);
}

static tn_status count_parts(const tn_tensor_desc *split, int64_t size, int64_t *count) {
    if (split->rank == 0) {
        int64_t length = tn_read_index(split, 0);
        if (length < 1) {
            return TN_FAIL(TN_INVALID_ARGUMENT, "split is %" PRId64 "; expected 1 or more", length);
        }
        *count = size / length + (size % length != 0);
        return TN_OK;
    }
    *count = split->shape[0];
    int64_t left = size;
    for (int64_t i = 0; i < *count && left >= 0; i++) {
        int64_t length = tn_read_index(split, i * split->strides[0]);
        left = length < 0 ? -1 : left - length;
    }
    if (left != 0) {
        return TN_FAIL(TN_SHAPE_MISMATCH,
                       "split does not fit; expected lengths that are not negative and add up to "
                       "%" PRId64 ", the size of the axis",
                       size);
    }
    return TN_OK;
}

static tn_status run_split(const tn_call *call) {
    const tn_tensor_desc *x = &call->inputs[0];
    int64_t one = 1;
    bool has_split = tn_call_has_input(call, 1);
    tn_tensor_desc split =
        has_split ? call->inputs[1] : (tn_tensor_desc){.dtype = TN_I64, .data = &one};
    bool drops_axis = !has_split && tn_node_int(call->node, "keepdims", 1) == 0;
    int axis = 0;
    int64_t count = 0;
    TN_TRY(tn_require_rank(call, 1, 0, 1));
    TN_TRY(tn_normalize_axis(tn_node_int(call->node, "axis", 0), x->rank, &axis));
    TN_TRY(count_parts(&split, x->shape[axis], &count));
    TN_TRY(tn_sequence_check_length(count));

    int64_t *handle = call->outputs[0].data;
    TN_TRY(tn_sequence_begin(*call->sequences, TN_NO_SEQUENCE, 0, handle));
    for (int64_t i = 0, start = 0; i < count; i++) {
        /* The clamp serves the last of equal parts, and lengths that the caller changes meanwhile.
         */
        int64_t length = tn_read_index(&split, split.rank ? i * split.strides[0] : 0);
        length = tn_max(tn_min(length, x->shape[axis] - start), 0);
        tn_tensor_desc part = *x;
        part.shape[axis] = length;
        if (tn_desc_count(&part) > 0) {
            tn_desc_narrow(&part, axis, start, length);
        }
        if (drops_axis) {
            tn_desc_remove_axis(&part, axis);
        }
        TN_TRY(tn_sequence_append_copy(*call->sequences, *handle, &part));
        start += length;
    }
    return TN_OK;
}

static tn_status infer_concat(tn_call *call) {
    call->outputs[0].dtype = tn_container_element(call->node->inputs[0]->container);
    return tn_require_kind(call, 0, TN_SEQUENCE);
}

static tn_status add_axis(tn_tensor_desc *part, int64_t place) {
    tn_tensor_desc old = *part;
    int axis = 0;
    TN_TRY(tn_set_rank(part, old.rank + 1));
    TN_TRY(tn_normalize_axis(place, part->rank, &axis));
    for (int i = 0; i < old.rank; i++) {
        part->shape[i + (i >= axis)] = old.shape[i];
    }
    part->shape[axis] = 1;
    tn_desc_set_contiguous(part);
    return TN_OK;
}

static tn_status concatenate(const tn_call *call, tn_sequence sequence, tn_region *scratch) {
    tn_concat_params params = {tn_node_int(call->node, "axis", 0)};
    bool stacks = tn_node_int(call->node, "new_axis", 0) != 0;
    tn_node node = {.op = tn_op_find(NULL, "Concat", TN_LAST_OPSET),
                    .opset = TN_LAST_OPSET,
                    .params = &params,
                    .input_count = (size_t)sequence.length,
                    .output_count = 1};
    tn_tensor_desc *parts = tn_region_allocate(scratch, node.input_count, sizeof *parts);
    if (!parts) {
        return TN_OUT_OF_MEMORY;
    }
    for (int64_t i = 0; i < sequence.length; i++) {
        parts[i] = sequence.tensors[i]->desc;
        TN_TRY(stacks ? add_axis(&parts[i], params.axis) : TN_OK);
    }
    tn_tensor *result = call->results[0];
    tn_tensor_desc whole = result->desc;
    tn_call concat = tn_call_begin(&node, parts, &whole);
    concat.threads = call->threads;
    TN_TRY(node.op->infer_shapes(&concat));
    TN_TRY(tn_tensor_resize(result, whole.rank, whole.shape));
    whole = result->desc;
    return tn_call_evaluate(&concat, scratch);
}

static tn_status run_concat(const tn_call *call) {
    tn_sequence sequence;
    TN_TRY(tn_sequence_find(*call->sequences, tn_handle_of(call->inputs), &sequence));
    if (sequence.length == 0) {
        return TN_FAIL(TN_INVALID_ARGUMENT, "the sequence is empty; expected a tensor in it");
    }
    tn_region scratch = {0};
    tn_status status = concatenate(call, sequence, &scratch);
    tn_region_free(&scratch);
    return status;
}

const tn_op tn_sequence_split_ops[] = {
    {.name = "SplitToSequence",
     .first_opset = 11,
     .flags = TN_STORE_FLAGS,
     .min_inputs = 1,
     .max_inputs = 2,
     .attributes = (const tn_attribute_spec[]){{.name = "axis", .type = TN_ATTRIBUTE_INT},
                                               {.name = "keepdims", .type = TN_ATTRIBUTE_INT},
                                               {0}},
     .infer_types = infer_split,
     .infer_shapes = tn_infer_scalars,
     .algorithms = TN_STORE_ALGORITHMS(run_split)},
    {.name = "ConcatFromSequence",
     .first_opset = 11,
     .flags = TN_STORE_FLAGS | TN_OP_DATA_DEPENDENT_SHAPE,
     .min_inputs = 1,
     .max_inputs = 1,
     .attributes =
         (const tn_attribute_spec[]){{.name = "axis", .type = TN_ATTRIBUTE_INT, .required = true},
                                     {.name = "new_axis", .type = TN_ATTRIBUTE_INT},
                                     {0}},
     .infer_types = infer_concat,
     .algorithms = TN_STORE_ALGORITHMS(run_concat)},
    {0},
};
