/* Lets a Conv do the work of a Pad before it that adds zeros around the spatial axes. */
#include "ops/conv.h"
#include "passes/match.h"

#include <string.h>

/* Far above any real padding, and far below what could overflow. */
#define MAX_PAD 65536

static bool pads_with_zeros(const tn_node *pad) {
    const tn_value *fill = tn_optional_input(pad, 2);
    double number = tn_node_float(pad, "value", 0);
    return strcmp(tn_node_string(pad, "mode", "constant"), "constant") == 0 &&
           (!fill || tn_match_number(fill, 1, &number)) && number == 0;
}

/* Adds the Pad's amounts to `pads`, which is laid out like Conv's attribute. */
static bool add_pads(const tn_node *pad, int rank, int64_t *pads) {
    tn_int_list amounts;
    tn_int_list listed;
    int axes[TN_MAX_LIST] = {0, 1, 2, 3, 4, 5, 6, 7};
    if (!tn_match_int_list(pad, 1, "pads", &amounts) || !tn_match_int_list(pad, 3, NULL, &listed) ||
        tn_normalize_axes(listed.values, (size_t)listed.count, rank, axes, NULL) != TN_OK) {
        return false;
    }
    const int count = listed.given ? listed.count : rank;
    if (amounts.count != 2 * count) {
        return false;
    }
    for (int i = 0; i < amounts.count; i++) {
        const int64_t amount = amounts.values[i];
        const int spatial = axes[i % count] - 2;
        if (amount == 0) {
            continue;
        }
        if (spatial < 0 || amount < 0 || amount > MAX_PAD) {
            return false;
        }
        pads[i / count * (rank - 2) + spatial] += amount;
    }
    return true;
}

static tn_status fold(tn_optimizer *optimizer, const tn_node *conv, const tn_node *pad) {
    const tn_window_params *window = &((const tn_conv_params *)conv->params)->window;
    const int rank = pad->inputs[0]->desc.rank;
    const int spatial = rank - 2;
    int64_t pads[2 * TN_WINDOW_RANK] = {0};
    if (spatial < 1 || spatial > TN_WINDOW_RANK || (window->rank && window->rank != spatial) ||
        (window->auto_pad != TN_PAD_EXPLICIT && window->auto_pad != TN_PAD_VALID)) {
        return TN_OK;
    }
    for (int i = 0; i < spatial && window->auto_pad == TN_PAD_EXPLICIT; i++) {
        if (window->pads_begin[i] > MAX_PAD || window->pads_end[i] > MAX_PAD) {
            return TN_OK;
        }
        pads[i] = window->pads_begin[i];
        pads[spatial + i] = window->pads_end[i];
    }
    if (!pads_with_zeros(pad) || !add_pads(pad, rank, pads) || !tn_begin_rewrite(optimizer)) {
        return TN_OK;
    }

    static const char *const kept[] = {"dilations", "group", "kernel_shape", "strides"};
    tn_attribute attributes[1 + sizeof kept / sizeof *kept];
    attributes[0] = (tn_attribute){"pads", TN_ATTRIBUTE_INTS, 2 * (size_t)spatial, {.ints = pads}};
    tn_value *inputs[] = {pad->inputs[0], conv->inputs[1], tn_optional_input(conv, 2)};
    tn_node_info info = {.op_type = "Conv",
                         .inputs = inputs,
                         .input_count = conv->input_count,
                         .attributes = attributes,
                         .attribute_count = 1};
    for (size_t i = 0; i < sizeof kept / sizeof *kept; i++) {
        const tn_attribute *attribute = tn_node_attribute(conv, kept[i]);
        if (attribute) {
            attributes[info.attribute_count++] = *attribute;
        }
    }
    return tn_add_node(conv, conv->opset, info, &conv->outputs[0]->replacement);
}

tn_status tn_fold_pads(tn_optimizer *optimizer) {
    const size_t count = optimizer->graph->node_count;
    for (size_t i = 0; i < count; i++) {
        const tn_node *node = optimizer->graph->nodes[i];
        const tn_node *pad =
            tn_node_is(node, "Conv") ? tn_match_producer(node->inputs[0], "Pad") : NULL;
        if (pad) {
            TN_TRY(fold(optimizer, node, pad));
        }
    }
    return TN_OK;
}
