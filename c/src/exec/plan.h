/* A segment, prepared for one set of input shapes: a flat array of steps over two arenas. */
#ifndef TN_EXEC_PLAN_H
#define TN_EXEC_PLAN_H

#include "exec/state.h"

enum {
    TN_HOST_ARENA,
    TN_DEVICE_ARENA,
    TN_ARENA_COUNT
};

typedef enum tn_step_place {
    TN_STEP_HOST,
    TN_STEP_DEVICE,  /* touches only memory that stays put, so that it can be recorded */
    TN_STEP_TRANSFER /* queued on a device, but cannot be recorded, like a copy to the host */
} tn_step_place;

typedef struct tn_step {
    tn_status (*run)(const tn_call *call);
    tn_call call; /* for a copy, its node is the one that needs it, or null */
    const tn_algorithm *algorithm;
    tn_step_place place;
    bool is_copy;
    void *recording; /* of the device steps from this one on */
} tn_step;

/* A pointer that is set to an address plus an offset before the steps run. */
typedef struct tn_patch {
    void **pointer;
    tn_tensor_desc *operand; /* null for a workspace */
    size_t base;             /* an arena, or an index into the imports and then the exports */
    int64_t offset;
} tn_patch;

/* Something that a plan must free: an algorithm's state, or a tensor. */
typedef struct tn_plan_resource {
    struct tn_plan_resource *next;
    const tn_algorithm *algorithm;
    void *state;
    tn_tensor *tensor;
} tn_plan_resource;

typedef struct tn_plan {
    tn_region region;
    tn_plan_resource *resources;

    /* What it was made for. Data is kept of the imports that decide shapes. */
    tn_tensor_desc *imports;
    bool *unaligned;
    bool results_on_device;

    tn_tensor_desc *exports; /* dense, and with no data; results are contiguous */
    bool *in_state;          /* per export: a step extends the state that it is carried to */
    tn_step *steps;
    size_t step_count;
    tn_tensor **dynamic_outputs; /* the call.results of a last node with data-dependent shapes */

    size_t arena_bytes[TN_ARENA_COUNT];
    void *arenas[TN_ARENA_COUNT]; /* the addresses that the steps now point into */
    tn_patch *arena_patches;
    size_t arena_patch_count;
    tn_patch *outer_patches;
    size_t outer_patch_count;
} tn_plan;

typedef struct tn_placed tn_placed;

typedef struct tn_plan_request {
    const tn_target *target;
    const tn_program *program;
    const tn_segment *segment;
    /* One per import, and then one per export, which planning does not read. Imports that decide
     * shapes are contiguous and on the host. */
    const tn_tensor_desc **outer;
    bool results_on_device;
    tn_placed **values; /* scratch, with an entry per value of the graph; null is absent */
    const tn_states *states;
} tn_plan_request;

tn_status tn_plan_create(const tn_plan_request *request, tn_plan **plan);
bool tn_plan_matches(const tn_plan *plan, const tn_plan_request *request);
void tn_plan_destroy(tn_plan *plan, const tn_target *target);

/* Points the steps at the arenas, and at the imports and exports in `outer`. */
void tn_plan_bind(tn_plan *plan, const tn_target *target, void *const *arenas,
                  const tn_tensor_desc *const *outer);

/* A value under a mask that is off has a zeroed descriptor. */
static inline bool tn_is_absent(const tn_tensor_desc *desc) {
    return desc->dtype == TN_DTYPE_UNDEFINED;
}

/* Whether the devices, types, shapes and strides are all equal. */
bool tn_same_layout(const tn_tensor_desc *a, const tn_tensor_desc *b);

static inline bool tn_is_aligned(const tn_tensor_desc *desc) {
    return ((uintptr_t)desc->data & (tn_dtype_size(desc->dtype) - 1)) == 0;
}

#endif
