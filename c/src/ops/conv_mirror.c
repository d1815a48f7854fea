/* With strides of 1, a convolution and its gradient with respect to x are each the other, with a
 * filter that is flipped and has its channels swapped. The forward algorithms lay the result's
 * channels along their vectors, and spreading lays its taps there too, so it suits few channels. */
#include "base/checked.h"
#include "kernels/elementwise.h"
#include "ops/conv_algorithms.h"
#include "ops/delegate.h"

/* With fewer channels in the result than this, a forward product has mostly empty vectors. */
#define MIN_CHANNELS 8
/* Spreading repays its own cost with at most this many, and this much input under a row of taps. */
#define FEW_CHANNELS 4
#define MIN_ROW_DEPTH 64

typedef struct mirror_state {
    tn_delegate delegate;
    tn_conv_params params;
} mirror_state;

static bool is_forward(const tn_call *call) {
    return ((const tn_conv_params *)call->params)->role == TN_CONV_FORWARD;
}

static int64_t reach(const tn_window *window, int axis) {
    return (window->kernel[axis] - 1) * window->dilations[axis];
}

static bool has_mirror(const tn_call *call) {
    tn_window window = tn_conv_window(call);
    bool fits = tn_conv_is_filled_f32(call);
    for (int axis = 0; fits && axis < TN_WINDOW_RANK; axis++) {
        /* The last bound keeps a padded copy of dy in proportion. */
        fits = window.strides[axis] == 1 &&
               tn_max(window.pads_begin[axis], window.pads_end[axis]) <= reach(&window, axis) &&
               reach(&window, axis) < window.input[axis] + window.kernel[axis];
    }
    return fits;
}

bool tn_conv_data_forward_usable(const tn_call *call) {
    return has_mirror(call) && (tn_conv_groups(call) == 1 || (tn_conv_is_depthwise(call) &&
                                                              tn_conv_window(call).kernel[0] == 1 &&
                                                              call->outputs[0].rank <= 4));
}

bool tn_conv_data_forward_preferred(const tn_call *call) {
    return call->outputs[0].shape[1] >= MIN_CHANNELS;
}

bool tn_conv_spread_fits_filter(const tn_call *call) {
    const tn_tensor_desc *w = &call->inputs[1];
    return tn_conv_is_plain_f32(call) && ((const tn_conv_params *)call->params)->group == 1 &&
           w->shape[0] <= FEW_CHANNELS && tn_desc_extent(w, 2, w->rank) > 1;
}

bool tn_conv_spread_usable(const tn_call *call) {
    return tn_conv_spread_fits_filter(call) && !tn_call_has_input(call, TN_CONV_RESIDUAL) &&
           has_mirror(call);
}

bool tn_conv_spread_preferred(const tn_call *call) {
    const tn_tensor_desc *w = &call->inputs[1];
    /* The last bound keeps the columns in proportion to the input. */
    return w->shape[1] * w->shape[w->rank - 1] >= MIN_ROW_DEPTH &&
           w->shape[0] * tn_desc_extent(w, 2, w->rank) <= 2 * w->shape[1];
}

static tn_tensor_desc *source_of(const tn_call *call) {
    return is_forward(call) ? tn_conv_operands_of(call).x : tn_conv_operands_of(call).y;
}

static tn_views views_of(const tn_call *call) {
    tn_conv_operands given = tn_conv_operands_of(call);
    tn_views views = {{*source_of(call), *given.w, [TN_DELEGATE_OUTPUT] = call->outputs[0]}};
    for (int axis = 0; axis < 2 && tn_conv_groups(call) == 1; axis++) {
        views.at[1].shape[axis] = given.w->shape[1 - axis];
        views.at[1].strides[axis] = given.w->strides[1 - axis];
    }
    if (tn_conv_has_bias(call)) {
        views.at[TN_CONV_BIAS] = call->inputs[TN_CONV_BIAS];
    }
    return views;
}

tn_status tn_conv_mirror_prepare(tn_call *call) {
    mirror_state *state = call->state = tn_region_allocate(call->region, 1, sizeof *state);
    if (!state) {
        return TN_OUT_OF_MEMORY;
    }
    tn_conv_operands given = tn_conv_operands_of(call);
    tn_window window = tn_conv_window(call);
    tn_conv_params *params = &state->params;
    *params = *(const tn_conv_params *)call->params;
    params->role = is_forward(call) ? TN_CONV_TRANSPOSE : TN_CONV_FORWARD;
    params->flip = !params->flip;
    params->transposed = !params->transposed;
    params->activation = (tn_activation){TN_ACTIVATION_IDENTITY, 0, 0};
    params->output_padding = params->output_shape = NULL;
    params->window.auto_pad = TN_PAD_EXPLICIT;
    for (int axis = 0, i = TN_WINDOW_RANK + 2 - given.x->rank; i < TN_WINDOW_RANK; axis++, i++) {
        params->window.pads_begin[axis] = reach(&window, i) - window.pads_begin[i];
        params->window.pads_end[axis] = reach(&window, i) - window.pads_end[i];
    }
    tn_delegate *delegate = &state->delegate;
    tn_views views = views_of(call);
    tn_delegate_init(delegate, call, params, &views);
    delegate->constants[1] = call->constants[given.w - call->inputs];
    TN_TRY(tn_delegate_prepare(
        delegate, call, is_forward(call) ? tn_conv_data_algorithms : tn_conv_forward_algorithms));
    tn_delegate_share_layout(delegate, 0, source_of(call));
    tn_delegate_share_layout(delegate, TN_DELEGATE_OUTPUT, call->outputs);
    views = views_of(call);
    tn_delegate_reserve_copies(delegate, call, &views);
    return TN_OK;
}

tn_status tn_conv_mirror_run(const tn_call *call) {
    tn_views views = views_of(call);
    TN_TRY(tn_delegate_run(&((mirror_state *)call->state)->delegate, call, &views));
    const tn_formula formula = {.function = TN_FUNCTION_ACTIVATION,
                                .activation = ((const tn_conv_params *)call->params)->activation};
    if (formula.activation.kind != TN_ACTIVATION_IDENTITY) {
        float *y = call->outputs[0].data;
        const tn_elementwise_rows all = {
            .rows = 1, .count = tn_desc_count(&call->outputs[0]), .y = y, .a = {.data = y}};
        tn_select_elementwise_kernels()->by_function[formula.function](&formula, &all);
    }
    return TN_OK;
}
