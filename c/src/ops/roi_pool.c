/* RoiAlign and MaxRoiPool. Both are separable: each row of bins blends the input rows under it into
 * one, and then that one's pixels into bins. */
#include "kernels/blend.h"
#include "ops/checks.h"
#include "ops/packed_weights.h"
#include "ops/staged.h"
#include "tensor/convert.h"

#include <inttypes.h>
#include <math.h>

enum {
    X,
    ROIS,
    BATCH_INDICES
};

#define MOST_BINS (1 << 20)
#define MOST_SAMPLES (1 << 12)
#define GRAIN 4096

typedef struct roi_params {
    bool aligned; /* RoiAlign */
    bool largest;
    bool half_pixel;
    int64_t bins[2];
    int64_t samples; /* per bin and axis; 0 for about one per pixel */
    float spatial_scale;
} roi_params;

static tn_status parse_align(const tn_node *node, void *memory) {
    static const char *const modes[] = {"avg", "max", NULL};
    static const char *const shifts[] = {"half_pixel", "output_half_pixel", NULL};
    roi_params *params = memory;
    int mode = 0;
    int shift = 0;
    TN_TRY(tn_read_choice(node, "mode", modes, &mode));
    TN_TRY(tn_read_choice(node, "coordinate_transformation_mode", shifts, &shift));
    *params = (roi_params){.aligned = true,
                           .largest = mode == 1,
                           .half_pixel = shift == 0 && node->opset >= 16,
                           .spatial_scale = tn_node_float(node, "spatial_scale", 1)};
    TN_TRY(tn_read_bounded(node, "output_height", 1, 1, MOST_BINS, &params->bins[0]));
    TN_TRY(tn_read_bounded(node, "output_width", 1, 1, MOST_BINS, &params->bins[1]));
    return tn_read_bounded(node, "sampling_ratio", 0, 0, MOST_SAMPLES, &params->samples);
}

static tn_status parse_max_pool(const tn_node *node, void *memory) {
    roi_params *params = memory;
    const tn_attribute *shape = tn_node_attribute(node, "pooled_shape");
    *params =
        (roi_params){.largest = true, .spatial_scale = tn_node_float(node, "spatial_scale", 1)};
    for (size_t i = 0; i < 2; i++) {
        if (shape->count != 2 || shape->value.ints[i] < 1 || shape->value.ints[i] > MOST_BINS) {
            return TN_FAIL(TN_INVALID_MODEL, "expected 'pooled_shape' to be two sizes from 1 to %d",
                           MOST_BINS);
        }
        params->bins[i] = shape->value.ints[i];
    }
    return TN_OK;
}

static tn_status infer_types(tn_call *call) {
    call->outputs[0].dtype = call->inputs[X].dtype;
    TN_TRY(tn_require_type(call, X, TN_FLOAT_TYPES));
    TN_TRY(tn_require_same_type(call, X, BATCH_INDICES));
    return tn_require_type(call, BATCH_INDICES, TN_INDEX_TYPES);
}

static tn_status infer_shapes(tn_call *call) {
    const roi_params *params = call->params;
    const tn_tensor_desc *rois = &call->inputs[ROIS];
    TN_TRY(tn_require_rank(call, X, 4, 4));
    TN_TRY(tn_require_shape(
        "rois", rois,
        &(tn_tensor_desc){.rank = 2, .shape = {TN_UNKNOWN, params->aligned ? 4 : 5}}));
    if (params->aligned) {
        TN_TRY(tn_require_shape("batch_indices", &call->inputs[BATCH_INDICES],
                                &(tn_tensor_desc){.rank = 1, .shape = {rois->shape[0]}}));
    }
    tn_copy_shape(&call->outputs[0],
                  &(tn_tensor_desc){.rank = 4,
                                    .shape = {rois->shape[0], call->inputs[X].shape[1],
                                              params->bins[0], params->bins[1]}});
    return TN_OK;
}

typedef struct pooling {
    tn_staged x;
    tn_staged y;
    tn_per_thread terms[2];
    tn_per_thread starts[2];
    tn_per_thread row;
    size_t samples_offset; /* of each region's sample, once it is checked */
} pooling;

/* With samples at least half a pixel apart, so many can fall on an axis. */
static int64_t most_adaptive_samples(const roi_params *params, int axis, int64_t size) {
    return params->bins[axis] + 2 * (size + 2);
}

static int64_t most_terms(const roi_params *params, int axis, int64_t size) {
    int64_t bins = params->bins[axis];
    if (!params->aligned) {
        return size + 3 * bins;
    }
    return bins + 2 * (params->samples ? bins * params->samples
                                       : most_adaptive_samples(params, axis, size));
}

static tn_status prepare(tn_call *call) {
    const roi_params *params = call->params;
    pooling *state = call->state;
    tn_tensor_desc *x = &call->inputs[X];
    tn_desc_set_channels_last(x);
    tn_desc_set_channels_last(&call->outputs[0]);
    for (size_t i = ROIS; i < call->input_count; i++) {
        tn_desc_set_contiguous(&call->inputs[i]);
    }
    tn_dtype dtype = tn_blend_type(x->dtype);
    state->x = tn_stage(call, x, dtype);
    state->y = tn_stage(call, &call->outputs[0], dtype);
    for (int axis = 0; axis < 2; axis++) {
        state->terms[axis] = tn_reserve_per_thread(
            call, most_terms(params, axis, x->shape[2 + axis]), sizeof(tn_term));
        state->starts[axis] = tn_reserve_per_thread(call, params->bins[axis] + 1, sizeof(int64_t));
    }
    state->row = tn_reserve_per_thread(call, x->shape[1] * x->shape[3], tn_dtype_size(dtype));
    state->samples_offset =
        tn_reserve_bytes(call, (size_t)call->outputs[0].shape[0] * sizeof(int64_t));
    return TN_OK;
}

/* The terms of each bin along one axis of a region. Their offsets count pixels at first. */
typedef struct bin_terms {
    tn_term *terms;
    int64_t *starts;
    int64_t count;
    int64_t room;
    int64_t size; /* of the axis */
} bin_terms;

/* A sum needs each pixel once, and neighbouring samples share pixels. */
static void add_term(bin_terms *axis, int64_t bin, bool merges, tn_term term) {
    for (int64_t i = tn_max(axis->count - 2, axis->starts[bin]); merges && i < axis->count; i++) {
        if (axis->terms[i].offset == term.offset) {
            axis->terms[i].weight += term.weight;
            return;
        }
    }
    if (axis->count < axis->room) {
        axis->terms[axis->count++] = term;
    }
}

static void align_bin(const roi_params *params, bin_terms *axis, int64_t bin, double start,
                      double length) {
    double size = (double)axis->size;
    double samples = params->samples ? (double)params->samples : ceil(length);
    double step = length / samples;
    double share = params->largest ? 1 : 1 / samples;
    /* However large the region, only the samples near the input are visited. */
    double first = params->samples ? 0 : fmax(floor((-1 - start) / step) - 1, 0);
    double visits = params->samples ? samples : fmin(samples - first, 2 * size + 8);
    int64_t inside = 0;
    for (int64_t i = 0; (double)i < visits && isfinite(start + length); i++) {
        double at = start + (first + (double)i + 0.5) * step;
        if (at >= -1 && at <= size) {
            at = at < 0 ? 0 : fmin(at, size - 1);
            int64_t low = (int64_t)at;
            double fraction = at - (double)low;
            add_term(axis, bin, !params->largest, (tn_term){low, (1 - fraction) * share});
            add_term(axis, bin, !params->largest,
                     (tn_term){tn_min(low + 1, axis->size - 1), fraction * share});
            inside++;
        } else if (at > size && step > 0) {
            break;
        }
    }
    if (params->largest && inside > 0 && (double)inside < samples) {
        /* A sample outside counts as zero. */
        add_term(axis, bin, false, (tn_term){axis->terms[axis->count - 1].offset, 0});
    }
}

static int64_t clamp_to_axis(double position, int64_t size) {
    return (int64_t)fmin(fmax(position, 0), (double)size);
}

/* Rounds as the operator's type does, which decides how many samples or pixels a bin has. */
static double rounded(const tn_call *call, double value) {
    return call->inputs[X].dtype == TN_F64 ? value : (float)value;
}

static void find_bins(const tn_call *call, int64_t bins, double start, double end,
                      bin_terms *axis) {
    const roi_params *params = call->params;
    double shift = params->half_pixel ? 0.5 : 0;
    start = rounded(call, rounded(call, start * params->spatial_scale) - shift);
    end = rounded(call, rounded(call, end * params->spatial_scale) - shift);
    if (!params->aligned) {
        start = round(start);
        end = round(end) + 1;
    }
    double length = rounded(call, params->half_pixel ? end - start : fmax(end - start, 1));
    length = rounded(call, length / (double)bins);
    axis->starts[0] = 0;
    for (int64_t bin = 0; bin < bins; bin++) {
        double from = (double)bin * length;
        if (params->aligned && axis->size > 0) {
            align_bin(params, axis, bin, start + from, length);
        } else if (!params->aligned) {
            double to = ceil(rounded(call, (double)(bin + 1) * length));
            int64_t last = clamp_to_axis(start + to, axis->size);
            for (int64_t i = clamp_to_axis(start + floor(rounded(call, from)), axis->size);
                 i < last; i++) {
                add_term(axis, bin, false, (tn_term){i, 1});
            }
        }
        axis->starts[bin + 1] = axis->count;
    }
}

static void pool_region(const tn_call *call, int64_t region, size_t thread) {
    const roi_params *params = call->params;
    const pooling *state = call->state;
    const tn_tensor_desc *input = &call->inputs[X];
    const tn_tensor_desc *rois = &call->inputs[ROIS];
    double corners[4];
    tn_convert(TN_F64, corners, rois->dtype,
               tn_desc_element(rois, (region + 1) * rois->shape[1] - 4), 4);
    const int64_t *samples = (const int64_t *)((char *)call->workspace + state->samples_offset);
    int64_t channels = input->shape[1];
    int64_t offset = samples[region] * tn_desc_extent(input, 1, 4);
    int64_t span = 0;
    bin_terms axes[2];
    for (int i = 0; i < 2; i++) {
        int64_t size = input->shape[2 + i];
        axes[i] = (bin_terms){tn_per_thread_data(call, state->terms[i], thread),
                              tn_per_thread_data(call, state->starts[i], thread), 0,
                              most_terms(params, i, size), size};
        find_bins(call, params->bins[i], corners[1 - i], corners[3 - i], &axes[i]);
        int64_t stride = i == 0 ? input->shape[3] * channels : channels;
        tn_span read = tn_localize_terms(axes[i].terms, axes[i].count, stride);
        offset += read.first * stride;
        span = read.length * stride;
    }
    tn_dtype dtype = state->x.dtype;
    int64_t size = (int64_t)tn_dtype_size(dtype);
    int64_t pitch = params->bins[1] * channels * size;
    const char *x = tn_staged_data(call, state->x, input) + offset * size;
    char *y = tn_staged_data(call, state->y, call->outputs) + region * params->bins[0] * pitch;
    void *row = tn_per_thread_data(call, state->row, thread);
    tn_blend across = {axes[1].terms, axes[1].starts, params->bins[1], channels, params->largest};
    for (int64_t bin = 0; bin < params->bins[0]; bin++) {
        tn_blend_run(dtype, row, x,
                     &(tn_blend){axes[0].terms, axes[0].starts + bin, 1, span, params->largest});
        tn_blend_run(dtype, y + bin * pitch, row, &across);
    }
}

static void pool_regions(void *argument, int64_t begin, int64_t end, size_t thread) {
    for (int64_t region = begin; region < end; region++) {
        pool_region(argument, region, thread);
    }
}

static tn_status read_samples(const tn_call *call, int64_t *samples) {
    bool aligned = ((const roi_params *)call->params)->aligned;
    const tn_tensor_desc *source = &call->inputs[aligned ? BATCH_INDICES : ROIS];
    int64_t batch = call->inputs[X].shape[0];
    for (int64_t region = 0; region < source->shape[0]; region++) {
        double sample = 0;
        tn_convert(TN_F64, &sample, source->dtype,
                   tn_desc_element(source, region * (aligned ? 1 : 5)), 1);
        if (!(sample >= 0 && sample < (double)batch)) {
            return TN_FAIL(TN_INVALID_ARGUMENT,
                           "region %" PRId64 " has the batch index %g; expected 0 to %" PRId64,
                           region, sample, batch - 1);
        }
        samples[region] = (int64_t)sample;
    }
    return TN_OK;
}

static tn_status run(const tn_call *call) {
    const pooling *state = call->state;
    const tn_tensor_desc *y = &call->outputs[0];
    TN_TRY(read_samples(call, (int64_t *)((char *)call->workspace + state->samples_offset)));
    tn_staged_load(call, state->x, &call->inputs[X]);
    tn_parallel_ranges(call->threads, y->shape[0], tn_ceil_div(GRAIN, tn_desc_extent(y, 1, 4)),
                       pool_regions, (void *)call);
    tn_staged_store(call, state->y, y);
    return TN_OK;
}

static const tn_algorithm algorithms[] = {
    {.name = "separable",
     .flags = TN_ALGORITHM_NAIVE | TN_ALGORITHM_STRIDED,
     .state_size = sizeof(pooling),
     .prepare = prepare,
     .run = run},
    {0},
};

static const tn_attribute_spec align_attributes[] = {
    {"coordinate_transformation_mode", TN_ATTRIBUTE_STRING, false, 16, 0},
    {"mode", TN_ATTRIBUTE_STRING, false, 0, 0},
    {"output_height", TN_ATTRIBUTE_INT, false, 0, 0},
    {"output_width", TN_ATTRIBUTE_INT, false, 0, 0},
    {"sampling_ratio", TN_ATTRIBUTE_INT, false, 0, 0},
    {"spatial_scale", TN_ATTRIBUTE_FLOAT, false, 0, 0},
    {0},
};

static const tn_attribute_spec max_pool_attributes[] = {
    {"pooled_shape", TN_ATTRIBUTE_INTS, true, 0, 0},
    {"spatial_scale", TN_ATTRIBUTE_FLOAT, false, 0, 0},
    {0},
};

#define ROI_POOL(op_name, inputs, kind)                                                            \
    .name = (op_name), .min_inputs = (inputs), .max_inputs = (inputs),                             \
    .attributes = kind##_attributes, .params_size = sizeof(roi_params), .parse = parse_##kind,     \
    .infer_types = infer_types, .infer_shapes = infer_shapes, .algorithms = algorithms

const tn_op tn_roi_pool_ops[] = {
    {ROI_POOL("MaxRoiPool", 2, max_pool)},
    {ROI_POOL("RoiAlign", 3, align), .first_opset = 10},
    {0},
};
