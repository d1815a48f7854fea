/* A plug-in with one operator, KeepAbove of the domain "example". It gives the elements of an f32
 * tensor that exceed the attribute `threshold`, so only the run tells how many there are.
 *
 * It is built against the header alone, and links nothing of Tenon:
 *
 *     cc -shared -fPIC -I ../include plugin.c -o plugin.so
 */
#include <tenon/custom_op.h>

static tn_status infer_types(void *user, const tn_custom_node *node, const tn_dtype *inputs,
                             tn_dtype *outputs) {
    (void)user;
    if (inputs[0] != TN_F32) {
        return node->report_error(TN_TYPE_MISMATCH, "expected an f32 input");
    }
    outputs[0] = TN_F32;
    return TN_OK;
}

static tn_status run(void *user, const tn_custom_node *node, tn_tensor *const *inputs,
                     tn_tensor *const *outputs) {
    (void)user;
    const tn_tensor *x = tn_tensor_cast(inputs[0]);
    tn_tensor *y = tn_tensor_cast(outputs[0]);
    if (!x || !y) {
        return node->report_error(TN_VERSION_MISMATCH, "the plug-in is for another ABI version");
    }
    const tn_attribute *given = tn_custom_node_attribute(node, "threshold", TN_ATTRIBUTE_FLOAT);
    const float threshold = given ? given->value.f : 0;
    const float *values = x->desc.data;
    const size_t count = x->byte_size / sizeof(float);

    int64_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        kept += values[i] > threshold;
    }
    tn_status status = y->functions->resize(y, 1, &kept);
    if (status != TN_OK) {
        return status;
    }
    float *next = y->desc.data;
    for (size_t i = 0; i < count; i++) {
        if (values[i] > threshold) {
            *next++ = values[i];
        }
    }
    return TN_OK;
}

/* The name is this example's own agreement with plugin_host.c. */
const tn_custom_op plugin_operator = {
    .size = sizeof(tn_custom_op),
    .domain = "example",
    .name = "KeepAbove",
    .min_inputs = 1,
    .borrows_tensors = true,
    .infer_types = infer_types,
    .run = run,
};
