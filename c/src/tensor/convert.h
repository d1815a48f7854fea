/* Converting elements between any two types on the host, as ONNX's Cast does.
 *
 * A float result is the nearest value. A float becomes an integer by dropping its fraction and
 * saturating, with NaN as 0. Integers wrap. Anything but zero is true. */
#ifndef TN_TENSOR_CONVERT_H
#define TN_TENSOR_CONVERT_H

#include "base/parallel.h"
#include "tenon/tensor.h"

/* Room for one element of any type. */
typedef union tn_scalar {
    uint8_t u8;
    uint16_t u16;
    uint32_t u32;
    uint64_t u64;
    float f32;
    double f64;
} tn_scalar;

/* For two arrays that are aligned to their element sizes and do not overlap. */
void tn_convert(tn_dtype to, void *destination, tn_dtype from, const void *source, int64_t count);

/* For two such tensors of one shape, with any strides. The source may repeat elements. `threads`
 * may be null. */
void tn_convert_tensor(const tn_threads *threads, const tn_tensor_desc *destination,
                       const tn_tensor_desc *source);

/* The first element of a tensor on the host. */
static inline double tn_read_double(const tn_tensor_desc *desc) {
    double value = 0;
    tn_convert(TN_F64, &value, desc->dtype, desc->data, 1);
    return value;
}

#endif
