/* Every convolution and gradient on two kernels of our own. Each sum is added up in a fixed order.
 */
#include "cuda/conv_general.h"

#include "cuda/window.h"
#include "ops/conv.h"

enum {
    LARGEST_COUNT = INT32_MAX - (1 << 16), /* leaves kernels room to step past an end */
    LONGEST_I32_SUM = (1 << 17) - 1,       /* of products of two int8 */
    FEWEST_TILED = 8, /* with fewer rows or columns than this, tiles are mostly empty */
    THREADS_PER_MULTIPROCESSOR = 1024,
    SHORTEST_SPLIT = 64,
    MOST_SPLITS = 512
};

/* The order of a filter's strides, with the input channels and the filters of one group. */
enum {
    INPUT,
    FILTER,
    DEPTH,
    HEIGHT,
    WIDTH,
    GROUP,
    SAMPLE,
    TILE_ROW,
    TILE_COLUMN
};

static const tn_conv_params *params_of(const tn_call *call) {
    return call->params;
}

static tn_cuda_conv_form form_of(const tn_call *call) {
    static const tn_cuda_conv_form forms[] = {[TN_CONV_FORWARD] = TN_CUDA_FORWARD,
                                              [TN_CONV_BACKWARD_DATA] = TN_CUDA_DATA_GRADIENT,
                                              [TN_CONV_TRANSPOSE] = TN_CUDA_DATA_GRADIENT,
                                              [TN_CONV_BACKWARD_FILTER] = TN_CUDA_FILTER_GRADIENT};
    return forms[params_of(call)->role];
}

static bool is_tiled(const tn_call *call) {
    return params_of(call)->sharing == TN_FILTER_PER_TILE;
}

bool tn_cuda_conv_direct_usable(const tn_call *call) {
    tn_conv_operands all = tn_conv_operands_of(call);
    tn_window window = tn_conv_window(call);
    return (tn_computes_in_f32(all.x->dtype) || all.x->dtype == TN_I8) &&
           tn_desc_count(all.x) <= LARGEST_COUNT && tn_desc_count(all.w) <= LARGEST_COUNT &&
           tn_desc_count(all.y) <= LARGEST_COUNT && tn_cuda_window_is_narrow(&window);
}

/* Sets the sizes of the products. */
static tn_cuda_conv_arguments measure(const tn_call *call) {
    tn_conv_operands all = tn_conv_operands_of(call);
    tn_window window = tn_conv_window(call);
    tn_cuda_conv_form form = form_of(call);
    bool of_data = form == TN_CUDA_DATA_GRADIENT;
    int64_t groups = tn_conv_groups(call);
    int64_t tiles_down = is_tiled(call) ? all.w->shape[1] : 1;
    int64_t tiles_across = is_tiled(call) ? all.w->shape[2] : 1;
    int64_t tile[] = {window.output[0], window.output[1] / tiles_down,
                      window.output[2] / tiles_across};
    const int64_t *sizes = of_data ? window.input : tile;
    bool per_sample = params_of(call)->sharing == TN_FILTER_PER_SAMPLE;
    int64_t samples = all.x->shape[0];
    tn_cuda_conv_arguments arguments = {.window = tn_cuda_window_of(&window),
                                        .tile_height = tn_cuda_divisor_of(tile[1]),
                                        .tile_width = tn_cuda_divisor_of(tile[2]),
                                        .groups = (int)groups,
                                        .columns =
                                            (int)((of_data ? all.x : all.y)->shape[1] / groups)};
    for (int axis = 0; axis < TN_WINDOW_RANK; axis++) {
        arguments.strides[axis] = tn_cuda_divisor_of(window.strides[axis]);
    }
    tn_cuda_set_axes(
        &arguments.pieces,
        (int64_t[]){of_data ? 1 : tiles_across, of_data ? 1 : tiles_down, per_sample ? samples : 1},
        3);
    tn_cuda_set_axes(&arguments.pixels,
                     (int64_t[]){sizes[2], sizes[1], sizes[0], per_sample ? 1 : samples}, 4);
    tn_cuda_set_axes(&arguments.taps,
                     (int64_t[]){(of_data ? all.y : all.x)->shape[1] / groups, window.kernel[2],
                                 window.kernel[1], window.kernel[0]},
                     4);
    bool of_filter = form == TN_CUDA_FILTER_GRADIENT;
    arguments.rows = (int)(of_filter ? arguments.taps.count : arguments.pixels.count);
    arguments.depth = (int)(of_filter ? arguments.pixels.count : arguments.taps.count);
    return arguments;
}

/* Gives each place a square of sums with this side, in each of so many splits. */
static void set_places(tn_cuda_conv_arguments *arguments, int side, int splits) {
    int64_t sizes[] = {tn_ceil_div(arguments->columns, side), arguments->groups,
                       tn_ceil_div(arguments->rows, side), arguments->pieces.count, splits};
    tn_cuda_set_axes(&arguments->places, sizes, 5);
}

/* Splits the depth if there are too few sums to keep the GPU busy. */
static tn_cuda_conv_arguments share_out(const tn_call *call, bool tiles) {
    tn_cuda_conv_arguments arguments = measure(call);
    int side = tiles ? TN_CUDA_CONV_TILE : 1;
    set_places(&arguments, side, 1);
    int64_t threads = arguments.places.count * (tiles ? TN_CUDA_BLOCK : 1);
    int64_t room =
        (int64_t)tn_cuda_queue_of(call)->device->multiprocessors * THREADS_PER_MULTIPROCESSOR;
    int64_t depth = tn_max(arguments.depth, 1);
    int64_t splits = tn_min(tn_min(room / threads, depth / SHORTEST_SPLIT), MOST_SPLITS);
    arguments.split_depth =
        (int)tn_round_up(tn_ceil_div(depth, tn_max(splits, 1)), TN_CUDA_CONV_STEP);
    arguments.splits = (int)tn_ceil_div(depth, arguments.split_depth);
    set_places(&arguments, side, arguments.splits);
    return arguments;
}

/* Every type of sum has 4 bytes, but for the longest in int8. */
static bool needs_i64(const tn_call *call, const tn_cuda_conv_arguments *arguments) {
    return call->outputs[0].dtype == TN_I8 && arguments->depth > LONGEST_I32_SUM;
}

static size_t workspace_size(const tn_call *call, bool tiles) {
    tn_cuda_conv_arguments arguments = share_out(call, tiles);
    int64_t sums = arguments.splits > 1 ? arguments.splits * tn_desc_count(&call->outputs[0]) : 0;
    return (size_t)sums * (needs_i64(call, &arguments) ? 8 : 4);
}

bool tn_cuda_conv_tiles_usable(const tn_call *call) {
    return tn_cuda_conv_direct_usable(call) &&
           !(is_tiled(call) && form_of(call) == TN_CUDA_DATA_GRADIENT);
}

bool tn_cuda_conv_tiles_preferred(const tn_call *call) {
    tn_cuda_conv_arguments arguments = measure(call);
    return arguments.rows >= FEWEST_TILED && arguments.columns >= FEWEST_TILED;
}

void tn_cuda_conv_lay_out_images(tn_call *call) {
    tn_conv_operands all = tn_conv_operands_of(call);
    tn_desc_set_channels_last(all.x);
    tn_desc_set_channels_last(all.y);
    for (size_t i = TN_CONV_BIAS; i < call->input_count; i++) {
        if (tn_call_has_input(call, i) && call->inputs[i].rank > 1) {
            tn_desc_set_channels_last(&call->inputs[i]);
        }
    }
}

/* Makes the columns adjacent in a filter that is read, as LocalShare's filters are already. */
static void lay_out_filter(tn_call *call) {
    static const int filter_axes[] = {
        [TN_FILTER_SHARED] = 0, [TN_FILTER_PER_SAMPLE] = 1, [TN_FILTER_PER_TILE] = 6};
    tn_tensor_desc *w = tn_conv_operands_of(call).w;
    int inner = form_of(call) == TN_CUDA_FORWARD ? filter_axes[params_of(call)->sharing]
                                                 : (is_tiled(call) ? 3 : 1);
    int64_t stride = tn_max(w->shape[inner], 1);
    for (int axis = w->rank - 1; axis >= 0; axis--) {
        w->strides[axis] = axis == inner ? 1 : stride;
        stride *= axis == inner ? 1 : tn_max(w->shape[axis], 1);
    }
}

static tn_status prepare(tn_call *call, bool tiles) {
    tn_cuda_conv_lay_out_images(call);
    if (form_of(call) != TN_CUDA_FILTER_GRADIENT) {
        lay_out_filter(call);
    }
    call->workspace_size = workspace_size(call, tiles);
    return TN_OK;
}

/* A vector is along the channels. */
static tn_cuda_operand image_operand(const tn_tensor_desc *image) {
    tn_cuda_operand operand = {image ? image->data : NULL, {0}};
    if (image && image->rank == 1) {
        operand.strides[1] = image->strides[0];
    } else if (image) {
        tn_cuda_window_strides(image, operand.strides);
    }
    return operand;
}

static tn_cuda_operand filter_operand(const tn_call *call) {
    static const int meanings[][7] = {
        [TN_FILTER_SHARED] = {FILTER, INPUT, DEPTH, HEIGHT, WIDTH},
        [TN_FILTER_PER_SAMPLE] = {SAMPLE, FILTER, INPUT, HEIGHT, WIDTH},
        [TN_FILTER_PER_TILE] = {GROUP, TILE_ROW, TILE_COLUMN, INPUT, HEIGHT, WIDTH, FILTER}};
    tn_filter_sharing sharing = params_of(call)->sharing;
    const int *meaning = meanings[sharing];
    tn_tensor_desc w = tn_conv_filter(call);
    tn_cuda_operand operand = {w.data, {0}};
    long long *strides = operand.strides;
    for (int axis = 0; axis < w.rank; axis++) {
        int absent = sharing == TN_FILTER_SHARED && axis >= 2 ? 5 - w.rank : 0;
        strides[meaning[axis + absent]] = w.shape[axis] > 1 ? w.strides[axis] : 0;
    }
    if (!is_tiled(call)) {
        strides[GROUP] =
            tn_conv_operands_of(call).y->shape[1] / tn_conv_groups(call) * strides[FILTER];
    }
    if (form_of(call) == TN_CUDA_DATA_GRADIENT) {
        long long along_columns = strides[INPUT];
        strides[INPUT] = strides[FILTER];
        strides[FILTER] = along_columns;
    }
    return operand;
}

static void bind(const tn_call *call, tn_cuda_conv_arguments *arguments) {
    const tn_conv_params *params = params_of(call);
    tn_conv_operands all = tn_conv_operands_of(call);
    bool of_data = form_of(call) == TN_CUDA_DATA_GRADIENT;
    arguments->gathered = image_operand(of_data ? all.y : all.x);
    arguments->image = image_operand(of_data ? all.x : all.y);
    arguments->filter = filter_operand(call);
    arguments->bias = image_operand(tn_conv_has_bias(call) ? &call->inputs[TN_CONV_BIAS] : NULL);
    arguments->residual = image_operand(tn_cuda_input(call, TN_CONV_RESIDUAL));
    arguments->partials = call->workspace;
    arguments->activation = params->activation;
    arguments->x_scale = params->scales.x;
    arguments->w_scale = params->scales.w;
    arguments->z_scale = params->scales.z;
    arguments->y_scale = params->scales.y;
}

static tn_status launch(const tn_call *call, const tn_cuda_conv_arguments *arguments, bool tiles,
                        bool combine) {
    tn_dtype dtype = call->outputs[0].dtype;
    const char *integer = needs_i64(call, arguments) ? "i64" : "i32";
    tn_cuda_source source;
    tn_cuda_source_begin(&source);
    tn_cuda_define_text(&source, "TYPE", tn_dtype_name(dtype));
    tn_cuda_define_text(&source, "SUM", dtype == TN_I8 ? integer : "f32");
    tn_cuda_define(&source, "ACTIVATION", (int)arguments->activation.kind);
    tn_cuda_define(&source, "FORM", (int)form_of(call));
    tn_cuda_define(&source, "TILED", is_tiled(call) && form_of(call) == TN_CUDA_DATA_GRADIENT);
    tn_cuda_define(&source, "COMBINE", combine);
    tn_cuda_grid grid = tn_cuda_grid_for(arguments->places.count * (tiles ? TN_CUDA_BLOCK : 1));
    return tn_cuda_launch(tn_cuda_queue_of(call), &source, tiles ? "tiles.cu" : "direct.cu", grid,
                          arguments);
}

static tn_status run(const tn_call *call, bool tiles) {
    tn_cuda_conv_arguments arguments = share_out(call, tiles);
    bind(call, &arguments);
    TN_TRY(launch(call, &arguments, tiles, false));
    set_places(&arguments, 1, 1);
    return arguments.splits > 1 ? launch(call, &arguments, false, true) : TN_OK;
}

tn_status tn_cuda_conv_direct_prepare(tn_call *call) {
    return prepare(call, false);
}

tn_status tn_cuda_conv_direct_run(const tn_call *call) {
    return run(call, false);
}

tn_status tn_cuda_conv_tiles_prepare(tn_call *call) {
    return prepare(call, true);
}

tn_status tn_cuda_conv_tiles_run(const tn_call *call) {
    return run(call, true);
}

static bool falls_back_on_tiles(const tn_call *call) {
    return tn_cuda_conv_tiles_usable(call) && tn_cuda_conv_tiles_preferred(call);
}

size_t tn_cuda_conv_fallback_workspace(const tn_call *call) {
    return workspace_size(call, falls_back_on_tiles(call));
}

tn_status tn_cuda_conv_fallback_run(const tn_call *call) {
    return run(call, falls_back_on_tiles(call));
}
