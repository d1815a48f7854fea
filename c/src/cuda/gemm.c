#include "cuda/gemm.h"

#include <math.h>

enum {
    LARGEST_SIZE = 1 << 22 /* of the columns and of the depth */
};

bool tn_cuda_gemm_usable(const tn_call *call, int64_t columns) {
    const tn_tensor_desc *x = &call->inputs[0];
    int64_t weights = tn_desc_count(&call->inputs[1]);
    if (tn_cuda_queue_of(call)->device->architecture != 90 || !tn_computes_in_f32(x->dtype) ||
        !call->constants[1] || weights == 0 || tn_desc_count(x) == 0) {
        return false;
    }
    int64_t low = 0;
    int64_t high = 0;
    tn_desc_span(x, &low, &high);
    return columns <= LARGEST_SIZE && weights / columns <= LARGEST_SIZE &&
           tn_max((high - low) / (int64_t)tn_dtype_size(x->dtype), tn_desc_count(x)) <= INT32_MAX &&
           tn_desc_count(&call->outputs[0]) / columns <= INT32_MAX / 2;
}

tn_status tn_cuda_gemm_prepare(tn_call *call, int64_t columns,
                               const tn_cuda_weight_layout *layout) {
    tn_cuda_gemm *gemm = call->state;
    tn_cuda_gemm_arguments *arguments = &gemm->arguments;
    gemm->dtype = call->inputs[0].dtype;
    gemm->exact = gemm->dtype == TN_F32 && call->precision == TN_PRECISION_EXACT;
    gemm->has_residual = tn_call_has_input(call, 3);
    arguments->rows = (int)(tn_desc_count(&call->outputs[0]) / columns);
    arguments->columns = (int)columns;
    arguments->depth = (int)(tn_desc_count(&call->inputs[1]) / columns);
    arguments->output_height = tn_cuda_divisor_of(arguments->window.output[1]);
    arguments->output_width = tn_cuda_divisor_of(arguments->window.output[2]);
    arguments->inner = tn_cuda_divisor_of(layout->sizes[0]);
    arguments->middle = tn_cuda_divisor_of(layout->sizes[1]);
    if (arguments->activation.kind == TN_ACTIVATION_IDENTITY) {
        /* One kernel fewer to compile. */
        arguments->activation = (tn_activation){TN_ACTIVATION_CLIP, -INFINITY, INFINITY};
    }
    tn_cuda_gemm_choose_tiling(tn_cuda_queue_of(call)->device, gemm);
    call->inputs[1].dtype = TN_DTYPE_UNDEFINED;
    return tn_cuda_gemm_pack(call, gemm, layout);
}

static int x_lanes(const tn_cuda_gemm *gemm) {
    const tn_cuda_gemm_arguments *arguments = &gemm->arguments;
    const int *strides = arguments->x_strides;
    int lanes = gemm->dtype == TN_F32 ? 4 : 8;
    bool possible = gemm->order != TN_CUDA_CHANNELS_OUTERMOST && strides[1] == 1 &&
                    arguments->inner.value % lanes == 0 && strides[0] % lanes == 0 &&
                    strides[2] % lanes == 0 && strides[3] % lanes == 0 &&
                    tn_cuda_is_aligned(arguments->x, TN_CUDA_VECTOR_BYTES);
    return possible ? lanes : 1;
}

static int y_lanes(const tn_cuda_gemm *gemm) {
    const tn_cuda_gemm_arguments *arguments = &gemm->arguments;
    size_t bytes = 4 * tn_dtype_size(gemm->dtype);
    bool possible = arguments->columns % 4 == 0 && tn_cuda_is_aligned(arguments->y, bytes) &&
                    tn_cuda_is_aligned(arguments->bias, bytes) &&
                    tn_cuda_is_aligned(arguments->residual, bytes);
    return possible ? 4 : 1;
}

tn_status tn_cuda_gemm_run(const tn_call *call) {
    tn_cuda_gemm *gemm = call->state;
    tn_cuda_gemm_arguments *arguments = &gemm->arguments;
    arguments->x = call->inputs[0].data;
    arguments->bias = tn_call_input_data(call, 2);
    arguments->residual = tn_call_input_data(call, 3);
    arguments->y = call->outputs[0].data;
    tn_cuda_source source;
    tn_cuda_source_begin(&source);
    tn_cuda_define_text(&source, "TYPE", tn_dtype_name(gemm->dtype));
    tn_cuda_define(&source, "WARPGROUPS", gemm->tiling.warpgroups);
    tn_cuda_define(&source, "COLUMNS", gemm->tiling.columns);
    tn_cuda_define(&source, "STAGES", gemm->tiling.stages);
    tn_cuda_define(&source, "RESIDUAL", gemm->has_residual);
    tn_cuda_define(&source, "RESIDENT", tn_cuda_gemm_resident(gemm));
    tn_cuda_define(&source, "EXACT", gemm->exact);
    tn_cuda_define(&source, "ACTIVATION", (int)arguments->activation.kind);
    tn_cuda_define(&source, "ORDER", (int)gemm->order);
    tn_cuda_define(&source, "X_LANES", x_lanes(gemm));
    tn_cuda_define(&source, "Y_LANES", y_lanes(gemm));
    return tn_cuda_launch(tn_cuda_queue_of(call), &source, "gemm.cu", tn_cuda_gemm_grid(gemm),
                          arguments);
}
