/* The checks that operators share. Each fails with a message that says what was expected. */
#ifndef TN_OPS_CHECKS_H
#define TN_OPS_CHECKS_H

#include "base/checked.h"
#include "graph/graph.h"
#include "tensor/indexing.h"

/* A set of types is a union of these bits. */
#define TN_TYPE(dtype) (1U << (unsigned)(dtype))

enum {
    TN_FLOAT_TYPES = TN_TYPE(TN_F16) | TN_TYPE(TN_BF16) | TN_TYPE(TN_F32) | TN_TYPE(TN_F64),
    TN_INDEX_TYPES = TN_TYPE(TN_I32) | TN_TYPE(TN_I64),
    TN_SIGNED_TYPES = TN_TYPE(TN_I8) | TN_TYPE(TN_I16) | TN_INDEX_TYPES,
    TN_UNSIGNED_TYPES = TN_TYPE(TN_U8) | TN_TYPE(TN_U16) | TN_TYPE(TN_U32) | TN_TYPE(TN_U64),
    TN_INTEGER_TYPES = TN_SIGNED_TYPES | TN_UNSIGNED_TYPES,
    TN_NUMBER_TYPES = TN_FLOAT_TYPES | TN_INTEGER_TYPES,
    TN_ALL_TYPES = TN_NUMBER_TYPES | TN_TYPE(TN_BOOL)
};

/* Whether a number from a file, such as Cast's `to`, is a type of the set. */
static inline bool tn_type_is_among(int64_t number, unsigned types) {
    return number >= 0 && number < 32 && (types & TN_TYPE(number)) != 0;
}

/* The types whose arithmetic is done in float32. */
static inline bool tn_computes_in_f32(tn_dtype dtype) {
    return dtype == TN_F32 || dtype == TN_F16 || dtype == TN_BF16;
}

/* An omitted input passes each of the four checks below. */
tn_status tn_require_type(const tn_call *call, size_t input, unsigned types);

/* The inputs from `begin` up to `end`, which may be TN_VARIADIC, have one type. */
tn_status tn_require_same_type(const tn_call *call, size_t begin, size_t end);

/* Both bounds are included. */
tn_status tn_require_rank(const tn_call *call, size_t input, int lowest, int highest);

/* The input may have just one element, whatever its rank. */
tn_status tn_require_scalar(const tn_call *call, size_t input);

/* An `infer_types` hook: every input but the first is i32 or i64, and the outputs have the first
 * input's type. */
tn_status tn_infer_data_and_indices(tn_call *call);

/* Whether two sizes, which may be TN_UNKNOWN, are sure to differ. */
static inline bool tn_sizes_differ(int64_t a, int64_t b) {
    return a != b && a != TN_UNKNOWN && b != TN_UNKNOWN;
}

/* The same for two shapes of known rank. */
bool tn_shapes_differ(const tn_tensor_desc *a, const tn_tensor_desc *b);

/* The product of the sizes of the axes from `begin` up to `end`, or TN_UNKNOWN. */
int64_t tn_known_extent(const tn_tensor_desc *desc, int begin, int end);

/* Gives an output its rank, with every size unknown. It fails above TN_MAX_RANK. */
tn_status tn_set_rank(tn_tensor_desc *output, int64_t rank);

/* Copies the rank and the sizes. */
void tn_copy_shape(tn_tensor_desc *output, const tn_tensor_desc *input);

/* An `infer_shapes` hook: every output has the first input's shape. */
tn_status tn_infer_same_shape(tn_call *call);

/* Replaces the shape of `result` by the broadcast of it and that of `other`, as in NumPy. Both have
 * known ranks; sizes may be TN_UNKNOWN. */
tn_status tn_broadcast_shape(tn_tensor_desc *result, const tn_tensor_desc *other);

/* An `infer_shapes` hook: the first output has the broadcast shape of all the inputs. */
tn_status tn_infer_broadcast_shape(tn_call *call);

/* Fails if `from` is sure not to broadcast to the shape of `to`. */
tn_status tn_require_broadcast(const tn_tensor_desc *from, const tn_tensor_desc *to);

/* Fails if `given`, which the message calls `name`, is sure not to have the shape of `expected`. */
tn_status tn_require_shape(const char *name, const tn_tensor_desc *given,
                           const tn_tensor_desc *expected);

/* Turns an axis in [-rank, rank) into one in [0, rank). */
tn_status tn_normalize_axis(int64_t axis, int rank, int *normalized);

/* The same for an axis that has passed it. */
static inline int tn_valid_axis(int64_t axis, int rank) {
    return (int)(axis < 0 ? axis + rank : axis);
}

/* The same for a list, in which no axis may come twice. `normalized` gets them in order, and bit i
 * of `mask` tells whether axis i is among them. Either may be null. */
tn_status tn_normalize_axes(const int64_t *axes, size_t count, int rank, int *normalized,
                            unsigned *mask);

/* For `parse`: the position of a string attribute among `names`, which end with a null. An absent
 * one is the first. */
tn_status tn_read_choice(const tn_node *node, const char *attribute, const char *const *names,
                         int *choice);

/* For `parse`: an integer attribute from `lowest` to `highest`, both included. */
tn_status tn_read_bounded(const tn_node *node, const char *attribute, int64_t fallback,
                          int64_t lowest, int64_t highest, int64_t *value);

/* For `parse`: an attribute that names one of `types`. */
tn_status tn_read_type(const tn_node *node, const char *attribute, unsigned types,
                       tn_dtype fallback, tn_dtype *dtype);

/* Reads one of the operator's shape_inputs that is a single number of any type, which messages call
 * `name`, as a size of at least `lowest`. It is TN_UNKNOWN until the input has data. */
tn_status tn_read_size(const tn_call *call, size_t input, const char *name, int64_t lowest,
                       int64_t *size);

/* Checks the length of one sequence in a batch that has room for `most` steps. */
tn_status tn_require_sequence_length(int64_t sequence, int64_t length, int64_t most);

#define TN_MAX_LIST (2 * TN_MAX_RANK)

/* A short list of sizes, axes or pads. One that is not given is known and empty. */
typedef struct tn_int_list {
    bool given;
    bool known; /* whether `values` is set; always, once shapes are known */
    int count;  /* or TN_UNKNOWN */
    int64_t values[TN_MAX_LIST];
} tn_int_list;

/* Reads one of the operator's shape_inputs: an i32 or i64 vector, or a scalar as a list of one. If
 * that input is omitted it reads `attribute`, the list's form in older opsets, which may be null.
 */
tn_status tn_read_int_list(const tn_call *call, size_t input, const char *attribute,
                           tn_int_list *list);

/* Reads such an input as the rank and sizes of `shape`, as far as they are known. No entry may be
 * negative. */
tn_status tn_read_shape(const tn_call *call, size_t input, tn_tensor_desc *shape);

#endif
