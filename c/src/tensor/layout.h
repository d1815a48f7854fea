/* Shapes and strides. Unless it says otherwise, a function here takes a descriptor that has passed
 * tn_desc_check_shape, so that its arithmetic cannot overflow. */
#ifndef TN_TENSOR_LAYOUT_H
#define TN_TENSOR_LAYOUT_H

#include "base/error.h"
#include "tenon/tensor.h"

/* No tensor is larger, even with its zero sizes counted as one. It leaves kernels room to pad and
 * multiply sizes by small factors without further checks. */
#define TN_MAX_TENSOR_BYTES ((int64_t)1 << 46)

typedef struct tn_dtype_info {
    const char *name;
    size_t bits;
} tn_dtype_info;

#define TN_DTYPE_LIMIT (TN_I4 + 1)
extern const tn_dtype_info tn_dtypes[TN_DTYPE_LIMIT];

/* Bytes per element; 0 for a 4-bit type, and for any number that is not a type. */
static inline size_t tn_dtype_size(tn_dtype dtype) {
    return tn_dtypes[(size_t)dtype < TN_DTYPE_LIMIT ? dtype : TN_DTYPE_UNDEFINED].bits / 8;
}

bool tn_dtype_is_float(tn_dtype dtype);

/* tn_desc_check_shape refuses these, so that only the code that is meant for them meets them. */
static inline bool tn_dtype_is_nibble(int64_t dtype) {
    return dtype == TN_U4 || dtype == TN_I4;
}

/* Checks the type, the rank, and that the sizes are neither negative nor too large. */
tn_status tn_desc_check_shape(const tn_tensor_desc *desc);

/* For a user's descriptor: also that it is not null, that it has data unless it is empty, and that
 * the strides span no more than TN_MAX_TENSOR_BYTES. */
tn_status tn_desc_check(const tn_tensor_desc *desc);

/* A range of memory as a vector of u8. */
static inline tn_tensor_desc tn_desc_of_bytes(tn_device device, const void *data, size_t bytes) {
    return (tn_tensor_desc){device, NULL, TN_U8, 1, (void *)data, {(int64_t)bytes}, {1}};
}

int64_t tn_desc_count(const tn_tensor_desc *desc);
size_t tn_desc_bytes(const tn_tensor_desc *desc);

/* The product of the sizes of the axes from `begin` up to `end`. */
int64_t tn_desc_extent(const tn_tensor_desc *desc, int begin, int end);

/* The bytes that the elements span, as offsets from `data`: low <= 0 <= high. */
void tn_desc_span(const tn_tensor_desc *desc, int64_t *low, int64_t *high);

bool tn_desc_same_shape(const tn_tensor_desc *a, const tn_tensor_desc *b);

/* For two descriptors of one shape. This and the tests below ignore axes of size one, and are true
 * of empty tensors. */
bool tn_desc_same_strides(const tn_tensor_desc *a, const tn_tensor_desc *b);
bool tn_desc_is_contiguous(const tn_tensor_desc *desc);
/* Contiguous once axis 1 is moved to the end. */
bool tn_desc_is_channels_last(const tn_tensor_desc *desc);
/* Contiguous under some order of the axes. */
bool tn_desc_is_dense(const tn_tensor_desc *desc);
/* Both dense in one order, so that copying the bytes copies the elements. */
static inline bool tn_desc_same_block(const tn_tensor_desc *a, const tn_tensor_desc *b) {
    return tn_desc_same_strides(a, b) && tn_desc_is_dense(a);
}
/* False only if no two indices can name one element. */
bool tn_desc_may_overlap_itself(const tn_tensor_desc *desc);

/* Whether the spans of two descriptors on one device have a byte in common. */
bool tn_desc_spans_overlap(const tn_tensor_desc *a, const tn_tensor_desc *b);

/* Lists the axes from the largest stride to the smallest. Axes of size one and broadcast axes,
 * which have no place in memory, keep their positions. */
void tn_desc_memory_order(const tn_tensor_desc *desc, int order[TN_MAX_RANK]);

/* Sets the rank and the shape from a user's arguments, checks as tn_desc_check_shape does, and sets
 * contiguous strides. The type must be set. */
tn_status tn_desc_set_shape(tn_tensor_desc *desc, int32_t rank, const int64_t *shape);

void tn_desc_set_contiguous(tn_tensor_desc *desc);
void tn_desc_set_channels_last(tn_tensor_desc *desc);
/* Dense strides, with the axes in the same order in memory as in `like`, of the same rank. */
void tn_desc_set_dense_like(tn_tensor_desc *desc, const tn_tensor_desc *like);

/* Sets the strides of `view`, which has its shape and as many elements as `source`, so that it
 * shows the same elements in the same logical order. False if no strides can. */
bool tn_desc_reshape_view(const tn_tensor_desc *source, tn_tensor_desc *view);

/* `source` with the shape of `like`, which it must broadcast to: repeated axes have stride 0. */
tn_tensor_desc tn_desc_broadcast(const tn_tensor_desc *source, const tn_tensor_desc *like);

typedef struct tn_desc_text {
    char text[200];
} tn_desc_text;

/* "f32[1, 3, ?]" for messages, as in tn_desc_format(x).text. It takes any descriptor: a negative
 * size prints as "?" and a negative rank as "[...]". */
tn_desc_text tn_desc_format(const tn_tensor_desc *desc);

#endif
