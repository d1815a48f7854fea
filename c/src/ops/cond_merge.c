/* CondMerge, and the internal operators that it becomes, which see only the live branches. */
#include "ops/checks.h"
#include "ops/cond.h"
#include "ops/expansion.h"
#include "ops/registry.h"

enum {
    EXACT_ONE,
    EXACT_ONE_SAME_SHAPE,
    SUM,
    SUM_COND_OUT
};

/* Places in the table below. */
enum {
    CHOICE = 1,
    FIRST_LIVE
};

typedef struct merge_params {
    int mode;
    tn_mask **branch_masks; /* as the node was built; expansions may change its inputs' */
} merge_params;

static tn_status parse(const tn_node *node, void *params) {
    static const char *const modes[] = {"exact_one", "exact_one_same_shape", "sum", "sum_cond_out",
                                        NULL};
    return tn_parse_mode(node, modes, &((merge_params *)params)->mode);
}

static tn_status assign_masks(tn_graph *graph, tn_node *node) {
    merge_params *params = node->params;
    params->branch_masks = tn_region_allocate(&graph->region, node->input_count, sizeof(tn_mask *));
    if (!params->branch_masks) {
        return TN_OUT_OF_MEMORY;
    }
    for (size_t i = 0; i < node->input_count; i++) {
        params->branch_masks[i] = tn_mask_in(graph, node->inputs[i]);
    }
    TN_TRY(tn_join_masks(graph, node));
    node->outputs[0]->mask = node->mask;
    return params->mode == SUM_COND_OUT ? tn_mask_new(node, node->outputs[0], false) : TN_OK;
}

void tn_join_shape(tn_tensor_desc *result, const tn_tensor_desc *other) {
    if (result->rank != other->rank) {
        result->rank = TN_UNKNOWN;
    }
    for (int axis = 0; axis < result->rank; axis++) {
        if (result->shape[axis] != other->shape[axis]) {
            result->shape[axis] = TN_UNKNOWN;
        }
    }
}

static tn_status infer_any_shape(tn_call *call) {
    if (call->input_count == 0) {
        return TN_FAIL(TN_INVALID_ARGUMENT, "no branch is live, and there is no attribute 'shape'");
    }
    tn_copy_shape(&call->outputs[0], &call->inputs[0]);
    for (size_t i = 1; i < call->input_count; i++) {
        tn_join_shape(&call->outputs[0], &call->inputs[i]);
    }
    return TN_OK;
}

static tn_status infer_same_shape(tn_call *call) {
    for (size_t i = 1; i < call->input_count; i++) {
        if (tn_shapes_differ(&call->inputs[0], &call->inputs[i])) {
            return TN_FAIL(TN_SHAPE_MISMATCH, "one branch is %s and another %s; expected one shape",
                           tn_desc_format(&call->inputs[0]).text,
                           tn_desc_format(&call->inputs[i]).text);
        }
    }
    return infer_any_shape(call);
}

static tn_status infer_types(tn_call *call) {
    int mode = ((const merge_params *)call->params)->mode;
    call->outputs[0].dtype = call->inputs[0].dtype;
    TN_TRY(tn_require_type(call, 0, mode >= SUM ? TN_NUMBER_TYPES : TN_ALL_TYPES));
    return tn_require_same_type(call, 0, TN_VARIADIC);
}

static tn_status infer_shapes(tn_call *call) {
    int mode = ((const merge_params *)call->params)->mode;
    TN_TRY(mode == EXACT_ONE ? infer_any_shape(call) : infer_same_shape(call));
    const tn_attribute *shape = tn_node_attribute(call->node, "shape");
    if (mode != SUM || !shape) {
        return TN_OK;
    }
    tn_tensor_desc zeros = call->inputs[0];
    TN_TRY(tn_set_rank(&zeros, (int64_t)shape->count));
    for (size_t axis = 0; axis < shape->count; axis++) {
        zeros.shape[axis] = shape->value.ints[axis];
    }
    TN_TRY(tn_desc_check_shape(&zeros));
    tn_join_shape(&call->outputs[0], &zeros);
    return TN_OK;
}

/* While a graph is built a call has every branch; one that is planned says so by its executor. */
static tn_status infer_choice(tn_call *call) {
    if (call->executor && call->input_count != 1) {
        return TN_FAIL(TN_INVALID_ARGUMENT,
                       "%zu of the %zu branches are live; expected exactly one", call->input_count,
                       call->node->input_count);
    }
    return infer_any_shape(call);
}

static tn_status infer_first_live(tn_call *call) {
    call->input_count = call->executor && call->input_count > 1 ? 1 : call->input_count;
    return infer_any_shape(call);
}

static tn_status add_merge(const tn_node *origin, const tn_op *op, const void *params,
                           tn_value *const *branches, size_t count, tn_value **merged) {
    tn_node_info info = {
        .name = origin->name, .inputs = branches, .input_count = count, .output_count = 1};
    tn_node *node = NULL;
    TN_TRY(tn_graph_append_under(origin->outputs[0]->graph, origin->mask, op, TN_LAST_OPSET, &info,
                                 params, &node));
    *merged = node->outputs[0];
    return TN_OK;
}

tn_status tn_add_choice(const tn_node *origin, tn_value *const *branches, size_t count,
                        tn_value **chosen) {
    return add_merge(origin, &tn_cond_merge_ops[CHOICE], NULL, branches, count, chosen);
}

bool tn_is_choice(const tn_node *node) {
    return node->op == &tn_cond_merge_ops[CHOICE];
}

/* Sum's own algorithms, on the live branches. The result is absent if there are none. */
static tn_status add_sum(tn_graph *graph, const tn_node *node, tn_value *const *branches,
                         tn_value **sum) {
    tn_op *op =
        tn_region_copy(&graph->region, tn_op_find(NULL, "Sum", TN_LAST_OPSET), 1, sizeof *op);
    if (!op) {
        return TN_OUT_OF_MEMORY;
    }
    op->domain = "tenon";
    op->name = "CondSum";
    op->flags = TN_OP_INTERNAL | TN_OP_CONTROL | TN_OP_SKIPS_ABSENT;
    op->infer_types = NULL;
    op->infer_shapes = infer_same_shape;
    return add_merge(node, op, NULL, branches, node->input_count, sum);
}

static tn_status expand(tn_graph *graph, const tn_node *node, tn_value **outputs) {
    const merge_params *params = node->params;
    tn_value **branches =
        tn_region_copy(&graph->region, node->inputs, node->input_count, sizeof(tn_value *));
    if (!branches) {
        return TN_OUT_OF_MEMORY;
    }
    for (size_t i = 0; i < node->input_count; i++) {
        TN_TRY(tn_add_guard(params->branch_masks[i], node->name, &branches[i]));
    }
    if (params->mode < SUM) {
        return tn_add_choice(node, branches, node->input_count, outputs);
    }
    TN_TRY(add_sum(graph, node, branches, outputs));
    if (params->mode == SUM_COND_OUT) {
        outputs[0]->mask = node->outputs[0]->mask;
        return TN_OK;
    }
    const tn_attribute *shape = tn_node_attribute(node, "shape");
    tn_value *candidates[2] = {outputs[0]};
    if (shape) {
        tn_expansion e = {graph, node, TN_OK};
        tn_value *zero = tn_emit_scalar(&e, outputs[0]->desc.dtype, 0);
        tn_value *sizes = tn_emit_ints(&e, shape->value.ints, (int64_t)shape->count);
        candidates[1] = TN_EMIT(&e, "Expand", zero, sizes);
        TN_TRY(e.status);
    }
    return add_merge(node, &tn_cond_merge_ops[FIRST_LIVE], NULL, candidates, shape ? 2 : 1,
                     outputs);
}

#define LIVE_VIEW                                                                                  \
    .domain = "tenon", .flags = TN_OP_INTERNAL | TN_OP_CONTROL | TN_OP_SKIPS_ABSENT,               \
    .max_inputs = TN_VARIADIC, .view = tn_view_same

const tn_op tn_cond_merge_ops[] = {
    {.domain = "tenon",
     .name = "CondMerge",
     .min_inputs = 1,
     .max_inputs = TN_VARIADIC,
     .attributes = (const tn_attribute_spec[]){{.name = "mode", .type = TN_ATTRIBUTE_STRING},
                                               {.name = "shape", .type = TN_ATTRIBUTE_INTS},
                                               {0}},
     .params_size = sizeof(merge_params),
     .parse = parse,
     .assign_masks = assign_masks,
     .infer_types = infer_types,
     .infer_shapes = infer_shapes,
     .expand = expand},
    [CHOICE] = {.name = "CondChoice", LIVE_VIEW, .infer_shapes = infer_choice},
    [FIRST_LIVE] = {.name = "CondFirstLive", LIVE_VIEW, .infer_shapes = infer_first_live},
    {0},
};
