/* GroupNormalization, and InstanceNormalization, in which each channel is a group. */
#include "kernels/normalize.h"
#include "ops/checks.h"
#include "ops/normalization.h"
#include "ops/packed_weights.h"
#include "ops/reference.h"
#include "ops/widened.h"

#include <inttypes.h>
#include <math.h>

enum {
    X,
    SCALE,
    BIAS
};

enum {
    PIECE_ELEMENTS = 8192,
    FEWEST_PIECE_PIXELS = 64,
    /* Fewer would not fill a vector. */
    FEWEST_LAST_CHANNELS = 8
};

static tn_status parse(const tn_node *node, void *memory) {
    tn_group_norm_params *params = memory;
    params->epsilon = tn_node_float(node, "epsilon", 1e-5F);
    if (!tn_node_attribute(node, "num_groups")) {
        return TN_OK;
    }
    params->scale_per_group = node->opset < 21;
    return tn_read_bounded(node, "num_groups", 0, 1, TN_MAX_TENSOR_BYTES, &params->groups);
}

static tn_status infer_types(tn_call *call) {
    call->outputs[0].dtype = call->inputs[X].dtype;
    TN_TRY(tn_require_type(call, X, TN_FLOAT_TYPES));
    return tn_require_same_type(call, X, TN_VARIADIC);
}

static tn_status infer_shapes(tn_call *call) {
    const tn_group_norm_params *params = call->params;
    TN_TRY(tn_require_rank(call, X, 2, TN_MAX_RANK));
    int64_t channels = call->inputs[X].shape[1];
    if (params->groups && channels != TN_UNKNOWN && channels % params->groups != 0) {
        return TN_FAIL(TN_SHAPE_MISMATCH,
                       "%" PRId64 " channels do not divide into %" PRId64 " groups", channels,
                       params->groups);
    }
    tn_tensor_desc vector = {.rank = 1,
                             .shape = {params->scale_per_group ? params->groups : channels}};
    TN_TRY(tn_require_shape("the scale", &call->inputs[SCALE], &vector));
    TN_TRY(tn_require_shape("the bias", &call->inputs[BIAS], &vector));
    return tn_infer_same_shape(call);
}

typedef struct grouping {
    int64_t samples;
    int64_t channels;
    int64_t groups;
    int64_t members; /* the channels in a group */
    int64_t pixels;
    int64_t sharers; /* the channels that have one scale and one bias */

    /* Channels-last input is measured in pieces of this many pixels. */
    int64_t piece_pixels;
    int64_t pieces; /* of a sample */
    size_t moments_offset;
    size_t affine_offset;
} grouping;

static grouping grouping_of(const tn_call *call) {
    const tn_group_norm_params *params = call->params;
    const tn_tensor_desc *x = &call->inputs[X];
    grouping g = {.samples = x->shape[0],
                  .channels = x->shape[1],
                  .groups = params->groups ? params->groups : x->shape[1],
                  .pixels = tn_desc_extent(x, 2, x->rank)};
    g.members = g.channels / g.groups;
    g.sharers = params->scale_per_group ? g.members : 1;
    return g;
}

static bool vector_usable(const tn_call *call) {
    return call->inputs[X].dtype == TN_F32;
}

static tn_status vector_prepare(tn_call *call) {
    grouping *g = call->state;
    tn_tensor_desc *x = &call->inputs[X];
    *g = grouping_of(call);
    tn_desc_set_contiguous(&call->inputs[SCALE]);
    tn_desc_set_contiguous(&call->inputs[BIAS]);
    if (g->pixels > 1 && g->channels >= FEWEST_LAST_CHANNELS && x->strides[1] == 1) {
        tn_desc_set_channels_last(x);
        tn_desc_set_channels_last(&call->outputs[0]);
        g->piece_pixels = tn_max(PIECE_ELEMENTS / g->channels, FEWEST_PIECE_PIXELS);
        g->pieces = tn_ceil_div(g->pixels, g->piece_pixels);
        g->moments_offset = tn_reserve_floats(call, 2 * g->samples * g->pieces * g->channels);
    } else {
        tn_desc_set_contiguous(x);
    }
    g->affine_offset = tn_reserve_floats(call, 3 * g->samples * g->channels);
    return TN_OK;
}

/* What each channel of each sample subtracts, is multiplied by, and adds. */
typedef struct affine {
    float *mean;
    float *scale;
    float *bias;
} affine;

static affine affine_from(const tn_call *call, int64_t channel) {
    const grouping *g = call->state;
    float *mean = tn_workspace_floats(call, g->affine_offset) + channel;
    int64_t count = g->samples * g->channels;
    return (affine){mean, mean + count, mean + 2 * count};
}

/* Groups are counted through the whole batch. */
static affine set_affine(const tn_call *call, int64_t group, double mean, double squares) {
    const grouping *g = call->state;
    float epsilon = ((const tn_group_norm_params *)call->params)->epsilon;
    double factor = 1 / sqrt(squares / (double)(g->members * g->pixels) + epsilon);
    affine map = affine_from(call, group * g->members);
    int64_t first = group % g->groups * g->members;
    for (int64_t i = 0; i < g->members; i++) {
        int64_t entry = g->sharers == 1 ? first + i : first / g->sharers;
        map.mean[i] = (float)mean;
        map.scale[i] = (float)(factor * ((const float *)call->inputs[SCALE].data)[entry]);
        map.bias[i] = ((const float *)call->inputs[BIAS].data)[entry];
    }
    return map;
}

static void normalize_planes(void *argument, int64_t begin, int64_t end, size_t thread) {
    (void)thread;
    const tn_call *call = argument;
    const grouping *g = call->state;
    const tn_normalize_kernels *kernels = tn_select_normalize_kernels();
    int64_t length = g->members * g->pixels;
    for (int64_t group = begin; group < end; group++) {
        const float *x = (const float *)call->inputs[X].data + group * length;
        float mean = 0;
        float squares = 0;
        kernels->measure(&mean, &squares, x, (tn_line_block){1, length, 1});
        affine map = set_affine(call, group, mean, squares);
        kernels->affine((float *)call->outputs[0].data + group * length, x,
                        (tn_line_block){g->pixels, g->members, g->pixels}, map.mean, map.scale,
                        map.bias);
    }
}

static int64_t piece_length(const grouping *g, int64_t piece) {
    return tn_min(g->piece_pixels, g->pixels - piece % g->pieces * g->piece_pixels);
}

static int64_t piece_start(const grouping *g, int64_t piece) {
    return (piece / g->pieces * g->pixels + piece % g->pieces * g->piece_pixels) * g->channels;
}

/* Each channel's mean, and then each one's sum of squared deviations. */
static float *piece_moments(const tn_call *call, int64_t piece) {
    const grouping *g = call->state;
    return tn_workspace_floats(call, g->moments_offset) + 2 * piece * g->channels;
}

static void measure_pieces(void *argument, int64_t begin, int64_t end, size_t thread) {
    (void)thread;
    const tn_call *call = argument;
    const grouping *g = call->state;
    for (int64_t piece = begin; piece < end; piece++) {
        float *means = piece_moments(call, piece);
        tn_select_normalize_kernels()->measure(
            means, means + g->channels, (const float *)call->inputs[X].data + piece_start(g, piece),
            (tn_line_block){g->channels, piece_length(g, piece), g->channels});
    }
}

static void join_pieces(void *argument, int64_t begin, int64_t end, size_t thread) {
    (void)thread;
    const tn_call *call = argument;
    const grouping *g = call->state;
    for (int64_t group = begin; group < end; group++) {
        const float *means =
            piece_moments(call, group / g->groups * g->pieces) + group % g->groups * g->members;
        /* Sums about one of the means lose nothing when the whole's is taken out. */
        double origin = means[0];
        double sum = 0;
        double squares = 0;
        for (int64_t left = g->pixels; left > 0; left -= g->piece_pixels) {
            double count = (double)tn_min(left, g->piece_pixels);
            for (int64_t i = 0; i < g->members; i++) {
                double shift = means[i] - origin;
                sum += count * shift;
                squares += means[g->channels + i] + count * shift * shift;
            }
            means += left > g->piece_pixels ? 2 * g->channels : 0;
        }
        double shift = sum / (double)(g->members * g->pixels);
        set_affine(call, group, origin + shift, squares - sum * shift);
    }
}

static void normalize_pieces(void *argument, int64_t begin, int64_t end, size_t thread) {
    (void)thread;
    const tn_call *call = argument;
    const grouping *g = call->state;
    for (int64_t piece = begin; piece < end; piece++) {
        affine map = affine_from(call, piece / g->pieces * g->channels);
        int64_t start = piece_start(g, piece);
        tn_select_normalize_kernels()->affine(
            (float *)call->outputs[0].data + start, (const float *)call->inputs[X].data + start,
            (tn_line_block){piece_length(g, piece), g->channels, 1}, map.mean, map.scale, map.bias);
    }
}

static tn_status vector_run(const tn_call *call) {
    const grouping *g = call->state;
    int64_t groups = g->samples * g->groups;
    if (g->pieces == 0) {
        tn_parallel_ranges(call->threads, groups,
                           tn_ceil_div(PIECE_ELEMENTS, g->members * g->pixels), normalize_planes,
                           (void *)call);
        return TN_OK;
    }
    int64_t grain = tn_ceil_div(PIECE_ELEMENTS, piece_length(g, 0) * g->channels);
    tn_parallel_ranges(call->threads, g->samples * g->pieces, grain, measure_pieces, (void *)call);
    tn_parallel_ranges(call->threads, groups, tn_ceil_div(PIECE_ELEMENTS, g->members * g->pieces),
                       join_pieces, (void *)call);
    tn_parallel_ranges(call->threads, g->samples * g->pieces, grain, normalize_pieces,
                       (void *)call);
    return TN_OK;
}

static tn_status naive_run(const tn_call *call) {
    float epsilon = ((const tn_group_norm_params *)call->params)->epsilon;
    grouping g = grouping_of(call);
    tn_widened wide;
    tn_reference_widen(call, &wide);
    const double *scale = wide.inputs[SCALE].data;
    const double *bias = wide.inputs[BIAS].data;
    int64_t length = g.members * g.pixels;
    for (int64_t group = 0; group < g.samples * g.groups; group++) {
        const double *x = (const double *)wide.inputs[X].data + group * length;
        double *y = (double *)wide.output.data + group * length;
        double mean = 0;
        double squares = 0;
        for (int64_t i = 0; i < length; i++) {
            mean += x[i];
        }
        mean /= (double)length;
        for (int64_t i = 0; i < length; i++) {
            squares += (x[i] - mean) * (x[i] - mean);
        }
        double factor = 1 / sqrt(squares / (double)length + epsilon);
        for (int64_t member = 0; member < g.members; member++) {
            int64_t entry = (group % g.groups * g.members + member) / g.sharers;
            for (int64_t i = member * g.pixels; i < (member + 1) * g.pixels; i++) {
                y[i] = (x[i] - mean) * factor * scale[entry] + bias[entry];
            }
        }
    }
    tn_reference_narrow(call, &wide);
    return TN_OK;
}

static const tn_algorithm algorithms[] = {
    {.name = "vector",
     .flags = TN_ALGORITHM_STRIDED,
     .state_size = sizeof(grouping),
     .usable = vector_usable,
     .prepare = vector_prepare,
     .run = vector_run},
    TN_WIDENED_ALGORITHM,
    {.name = "naive",
     .flags = TN_ALGORITHM_STRIDED | TN_ALGORITHM_NAIVE,
     .prepare = tn_reference_prepare,
     .run = naive_run},
    {0},
};

static const tn_attribute_spec instance_attributes[] = {
    {"epsilon", TN_ATTRIBUTE_FLOAT, false, 0, 0},
    {0},
};

static const tn_attribute_spec group_attributes[] = {
    {"epsilon", TN_ATTRIBUTE_FLOAT, false, 0, 0},
    {"num_groups", TN_ATTRIBUTE_INT, true, 0, 0},
    {"stash_type", TN_ATTRIBUTE_INT, false, 21, 0},
    {0},
};

#define GROUP_NORM                                                                                 \
    .min_inputs = 3, .max_inputs = 3, .params_size = sizeof(tn_group_norm_params), .parse = parse, \
    .infer_types = infer_types, .infer_shapes = infer_shapes, .algorithms = algorithms

const tn_op tn_group_norm_ops[] = {
    {GROUP_NORM, .name = "GroupNormalization", .first_opset = 18, .attributes = group_attributes},
    {GROUP_NORM, .name = "InstanceNormalization", .attributes = instance_attributes},
    {0},
};
