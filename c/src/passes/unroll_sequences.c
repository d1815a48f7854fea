/* Reads tensors where they are made, if it is known which ones a sequence holds. Exporters write
 * split, unbind and stack with sequences, which would hide shapes and cut plans. */
#include "ops/expansion.h"
#include "ops/sequence.h"
#include "passes/match.h"

#define MAX_LENGTH 256
/* In all splits and concatenations, each tensor of which may take a node. */
#define MAX_TENSORS 32768

typedef struct known_sequence {
    tn_value **tensors; /* null if it is not known */
    int64_t length;
} known_sequence;

typedef struct unroller {
    tn_optimizer *optimizer;
    known_sequence *known; /* by value id, for the values that the pass found */
    size_t value_count;
    int64_t tensors_left;
    tn_expansion e;
} unroller;

static known_sequence known_of(const unroller *u, const tn_value *value) {
    return value && value->id < u->value_count ? u->known[value->id] : (known_sequence){0};
}

static bool reserve(unroller *u, int64_t length) {
    bool fits = length >= 1 && length <= tn_min(MAX_LENGTH, u->tensors_left);
    u->tensors_left -= fits ? length : 0;
    return fits;
}

/* Notes that the node's output has `length` tensors, and gives their places, or null. */
static tn_value **define(unroller *u, int64_t length) {
    if (length > MAX_LENGTH) {
        return NULL;
    }
    tn_value **tensors =
        tn_region_allocate(&u->optimizer->scratch, (size_t)length, sizeof(tn_value *));
    u->known[u->e.node->outputs[0]->id] = (known_sequence){tensors, length};
    u->e.status = tensors ? u->e.status : TN_OUT_OF_MEMORY;
    return tensors;
}

static void define_as(unroller *u, tn_value *const *values, size_t count) {
    tn_value **tensors = define(u, (int64_t)count);
    for (size_t i = 0; tensors && i < count; i++) {
        tensors[i] = values[i];
    }
}

/* The lengths of the parts of a SplitToSequence, and their number; null if that is not known. */
static tn_value *split_lengths(unroller *u, int64_t axis, int64_t *count) {
    const tn_value *x = u->e.node->inputs[0];
    tn_value *split = tn_optional_input(u->e.node, 1);
    if (split && split->desc.rank == 1) {
        *count = split->desc.shape[0];
        return split;
    }
    int index = 0;
    if ((split && (split->desc.rank != 0 || !tn_constant_data(split))) ||
        tn_normalize_axis(axis, x->desc.rank, &index) != TN_OK) {
        return NULL;
    }
    int64_t size = x->desc.shape[index];
    int64_t length = split ? tn_min(tn_read_index(&split->constant->desc, 0), size) : 1;
    if (size < 1 || length < 1 || tn_ceil_div(size, length) > MAX_LENGTH) {
        return NULL;
    }
    int64_t lengths[MAX_LENGTH];
    for (*count = 0; size > 0; size -= length) {
        lengths[(*count)++] = tn_min(length, size);
    }
    return tn_emit_ints(&u->e, lengths, *count);
}

static void unroll_split(unroller *u) {
    const tn_node *node = u->e.node;
    tn_attribute axis = tn_int_attribute("axis", tn_node_int(node, "axis", 0));
    int64_t count = 0;
    tn_value *inputs[] = {node->inputs[0], split_lengths(u, axis.value.i, &count)};
    if (!inputs[1] || !reserve(u, count)) {
        return;
    }
    tn_node *split = tn_emit_node(&u->e, TN_LAST_OPSET,
                                  (tn_node_info){.op_type = "Split",
                                                 .inputs = inputs,
                                                 .input_count = 2,
                                                 .attributes = &axis,
                                                 .attribute_count = 1,
                                                 .output_count = (size_t)count});
    bool drops_axis = node->input_count < 2 && tn_node_int(node, "keepdims", 1) == 0;
    tn_value *axes = drops_axis ? tn_emit_one_int(&u->e, axis.value.i) : NULL;
    tn_value *parts[MAX_LENGTH];
    for (int64_t i = 0; split && i < count; i++) {
        parts[i] = axes ? TN_EMIT(&u->e, "Squeeze", split->outputs[i], axes) : split->outputs[i];
    }
    if (split && u->e.status == TN_OK) {
        define_as(u, parts, (size_t)count);
    }
}

static bool match_index(const tn_node *node, size_t input, known_sequence sequence,
                        bool is_inserted, int64_t *index) {
    const tn_value *position = tn_optional_input(node, input);
    return (!position || tn_constant_data(position)) &&
           tn_sequence_index(position ? &position->constant->desc : NULL, sequence.length,
                             is_inserted, index) == TN_OK;
}

/* Inserts a tensor or, if that is null, erases one. */
static void unroll_edit(unroller *u, known_sequence old, tn_value *inserted) {
    int64_t index = 0;
    if (!match_index(u->e.node, inserted ? 2 : 1, old, inserted != NULL, &index)) {
        return;
    }
    tn_value **tensors = define(u, inserted ? old.length + 1 : old.length - 1);
    for (int64_t i = 0; tensors && i <= old.length; i++) {
        if (i == index && inserted) {
            *tensors++ = inserted;
        }
        if (i < old.length && (i != index || inserted)) {
            *tensors++ = old.tensors[i];
        }
    }
}

static tn_value *concatenate(unroller *u, known_sequence sequence) {
    tn_attribute axis = tn_int_attribute("axis", tn_node_int(u->e.node, "axis", 0));
    bool stacks = tn_node_int(u->e.node, "new_axis", 0) != 0;
    tn_value *axes = stacks ? tn_emit_one_int(&u->e, axis.value.i) : NULL;
    tn_value *parts[MAX_LENGTH];
    for (int64_t i = 0; i < sequence.length; i++) {
        parts[i] =
            stacks ? TN_EMIT(&u->e, "Unsqueeze", sequence.tensors[i], axes) : sequence.tensors[i];
    }
    return tn_emit(&u->e, "Concat", &axis, parts, (size_t)sequence.length);
}

/* An optional that is known to hold a tensor is noted as a sequence of one. */
static tn_value *held_tensor(const unroller *u, tn_value *optional) {
    if (!optional || !optional->container) {
        return optional;
    }
    known_sequence held = known_of(u, optional);
    return held.tensors && !(optional->container & TN_SEQUENCE) ? held.tensors[0] : NULL;
}

/* Gives the tensor that the node makes, if it reads a known sequence. */
static tn_value *visit(unroller *u, const tn_node *node) {
    known_sequence input = known_of(u, tn_optional_input(node, 0));
    int64_t index = 0;
    tn_value *held = held_tensor(u, tn_optional_input(node, 0));
    if (tn_node_is(node, "SequenceEmpty") || tn_node_is(node, "SequenceConstruct") ||
        (held && tn_node_is(node, "Optional"))) {
        define_as(u, node->inputs, node->input_count);
    } else if (held && tn_node_is(node, "OptionalGetElement")) {
        return held;
    } else if (held && tn_node_is(node, "OptionalHasElement")) {
        return tn_emit_scalar(&u->e, TN_BOOL, 1);
    } else if (tn_node_is(node, "SplitToSequence")) {
        unroll_split(u);
    } else if (!input.tensors) {
        return NULL;
    } else if (tn_node_is(node, "Identity")) {
        u->known[node->outputs[0]->id] = input;
    } else if (tn_node_is(node, "SequenceInsert") || tn_node_is(node, "SequenceErase")) {
        unroll_edit(u, input, tn_node_is(node, "SequenceInsert") ? node->inputs[1] : NULL);
    } else if (tn_node_is(node, "SequenceAt") && match_index(node, 1, input, false, &index)) {
        return input.tensors[index];
    } else if (tn_node_is(node, "SequenceLength")) {
        return tn_emit_scalar(&u->e, TN_I64, (double)input.length);
    } else if (tn_node_is(node, "ConcatFromSequence") && reserve(u, input.length)) {
        return concatenate(u, input);
    }
    return NULL;
}

tn_status tn_unroll_sequences(tn_optimizer *optimizer) {
    tn_graph *graph = optimizer->graph;
    unroller u = {
        .optimizer = optimizer, .value_count = graph->value_count, .tensors_left = MAX_TENSORS};
    u.known = tn_region_allocate(&optimizer->scratch, u.value_count, sizeof *u.known);
    if (!u.known) {
        return TN_OUT_OF_MEMORY;
    }
    bool replaced = false;
    size_t count = graph->node_count;
    for (size_t i = 0; i < count; i++) {
        tn_node *node = graph->nodes[i];
        /* Any failure but that of memory comes again when the node runs, if it ever has to. */
        u.e = (tn_expansion){graph, node, TN_OK};
        if (replaced) {
            tn_redirect_inputs(node);
            u.e.status = tn_node_infer(node);
        }
        tn_value *tensor = node->op->flags & TN_OP_CONTAINERS ? visit(&u, node) : NULL;
        if (u.e.status == TN_OUT_OF_MEMORY) {
            return TN_OUT_OF_MEMORY;
        }
        if (tensor && tn_begin_rewrite(optimizer)) {
            node->outputs[0]->replacement = tensor;
            node->removed = true;
            replaced = true;
        }
    }
    /* Nodes may have been added that nothing came to read. */
    return graph->node_count > count ? tn_graph_tidy(graph) : TN_OK;
}
