#include "exec/program.h"

#include "ops/cond.h"

/* Each combination of branches that a segment depends on takes a plan of its own. */
#define MAX_PREDICATES_PER_SEGMENT 2

typedef struct value_facts {
    bool from_shapes;   /* follows from shapes and constants alone */
    bool selects;       /* it is the token of a selector; see mark_selector */
    size_t segment;     /* of its producer, or TN_NONE */
    size_t imported_by; /* the last segment that did, or TN_NONE */
} value_facts;

typedef struct builder {
    tn_program *program;
    const tn_graph *graph;
    value_facts *facts;
    /* The nodes that compute, from data, the tokens that the last segment depends on. */
    const tn_node *predicates[MAX_PREDICATES_PER_SEGMENT];
    size_t predicate_count;
} builder;

static bool is_needed(const builder *b, const tn_node *node) {
    for (size_t i = 0; i < node->output_count; i++) {
        if (node->outputs[i] && b->program->roles[node->outputs[i]->id].needed) {
            return true;
        }
    }
    return false;
}

static void mark_from_shapes(builder *b, const tn_node *node) {
    bool from_shapes = tn_runs_early(node);
    for (size_t i = 0; i < node->input_count && !(node->op->flags & TN_OP_READS_SHAPES_ONLY); i++) {
        const tn_value *input = node->inputs[i];
        from_shapes &= !input || input->constant || b->facts[input->id].from_shapes;
    }
    for (size_t i = 0; i < node->output_count; i++) {
        if (node->outputs[i]) {
            b->facts[node->outputs[i]->id].from_shapes = from_shapes;
        }
    }
}

static void mark_inputs(builder *b, const tn_node *node) {
    tn_value_role *roles = b->program->roles;
    bool computes_shapes = false;
    for (size_t i = 0; i < node->output_count; i++) {
        const tn_value *output = node->outputs[i];
        computes_shapes |=
            output && roles[output->id].decides_shapes && b->facts[output->id].from_shapes;
    }
    computes_shapes &= !(node->op->flags & TN_OP_READS_SHAPES_ONLY);
    for (size_t i = 0; i < node->input_count; i++) {
        if (node->inputs[i]) {
            size_t id = node->inputs[i]->id;
            roles[id].needed = true;
            roles[id].decides_shapes |= computes_shapes || tn_is_shape_input(node, i);
        }
    }
    for (size_t i = 0; computes_shapes && i < node->part_count; i++) {
        roles[node->parts[i]->outputs[0]->id].decides_shapes = true;
    }
    if (node->mask) {
        roles[node->mask->token->id].needed = true;
        roles[node->mask->token->id].decides_shapes |= node->mask->is_flag;
    }
}

/* A choice among the branches of one discrete predicate fails unless the predicate's value is one
 * of its keys. So there are few such values, and a plan is made for each, which then takes no step
 * and no segment to make the tokens. */
static void mark_selector(builder *b, const tn_node *choice) {
    const tn_mask *first = tn_mask_in(b->graph, choice->inputs[0]);
    bool selects = first && tn_is_discrete_predicate(first->token->producer);
    for (size_t i = 1; selects && i < choice->input_count; i++) {
        const tn_mask *mask = tn_mask_in(b->graph, choice->inputs[i]);
        selects = mask && mask->token->producer == first->token->producer;
    }
    if (selects) {
        b->facts[first->token->id].selects = !b->facts[first->token->id].from_shapes;
    }
}

static bool is_selector(const builder *b, const tn_node *node) {
    bool selects = false;
    for (size_t i = 0; i < node->output_count; i++) {
        selects |= node->outputs[i] && b->facts[node->outputs[i]->id].selects;
    }
    return selects;
}

static tn_status begin_segment(builder *b) {
    tn_program *program = b->program;
    b->predicate_count = 0;
    program->segments = tn_region_grow(&program->region, program->segments, program->segment_count,
                                       sizeof(tn_segment));
    if (!program->segments) {
        return TN_OUT_OF_MEMORY;
    }
    program->segments[program->segment_count++] = (tn_segment){0};
    return TN_OK;
}

static tn_status add_export(tn_program *program, size_t segment_index, tn_export export) {
    tn_segment *segment = &program->segments[segment_index];
    segment->exports =
        tn_region_grow(&program->region, segment->exports, segment->export_count, sizeof export);
    if (!segment->exports) {
        return TN_OUT_OF_MEMORY;
    }
    segment->exports[segment->export_count++] = export;
    return TN_OK;
}

/* Makes a value available to the last segment. */
static tn_status use_value(builder *b, const tn_value *value) {
    tn_program *program = b->program;
    size_t current = program->segment_count - 1;
    value_facts *facts = &b->facts[value->id];
    if (value->constant || facts->segment == current || facts->imported_by == current) {
        return TN_OK;
    }
    facts->imported_by = current;
    if (program->roles[value->id].slot == TN_NONE) {
        program->roles[value->id].slot = program->slot_count++;
        TN_TRY(add_export(program, facts->segment, (tn_export){value, TN_NONE}));
    }
    tn_segment *segment = &program->segments[current];
    segment->imports = tn_region_grow(&program->region, segment->imports, segment->import_count,
                                      sizeof(tn_value *));
    if (!segment->imports) {
        return TN_OUT_OF_MEMORY;
    }
    segment->imports[segment->import_count++] = value;
    return TN_OK;
}

static bool is_pending(const builder *b, const tn_value *value) {
    const value_facts *facts = &b->facts[value->id];
    return !facts->from_shapes && facts->segment == b->program->segment_count - 1;
}

static bool waits_for_contents(const builder *b, const tn_node *node) {
    for (size_t i = 0; i < node->input_count; i++) {
        if (node->inputs[i] && tn_is_shape_input(node, i) && is_pending(b, node->inputs[i])) {
            return true;
        }
    }
    return false;
}

static tn_status use_token(builder *b, const tn_mask *mask) {
    const tn_value *token = mask->token;
    bool noted = !mask->is_flag || b->facts[token->id].from_shapes;
    for (size_t i = 0; i < b->predicate_count; i++) {
        // NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): a full segment ends first
        noted |= b->predicates[i] == token->producer;
    }
    if (!noted) {
        if (is_pending(b, token) || b->predicate_count >= MAX_PREDICATES_PER_SEGMENT) {
            TN_TRY(begin_segment(b));
        }
        b->predicates[b->predicate_count++] = token->producer;
    }
    return use_value(b, token);
}

static tn_status add_node(builder *b, const tn_node *node) {
    tn_program *program = b->program;
    const bool selects = is_selector(b, node);
    /* Its own mask's predicate may take a place too. */
    const bool is_full = b->predicate_count + (node->mask != NULL) >= MAX_PREDICATES_PER_SEGMENT;
    if (waits_for_contents(b, node) || (selects && (is_full || is_pending(b, node->inputs[0])))) {
        TN_TRY(begin_segment(b));
    }
    TN_TRY(node->mask ? use_token(b, node->mask) : TN_OK);
    if (selects) {
        program->roles[node->inputs[0]->id].decides_shapes = true;
        b->predicates[b->predicate_count++] = node;
    }
    for (size_t i = 0; i < node->input_count; i++) {
        if (node->inputs[i]) {
            TN_TRY(use_value(b, node->inputs[i]));
        }
    }
    tn_segment *segment = &program->segments[program->segment_count - 1];
    segment->nodes =
        tn_region_grow(&program->region, segment->nodes, segment->node_count, sizeof(tn_node *));
    if (!segment->nodes) {
        return TN_OUT_OF_MEMORY;
    }
    segment->nodes[segment->node_count++] = node;
    for (size_t i = 0; i < node->output_count; i++) {
        if (node->outputs[i]) {
            b->facts[node->outputs[i]->id].segment = program->segment_count - 1;
            if (tn_has_data_dependent_shape(node)) {
                /* Such a node leaves its outputs in their slots by itself. */
                program->roles[node->outputs[i]->id].slot = program->slot_count++;
            }
        }
    }
    return tn_has_data_dependent_shape(node) ? begin_segment(b) : TN_OK;
}

static tn_status add_result(builder *b, size_t result) {
    const tn_value *value = b->graph->outputs[b->program->outputs[result]].value;
    size_t segment = b->facts[value->id].segment;
    if (segment == TN_NONE || tn_has_data_dependent_shape(value->producer)) {
        segment = b->program->segment_count - 1;
        TN_TRY(use_value(b, value));
    }
    return add_export(b->program, segment, (tn_export){value, result});
}

static tn_status build(builder *b) {
    tn_program *program = b->program;
    const tn_graph *graph = b->graph;
    for (size_t i = 0; i < graph->value_count; i++) {
        b->facts[i].segment = b->facts[i].imported_by = program->roles[i].slot = TN_NONE;
    }
    for (size_t i = 0; i < graph->input_count; i++) {
        program->roles[graph->inputs[i].value->id].slot = program->slot_count++;
    }
    for (size_t i = 0; i < graph->node_count; i++) {
        mark_from_shapes(b, graph->nodes[i]);
    }
    for (size_t i = 0; i < program->output_count; i++) {
        b->program->roles[graph->outputs[program->outputs[i]].value->id].needed = true;
    }
    for (size_t i = graph->node_count; i-- > 0;) {
        if (is_needed(b, graph->nodes[i])) {
            mark_inputs(b, graph->nodes[i]);
            if (tn_is_choice(graph->nodes[i])) {
                mark_selector(b, graph->nodes[i]);
            }
        }
    }
    TN_TRY(begin_segment(b));
    for (size_t i = 0; i < graph->node_count; i++) {
        if (is_needed(b, graph->nodes[i])) {
            TN_TRY(add_node(b, graph->nodes[i]));
        }
    }
    for (size_t i = 0; i < program->output_count; i++) {
        TN_TRY(add_result(b, i));
    }
    return TN_OK;
}

tn_status tn_program_build(tn_program *program, const tn_graph *graph, const size_t *outputs,
                           size_t output_count) {
    program->output_count = output_count;
    program->outputs = tn_region_copy(&program->region, outputs, output_count, sizeof *outputs);
    program->roles =
        tn_region_allocate(&program->region, graph->value_count, sizeof *program->roles);
    builder b = {.program = program,
                 .graph = graph,
                 .facts = tn_allocate_zeroed(graph->value_count, sizeof(value_facts))};
    tn_status status = program->outputs && program->roles && b.facts ? build(&b) : TN_OUT_OF_MEMORY;
    tn_free(b.facts);
    return status;
}
