/* Getting a value into the layout, and onto the device, where it is needed. */
#include "exec/planner.h"

#include "tensor/relayout.h"

static tn_status run_relayout(const tn_call *call) {
    tn_relayout(call->threads, &call->outputs[0], &call->inputs[0]);
    return TN_OK;
}

/* The state of a copy is the target. */
static tn_status run_device_copy(const tn_call *call) {
    const tn_target *target = call->state;
    const tn_tensor_desc *destination = &call->outputs[0];
    const tn_tensor_desc *source = &call->inputs[0];
    if (!target->backend) {
        return tn_copy_and_wait(destination, source);
    }
    tn_tensor_desc queue =
        tn_device_equal(source->device, target->device) && source->stream == target->stream
            ? *source
            : *destination;
    return tn_is_host(queue.device) ? tn_copy_and_wait(destination, source)
                                    : tn_device_copy(destination, source, &queue);
}

static const tn_algorithm relayout = {.name = "relayout", .run = run_relayout};
static const tn_algorithm device_copy = {.name = "device copy", .run = run_device_copy};

tn_status tn_copy_and_wait(const tn_tensor_desc *destination, const tn_tensor_desc *source) {
    const tn_tensor_desc *queue = tn_is_host(destination->device) ? source : destination;
    tn_device device = queue->device;
    const tn_driver *driver = NULL;
    TN_TRY(tn_device_open(&device, &driver));
    TN_TRY(tn_device_copy(destination, source, queue));
    return driver->functions->sync_stream(driver->self, queue->stream);
}

static bool is_outer(const tn_placed *placed) {
    return placed->buffer && placed->buffer->outer != TN_NONE;
}

static tn_status add_copy(tn_planner *planner, const tn_node *node, const tn_placed *source,
                          const tn_placed *destination) {
    tn_tensor_desc *descs = tn_region_allocate(&planner->plan->region, 2, sizeof *descs);
    const tn_placed **operands = tn_region_allocate(&planner->scratch, 2, sizeof(tn_placed *));
    if (!descs || !operands) {
        return TN_OUT_OF_MEMORY;
    }
    descs[0] = source->desc;
    descs[1] = destination->desc;
    operands[0] = source;
    operands[1] = destination;
    tn_call call = {.node = node,
                    .inputs = descs,
                    .input_count = 1,
                    .outputs = descs + 1,
                    .output_count = 1,
                    .threads = &planner->target->threads,
                    .state = (void *)planner->target};
    bool to_host = tn_is_host(destination->desc.device);
    bool within_host = to_host && tn_is_host(source->desc.device);
    bool is_upload = !to_host && source->buffer &&
                     source->buffer->outer < planner->request->segment->import_count;
    tn_draft *draft = tn_planner_add_draft(planner, is_upload ? &planner->uploads : &planner->steps,
                                           &call, within_host ? &relayout : &device_copy, operands);
    if (!draft) {
        return TN_OUT_OF_MEMORY;
    }
    draft->step.is_copy = true;
    if (!within_host) {
        bool stays_put = tn_device_equal(source->desc.device, destination->desc.device) &&
                         !is_outer(source) && !is_outer(destination);
        draft->step.place = stays_put ? TN_STEP_DEVICE : TN_STEP_TRANSFER;
    }
    return TN_OK;
}

typedef struct layout_change {
    const tn_tensor_desc *source;
    const tn_tensor_desc *wanted;
} layout_change;

static void fill_layout(void *data, const void *argument) {
    const layout_change *change = argument;
    tn_tensor_desc destination = *change->wanted;
    destination.device = TN_HOST;
    destination.data = data;
    tn_relayout(NULL, &destination, change->source);
}

/* Gives known elements another layout or device at once, so that no step is needed. */
static tn_status conform_now(tn_planner *planner, const tn_placed *source, tn_tensor_desc *wanted) {
    layout_change change = {&source->desc, wanted};
    size_t bytes = tn_desc_bytes(wanted);
    if (source->constant) {
        tn_packing packing = {"strides", wanted->device, {0}, bytes, fill_layout, &change};
        for (int axis = 0; axis < wanted->rank; axis++) {
            packing.key[axis] = wanted->shape[axis] == 1 ? 0 : wanted->strides[axis];
        }
        return tn_constant_pack(source->constant, &packing, (const void **)&wanted->data);
    }
    bool on_host = tn_is_host(wanted->device);
    void *data = tn_region_allocate(on_host ? &planner->plan->region : &planner->scratch, 1, bytes);
    if (!data) {
        return TN_OUT_OF_MEMORY;
    }
    fill_layout(data, &change);
    wanted->data = data;
    if (!on_host) {
        tn_plan_resource *resource = tn_planner_add_resource(planner);
        if (!resource) {
            return TN_OUT_OF_MEMORY;
        }
        tn_tensor_desc flat;
        TN_TRY(tn_tensor_desc_init(&flat, TN_U8, 1, &(int64_t){(int64_t)bytes}, data));
        TN_TRY(tn_upload(&flat, wanted->device, &resource->tensor));
        wanted->data = resource->tensor->desc.data;
    }
    return TN_OK;
}

tn_status tn_planner_make_contiguous_now(tn_planner *planner, tn_placed **placed) {
    if (tn_desc_is_contiguous(&(*placed)->desc)) {
        return TN_OK;
    }
    tn_placed *copy = tn_planner_place(planner, &(*placed)->desc);
    if (!copy) {
        return TN_OUT_OF_MEMORY;
    }
    tn_desc_set_contiguous(&copy->desc);
    TN_TRY(conform_now(planner, *placed, &copy->desc));
    *placed = copy;
    return TN_OK;
}

bool tn_is_reachable(const tn_placed *placed, tn_device device) {
    if (!tn_device_equal(placed->desc.device, device)) {
        return false;
    }
    /* Device steps are recorded with their addresses, which the caller's memory does not keep. */
    return !is_outer(placed) || (tn_is_host(device) && !placed->buffer->unaligned);
}

/* A transfer between devices moves one block of bytes if both sides have the same dense layout.
 * This gives the source in a form from which `wanted` takes one such transfer or one local copy. */
static tn_status stage(tn_planner *planner, const tn_node *node, tn_placed *source,
                       const tn_tensor_desc *wanted, tn_placed **staged) {
    const tn_target *target = planner->target;
    tn_device from = source->desc.device;
    *staged = source;
    if (tn_device_equal(from, wanted->device) || tn_desc_same_strides(&source->desc, wanted) ||
        (!tn_is_host(from) && !tn_device_equal(from, target->device))) {
        return TN_OK;
    }
    /* Layouts change on the device where they can, since it is the faster of the two. */
    bool upload_first = tn_is_host(from) && tn_desc_is_dense(&source->desc);
    tn_tensor_desc between = upload_first ? source->desc : *wanted;
    tn_target_place(target, upload_first || !tn_is_host(from), &between);
    return tn_planner_conform(planner, node, source, &between, staged);
}

tn_status tn_planner_conform(tn_planner *planner, const tn_node *node, tn_placed *source,
                             const tn_tensor_desc *wanted, tn_placed **result) {
    for (*result = source; *result; *result = (*result)->next_form) {
        if (tn_is_reachable(*result, wanted->device) &&
            tn_desc_same_strides(&(*result)->desc, wanted)) {
            return TN_OK;
        }
    }
    int64_t count = tn_desc_count(wanted);
    bool now = count == 0 || (tn_is_known(source) && (source->constant || count <= TN_SMALL_VALUE ||
                                                      !tn_is_host(wanted->device)));
    tn_placed *copy =
        now ? tn_planner_place(planner, wanted) : tn_planner_allocate(planner, wanted);
    if (!copy) {
        return TN_OUT_OF_MEMORY;
    }
    if (!now) {
        tn_placed *staged = NULL;
        TN_TRY(stage(planner, node, source, wanted, &staged));
        TN_TRY(add_copy(planner, node, staged, copy));
    } else if (count > 0) {
        TN_TRY(conform_now(planner, source, &copy->desc));
    }
    copy->next_form = source->next_form;
    source->next_form = copy;
    *result = copy;
    return TN_OK;
}

tn_status tn_planner_export(tn_planner *planner, tn_placed *source, size_t index) {
    const tn_tensor_desc *desc = &planner->plan->exports[index];
    size_t outer = planner->request->segment->import_count + index;
    tn_buffer *buffer = source->buffer;
    if (tn_desc_count(desc) == 0) {
        return TN_OK;
    }
    if (buffer && buffer->outer == TN_NONE && !buffer->on_device && tn_is_host(desc->device) &&
        buffer->bytes == tn_desc_bytes(desc) && tn_desc_same_strides(&source->desc, desc)) {
        /* Its step writes it in place. */
        buffer->outer = outer;
        return TN_OK;
    }
    tn_placed *destination = tn_planner_allocate(planner, desc);
    if (!destination) {
        return TN_OUT_OF_MEMORY;
    }
    destination->buffer->outer = outer;
    TN_TRY(stage(planner, NULL, source, desc, &source));
    return add_copy(planner, NULL, source, destination);
}
