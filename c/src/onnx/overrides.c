#include "onnx/overrides.h"

#include "ops/checks.h"

#include <string.h>

#define MAX_NAMES_SHOWN 32

static tn_status refuse_name(const tn_outline *outline, const char *name) {
    tn_error_set("'%s' cannot be overridden; expected an initializer that is also an input", name);
    size_t count = 0;
    for (size_t i = 0; i < outline->inputs.count; i++) {
        const char *input = outline->inputs.items[i].name;
        if (tn_outline_find(outline, input)->initialized && count++ < MAX_NAMES_SHOWN) {
            tn_error_append("%s'%s'", count == 1 ? ": " : ", ", input);
        }
    }
    if (count == 0) {
        tn_error_append(", and the model has none");
    } else if (count > MAX_NAMES_SHOWN) {
        tn_error_append(" and %zu more", count - MAX_NAMES_SHOWN);
    }
    return TN_INVALID_ARGUMENT;
}

tn_status tn_onnx_choose_overrides(const tn_outline *outline, const tn_model_options *options,
                                   tn_graph *graph) {
    for (size_t i = 0; i < outline->inputs.count; i++) {
        const char *name = outline->inputs.items[i].name;
        if (tn_outline_find(outline, name)->initialized) {
            char *kept = tn_region_text(&graph->region, name, strlen(name));
            TN_TRY(kept ? tn_names_set(&graph->fixed_inputs, kept, strlen(kept), kept)
                        : TN_OUT_OF_MEMORY);
        }
    }
    for (size_t i = 0; i < options->overridable_count; i++) {
        const char *name = options->overridable[i];
        if (!tn_names_find(&graph->fixed_inputs, name, strlen(name))) {
            return refuse_name(outline, name);
        }
        tn_outline_find(outline, name)->overridable = true;
    }
    return TN_OK;
}

tn_status tn_onnx_set_fallback(tn_value *input, tn_tensor *initializer) {
    /* A graph's inputs are its first values. */
    input->graph->inputs[input->id].fallback = initializer;
    const tn_tensor_desc *given = &initializer->desc;
    if (given->dtype != input->desc.dtype ||
        (input->desc.rank != TN_UNKNOWN && tn_shapes_differ(given, &input->desc))) {
        return TN_FAIL(TN_INVALID_MODEL, "the initializer '%s' is %s, but its input is %s",
                       input->name, tn_desc_format(given).text, tn_desc_format(&input->desc).text);
    }
    return TN_OK;
}
