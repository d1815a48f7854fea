/* Element types. */
#ifndef TENON_DTYPE_H
#define TENON_DTYPE_H

#include "library.h"

TN_BEGIN_DECLS

/* The numbers are those of ONNX's TensorProto.DataType. */
typedef enum tn_dtype {
    TN_DTYPE_UNDEFINED = 0,
    TN_F32 = 1,
    TN_U8 = 2,
    TN_I8 = 3,
    TN_U16 = 4,
    TN_I16 = 5,
    TN_I32 = 6,
    TN_I64 = 7,
    TN_BOOL = 9, /* one byte, 0 or 1 */
    TN_F16 = 10,
    TN_F64 = 11,
    TN_U32 = 12,
    TN_U64 = 13,
    TN_BF16 = 16,
    /* Two in a byte, the first in its low half. Only a file's initializers have these types. */
    TN_U4 = 21,
    TN_I4 = 22
} tn_dtype;

/* "f32", "i64", "bool" and so on; "undefined" for any number that is not a type. */
TN_API const char *tn_dtype_name(tn_dtype dtype);

/* The width of one element in bits; 0 for any number that is not a type. */
TN_API size_t tn_dtype_bits(tn_dtype dtype);

TN_END_DECLS

#endif
