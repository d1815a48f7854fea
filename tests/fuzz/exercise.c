#include "exercise.h"

#include "base/hash.h"
#include "tensor/convert.h"
#include "tensor/layout.h"

#include <math.h>
#include <stdlib.h>

#define MAX_PORTS 32
#define MAX_INPUT_BYTES (1 << 17)

/* Mostly small, so that integers serve as indices and sizes. */
static double made_up(tn_dtype dtype, uint64_t bits, bool extreme) {
    static const double extremes[] = {NAN, INFINITY, -INFINITY, 3e38, -3e38, 1e-40, -1, 1e9};
    if (extreme && bits >> 61 == 0) {
        return extremes[bits % 8];
    }
    return tn_dtype_is_float(dtype) ? (double)(bits % 1000) / 400 - 1 : (double)(bits % 2);
}

/* The data has exactly its size, so that a sanitizer sees any read past it. */
static bool make_input(const tn_value_info *info, int64_t unknown_size, tn_tensor_desc *desc) {
    const int32_t rank = info->rank == TN_UNKNOWN ? 2 : info->rank;
    int64_t shape[TN_MAX_RANK];
    for (int axis = 0; axis < rank; axis++) {
        const bool known = info->rank != TN_UNKNOWN && info->dims[axis].size >= 0;
        shape[axis] = known ? info->dims[axis].size : unknown_size;
    }
    static char placeholder;
    if (tn_tensor_desc_init(desc, info->dtype, rank, shape, &placeholder) != TN_OK ||
        tn_desc_bytes(desc) > MAX_INPUT_BYTES) {
        return false;
    }
    const size_t size = tn_dtype_size(desc->dtype);
    const int64_t count = tn_desc_count(desc);
    char *data = count ? malloc((size_t)count * size) : NULL;
    for (int64_t i = 0; data && i < count; i++) {
        const double value = made_up(desc->dtype, tn_mix_bits((uint64_t)(i + count + unknown_size)),
                                     unknown_size == 1);
        tn_convert(desc->dtype, data + (size_t)i * size, TN_F64, &value, 1);
    }
    desc->data = data;
    return data || count == 0;
}

static uint64_t add_to_hash(uint64_t hash, const tn_tensor *tensor) {
    const uint8_t *bytes = tensor ? tensor->desc.data : NULL;
    for (size_t i = 0, size = bytes ? tn_desc_bytes(&tensor->desc) : 0; i < size; i++) {
        hash = hash * 31 + bytes[i];
    }
    return hash;
}

tn_status exercise(tn_model *model, int64_t unknown_size, uint64_t timeout_ns, uint64_t *hash) {
    size_t input_count = 0;
    size_t output_count = 0;
    const tn_value_info *infos = tn_model_inputs(model, &input_count);
    tn_model_outputs(model, &output_count);
    tn_tensor_desc descs[MAX_PORTS];
    tn_binding inputs[MAX_PORTS];
    size_t made = 0;
    for (; made < input_count && made < MAX_PORTS &&
           make_input(&infos[made], unknown_size, &descs[made]);
         made++) {
        inputs[made] = (tn_binding){infos[made].name, &descs[made]};
    }
    tn_status status = TN_LIMIT_EXCEEDED;
    if (made == input_count && output_count <= MAX_PORTS) {
        tn_tensor *outputs[MAX_PORTS];
        const tn_run_options options = {.size = sizeof options, .timeout_ns = timeout_ns};
        status = tn_model_run(model, &options, inputs, made, NULL, output_count, outputs);
        for (size_t i = 0; i < output_count; i++) {
            if (hash) {
                *hash = add_to_hash(i ? *hash : 0, outputs[i]);
            }
            tn_tensor_release(outputs[i]);
        }
    }
    while (made > 0) {
        free(descs[--made].data);
    }
    return status;
}
