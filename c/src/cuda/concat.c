#include "ops/concat.h"

#include "cuda/algorithms.h"
#include "cuda/copy.h"
#include "ops/checks.h"
#include "tensor/indexing.h"

static tn_status run_concat(const tn_call *call) {
    const tn_tensor_desc *y = &call->outputs[0];
    int axis = tn_valid_axis(((const tn_concat_params *)call->params)->axis, y->rank);
    int64_t start = 0;
    for (size_t i = 0; i < call->input_count; i++) {
        const tn_tensor_desc *x = tn_cuda_input(call, i);
        if (x && x->shape[axis] > 0) {
            tn_tensor_desc part = *y;
            tn_desc_narrow(&part, axis, start, x->shape[axis]);
            TN_TRY(tn_cuda_copy(tn_cuda_queue_of(call), &part, x));
            start += x->shape[axis];
        }
    }
    return TN_OK;
}

const tn_algorithm tn_cuda_concat_algorithms[] = {
    {.name = "copies",
     .flags = TN_ALGORITHM_STRIDED,
     .prepare = tn_concat_choose_layout,
     .run = run_concat},
    {0},
};
