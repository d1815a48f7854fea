/* With strides of 1, the gradient with respect to x is a forward convolution of dy, whose filter is
 * flipped and has its channels swapped. */
#include "base/checked.h"
#include "ops/conv_algorithms.h"
#include "ops/delegate.h"

/* With fewer input channels than this, the product would have mostly empty vectors. */
#define MIN_CHANNELS 8

typedef struct forward_state {
    tn_delegate delegate;
    tn_conv_params params;
} forward_state;

static int64_t reach(const tn_window *window, int axis) {
    return (window->kernel[axis] - 1) * window->dilations[axis];
}

bool tn_conv_data_forward_usable(const tn_call *call) {
    tn_window window = tn_conv_window(call);
    bool fits =
        tn_conv_is_filled_f32(call) &&
        (tn_conv_groups(call) == 1 ||
         (tn_conv_is_depthwise(call) && window.kernel[0] == 1 && call->outputs[0].rank <= 4));
    for (int axis = 0; fits && axis < TN_WINDOW_RANK; axis++) {
        /* The last bound keeps a padded copy of dy in proportion. */
        fits = window.strides[axis] == 1 &&
               tn_max(window.pads_begin[axis], window.pads_end[axis]) <= reach(&window, axis) &&
               reach(&window, axis) < window.input[axis] + window.kernel[axis];
    }
    return fits;
}

bool tn_conv_data_forward_preferred(const tn_call *call) {
    return call->outputs[0].shape[1] >= MIN_CHANNELS;
}

static tn_views views_of(const tn_call *call) {
    tn_conv_operands given = tn_conv_operands_of(call);
    tn_views views = {{*given.y, *given.w, [TN_DELEGATE_OUTPUT] = *given.x}};
    for (int axis = 0; axis < 2 && tn_conv_groups(call) == 1; axis++) {
        views.at[1].shape[axis] = given.w->shape[1 - axis];
        views.at[1].strides[axis] = given.w->strides[1 - axis];
    }
    if (tn_conv_has_bias(call)) {
        views.at[TN_CONV_BIAS] = call->inputs[TN_CONV_BIAS];
    }
    return views;
}

tn_status tn_conv_data_forward_prepare(tn_call *call) {
    forward_state *state = call->state = tn_region_allocate(call->region, 1, sizeof *state);
    if (!state) {
        return TN_OUT_OF_MEMORY;
    }
    tn_conv_operands given = tn_conv_operands_of(call);
    tn_window window = tn_conv_window(call);
    tn_conv_params *params = &state->params;
    *params = *(const tn_conv_params *)call->params;
    params->role = TN_CONV_FORWARD;
    params->flip = !params->flip;
    params->transposed = true;
    params->window.auto_pad = TN_PAD_EXPLICIT;
    for (int axis = 0, i = TN_WINDOW_RANK + 2 - given.x->rank; i < TN_WINDOW_RANK; axis++, i++) {
        params->window.pads_begin[axis] = reach(&window, i) - window.pads_begin[i];
        params->window.pads_end[axis] = reach(&window, i) - window.pads_end[i];
    }
    tn_delegate *delegate = &state->delegate;
    tn_views views = views_of(call);
    tn_delegate_init(delegate, call, params, &views);
    delegate->constants[1] = call->constants[given.w - call->inputs];
    TN_TRY(tn_delegate_prepare(delegate, call, tn_conv_forward_algorithms));
    tn_delegate_share_layout(delegate, 0, given.y);
    tn_delegate_share_layout(delegate, TN_DELEGATE_OUTPUT, given.x);
    views = views_of(call);
    tn_delegate_reserve_copies(delegate, call, &views);
    return TN_OK;
}

tn_status tn_conv_data_forward_run(const tn_call *call) {
    tn_views views = views_of(call);
    return tn_delegate_run(&((forward_state *)call->state)->delegate, call, &views);
}
