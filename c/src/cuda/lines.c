#include "cuda/lines.h"

enum {
    /* A float32 sum drifts once a thread adds up more terms than this. */
    MOST_SINGLE_TERMS = 1024,
    /* A second launch costs about as much as this many terms of each thread. */
    TERMS_WORTH_SPLITTING = 64,
    FEWEST_TERMS_OF_SPLIT = 16,
    THREADS_PER_MULTIPROCESSOR = 1024,
    PARTIAL_BYTES = 16
};

static int64_t threads_wanted(const tn_cuda_device *device) {
    return (int64_t)device->multiprocessors * THREADS_PER_MULTIPROCESSOR;
}

static void choose_team(const tn_cuda_device *device, tn_cuda_lines_arguments *arguments,
                        int64_t length, bool along_rows) {
    int most = along_rows ? TN_CUDA_BLOCK : TN_CUDA_BLOCK / 8;
    int team = 1;
    while (team < most && (int64_t)2 * team <= length &&
           (arguments->lines.count * team < threads_wanted(device) || (along_rows && team < 32))) {
        team *= 2;
    }
    arguments->team = team;
    arguments->team_stride = along_rows ? 1 : TN_CUDA_BLOCK / team;
    arguments->splits = tn_cuda_divisor_of(1);
}

tn_cuda_lines_arguments tn_cuda_lines_of(const tn_cuda_device *device, const tn_tensor_desc *y,
                                         const tn_tensor_desc *x, unsigned mask) {
    tn_cuda_lines_arguments arguments = {0};
    tn_cuda_walk_tensors(&(tn_cuda_walk){&arguments.lines, arguments.operands, 2},
                         (tn_tensor_desc[]){*y, *x}, x, ~mask, 1);
    tn_cuda_walk_tensors(&(tn_cuda_walk){&arguments.elements, &arguments.along, 1}, x, x, mask, 1);
    int64_t step = arguments.along.strides[0];
    choose_team(device, &arguments, arguments.elements.count,
                step == 1 || step == -1 || arguments.lines.count == 1);
    return arguments;
}

tn_cuda_grid tn_cuda_lines_grid(const tn_cuda_lines_arguments *arguments) {
    tn_cuda_grid grid = tn_cuda_grid_for(arguments->lines.count * arguments->team);
    grid.blocks *= arguments->splits.value;
    return grid;
}

/* A few long lines get several teams each, so that they still fill the GPU. */
static int64_t count_splits(const tn_cuda_device *device,
                            const tn_cuda_lines_arguments *arguments) {
    int64_t terms = arguments->elements.count / arguments->team;
    int64_t room = threads_wanted(device) / (arguments->lines.count * arguments->team);
    return terms < TERMS_WORTH_SPLITTING ? 1
                                         : tn_max(tn_min(room, terms / FEWEST_TERMS_OF_SPLIT), 1);
}

size_t tn_cuda_reduce_workspace(const tn_cuda_device *device, const tn_tensor_desc *y,
                                const tn_tensor_desc *x, unsigned mask) {
    tn_cuda_lines_arguments arguments = tn_cuda_lines_of(device, y, x, mask);
    int64_t splits = count_splits(device, &arguments);
    return splits > 1 ? (size_t)(splits * arguments.lines.count) * PARTIAL_BYTES : 0;
}

tn_status tn_cuda_reduce(const tn_cuda_queue *queue, const tn_cuda_reduction *reduction,
                         tn_dtype arithmetic, const tn_tensor_desc *y, const tn_tensor_desc *x,
                         unsigned mask, void *workspace) {
    tn_cuda_lines_arguments arguments = tn_cuda_lines_of(queue->device, y, x, mask);
    int64_t splits = count_splits(queue->device, &arguments);
    arguments.splits = tn_cuda_divisor_of(splits);
    arguments.partials = workspace;
    bool is_long = arguments.elements.count / arguments.team / splits > MOST_SINGLE_TERMS;
    tn_cuda_source source;
    tn_cuda_source_begin(&source);
    tn_cuda_define_text(&source, "TYPE", tn_dtype_name(x->dtype));
    tn_cuda_define_text(&source, "OUTPUT", tn_dtype_name(y->dtype));
    tn_cuda_define_text(&source, "VALUE",
                        tn_dtype_name(arithmetic == TN_F32 && is_long ? TN_F64 : arithmetic));
    tn_cuda_define_text(&source, "NUMBER", reduction->number);
    tn_cuda_define(&source, "LINE_RANK", arguments.lines.rank);
    tn_cuda_define(&source, "ELEMENT_RANK", arguments.elements.rank);
    tn_cuda_define_text(&source, "START", reduction->start);
    tn_cuda_define_text(&source, "TERM", reduction->term);
    tn_cuda_define_text(&source, "COMBINE", reduction->combine);
    tn_cuda_define_text(&source, "FINISH", reduction->finish);
    if (reduction->second) {
        tn_cuda_define_text(&source, "SECOND", reduction->second);
    }
    TN_TRY(tn_cuda_launch(queue, &source, "reduce.cu", tn_cuda_lines_grid(&arguments), &arguments));
    if (splits == 1) {
        return TN_OK;
    }
    arguments.joins = (int)splits;
    choose_team(queue->device, &arguments, splits, true);
    return tn_cuda_launch(queue, &source, "reduce.cu", tn_cuda_lines_grid(&arguments), &arguments);
}
