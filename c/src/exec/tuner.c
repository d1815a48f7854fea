/* Timing algorithms on scratch memory. */
#include "base/cpu.h"
#include "exec/choice.h"
#include "exec/program.h"
#include "exec/tuning_cache.h"

#include <string.h>

#define TRIALS 5
/* Launching and waiting costs as much as a small kernel, so a device's trial has several runs. */
#define RUNS_PER_DEVICE_TRIAL 8

static uint64_t hash_text(uint64_t hash, const char *text) {
    return tn_hash(hash, text, strlen(text) + 1);
}

static uint64_t hash_layouts(uint64_t hash, const tn_tensor_desc *descs, size_t count) {
    for (size_t i = 0; descs && i < count; i++) {
        size_t bytes = (size_t)descs[i].rank * sizeof(int64_t);
        hash = tn_hash(hash, (int32_t[]){descs[i].dtype, descs[i].rank}, 2 * sizeof(int32_t));
        hash = tn_hash(tn_hash(hash, descs[i].shape, bytes), descs[i].strides, bytes);
    }
    return hash;
}

/* A fused node has its parts' attributes. */
static uint64_t hash_node(uint64_t hash, const tn_node *node) {
    hash = hash_text(hash, node->op->name);
    for (size_t i = 0; i < node->attribute_count; i++) {
        const tn_attribute *attribute = &node->attributes[i];
        hash = hash_text(hash, attribute->name);
        if (attribute->type == TN_ATTRIBUTE_INT) {
            hash = tn_hash(hash, &attribute->value.i, sizeof(int64_t));
        } else if (attribute->type == TN_ATTRIBUTE_INTS) {
            hash = tn_hash(hash, attribute->value.ints, attribute->count * sizeof(int64_t));
        } else if (attribute->type == TN_ATTRIBUTE_STRING) {
            hash = hash_text(hash, attribute->value.s);
        }
    }
    for (size_t i = 0; i < node->part_count; i++) {
        hash = hash_node(hash, node->parts[i]);
    }
    return hash;
}

static uint64_t key_of(const tn_target *target, const tn_choice *choice) {
    const tn_call *call = choice->call;
    char device[TN_DEVICE_NAME_SIZE];
    tn_target_name(target, device);
    uint64_t settings[] = {tn_cpu_isa(), target->backend ? 0 : target->threads.count,
                           target->precision, choice->workspace_limit, 0};
    for (size_t i = 0; call->constants && i < call->input_count && i < 64; i++) {
        settings[4] |= (uint64_t)(call->constants[i] != NULL) << i;
    }
    uint64_t hash = tn_hash(hash_text(TN_HASH_START, device), settings, sizeof settings);
    hash = hash_layouts(hash_node(hash, call->node), call->inputs, call->input_count);
    return hash_layouts(hash, choice->outputs, call->output_count);
}

/* One algorithm with all that it needs. */
typedef struct trial {
    const tn_target *target;
    tn_region region;
    tn_eager eager;
    tn_tensor_desc *descs;
    /* Stand-ins for the weights, so that the forms which the losers pack do not stay. */
    tn_constant *constants;
    tn_tensor **memory; /* per operand, and then the workspace */
} trial;

static tn_status allocate_zeros(trial *t, size_t index, int64_t bytes, void **data) {
    static const uint8_t zero = 0;
    tn_tensor_desc like = {.device = TN_HOST, .dtype = TN_U8, .rank = 1, .shape = {bytes}};
    like.data = (void *)&zero;
    TN_TRY(tn_upload(&like, t->target->device, &t->memory[index]));
    *data = t->memory[index]->desc.data;
    return TN_OK;
}

static tn_status prepare_trial(trial *t, const tn_choice *choice, const tn_algorithm *algorithm) {
    tn_call call = *choice->call;
    size_t count = call.input_count + call.output_count;
    tn_constant **constants =
        tn_region_allocate(&t->region, call.input_count, sizeof(tn_constant *));
    if (!constants) {
        return TN_OUT_OF_MEMORY;
    }
    for (size_t i = 0; call.constants && i < call.input_count; i++) {
        constants[i] = call.constants[i];
        if (constants[i] && constants[i]->tensor) {
            tn_tensor_retain(constants[i]->tensor);
            tn_constant_init(&t->constants[i], constants[i]->tensor);
            constants[i] = &t->constants[i];
        }
    }
    call.constants = constants;
    TN_TRY(tn_eager_prepare(&t->eager, t->target, &call, choice->outputs, algorithm));
    const tn_tensor_desc *outputs = choice->outputs ? choice->outputs : t->eager.call.outputs;
    for (size_t i = 0; i < count; i++) {
        bool is_input = i < call.input_count;
        tn_tensor_desc *desc = &t->descs[i];
        *desc = is_input ? call.inputs[i] : outputs[i - call.input_count];
        if (is_input && constants[i]) {
            /* A model lays a weight out once, so that copy must not count. */
            *desc = t->eager.call.inputs[i];
            t->eager.staging[i] = SIZE_MAX;
        }
        if (desc->dtype != TN_DTYPE_UNDEFINED && !(is_input && tn_is_shape_input(call.node, i))) {
            int64_t low = 0;
            int64_t high = 0;
            tn_desc_span(desc, &low, &high);
            TN_TRY(allocate_zeros(t, i, high - low, &desc->data));
            desc->data = (char *)desc->data - low;
            desc->device = t->target->device;
        }
    }
    return TN_OK;
}

static tn_status time_trial(trial *t, uint64_t *best_ns) {
    size_t inputs = t->eager.call.input_count;
    void *workspace = NULL;
    TN_TRY(allocate_zeros(t, inputs + t->eager.call.output_count, (int64_t)t->eager.workspace_size,
                          &workspace));
    *best_ns = UINT64_MAX;
    for (int i = 0; i < TRIALS; i++) {
        uint64_t start = tn_now_ns();
        for (int run = 0; run < (t->target->backend ? RUNS_PER_DEVICE_TRIAL : 1); run++) {
            TN_TRY(tn_eager_run(&t->eager, t->target, t->descs, t->descs + inputs, workspace));
        }
        TN_TRY(tn_target_wait(t->target));
        uint64_t elapsed = tn_now_ns() - start;
        *best_ns = elapsed < *best_ns ? elapsed : *best_ns;
    }
    return TN_OK;
}

static tn_status time_algorithm(const tn_target *target, const tn_choice *choice,
                                const tn_algorithm *algorithm, uint64_t *best_ns) {
    size_t count = choice->call->input_count + choice->call->output_count;
    trial t = {.target = target};
    t.descs = tn_region_allocate(&t.region, count, sizeof *t.descs);
    t.constants = tn_region_allocate(&t.region, count + 1, sizeof *t.constants);
    t.memory = tn_region_allocate(&t.region, count + 1, sizeof(tn_tensor *));
    tn_status status = TN_OUT_OF_MEMORY;
    if (t.descs && t.constants && t.memory) {
        status = prepare_trial(&t, choice, algorithm);
        status = status == TN_OK ? time_trial(&t, best_ns) : status;
        /* Nothing may still be using the memory, even after a failure. */
        (void)tn_target_wait(target);
        tn_eager_free(&t.eager, target);
        for (size_t i = 0; i <= count; i++) {
            tn_tensor_release(t.memory[i]);
            if (t.constants[i].tensor) {
                tn_constant_destroy(&t.constants[i]);
            }
        }
    }
    tn_region_free(&t.region);
    return status;
}

tn_status tn_find_fastest(const tn_target *target, const tn_choice *choice,
                          const tn_algorithm *const *candidates, size_t count,
                          const tn_algorithm **fastest) {
    uint64_t key = key_of(target, choice);
    uint64_t winner = 0;
    bool known = tn_tuning_cache_find(target->tuning, key, &winner);
    for (size_t i = 0; known && i < count; i++) {
        if (hash_text(TN_HASH_START, candidates[i]->name) == winner) {
            *fastest = candidates[i];
            return TN_OK;
        }
    }
    uint64_t best_ns = UINT64_MAX;
    for (size_t i = 0; i < count; i++) {
        uint64_t ns = 0;
        TN_TRY(time_algorithm(target, choice, candidates[i], &ns));
        if (ns < best_ns) {
            best_ns = ns;
            *fastest = candidates[i];
        }
    }
    return tn_tuning_cache_add(target->tuning, key, hash_text(TN_HASH_START, (*fastest)->name));
}
