#include "tensor/layout.h"

const tn_dtype_info tn_dtypes[TN_DTYPE_LIMIT] = {
    [TN_F32] = {"f32", 32},   [TN_U8] = {"u8", 8},     [TN_I8] = {"i8", 8},
    [TN_U16] = {"u16", 16},   [TN_I16] = {"i16", 16},  [TN_I32] = {"i32", 32},
    [TN_I64] = {"i64", 64},   [TN_BOOL] = {"bool", 8}, [TN_F16] = {"f16", 16},
    [TN_F64] = {"f64", 64},   [TN_U32] = {"u32", 32},  [TN_U64] = {"u64", 64},
    [TN_BF16] = {"bf16", 16}, [TN_U4] = {"u4", 4},     [TN_I4] = {"i4", 4},
};

size_t tn_dtype_bits(tn_dtype dtype) {
    return (size_t)dtype < TN_DTYPE_LIMIT ? tn_dtypes[dtype].bits : 0;
}

const char *tn_dtype_name(tn_dtype dtype) {
    return tn_dtype_bits(dtype) ? tn_dtypes[dtype].name : "undefined";
}

bool tn_dtype_is_float(tn_dtype dtype) {
    return dtype == TN_F32 || dtype == TN_F16 || dtype == TN_BF16 || dtype == TN_F64;
}
