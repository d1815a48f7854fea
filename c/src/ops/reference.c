#include "ops/reference.h"

#include "tensor/convert.h"

#include <string.h>

tn_status tn_reference_prepare(tn_call *call) {
    int64_t count = tn_desc_count(&call->outputs[0]);
    for (size_t i = 0; i < call->input_count; i++) {
        count += tn_call_has_input(call, i) ? tn_desc_count(&call->inputs[i]) : 0;
    }
    call->workspace_size = (size_t)count * sizeof(double);
    return TN_OK;
}

static tn_tensor_desc take_room(const tn_tensor_desc *like, tn_dtype integers, char **room) {
    tn_tensor_desc wide = *like;
    wide.dtype = tn_dtype_is_float(like->dtype) ? TN_F64 : integers;
    wide.data = *room;
    tn_desc_set_contiguous(&wide);
    *room += tn_desc_bytes(&wide);
    return wide;
}

static void widen(const tn_call *call, tn_dtype integers, tn_widened *wide) {
    char *room = call->workspace;
    *wide = (tn_widened){.call = *call, .output = take_room(&call->outputs[0], integers, &room)};
    wide->call.inputs = wide->inputs;
    wide->call.outputs = &wide->output;
    for (size_t i = 0; i < call->input_count; i++) {
        if (tn_call_has_input(call, i)) {
            wide->inputs[i] = take_room(&call->inputs[i], integers, &room);
            tn_convert_tensor(call->threads, &wide->inputs[i], &call->inputs[i]);
        }
    }
}

void tn_reference_widen(const tn_call *call, tn_widened *wide) {
    widen(call, TN_U64, wide);
}

void tn_reference_widen_to_doubles(const tn_call *call, tn_widened *wide) {
    widen(call, TN_F64, wide);
    memset(wide->output.data, 0, tn_desc_bytes(&wide->output));
}

void tn_reference_narrow(const tn_call *call, const tn_widened *wide) {
    tn_convert_tensor(call->threads, &call->outputs[0], &wide->output);
}
