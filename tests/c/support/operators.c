#include "operators.h"

#include "api/handle.h"
#include "exec/operator.h"
#include "exec/program.h"

#include <string.h>

tn_handle *new_handle(tn_handle_options options) {
    tn_handle *handle = NULL;
    options.size = sizeof options;
    CHECK_OK(tn_handle_create(NULL, &options, &handle));
    return handle;
}

tn_operator *new_operator(tn_handle *handle, test_node node) {
    tn_operator_info info = {sizeof info,
                             node.domain,
                             node.op_type,
                             node.opset,
                             node.attributes,
                             node.attribute_count,
                             1};
    tn_operator *op = NULL;
    CHECK_OK(tn_operator_create(handle, &info, &op));
    return op;
}

/* A pooled tensor on the operator's device, whose bytes are all ones: a NaN in any float type. */
static tn_tensor *poisoned(const tn_operator *op, size_t bytes) {
    tn_tensor *host = zero_tensor(TN_U8, SHAPE((int64_t)bytes));
    memset(host->desc.data, 0xFF, bytes);
    tn_tensor *tensor = NULL;
    CHECK_OK(tn_upload(&host->desc, op->target->device, &tensor));
    return pool_tensor(tensor);
}

/* The same layout on the operator's device. */
static tn_tensor_desc placed(const tn_operator *op, const tn_tensor_desc *like) {
    int64_t low = 0;
    int64_t high = 0;
    tn_desc_span(like, &low, &high);
    tn_tensor_desc desc = *like;
    desc.device = op->target->device;
    desc.data = (char *)poisoned(op, (size_t)(high - low))->desc.data - low;
    return desc;
}

static void place_inputs(const tn_operator *op, test_tensors inputs, tn_tensor_desc *descs) {
    for (size_t i = 0; i < inputs.count; i++) {
        descs[i] = inputs.at[i] ? inputs.at[i]->desc : (tn_tensor_desc){0};
        if (inputs.at[i] && op->target->backend && !tn_is_shape_input(&op->form, i)) {
            if (tn_desc_may_overlap_itself(&descs[i])) {
                tn_desc_set_contiguous(&descs[i]);
            }
            descs[i] = placed(op, &descs[i]);
            CHECK_OK(tn_handle_relayout(op->handle, &descs[i], &inputs.at[i]->desc));
        }
    }
}

/* The output has the strides that the algorithm likes, or else contiguous ones, at random. */
static tn_tensor *execute(tn_operator *op, const tn_tensor_desc *inputs, size_t count) {
    tn_tensor_desc y;
    CHECK_OK(tn_operator_deduce(op, inputs, count, &y));
    if (random_int(0, 1)) {
        tn_desc_set_contiguous(&y);
    }
    y = placed(op, &y);
    tn_operands operands = {inputs, count, &y};
    tn_algorithm_info choice;
    CHECK_OK(tn_operator_choice(op, &operands, &choice));
    CHECK_OK(tn_operator_execute(op, &operands, poisoned(op, choice.workspace_size)->desc.data,
                                 choice.workspace_size));
    tn_tensor *result = NULL;
    CHECK_OK(tn_upload(&y, TN_HOST, &result));
    return pool_tensor(result);
}

tn_tensor *execute_node(tn_handle *handle, test_node node, test_tensors inputs) {
    tn_operator *op = new_operator(handle, node);
    tn_tensor_desc descs[MAX_TEST_TENSORS];
    place_inputs(op, inputs, descs);
    tn_tensor *result = execute(op, descs, inputs.count);
    tn_operator_release(op);
    return result;
}

size_t check_algorithms(const char *file, int line, tn_handle *handle, test_node node,
                        test_tensors inputs, double tolerance) {
    tn_handle *naive = new_handle((tn_handle_options){.naive = true});
    tn_tensor *expected = execute_node(naive, node, inputs);
    tn_handle_release(naive);
    tn_operator *op = new_operator(handle, node);
    tn_tensor_desc descs[MAX_TEST_TENSORS];
    place_inputs(op, inputs, descs);
    tn_algorithm_info list[TN_MAX_ALGORITHMS];
    size_t count = 0;
    CHECK_OK(tn_operator_algorithms(op, &(tn_operands){descs, inputs.count, NULL}, list, &count));
    for (size_t i = 0; i < count; i++) {
        CHECK_OK(tn_operator_pin(op, list[i].name));
        tn_tensor *result = execute(op, descs, inputs.count);
        if (tolerance != NOT_COMPARED) {
            check_close(file, line, result, expected, tolerance);
        }
    }
    tn_operator_release(op);
    return count;
}
