/* Turning a segment's nodes into steps, once its imports' shapes are known. */
#include "exec/planner.h"

#include "exec/body.h"
#include "exec/choice.h"
#include "graph/evaluate.h"

/* A known result of this many elements is uploaded once, where it would take a step on the host and
 * a transfer in every run. */
#define LARGEST_KEPT_FOR_DEVICE 65536

/* One node on its way to becoming a step. */
typedef struct planned_node {
    const tn_node *node;
    tn_call call;
    tn_placed **inputs;
    bool decides_shapes; /* its outputs must be known when it is done */
} planned_node;

static tn_status find_value(tn_planner *planner, const tn_value *value, tn_placed **placed) {
    if (!value->constant) {
        *placed = planner->request->values[value->id];
        return TN_OK;
    }
    *placed = tn_planner_place(planner, &value->constant->desc);
    if (!*placed) {
        return TN_OUT_OF_MEMORY;
    }
    (*placed)->constant = value->constant;
    return TN_OK;
}

static tn_status define_value(tn_planner *planner, const tn_value *value, tn_placed *placed) {
    planner->request->values[value->id] = placed;
    return placed ? TN_OK : TN_OUT_OF_MEMORY;
}

static tn_status begin_node(tn_planner *planner, const tn_node *node, planned_node *p) {
    tn_region *scratch = &planner->scratch;
    tn_tensor_desc *descs =
        tn_region_allocate(scratch, node->input_count + node->output_count, sizeof *descs);
    tn_constant **constants = tn_region_allocate(scratch, node->input_count, sizeof(tn_constant *));
    p->inputs = tn_region_allocate(scratch, node->input_count, sizeof(tn_placed *));
    if (!descs || !constants || !p->inputs) {
        return TN_OUT_OF_MEMORY;
    }
    p->node = node;
    p->call = tn_call_begin(node, descs, NULL);

    p->call.constants = constants;
    tn_target_lend(planner->target, &p->call);
    size_t count = 0;
    for (size_t i = 0; i < node->input_count; i++) {
        tn_placed **input = &p->inputs[count];
        TN_TRY(node->inputs[i] ? find_value(planner, node->inputs[i], input) : TN_OK);
        if (*input) {
            TN_TRY(tn_is_shape_input(node, i) ? tn_planner_make_contiguous_now(planner, input)
                                              : TN_OK);
            descs[count] = (*input)->desc;
            constants[count] = (*input)->constant;
        }
        count += *input || !(node->op->flags & TN_OP_SKIPS_ABSENT);
    }
    p->call.input_count = count;
    p->call.outputs = descs + count;
    for (size_t i = 0; i < node->output_count; i++) {
        const tn_value *output = node->outputs[i];
        p->decides_shapes |= output && planner->request->program->roles[output->id].decides_shapes;
    }
    return TN_OK;
}

static bool inputs_are_known(const planned_node *p) {
    for (size_t i = 0; i < p->call.input_count; i++) {
        if (p->inputs[i] && !tn_is_known(p->inputs[i])) {
            return false;
        }
    }
    return true;
}

/* `largest` is the size of a result that is worth keeping in the plan. */
static bool should_compute_now(const planned_node *p, int64_t largest) {
    if (tn_has_data_dependent_shape(p->node)) {
        return false;
    }
    if ((p->node->op->flags & TN_OP_READS_SHAPES_ONLY) || tn_call_outputs_empty(&p->call)) {
        return true;
    }
    bool small = true;
    for (size_t i = 0; i < p->call.output_count; i++) {
        small &= tn_desc_count(&p->call.outputs[i]) <= largest;
    }
    return (small || p->decides_shapes) && tn_runs_early(p->node) && inputs_are_known(p);
}

static tn_status compute_now(tn_planner *planner, planned_node *p) {
    for (size_t i = 0; i < p->call.output_count; i++) {
        tn_tensor_desc *output = &p->call.outputs[i];
        if (p->node->outputs[i]) {
            output->data = tn_region_allocate(&planner->plan->region, 1, tn_desc_bytes(output));
            if (!output->data) {
                return TN_OUT_OF_MEMORY;
            }
            TN_TRY(define_value(planner, p->node->outputs[i], tn_planner_place(planner, output)));
        }
    }
    return tn_call_evaluate(&p->call, &planner->scratch);
}

static tn_status make_view_source_contiguous(tn_planner *planner, planned_node *p) {
    tn_placed **source = &p->inputs[0];
    if (p->decides_shapes && tn_is_known(*source)) {
        TN_TRY(tn_planner_make_contiguous_now(planner, source));
    } else {
        tn_tensor_desc wanted = (*source)->desc;
        tn_desc_set_contiguous(&wanted);
        bool on_device =
            planner->target->backend && tn_device_equal(wanted.device, planner->target->device);
        tn_target_place(planner->target, on_device, &wanted);
        TN_TRY(tn_planner_conform(planner, p->node, *source, &wanted, source));
    }
    p->call.inputs[0] = (*source)->desc;
    return TN_OK;
}

static tn_status plan_view(tn_planner *planner, planned_node *p, size_t index) {
    tn_tensor_desc *output = &p->call.outputs[index];
    if (tn_desc_count(output) == 0) {
        /* Nothing reads it, but kernels may do arithmetic on its address. */
        output->data = planner->plan;
        return define_value(planner, p->node->outputs[index], tn_planner_place(planner, output));
    }
    int64_t offset = 0;
    if (!p->node->op->view(&p->call, index, &offset)) {
        TN_TRY(make_view_source_contiguous(planner, p));
        p->node->op->view(&p->call, index, &offset);
    }
    offset *= (int64_t)tn_dtype_size(output->dtype);
    const tn_placed *source = p->inputs[0];
    tn_placed *view = tn_planner_place(planner, output);
    TN_TRY(define_value(planner, p->node->outputs[index], view));
    view->desc.device = source->desc.device;
    view->desc.stream = source->desc.stream;
    view->desc.data = source->buffer ? NULL : (char *)source->desc.data + offset;
    view->buffer = source->buffer;
    view->offset = source->offset + offset;
    return TN_OK;
}

/* Moves the call into the plan, puts its operands where the algorithm runs, and prepares it. */
static tn_status prepare_call(tn_planner *planner, const planned_node *p, tn_call *call,
                              const tn_algorithm *algorithm, bool on_device) {
    tn_region *region = &planner->plan->region;
    size_t inputs = call->input_count;
    call->region = region;
    call->inputs =
        tn_region_copy(region, call->inputs, inputs + call->output_count, sizeof *call->inputs);
    call->constants = tn_region_copy(region, call->constants, inputs, sizeof(tn_constant *));
    tn_plan_resource *resource = algorithm->release ? tn_planner_add_resource(planner) : NULL;
    if (!call->inputs || !call->constants || (algorithm->release && !resource)) {
        return TN_OUT_OF_MEMORY;
    }
    call->outputs = call->inputs + inputs;
    for (size_t i = 0; i < inputs + call->output_count; i++) {
        tn_tensor_desc *desc = &call->inputs[i];
        tn_target_place(planner->target,
                        on_device && !(i < inputs && tn_is_shape_input(p->node, i)), desc);
        if (i < inputs && p->inputs[i] && !tn_is_reachable(p->inputs[i], desc->device) &&
            !tn_desc_is_dense(desc)) {
            tn_desc_set_contiguous(desc);
            desc->data = NULL;
        }
    }
    tn_status status = tn_call_prepare(call, algorithm);
    if (resource) {
        resource->algorithm = algorithm;
        resource->state = call->state;
    }
    return status;
}

static tn_status add_step(tn_planner *planner, const planned_node *p, const tn_algorithm *algorithm,
                          bool on_device) {
    tn_call call = p->call;
    TN_TRY(prepare_call(planner, p, &call, algorithm, on_device));
    const tn_placed **operands = tn_region_allocate(
        &planner->scratch, call.input_count + call.output_count, sizeof(tn_placed *));
    if (!operands) {
        return TN_OUT_OF_MEMORY;
    }
    for (size_t i = 0; i < call.input_count; i++) {
        if (tn_call_has_input(&call, i)) {
            tn_placed *input = NULL;
            TN_TRY(tn_planner_conform(planner, p->node, p->inputs[i], &call.inputs[i], &input));
            call.inputs[i].data = input->desc.data;
            operands[i] = input;
        }
    }
    bool dynamic = tn_has_data_dependent_shape(p->node);
    for (size_t i = 0; i < call.output_count && !dynamic; i++) {
        if (p->node->outputs[i]) {
            tn_placed *output = tn_planner_allocate(planner, &call.outputs[i]);
            TN_TRY(define_value(planner, p->node->outputs[i], output));
            TN_TRY(tn_planner_extend_state(planner, &call, i, output));
            operands[call.input_count + i] = output;
        }
    }
    if (dynamic) {
        call.results = planner->plan->dynamic_outputs =
            tn_region_allocate(call.region, call.output_count, sizeof(tn_tensor *));
    }
    tn_draft *draft = tn_planner_add_draft(planner, &planner->steps, &call, algorithm, operands);
    if (!draft || (dynamic && !call.results)) {
        return TN_OUT_OF_MEMORY;
    }
    /* A loop's work differs from run to run, so it cannot be recorded. */
    draft->step.place = !on_device ? TN_STEP_HOST : dynamic ? TN_STEP_TRANSFER : TN_STEP_DEVICE;
    draft->workspace.on_device = on_device;
    draft->needed = dynamic;
    return TN_OK;
}

/* Takes the values that a fused node only shows out of its call. False if the run needs one. */
static bool hide_shown_values(const tn_planner *planner, planned_node *p) {
    const tn_node *node = p->node;
    p->call.output_count = node->parts[node->part_count - 1]->output_count;
    for (size_t i = p->call.output_count; i < node->output_count; i++) {
        if (planner->request->program->roles[node->outputs[i]->id].needed) {
            return false;
        }
    }
    return true;
}

/* Sets *use_parts instead if the node is a fused one that cannot run whole. */
static tn_status plan_whole_node(tn_planner *planner, planned_node *p, bool *use_parts) {
    const tn_op *op = p->node->op;
    bool fused = p->node->part_count > 0;
    *use_parts = fused && (!hide_shown_values(planner, p) || inputs_are_known(p) ||
                           (op->accepts && !op->accepts(&p->call)));
    if (*use_parts) {
        return TN_OK;
    }
    TN_TRY(tn_call_infer(&p->call));
    if (op->view) {
        for (size_t i = 0; i < p->call.output_count; i++) {
            TN_TRY(p->node->outputs[i] ? plan_view(planner, p, i) : TN_OK);
        }
        return TN_OK;
    }
    if (should_compute_now(p, TN_SMALL_VALUE)) {
        return compute_now(planner, p);
    }
    if (tn_has_body_on_device(p->node)) {
        return add_step(planner, p, op->algorithms, true);
    }
    const tn_backend *backend = planner->target->backend;
    tn_choice choice = {&p->call, NULL, backend ? backend->algorithms(op) : op->algorithms,
                        SIZE_MAX};
    const tn_algorithm *algorithm = NULL;
    TN_TRY(tn_choose_algorithm(planner->target, &choice, &algorithm));
    if (algorithm) {
        return add_step(planner, p, algorithm, backend != NULL);
    }
    *use_parts = fused;
    if (fused) {
        return TN_OK;
    }
    if (backend && should_compute_now(p, LARGEST_KEPT_FOR_DEVICE)) {
        return compute_now(planner, p);
    }
    TN_TRY(tn_call_select_for_host(&p->call, &algorithm));
    return add_step(planner, p, algorithm, false);
}

static bool is_on(const tn_planner *planner, const tn_mask *mask) {
    const tn_placed *token = planner->request->values[mask->token->id];
    return token && (!mask->is_flag || *(const uint8_t *)token->desc.data);
}

static tn_status skip_node(tn_planner *planner, const tn_node *node) {
    for (size_t i = 0; i < node->output_count; i++) {
        if (node->outputs[i]) {
            planner->request->values[node->outputs[i]->id] = NULL;
        }
    }
    return TN_OK;
}

static tn_status plan_node(tn_planner *planner, const tn_node *node) {
    planned_node p = {0};
    TN_TRY(begin_node(planner, node, &p));
    if (p.call.input_count == 0 && node->op->min_inputs > 0) {
        return skip_node(planner, node);
    }
    bool use_parts = false;
    tn_status status = plan_whole_node(planner, &p, &use_parts);
    if (status != TN_OK) {
        tn_call_prefix_error(&p.call);
        return status;
    }
    for (size_t i = 0; use_parts && i < node->part_count; i++) {
        TN_TRY(plan_node(planner, node->parts[i]));
    }
    return TN_OK;
}

static tn_status plan_import(tn_planner *planner, size_t index) {
    const tn_value *value = planner->request->segment->imports[index];
    const tn_tensor_desc *given = planner->request->outer[index];
    tn_plan *plan = planner->plan;
    tn_tensor_desc *kept = &plan->imports[index];

    *kept = *given;
    kept->data = NULL;
    plan->unaligned[index] = !tn_is_aligned(given);
    if (tn_is_absent(given)) {
        planner->request->values[value->id] = NULL;
        return TN_OK;
    }
    size_t bytes = tn_desc_bytes(given);
    if (bytes == 0) {
        tn_placed *empty = tn_planner_place(planner, given);
        TN_TRY(define_value(planner, value, empty));
        tn_target_place(planner->target, false, &empty->desc);
        empty->desc.data = plan;
        return TN_OK;
    }
    if (planner->request->program->roles[value->id].decides_shapes) {
        kept->data = tn_region_copy(&plan->region, given->data, 1, bytes);
        return define_value(planner, value, kept->data ? tn_planner_place(planner, kept) : NULL);
    }
    tn_placed *placed = tn_planner_allocate(planner, given);
    TN_TRY(define_value(planner, value, placed));
    placed->buffer->outer = index;
    placed->buffer->unaligned = plan->unaligned[index];
    return TN_OK;
}

static tn_status plan_export(tn_planner *planner, size_t index) {
    const tn_plan_request *request = planner->request;
    const tn_export *export = &request->segment->exports[index];
    tn_placed *source = NULL;
    TN_TRY(find_value(planner, export->value, &source));
    if (!source) {
        return TN_OK;
    }
    const tn_state *state = tn_state_of_result(request->states, export->result);
    if (state && tn_is_in_state(source, state)) {
        planner->plan->exports[index] = source->desc;
        planner->plan->in_state[index] = true;
        return TN_OK;
    }
    bool on_device = request->results_on_device && !state;
    bool keeps_layout = false;
    if (export->result == TN_NONE) {
        bool decides_shapes = request->program->roles[export->value->id].decides_shapes;
        on_device = planner->target->backend && !tn_is_host(source->desc.device) && !decides_shapes;
        keeps_layout = !decides_shapes && tn_desc_is_dense(&source->desc);
    }
    tn_tensor_desc *desc = &planner->plan->exports[index];
    *desc = source->desc;
    desc->data = NULL;
    if (!keeps_layout) {
        tn_desc_set_contiguous(desc);
    }
    tn_target_place(planner->target, on_device, desc);
    return tn_planner_export(planner, source, index);
}

/* A run's weights push the graph out of the caches. So the nodes to come are fetched while one is
 * planned, each a pointer further than the next. */
static void fetch_ahead(const tn_node *const *nodes, size_t count) {
    if (count < 5) {
        return;
    }
    __builtin_prefetch(nodes[4]);
    __builtin_prefetch(&nodes[4]->params);
    __builtin_prefetch(nodes[3]->inputs);
    __builtin_prefetch(nodes[3]->outputs);
    __builtin_prefetch(nodes[3]->params);
    for (size_t i = 0; i < nodes[2]->input_count; i++) {
        if (nodes[2]->inputs[i]) {
            __builtin_prefetch(&nodes[2]->inputs[i]->constant);
        }
    }
    for (size_t i = 0; i < nodes[1]->input_count; i++) {
        const tn_constant *constant = nodes[1]->inputs[i] ? nodes[1]->inputs[i]->constant : NULL;
        for (size_t at = 0; constant && at < sizeof *constant; at += TN_ALIGNMENT) {
            __builtin_prefetch((const char *)constant + at);
        }
    }
}

static tn_status plan_segment(tn_planner *planner) {
    const tn_segment *segment = planner->request->segment;
    tn_plan *plan = planner->plan;
    plan->results_on_device = planner->request->results_on_device;
    plan->imports = tn_region_allocate(&plan->region, segment->import_count, sizeof *plan->imports);
    plan->unaligned = tn_region_allocate(&plan->region, segment->import_count, sizeof(bool));
    plan->exports = tn_region_allocate(&plan->region, segment->export_count, sizeof *plan->exports);
    plan->in_state = tn_region_allocate(&plan->region, segment->export_count, sizeof(bool));
    if (!plan->imports || !plan->unaligned || !plan->exports || !plan->in_state) {
        return TN_OUT_OF_MEMORY;
    }
    for (size_t i = 0; i < segment->import_count; i++) {
        TN_TRY(plan_import(planner, i));
    }
    for (size_t i = 0; i < segment->node_count; i++) {
        const tn_node *node = segment->nodes[i];
        fetch_ahead(segment->nodes + i, segment->node_count - i);
        bool off = node->mask && !is_on(planner, node->mask);
        TN_TRY(off ? skip_node(planner, node) : plan_node(planner, node));
    }
    for (size_t i = 0; i < segment->export_count; i++) {
        TN_TRY(plan_export(planner, i));
    }
    return tn_planner_schedule(planner);
}

tn_status tn_plan_create(const tn_plan_request *request, tn_plan **plan) {
    tn_planner planner = {.request = request, .target = request->target};
    planner.plan = tn_allocate_zeroed(1, sizeof *planner.plan);
    if (!planner.plan) {
        return TN_OUT_OF_MEMORY;
    }
    tn_status status = plan_segment(&planner);
    tn_region_free(&planner.scratch);
    if (status != TN_OK) {
        tn_plan_destroy(planner.plan, request->target);
        return status;
    }
    *plan = planner.plan;
    return TN_OK;
}
