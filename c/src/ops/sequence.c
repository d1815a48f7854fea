/* Making, reading and editing sequences. */
#include "ops/sequence.h"

#include "ops/checks.h"
#include "ops/sequence_store.h"

#include <inttypes.h>

tn_status tn_sequence_index(const tn_tensor_desc *position, int64_t length, bool is_inserted,
                            int64_t *index) {
    if (position && tn_desc_count(position) != 1) {
        return TN_FAIL(TN_SHAPE_MISMATCH, "the position is %s; expected one element",
                       tn_desc_format(position).text);
    }
    int64_t last = is_inserted ? length : length - 1;
    int64_t given = position ? tn_read_index(position, 0) : last;
    if (last < 0) {
        return TN_FAIL(TN_INVALID_ARGUMENT, "the sequence is empty; expected a tensor in it");
    }
    if (given < -length || given > last) {
        return TN_FAIL(TN_INVALID_ARGUMENT,
                       "the position %" PRId64 " is out of range; expected %" PRId64 " to %" PRId64,
                       given, -length, last);
    }
    *index = given < 0 ? given + length : given;
    return TN_OK;
}

/* Finds the first input, and the index that input `position` names in it. */
static tn_status locate(const tn_call *call, size_t position, bool is_inserted,
                        tn_sequence *sequence, int64_t *index) {
    TN_TRY(tn_sequence_find(*call->sequences, tn_handle_of(call->inputs), sequence));
    return tn_sequence_index(tn_call_has_input(call, position) ? &call->inputs[position] : NULL,
                             sequence->length, is_inserted, index);
}

static tn_status check_sequence_and_position(const tn_call *call, size_t position) {
    TN_TRY(tn_require_kind(call, 0, TN_SEQUENCE));
    TN_TRY(tn_require_kind(call, position, 0));
    return tn_require_type(call, position, TN_INDEX_TYPES);
}

static tn_status infer_empty(tn_call *call) {
    int64_t dtype = tn_node_int(call->node, "dtype", TN_F32);
    if (!tn_type_is_among(dtype, TN_ALL_TYPES)) {
        return TN_FAIL(TN_UNSUPPORTED, "a sequence of ONNX's type %" PRId64 " is not supported",
                       dtype);
    }
    tn_set_container(call, 0, TN_SEQUENCE | (tn_container)dtype);
    return TN_OK;
}

static tn_status infer_construct(tn_call *call) {
    for (size_t i = 0; i < call->input_count; i++) {
        TN_TRY(tn_require_kind(call, i, 0));
    }
    tn_set_container(call, 0, TN_SEQUENCE | call->inputs[0].dtype);
    return tn_require_same_type(call, 0, TN_VARIADIC);
}

static tn_status run_construct(const tn_call *call) {
    int64_t *handle = call->outputs[0].data;
    TN_TRY(tn_sequence_begin(*call->sequences, TN_NO_SEQUENCE, 0, handle));
    for (size_t i = 0; i < call->input_count; i++) {
        TN_TRY(tn_sequence_append_copy(*call->sequences, *handle, &call->inputs[i]));
    }
    return TN_OK;
}

static tn_status infer_insert(tn_call *call) {
    tn_container container = call->node->inputs[0]->container;
    TN_TRY(check_sequence_and_position(call, 2));
    TN_TRY(tn_require_kind(call, 1, 0));
    tn_set_container(call, 0, container);
    return tn_require_type(call, 1, TN_TYPE(tn_container_element(container)));
}

static tn_status infer_erase(tn_call *call) {
    tn_set_container(call, 0, call->node->inputs[0]->container);
    return check_sequence_and_position(call, 1);
}

/* Inserts a tensor or, if that is null, erases one. */
static tn_status edit(const tn_call *call, const tn_tensor_desc *inserted) {
    tn_sequence_store *store = *call->sequences;
    int64_t *handle = call->outputs[0].data;
    tn_sequence old;
    int64_t index = 0;
    TN_TRY(locate(call, inserted ? 2 : 1, inserted != NULL, &old, &index));
    TN_TRY(tn_sequence_begin(store, tn_handle_of(call->inputs), index, handle));
    TN_TRY(inserted ? tn_sequence_append_copy(store, *handle, inserted) : TN_OK);
    /* If any tensors are left, the new sequence does not share the old one's list. */
    for (int64_t i = inserted ? index : index + 1; i < old.length; i++) {
        TN_TRY(tn_sequence_append(store, *handle, old.tensors[i]));
    }
    return TN_OK;
}

static tn_status run_insert(const tn_call *call) {
    return edit(call, &call->inputs[1]);
}

static tn_status run_erase(const tn_call *call) {
    return edit(call, NULL);
}

static tn_status infer_at(tn_call *call) {
    call->outputs[0].dtype = tn_container_element(call->node->inputs[0]->container);
    return check_sequence_and_position(call, 1);
}

static tn_status run_at(const tn_call *call) {
    tn_sequence sequence;
    int64_t index = 0;
    TN_TRY(locate(call, 1, false, &sequence, &index));
    return tn_tensor_copy_from(call->results[0], &sequence.tensors[index]->desc);
}

static tn_status infer_length(tn_call *call) {
    call->outputs[0].dtype = TN_I64;
    return tn_require_kind(call, 0, TN_SEQUENCE);
}

static tn_status run_length(const tn_call *call) {
    tn_sequence sequence;
    TN_TRY(tn_sequence_find(*call->sequences, tn_handle_of(call->inputs), &sequence));
    *(int64_t *)call->outputs[0].data = sequence.length;
    return TN_OK;
}

#define GIVES_SCALAR .first_opset = 11, .flags = TN_STORE_FLAGS, .infer_shapes = tn_infer_scalars

const tn_op tn_sequence_ops[] = {
    {.name = "SequenceEmpty",
     GIVES_SCALAR,
     .attributes = (const tn_attribute_spec[]){{.name = "dtype", .type = TN_ATTRIBUTE_INT}, {0}},
     .infer_types = infer_empty,
     .algorithms = TN_STORE_ALGORITHMS(run_construct)},
    {.name = "SequenceConstruct",
     GIVES_SCALAR,
     .min_inputs = 1,
     .max_inputs = TN_VARIADIC,
     .infer_types = infer_construct,
     .algorithms = TN_STORE_ALGORITHMS(run_construct)},
    {.name = "SequenceInsert",
     GIVES_SCALAR,
     .min_inputs = 2,
     .max_inputs = 3,
     .infer_types = infer_insert,
     .algorithms = TN_STORE_ALGORITHMS(run_insert)},
    {.name = "SequenceErase",
     GIVES_SCALAR,
     .min_inputs = 1,
     .max_inputs = 2,
     .infer_types = infer_erase,
     .algorithms = TN_STORE_ALGORITHMS(run_erase)},
    {.name = "SequenceLength",
     GIVES_SCALAR,
     .min_inputs = 1,
     .max_inputs = 1,
     .infer_types = infer_length,
     .algorithms = TN_STORE_ALGORITHMS(run_length)},
    {.name = "SequenceAt",
     .first_opset = 11,
     .flags = TN_STORE_FLAGS | TN_OP_DATA_DEPENDENT_SHAPE,
     .min_inputs = 2,
     .max_inputs = 2,
     .infer_types = infer_at,
     .algorithms = TN_STORE_ALGORITHMS(run_at)},
    {0},
};
