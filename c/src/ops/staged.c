#include "ops/staged.h"

#include "base/checked.h"
#include "kernels/elementwise.h"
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

static void round_in_place(const tn_tensor_desc *values) {
    const tn_formula formula = {.function = TN_FUNCTION_ROUND};
    int64_t count = tn_desc_count(values);
    if (values->dtype == TN_F64) {
        tn_wide_apply(&formula, TN_F64, values->data, values->data, NULL, count);
        return;
    }
    tn_elementwise_rows row = {.rows = 1, .count = count, .y = values->data, .a = {values->data}};
    tn_select_elementwise_kernels()->by_function[TN_FUNCTION_ROUND](&formula, &row);
}

void tn_staged_store(const tn_call *call, tn_staged staged, const tn_tensor_desc *output) {
    if (staged.dtype != output->dtype) {
        tn_tensor_desc copy = copy_of(call, staged, output);
        if (tn_dtype_is_float(staged.dtype) && !tn_dtype_is_float(output->dtype)) {
            round_in_place(&copy);
        }
        tn_convert_tensor(call->threads, output, &copy);
    }
}

tn_per_thread tn_reserve_per_thread(tn_call *call, int64_t count, size_t item_size) {
    size_t bytes = (size_t)tn_round_up(count * (int64_t)item_size, TN_ALIGNMENT);
    return (tn_per_thread){tn_reserve_bytes(call, bytes * call->threads->count), bytes};
}
