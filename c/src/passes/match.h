/* Questions that patterns ask about nodes and values. Each takes null for its first argument and
 * then finds nothing, so that they can be chained. None finds a node that has been removed. */
#ifndef TN_PASSES_MATCH_H
#define TN_PASSES_MATCH_H

#include "passes/optimizer.h"

tn_value *tn_optional_input(const tn_node *node, size_t index);

/* The node that makes `value`, if it is this operator. */
tn_node *tn_match_producer(const tn_value *value, const char *op_type);

/* The node that reads `value`, if nothing else does: no other node, subgraph or graph output. Nodes
 * chained in this way can be fused without making a cycle. */
tn_node *tn_sole_consumer(const tn_value *value);

/* The same, if it is this operator. */
tn_node *tn_match_consumer(const tn_value *value, const char *op_type);

/* For a node with two inputs, one of which is `operand`: the other. */
tn_value *tn_other_operand(const tn_node *node, const tn_value *operand);

/* The contiguous elements of a constant. */
const void *tn_constant_data(const tn_value *value);

/* The same, if they are float32 and there is at least one. */
const float *tn_constant_floats(const tn_value *value);

/* Whether broadcasting with `value` leaves any tensor of `rank`, which may be unknown, as it is. */
bool tn_is_scalar(const tn_value *value, int rank);

/* A constant of any type that is such a scalar. */
bool tn_match_number(const tn_value *value, int rank, double *number);

/* One axis of a tensor. It is counted from the end, so the rank need not be known. */
typedef struct tn_channels {
    int rank; /* the least that the tensor can have */
    int axes_after;
    int64_t count;
} tn_channels;

/* One number for each channel. */
typedef struct tn_per_channel {
    const float *data;
    int64_t stride; /* 0 or 1 */
} tn_per_channel;

/* A float32 constant that broadcasts to the tensor, and varies along that axis at most. */
bool tn_match_per_channel(const tn_value *value, tn_channels channels, tn_per_channel *numbers);

/* Whether `value` is a float32 constant of the shape [length]. */
bool tn_is_constant_vector(const tn_value *value, int64_t length);

/* Whether `node` is a MatMul whose second input is a constant float32 matrix. */
bool tn_is_weighted_matmul(const tn_node *node);

/* The shape of the constant filter of a two-dimensional float32 convolution, fused or not, whose
 * bias is absent or constant; or null. */
const int64_t *tn_match_conv_filter(const tn_node *node);

/* Whether it is such a one, 1 x 1 with one group, whose window neither steps nor pads. */
bool tn_is_pointwise_conv(const tn_node *node);

/* A Transpose of known rank, whose output has the input's axis order[i] as its axis i. */
bool tn_match_transpose(const tn_node *node, int64_t order[TN_MAX_RANK]);

/* Reads an operator's list of integers as tn_read_int_list does, if it is absent or constant. */
bool tn_match_int_list(const tn_node *node, size_t input, const char *attribute, tn_int_list *list);

#endif
