#include "ops/staged.h"

#include "base/checked.h"
#include "kernels/wide.h"
#include "ops/packed_weights.h"
#include "tensor/convert.h"

tn_staged tn_stage(tn_call *call, const tn_tensor_desc *operand, tn_dtype dtype) {
    size_t bytes = (size_t)tn_desc_count(operand) * tn_dtype_size(dtype);
    return (tn_staged){dtype, dtype == operand->dtype ? 0 : tn_reserve_bytes(call, bytes)};
}

char *tn_staged_data(const tn_call *call, tn_staged staged, const tn_tensor_desc *operand) {
    return staged.dtype == operand->dtype ? operand->data : (char *)call->workspace + staged.offset;
}

static tn_tensor_desc copy_of(const tn_call *call, tn_staged staged,
                              const tn_tensor_desc *operand) {
    tn_tensor_desc copy = *operand;
    copy.dtype = staged.dtype;
    copy.data = tn_staged_data(call, staged, operand);
    return copy;
}

void tn_staged_load(const tn_call *call, tn_staged staged, const tn_tensor_desc *input) {
    if (staged.dtype != input->dtype) {
        tn_tensor_desc copy = copy_of(call, staged, input);
        tn_convert_tensor(call->threads, &copy, input);
    }
}

void tn_staged_store(const tn_call *call, tn_staged staged, const tn_tensor_desc *output) {
    if (staged.dtype != output->dtype) {
        tn_tensor_desc copy = copy_of(call, staged, output);
        if (tn_dtype_is_float(staged.dtype) && !tn_dtype_is_float(output->dtype)) {
            tn_wide_apply(&(tn_formula){.function = TN_FUNCTION_ROUND}, copy.dtype, copy.data,
                          copy.data, NULL, tn_desc_count(&copy));
        }
        tn_convert_tensor(call->threads, output, &copy);
    }
}

tn_staged tn_stage_input(tn_call *call, size_t input, tn_dtype dtype) {
    return tn_call_has_input(call, input) ? tn_stage(call, &call->inputs[input], dtype)
                                          : (tn_staged){TN_DTYPE_UNDEFINED, 0};
}

const void *tn_staged_input(const tn_call *call, size_t input, tn_staged staged) {
    if (staged.dtype == TN_DTYPE_UNDEFINED) {
        return NULL;
    }
    tn_staged_load(call, staged, &call->inputs[input]);
    return tn_staged_data(call, staged, &call->inputs[input]);
}

tn_per_thread tn_reserve_per_thread(tn_call *call, int64_t count, size_t item_size) {
    size_t bytes =
        (size_t)tn_thread_stride(call->threads, tn_ceil_div(count * (int64_t)item_size, 4)) * 4;
    return (tn_per_thread){tn_reserve_bytes(call, bytes * call->threads->count), bytes};
}
