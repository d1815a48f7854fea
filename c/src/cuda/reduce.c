#include "ops/reduce.h"

#include "cuda/algorithms.h"

/* ReduceLogSumExp is not here: it needs two passes. */
static const struct {
    const char *start;
    const char *term;
    const char *combine;
    const char *finish;
} reductions[] = {
    [TN_REDUCE_SUM] = {"0", "x", "a + b", "a"},
    [TN_REDUCE_MEAN] = {"0", "x", "a + b", "a / count"},
    [TN_REDUCE_MAX] = {"-INFINITY", "x", "maximum(a, b)", "a"},
    [TN_REDUCE_MIN] = {"INFINITY", "x", "minimum(a, b)", "a"},
    [TN_REDUCE_PROD] = {"1", "x", "a * b", "a"},
    [TN_REDUCE_L1] = {"0", "fabs(x)", "a + b", "a"},
    [TN_REDUCE_L2] = {"0", "x * x", "a + b", "sqrt(a)"},
    [TN_REDUCE_SUM_SQUARE] = {"0", "x * x", "a + b", "a"},
    [TN_REDUCE_LOG_SUM] = {"0", "x", "a + b", "log(a)"},
};

enum {
    /* A float32 sum drifts once a thread adds up more terms than this. */
    MOST_SINGLE_TERMS = 1024,
    THREADS_PER_MULTIPROCESSOR = 1024
};

static bool usable(const tn_call *call) {
    const tn_reduce_params *params = call->params;
    return (size_t)params->reduction < sizeof reductions / sizeof *reductions &&
           tn_dtype_is_float(call->inputs[0].dtype) && tn_desc_count(&call->inputs[0]) > 0;
}

/* The output with the input's rank. */
static tn_tensor_desc spread_output(const tn_call *call, unsigned mask) {
    const tn_tensor_desc *y = &call->outputs[0];
    tn_tensor_desc spread = *y;
    bool keeps_axes = y->rank == call->inputs[0].rank;
    spread.rank = call->inputs[0].rank;
    for (int axis = 0, kept = 0; axis < spread.rank && !keeps_axes; axis++) {
        spread.strides[axis] = mask >> axis & 1 ? 0 : y->strides[kept++];
    }
    return spread;
}

static void choose_team(const tn_cuda_device *device, tn_cuda_reduce_arguments *arguments) {
    bool along_rows = arguments->along.strides[0] == 1 || arguments->kept.count == 1;
    int64_t threads = (int64_t)device->multiprocessors * THREADS_PER_MULTIPROCESSOR;
    int most = along_rows ? TN_CUDA_BLOCK : TN_CUDA_BLOCK / 8;
    int team = 1;
    while (team < most && (int64_t)2 * team <= arguments->reduced.count &&
           (arguments->kept.count * team < threads || (along_rows && team < 32))) {
        team *= 2;
    }
    arguments->team = team;
    arguments->team_stride = along_rows ? 1 : TN_CUDA_BLOCK / team;
}

static tn_status run(const tn_call *call) {
    const tn_cuda_queue *queue = tn_cuda_queue_of(call);
    const tn_tensor_desc *x = &call->inputs[0];
    unsigned mask = 0;
    TN_TRY(tn_reduce_axes(call, &mask));
    tn_cuda_reduce_arguments arguments = {0};
    tn_cuda_walk_tensors(&(tn_cuda_walk){&arguments.kept, arguments.operands, 2},
                         (tn_tensor_desc[]){spread_output(call, mask), *x}, x, ~mask, 1);
    tn_cuda_walk_tensors(&(tn_cuda_walk){&arguments.reduced, &arguments.along, 1}, x, x, mask, 1);
    choose_team(queue->device, &arguments);

    tn_reduction reduction = ((const tn_reduce_params *)call->params)->reduction;
    bool is_long = arguments.reduced.count / arguments.team > MOST_SINGLE_TERMS;
    tn_cuda_source source;
    tn_cuda_source_begin(&source);
    tn_cuda_define_text(&source, "TYPE", tn_dtype_name(x->dtype));
    tn_cuda_define_text(&source, "NUMBER", is_long || x->dtype == TN_F64 ? "f64" : "f32");
    tn_cuda_define(&source, "KEPT_RANK", arguments.kept.rank);
    tn_cuda_define(&source, "REDUCED_RANK", arguments.reduced.rank);
    tn_cuda_define_text(&source, "START", reductions[reduction].start);
    tn_cuda_define_text(&source, "TERM", reductions[reduction].term);
    tn_cuda_define_text(&source, "COMBINE", reductions[reduction].combine);
    tn_cuda_define_text(&source, "FINISH", reductions[reduction].finish);
    return tn_cuda_launch(queue, &source, "reduce.cu",
                          tn_cuda_grid_for(arguments.kept.count * arguments.team), &arguments);
}

const tn_algorithm tn_cuda_reduce_algorithms[] = {
    {.name = "teams", .flags = TN_ALGORITHM_STRIDED, .usable = usable, .run = run},
    {0},
};
