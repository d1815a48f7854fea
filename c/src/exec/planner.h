/* What the stages of planning share. planner.c turns nodes into draft steps, conform.c adds the
 * copies that they need, and schedule.c gives them memory and finishes the plan. */
#ifndef TN_EXEC_PLANNER_H
#define TN_EXEC_PLANNER_H

#include "exec/plan.h"

/* Values of up to this many elements are computed while planning, if their inputs are known. */
#define TN_SMALL_VALUE 1024

/* Memory that one step writes, or that comes from outside the segment. */
typedef struct tn_buffer {
    size_t bytes;
    bool on_device;
    bool unaligned;
    size_t outer; /* an index into tn_plan_request.outer, or TN_NONE if it is in an arena */
    const tn_state *state; /* if it is that import's memory, which a step extends */
    const struct tn_draft *last_use;
    bool live;
    size_t offset;
} tn_buffer;

/* Where a value's elements are. */
struct tn_placed {
    tn_tensor_desc desc;
    tn_buffer *buffer;     /* null if desc.data holds the elements already */
    int64_t offset;        /* in bytes, within the buffer */
    tn_constant *constant; /* if it is a whole weight, as it was given */
    tn_placed *next_form;  /* the same elements in another layout, or on another device */
};

typedef struct tn_draft {
    tn_step step;
    const tn_placed **operands; /* the inputs and then the outputs; null where there is none */
    tn_buffer workspace;
    bool needed;
} tn_draft;

typedef struct tn_draft_list {
    tn_draft **items;
    size_t count;
} tn_draft_list;

typedef struct tn_planner {
    const tn_plan_request *request;
    const tn_target *target;
    tn_plan *plan;
    tn_region scratch;
    /* Copies of imports to the device go first, so that they do not cut a recording in two. */
    tn_draft_list uploads;
    tn_draft_list steps;
} tn_planner;

static inline bool tn_is_known(const tn_placed *placed) {
    return !placed->buffer && tn_is_host(placed->desc.device);
}

/* These return null if there is no memory. The first takes `desc` as it is, with no buffer; the
 * second gives its dense layout a new buffer. */
tn_placed *tn_planner_place(tn_planner *planner, const tn_tensor_desc *desc);
tn_placed *tn_planner_allocate(tn_planner *planner, const tn_tensor_desc *desc);
tn_plan_resource *tn_planner_add_resource(tn_planner *planner);
tn_draft *tn_planner_add_draft(tn_planner *planner, tn_draft_list *list, const tn_call *call,
                               const tn_algorithm *algorithm, const tn_placed **operands);

/* Whether a step on `device` can read the elements where they are. */
bool tn_is_reachable(const tn_placed *placed, tn_device device);

/* Gives `source` with the device and strides of `wanted`, which are dense unless the source
 * already has them. `node` is who asks. */
tn_status tn_planner_conform(tn_planner *planner, const tn_node *node, tn_placed *source,
                             const tn_tensor_desc *wanted, tn_placed **result);

/* For a known value: gives it contiguous, and still known. */
tn_status tn_planner_make_contiguous_now(tn_planner *planner, tn_placed **placed);

/* Has the segment leave `source` in export `index`. */
tn_status tn_planner_export(tn_planner *planner, tn_placed *source, size_t index);

/* For a step's new output: moves it into the state that it extends, if it can be written there. */
tn_status tn_planner_extend_state(tn_planner *planner, const tn_call *call, size_t output,
                                  tn_placed *placed);

/* Whether these elements are the state's next value, and already in its memory. */
bool tn_is_in_state(const tn_placed *placed, const tn_state *state);

tn_status tn_planner_schedule(tn_planner *planner);

#endif
