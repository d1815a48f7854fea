/* NegativeLogLikelihoodLoss, and SoftmaxCrossEntropyLoss, which is that after LogSoftmax. */
#include "kernels/wide.h"
#include "ops/checks.h"
#include "ops/expansion.h"
#include "ops/gather.h"
#include "ops/staged.h"
#include "tensor/convert.h"

enum {
    SCORES,
    TARGETS,
    WEIGHTS
};

enum {
    MEAN,
    SUM,
    NONE
};

typedef struct loss_params {
    int reduction;
    bool ignores;
    int64_t ignored;
} loss_params;

static tn_status parse(const tn_node *node, void *memory) {
    static const char *const reductions[] = {"mean", "sum", "none", NULL};
    loss_params *params = memory;
    params->ignores = tn_node_attribute(node, "ignore_index") != NULL;
    params->ignored = tn_node_int(node, "ignore_index", 0);
    return tn_read_choice(node, "reduction", reductions, &params->reduction);
}

static tn_status infer_types(tn_call *call) {
    tn_dtype dtype = call->inputs[SCORES].dtype;
    for (size_t i = 0; i < call->output_count; i++) {
        call->outputs[i].dtype = dtype;
    }
    TN_TRY(tn_require_type(call, SCORES, TN_FLOAT_TYPES));
    TN_TRY(tn_require_type(call, TARGETS, TN_INDEX_TYPES));
    return tn_require_type(call, WEIGHTS, TN_TYPE(dtype));
}

static tn_status infer_shapes(tn_call *call) {
    const tn_tensor_desc *scores = &call->inputs[SCORES];
    TN_TRY(tn_require_rank(call, SCORES, 2, TN_MAX_RANK));
    tn_tensor_desc samples = {.rank = scores->rank - 1};
    for (int axis = 0; axis < samples.rank; axis++) {
        samples.shape[axis] = scores->shape[axis + (axis > 0)];
    }
    TN_TRY(tn_require_shape("the target", &call->inputs[TARGETS], &samples));
    if (tn_call_has_input(call, WEIGHTS)) {
        TN_TRY(tn_require_shape("the weight", &call->inputs[WEIGHTS],
                                &(tn_tensor_desc){.rank = 1, .shape = {scores->shape[1]}}));
    }
    TN_TRY(tn_infer_same_shape(call));
    samples.rank = ((const loss_params *)call->params)->reduction == NONE ? samples.rank : 0;
    tn_copy_shape(&call->outputs[0], &samples);
    return TN_OK;
}

static tn_status prepare(tn_call *call) {
    *(tn_staged *)call->state = tn_stage_input(call, WEIGHTS, TN_F64);
    return TN_OK;
}

/* Gives the score of each sample's target, and its weight. If it is ignored, the score is 0 and
 * the weight is left as it is. */
static tn_status pick(const tn_call *call, const double *class_weights, int64_t first,
                      int64_t count, double *scores, double *weights) {
    const loss_params *params = call->params;
    const tn_tensor_desc *x = &call->inputs[SCORES];
    int64_t classes = x->shape[1];
    int64_t inner = tn_desc_extent(x, 2, x->rank);
    size_t size = tn_dtype_size(x->dtype);
    tn_block picked = {0};
    for (int64_t i = 0, row = first / inner, column = first % inner; i < count; i++) {
        int64_t target = tn_read_index(&call->inputs[TARGETS], first + i);
        if (!params->ignores || target != params->ignored) {
            if (target < 0 || target >= classes) {
                return tn_refuse_index(target, 1, classes);
            }
            weights[i] = class_weights ? class_weights[target] : 1;
            tn_copy_block((char *)&picked + (size_t)i * size,
                          tn_desc_element(x, (row * classes + target) * inner + column), size);
        }
        if (++column == inner) {
            column = 0;
            row++;
        }
    }
    tn_convert(TN_F64, scores, x->dtype, &picked, count);
    return TN_OK;
}

static tn_status run(const tn_call *call) {
    int reduction = ((const loss_params *)call->params)->reduction;
    const double *class_weights = tn_staged_input(call, WEIGHTS, *(const tn_staged *)call->state);
    const tn_tensor_desc *y = &call->outputs[0];
    double total = 0;
    double total_weight = 0;
    for (int64_t done = 0, all = tn_desc_count(&call->inputs[TARGETS]); done < all;
         done += TN_BLOCK) {
        double losses[TN_BLOCK] = {0};
        double weights[TN_BLOCK] = {0};
        int64_t count = tn_min(TN_BLOCK, all - done);
        TN_TRY(pick(call, class_weights, done, count, losses, weights));
        for (int64_t i = 0; i < count; i++) {
            losses[i] *= -weights[i];
            total += losses[i];
            total_weight += weights[i];
        }
        if (reduction == NONE) {
            tn_convert(y->dtype, tn_desc_element(y, done), TN_F64, losses, count);
        }
    }
    if (reduction != NONE) {
        total /= reduction == MEAN ? total_weight : 1;
        tn_convert(y->dtype, y->data, TN_F64, &total, 1);
    }
    return TN_OK;
}

static tn_status expand_cross_entropy(tn_graph *graph, const tn_node *node, tn_value **outputs) {
    tn_expansion e = {graph, node, TN_OK};
    tn_attribute axis = tn_int_attribute("axis", 1);
    tn_value *inputs[] = {TN_EMIT_WITH(&e, "LogSoftmax", &axis, node->inputs[SCORES]),
                          node->inputs[TARGETS], tn_expansion_input(&e, WEIGHTS)};
    const tn_node *loss = tn_emit_node(&e, TN_LAST_OPSET,
                                       (tn_node_info){.op_type = "NegativeLogLikelihoodLoss",
                                                      .inputs = inputs,
                                                      .input_count = 3,
                                                      .attributes = node->attributes,
                                                      .attribute_count = node->attribute_count,
                                                      .output_count = 1});
    outputs[0] = loss ? loss->outputs[0] : NULL;
    if (tn_expansion_has_output(&e, 1)) {
        outputs[1] = inputs[SCORES];
    }
    return e.status;
}

static const tn_attribute_spec attributes[] = {
    {.name = "ignore_index", .type = TN_ATTRIBUTE_INT},
    {.name = "reduction", .type = TN_ATTRIBUTE_STRING},
    {0},
};

static const tn_algorithm algorithms[] = {
    {.name = "pick",
     .flags = TN_ALGORITHM_NAIVE,
     .state_size = sizeof(tn_staged),
     .prepare = prepare,
     .run = run},
    {0},
};

#define LOSS(op_name)                                                                              \
    .name = (op_name), .first_opset = 12, .min_inputs = 2, .max_inputs = 3,                        \
    .attributes = attributes, .params_size = sizeof(loss_params), .parse = parse,                  \
    .infer_types = infer_types, .infer_shapes = infer_shapes

const tn_op tn_loss_ops[] = {
    {LOSS("NegativeLogLikelihoodLoss"), .algorithms = algorithms},
    {LOSS("SoftmaxCrossEntropyLoss"), .max_outputs = 2, .expand = expand_cross_entropy},
    {0},
};
