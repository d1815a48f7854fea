#include "ops/packed_weights.h"

#include "base/checked.h"
#include "device/registry.h"

size_t tn_reserve_floats(tn_call *call, int64_t floats) {
    size_t offset = call->workspace_size;
    call->workspace_size += (size_t)tn_round_up(tn_max(floats, 1) * 4, TN_ALIGNMENT);
    return offset;
}

tn_status tn_packed_input_prepare(tn_call *call, size_t input, const tn_packed_form *form,
                                  tn_packed_input *packed) {
    *packed = (tn_packed_input){.fill = form->fill};
    if (!call->constants[input]) {
        packed->workspace_offset = tn_reserve_floats(call, form->floats);
        return TN_OK;
    }
    /* The weight stays locked while it is filled, so a user's pool, which may run another model's
     * work on a waiting thread, takes no part. */
    tn_call filling = *call;
    filling.threads = call->threads->pool ? NULL : call->threads;
    tn_packing packing = {.format = form->format,
                          .device = TN_HOST,
                          .key = {form->variant},
                          .bytes = (size_t)form->floats * sizeof(float),
                          .fill = form->fill,
                          .argument = &filling};
    return tn_constant_pack(call->constants[input], &packing, (const void **)&packed->weights);
}

const float *tn_packed_input_get(const tn_call *call, const tn_packed_input *packed) {
    if (packed->weights) {
        return packed->weights;
    }
    float *destination = tn_workspace_floats(call, packed->workspace_offset);
    packed->fill(destination, call);
    return destination;
}
