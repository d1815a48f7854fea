/* What the element-wise operators share. The parameters of each are a tn_formula, but for the one
 * in ops/activation.h. */
#ifndef TN_OPS_ELEMENTWISE_H
#define TN_OPS_ELEMENTWISE_H

#include "kernels/formula.h"
#include "ops/checks.h"

/* What a node computes, if it is one of these operators. */
bool tn_node_formula(const tn_node *node, tn_formula *formula);

/* The `data` of such an operator. */
typedef struct tn_elementwise_rule {
    tn_formula formula; /* before its attributes are read */
    unsigned types;     /* of the inputs, which all have the same */
    bool is_test;       /* the output is bool */
} tn_elementwise_rule;

/* The activation that Clip is between these float32 bounds, each null if omitted. False unless both
 * are known numbers. */
bool tn_clip_activation(const tn_tensor_desc *low, const tn_tensor_desc *high,
                        tn_activation *activation);

/* Hooks that follow the rule. */
tn_status tn_elementwise_parse(const tn_node *node, void *params);
tn_status tn_elementwise_infer_types(tn_call *call);

/* The algorithms of any formula but TN_FUNCTION_WHERE. */
extern const tn_algorithm tn_elementwise_algorithms[];

/* Gives the output the memory order of the largest input. */
void tn_elementwise_order_output(tn_call *call);

/* The fields that all these descriptors share. The last arguments initialize the rule. */
#define TN_ELEMENTWISE(op_name, since, fewest, most, ...)                                          \
    .name = (op_name), .first_opset = (since), .flags = TN_OP_ELEMENTWISE, .min_inputs = (fewest), \
    .max_inputs = (most), .data = &(const tn_elementwise_rule){__VA_ARGS__},                       \
    .params_size = sizeof(tn_formula), .algorithms = tn_elementwise_algorithms

#endif
