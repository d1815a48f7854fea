#include "exec/eager.h"

#include "base/checked.h"
#include "exec/program.h"
#include "graph/evaluate.h"
#include "tensor/relayout.h"

/* What GPU libraries want of a workspace. */
#define WORKSPACE_ALIGNMENT 256

static size_t reserve(tn_eager *eager, size_t bytes) {
    size_t offset = eager->workspace_size;
    eager->workspace_size += (size_t)tn_round_up((int64_t)bytes, WORKSPACE_ALIGNMENT);
    return offset;
}

tn_status tn_eager_prepare(tn_eager *eager, const tn_target *target, const tn_call *given,
                           const tn_tensor_desc *outputs, const tn_algorithm *algorithm) {
    tn_call *call = &eager->call;
    size_t inputs = given->input_count;
    size_t count = inputs + given->output_count;
    tn_tensor_desc *descs = tn_region_allocate(&eager->region, count, sizeof *descs);
    eager->staging = tn_region_allocate(&eager->region, count, sizeof(size_t));
    if (!descs || !eager->staging) {
        return TN_OUT_OF_MEMORY;
    }
    for (size_t i = 0; i < count; i++) {
        descs[i] = i < inputs ? given->inputs[i] : given->outputs[i - inputs];
        tn_target_place(target,
                        target->backend && !(i < inputs && tn_is_shape_input(given->node, i)),
                        &descs[i]);
        eager->staging[i] = SIZE_MAX;
    }
    eager->algorithm = algorithm;
    *call = *given;
    call->inputs = descs;
    call->outputs = descs + inputs;
    call->region = &eager->region;
    if (tn_call_outputs_empty(call)) {
        return TN_OK;
    }
    TN_TRY(tn_call_prepare(call, algorithm));
    reserve(eager, call->workspace_size);
    for (size_t i = 0; i < count && (i < inputs || outputs); i++) {
        const tn_tensor_desc *theirs = i < inputs ? &given->inputs[i] : &outputs[i - inputs];
        if (descs[i].dtype != TN_DTYPE_UNDEFINED && !tn_desc_same_strides(&descs[i], theirs)) {
            eager->staging[i] = reserve(eager, tn_desc_bytes(&descs[i]));
        }
    }
    reserve(eager, eager->workspace_size > 0 ? WORKSPACE_ALIGNMENT : 0);
    return TN_OK;
}

static tn_status copy(const tn_target *target, tn_tensor_desc destination, tn_tensor_desc source) {
    if (tn_is_host(destination.device)) {
        tn_relayout(&target->threads, &destination, &source);
        return TN_OK;
    }
    destination.stream = source.stream = target->stream;
    return tn_device_copy(&destination, &source, &source);
}

tn_status tn_eager_run(tn_eager *eager, const tn_target *target, const tn_tensor_desc *inputs,
                       const tn_tensor_desc *outputs, void *workspace) {
    tn_call *call = &eager->call;
    if (tn_call_outputs_empty(call)) {
        return TN_OK;
    }
    char *room = workspace;
    if (eager->workspace_size > 0) {
        room += -(uintptr_t)room & (WORKSPACE_ALIGNMENT - 1);
    }
    call->workspace = room;
    for (size_t i = 0; i < call->input_count; i++) {
        bool staged = eager->staging[i] != SIZE_MAX;
        call->inputs[i].data = staged ? room + eager->staging[i] : inputs[i].data;
        TN_TRY(staged ? copy(target, call->inputs[i], inputs[i]) : TN_OK);
    }
    const size_t *staging = eager->staging + call->input_count;
    for (size_t i = 0; i < call->output_count; i++) {
        call->outputs[i].data = staging[i] != SIZE_MAX ? room + staging[i] : outputs[i].data;
    }
    TN_TRY(eager->algorithm->run(call));
    for (size_t i = 0; i < call->output_count; i++) {
        TN_TRY(staging[i] != SIZE_MAX ? copy(target, outputs[i], call->outputs[i]) : TN_OK);
    }
    return TN_OK;
}

void tn_eager_free(tn_eager *eager, const tn_target *target) {
    if (eager->call.state && eager->algorithm->release) {
        eager->algorithm->release(eager->call.state, target->session);
    }
    tn_region_free(&eager->region);
    *eager = (tn_eager){0};
}
