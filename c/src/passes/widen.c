/* Makes the f16 and bf16 parts of a graph compute in float32, for a CPU, which has no faster way.
 * Weights are converted once, and values are rounded only where something needs their 16 bits.
 *
 * A node is widened in place: it gets float32 inputs, and its outputs are inferred again. */
#include "ops/expansion.h"
#include "passes/match.h"
#include "tensor/convert.h"

#include <string.h>

typedef struct forms {
    tn_dtype narrow_type; /* undefined unless the graph gave the value a 16-bit float type */
    tn_value *narrow;     /* each is null until it is needed */
    tn_value *wide;
    bool is_born_wide;
} forms;

typedef struct widener {
    tn_optimizer *optimizer;
    forms *forms; /* by value id, for the values that the pass found */
} widener;

static bool is_narrow(tn_dtype dtype) {
    return dtype == TN_F16 || dtype == TN_BF16;
}

static forms *forms_of(const widener *w, const tn_value *value) {
    return value && w->forms[value->id].narrow_type ? &w->forms[value->id] : NULL;
}

static tn_status add_cast(tn_value *x, tn_dtype dtype, tn_value **result) {
    /* The mask is that of x, since nodes under any mask may share the result. */
    tn_node origin = {.name = x->name};
    tn_expansion e = {x->graph, &origin, TN_OK};
    *result = tn_emit_cast(&e, x, dtype);
    return e.status;
}

static tn_status widen_constant(const widener *w, const tn_value *narrow, tn_value **wide) {
    tn_tensor_desc like = narrow->desc;
    like.dtype = TN_F32;
    TN_TRY(tn_add_blank_constant(narrow->graph, &like, wide));
    (*wide)->widened_from = narrow->desc.dtype;
    tn_convert_tensor(w->optimizer->threads, &(*wide)->constant->desc, &narrow->constant->desc);
    return TN_OK;
}

/* Has an input or an output of the graph's nodes read one form of its value. */
static tn_status read_form(const widener *w, tn_value **place, bool wide) {
    forms *f = forms_of(w, *place);
    if (f && wide && !f->wide) {
        TN_TRY(f->narrow->constant ? widen_constant(w, f->narrow, &f->wide)
                                   : add_cast(f->narrow, TN_F32, &f->wide));
    } else if (f && !wide && !f->narrow) {
        TN_TRY(add_cast(f->wide, f->narrow_type, &f->narrow));
    }
    if (f) {
        *place = wide ? f->wide : f->narrow;
    }
    return TN_OK;
}

static bool is_among(const tn_node *node, const char *const *names) {
    while (*names && strcmp(node->op->name, *names) != 0) {
        names++;
    }
    return *names != NULL;
}

/* Rounding its input may change its result by far more than the rounding. */
static bool jumps(const tn_node *node) {
    return is_among(node, (const char *const[]){"BitCast", "Ceil", "Floor", "Hardmax", "Mod",
                                                "Round", "Shrink", "Sign", "ThresholdedRelu",
                                                "TopK", "Unique", NULL});
}

/* It is as fast on 16 bits, and an embedding table or a cache then stays half the size. */
static bool only_moves(const tn_node *node) {
    return node->op->view ||
           is_among(node, (const char *const[]){"Concat", "Gather", "GatherElements", "GatherND",
                                                "TensorScatter", "Tile", NULL});
}

static bool should_widen(const widener *w, const tn_node *node) {
    bool has_narrow_output = false;
    bool feeds_nodes = false;
    for (size_t i = 0; i < node->output_count; i++) {
        const tn_value *output = forms_of(w, node->outputs[i]) ? node->outputs[i] : NULL;
        has_narrow_output |= output != NULL;
        for (size_t use = 0; output && use < output->use_count; use++) {
            feeds_nodes |= output->consumers[use] != NULL;
        }
    }
    size_t born_wide = 0;
    size_t born_narrow = 0;
    for (size_t i = 0; i < node->input_count; i++) {
        const forms *f = forms_of(w, node->inputs[i]);
        born_wide += f && f->is_born_wide;
        born_narrow += f && !f->is_born_wide && !node->inputs[i]->constant;
    }
    const tn_op *op = node->op;
    if (op->flags & TN_OP_READS_SHAPES_ONLY) {
        return born_wide > 0;
    }
    bool is_custom =
        op != tn_op_find(op->domain, op->name, node->opset) && !(op->flags & TN_OP_INTERNAL);
    if (!has_narrow_output || (op->flags & TN_OP_IMPURE) || is_custom || jumps(node)) {
        return false;
    }
    if (only_moves(node)) {
        return born_wide > 0 && born_narrow == 0;
    }
    /* It converts what it reads of a cache, which then stays in place. */
    if (op->extended_input) {
        return false;
    }
    /* Alone, an element-wise node converts faster than separate steps would. */
    return born_wide > 0 || feeds_nodes || !(op->flags & TN_OP_ELEMENTWISE);
}

/* A cast between float32 and 16 bits is a form of its input, unless it undoes another cast: such a
 * pair is there to round. */
static tn_status visit_cast(const widener *w, tn_node *node) {
    tn_value *x = node->inputs[0];
    tn_value *y = node->outputs[0];
    forms *made = forms_of(w, y);
    const forms *read = forms_of(w, x);
    bool undoes = tn_node_is(x->producer, "Cast");
    if (made && !read && x->desc.dtype == TN_F32 && !x->constant) {
        *made = (forms){made->narrow_type, y, x->replacement ? x->replacement : x, true};
    } else if (read && y->desc.dtype == TN_F32 && !undoes && (read->is_born_wide || !x->constant)) {
        TN_TRY(read_form(w, &x, true));
        y->replacement = x;
        node->removed = true;
        return TN_OK;
    }
    return read_form(w, &node->inputs[0], false);
}

static tn_status read_inputs(const widener *w, tn_node *node, tn_value *const *inputs, bool wide) {
    for (size_t i = 0; i < node->input_count; i++) {
        node->inputs[i] = inputs[i];
        TN_TRY(read_form(w, &node->inputs[i], wide));
    }
    return TN_OK;
}

static tn_status visit(const widener *w, tn_node *node) {
    if (tn_node_is(node, "Cast")) {
        return visit_cast(w, node);
    }
    if (!should_widen(w, node)) {
        return read_inputs(w, node, node->inputs, false);
    }
    tn_value **given =
        tn_region_copy(&w->optimizer->scratch, node->inputs, node->input_count, sizeof(tn_value *));
    TN_TRY(given ? read_inputs(w, node, given, true) : TN_OUT_OF_MEMORY);
    tn_status status = tn_node_infer(node);
    if (status != TN_OK) {
        return status == TN_OUT_OF_MEMORY ? status : read_inputs(w, node, given, false);
    }
    for (size_t i = 0; i < node->input_count; i++) {
        tn_release_use(forms_of(w, given[i]) ? given[i] : NULL);
    }
    for (size_t i = 0; i < node->output_count; i++) {
        forms *f = forms_of(w, node->outputs[i]);
        if (f && node->outputs[i]->desc.dtype == TN_F32) {
            *f = (forms){f->narrow_type, NULL, node->outputs[i], true};
        }
    }
    return TN_OK;
}

tn_status tn_widen_halves(tn_optimizer *optimizer) {
    tn_graph *graph = optimizer->graph;
    bool any = false;
    for (size_t i = 0; i < graph->value_count; i++) {
        any |= is_narrow(graph->values[i]->desc.dtype);
    }
    /* It is one rewrite, since a half-done graph would not be whole. */
    if (!any || !optimizer->on_host || !tn_begin_rewrite(optimizer)) {
        return TN_OK;
    }
    widener w = {optimizer,
                 tn_region_allocate(&optimizer->scratch, graph->value_count, sizeof(forms))};
    if (!w.forms) {
        return TN_OUT_OF_MEMORY;
    }
    for (size_t i = 0; i < graph->value_count; i++) {
        tn_value *value = graph->values[i];
        if (is_narrow(value->desc.dtype)) {
            w.forms[i] = (forms){.narrow_type = value->desc.dtype, .narrow = value};
        }
    }
    for (size_t i = 0, count = graph->node_count; i < count; i++) {
        TN_TRY(visit(&w, graph->nodes[i]));
    }
    for (size_t i = 0; i < graph->output_count; i++) {
        TN_TRY(read_form(&w, &graph->outputs[i].value, false));
    }
    return TN_OK;
}
