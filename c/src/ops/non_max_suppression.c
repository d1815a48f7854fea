/* NonMaxSuppression. Each class of each sample is a task. It ranks only as many of its boxes as it
 * is likely to need, and more if those run out. */
#include "kernels/ranking.h"
#include "ops/checks.h"
#include "ops/packed_weights.h"
#include "ops/staged.h"

enum {
    BOXES,
    SCORES,
    MOST_BOXES,
    IOU_THRESHOLD,
    SCORE_THRESHOLD
};

enum {
    GRAIN = 2048,
    GROUP = 8 /* the kept boxes that a candidate is compared with at once */
};

static tn_status parse(const tn_node *node, void *params) {
    return tn_read_bounded(node, "center_point_box", 0, 0, 1, params);
}

static tn_status infer_types(tn_call *call) {
    for (size_t i = 0; i < call->input_count; i++) {
        TN_TRY(tn_require_type(call, i, i == MOST_BOXES ? TN_INDEX_TYPES : TN_TYPE(TN_F32)));
    }
    call->outputs[0].dtype = TN_I64;
    return TN_OK;
}

static tn_status infer_shapes(tn_call *call) {
    const tn_tensor_desc *boxes = &call->inputs[BOXES];
    TN_TRY(tn_require_shape("boxes", boxes,
                            &(tn_tensor_desc){.rank = 3, .shape = {TN_UNKNOWN, TN_UNKNOWN, 4}}));
    TN_TRY(tn_require_shape(
        "scores", &call->inputs[SCORES],
        &(tn_tensor_desc){.rank = 3, .shape = {boxes->shape[0], TN_UNKNOWN, boxes->shape[1]}}));
    for (size_t i = MOST_BOXES; i < call->input_count; i++) {
        /* An empty one counts as omitted. */
        if (tn_known_extent(&call->inputs[i], 0, call->inputs[i].rank) != 0) {
            TN_TRY(tn_require_scalar(call, i));
        }
    }
    TN_TRY(tn_set_rank(&call->outputs[0], 2));
    call->outputs[0].shape[1] = 3;
    return TN_OK;
}

/* A group of boxes, side by side. Unused places hold zeros, which overlap nothing. */
typedef struct box_group {
    float low[2][GROUP];
    float high[2][GROUP];
    float area[GROUP];
} box_group;

typedef struct suppression {
    int64_t tasks;
    int64_t boxes;
    size_t results_offset; /* per task, how many boxes it kept and then which */
    tn_per_thread scores;
    tn_per_thread candidates;
    tn_per_thread ranking;
    tn_per_thread kept;
} suppression;

typedef struct job {
    const tn_call *call;
    int64_t most;
    float iou_threshold;
    const float *score_threshold; /* or null */
} job;

static tn_status prepare(tn_call *call) {
    suppression *state = call->state;
    const tn_tensor_desc *scores = &call->inputs[SCORES];
    int64_t boxes = state->boxes = scores->shape[2];
    state->tasks = boxes ? tn_desc_extent(scores, 0, 2) : 0;
    if (state->tasks == 0) {
        return TN_OK;
    }
    state->results_offset =
        tn_reserve_bytes(call, (size_t)(state->tasks * (boxes + 1)) * sizeof(int64_t));
    state->scores = tn_reserve_per_thread(call, boxes, sizeof(float));
    state->candidates = tn_reserve_per_thread(call, boxes, sizeof(int64_t));
    state->ranking = tn_reserve_per_thread(call, tn_ranking_room(boxes), sizeof(tn_ranked));
    state->kept = tn_reserve_per_thread(call, tn_ceil_div(boxes, GROUP), sizeof(box_group));
    return TN_OK;
}

static int64_t *results_of(const tn_call *call, int64_t task) {
    const suppression *state = call->state;
    return (int64_t *)((char *)call->workspace + state->results_offset) + task * (state->boxes + 1);
}

typedef struct box {
    float low[2];
    float high[2];
    float area;
} box;

static inline float smaller(float a, float b) {
    return a < b ? a : b;
}

static inline float larger(float a, float b) {
    return a > b ? a : b;
}

static box read_box(const float *given, bool centered) {
    box b = {.area = 1};
    for (int i = 0; i < 2; i++) {
        b.low[i] = centered ? given[i] - given[2 + i] / 2 : smaller(given[i], given[2 + i]);
        b.high[i] = centered ? given[i] + given[2 + i] / 2 : larger(given[i], given[2 + i]);
        b.area *= b.high[i] - b.low[i];
    }
    return b;
}

static bool overlaps(box b, const box_group *group, float threshold) {
    int found = 0;
#pragma GCC unroll 1
    for (int i = 0; i < GROUP; i++) {
        float height = smaller(b.high[0], group->high[0][i]) - larger(b.low[0], group->low[0][i]);
        float width = smaller(b.high[1], group->high[1][i]) - larger(b.low[1], group->low[1][i]);
        float shared = height * width;
        found |=
            (height > 0) & (width > 0) & (shared / (b.area + group->area[i] - shared) > threshold);
    }
    return found != 0;
}

/* Adds a box to the `count` in `kept`, unless one of those suppresses it. */
static bool try_to_keep(box b, box_group *kept, int64_t count, float threshold) {
    for (int64_t done = 0; done < count; done += GROUP) {
        if (overlaps(b, &kept[done / GROUP], threshold)) {
            return false;
        }
    }
    box_group *last = &kept[count / GROUP];
    if (count % GROUP == 0) {
        *last = (box_group){0};
    }
    for (int i = 0; i < 2; i++) {
        last->low[i][count % GROUP] = b.low[i];
        last->high[i][count % GROUP] = b.high[i];
    }
    last->area[count % GROUP] = b.area;
    return true;
}

static void suppress(const job *given, int64_t task, size_t thread) {
    const tn_call *call = given->call;
    const suppression *state = call->state;
    const float *all_scores = (const float *)call->inputs[SCORES].data + task * state->boxes;
    const float *boxes = (const float *)call->inputs[BOXES].data +
                         task / call->inputs[SCORES].shape[1] * state->boxes * 4;
    float *scores = tn_per_thread_data(call, state->scores, thread);
    int64_t *candidates = tn_per_thread_data(call, state->candidates, thread);
    box_group *kept = tn_per_thread_data(call, state->kept, thread);
    bool all = !given->score_threshold;
    float threshold = all ? 0 : *given->score_threshold;
    int64_t length = 0;
    for (int64_t i = 0; i < state->boxes; i++) {
        float score = scores[length] = all_scores[i];
        candidates[length] = i;
        length += all | (score > threshold);
    }
    int64_t *results = results_of(call, task);
    int64_t count = 0;
    for (int64_t seen = 0; seen < length && count < given->most;) {
        tn_ranking ranking = {TN_F32, length, 1, tn_min(length, 2 * given->most + 4 * seen), false};
        const tn_ranked *best =
            tn_rank(&ranking, scores, tn_per_thread_data(call, state->ranking, thread));
        for (; seen < ranking.count && count < given->most; seen++) {
            int64_t index = candidates[best[seen].index];
            box b = read_box(boxes + 4 * index, *(const int64_t *)call->params != 0);
            if (try_to_keep(b, kept, count, given->iou_threshold)) {
                results[++count] = index;
            }
        }
    }
    results[0] = count;
}

static void suppress_tasks(void *argument, int64_t begin, int64_t end, size_t thread) {
    for (int64_t task = begin; task < end; task++) {
        suppress(argument, task, thread);
    }
}

static bool has_value(const tn_call *call, size_t input) {
    return tn_call_has_input(call, input) && tn_desc_count(&call->inputs[input]) > 0;
}

static tn_status run(const tn_call *call) {
    const suppression *state = call->state;
    const tn_tensor_desc *inputs = call->inputs;
    job given = {call,
                 has_value(call, MOST_BOXES)
                     ? tn_min(tn_read_index(&inputs[MOST_BOXES], 0), state->boxes)
                     : 0,
                 has_value(call, IOU_THRESHOLD) ? *(const float *)inputs[IOU_THRESHOLD].data : 0,
                 has_value(call, SCORE_THRESHOLD) ? inputs[SCORE_THRESHOLD].data : NULL};
    if (!(given.iou_threshold >= 0 && given.iou_threshold <= 1)) {
        return TN_FAIL(TN_INVALID_ARGUMENT, "iou_threshold is %g; expected 0 to 1",
                       given.iou_threshold);
    }
    tn_parallel_ranges(call->threads, state->tasks, tn_ceil_div(GRAIN, state->boxes + 1),
                       suppress_tasks, &given);
    int64_t total = 0;
    for (int64_t task = 0; task < state->tasks; task++) {
        total += results_of(call, task)[0];
    }
    TN_TRY(tn_tensor_resize(call->results[0], 2, (int64_t[]){total, 3}));
    int64_t *y = call->results[0]->desc.data;
    for (int64_t task = 0; task < state->tasks; task++) {
        const int64_t *results = results_of(call, task);
        for (int64_t i = 1; i <= results[0]; i++) {
            *y++ = task / inputs[SCORES].shape[1];
            *y++ = task % inputs[SCORES].shape[1];
            *y++ = results[i];
        }
    }
    return TN_OK;
}

static const tn_algorithm algorithms[] = {
    {.name = "greedy",
     .flags = TN_ALGORITHM_NAIVE,
     .state_size = sizeof(suppression),
     .prepare = prepare,
     .run = run},
    {0},
};

static const tn_attribute_spec attributes[] = {
    {"center_point_box", TN_ATTRIBUTE_INT, false, 0, 0},
    {0},
};

const tn_op tn_non_max_suppression_ops[] = {
    {.name = "NonMaxSuppression",
     .first_opset = 10,
     .flags = TN_OP_DATA_DEPENDENT_SHAPE,
     .min_inputs = 2,
     .max_inputs = 5,
     .attributes = attributes,
     .params_size = sizeof(int64_t),
     .parse = parse,
     .infer_types = infer_types,
     .infer_shapes = infer_shapes,
     .algorithms = algorithms},
    {0},
};
