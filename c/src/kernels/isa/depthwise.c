/* The output is cut into strips a few pixels wide and a few rows high. Going down a strip finds
 * most of each window in the L1 cache, while the next strip is fetched. */
#include "kernels/depthwise.h"

#include "base/checked.h"
#include "kernels/isa/activate.h"

#define PIXELS TN_DEPTHWISE_PIXELS
#define MAX_SHARED_WIDTH 7
#define LINE_BYTES 64
/* What a strip reads at a time, in floats. */
#define WORKING_SET 4096

/* One output row of a strip. */
typedef struct tile {
    const float *const *pixels; /* what it reads, `span` for each row of the window */
    int64_t rows;               /* of the window, that are not padding */
    int64_t first_tap;
    int64_t y_offset;
    /* The same row of the next strip, and the last input row that it reads. Never read. */
    uintptr_t next_y;
    uintptr_t next_x;
} tile;

typedef struct strip {
    tile tiles[TN_DEPTHWISE_ROWS];
    int64_t height;
    int64_t count; /* pixels in each row */
    int64_t span;
    int64_t chunk; /* channels that go down the strip together */
    bool prefetches;
    tn_vints picks; /* the first input of each lane's group */
} strip;

/* How a vector of filters finds its inputs in a pixel. */
typedef enum grouping {
    OWN_CHANNELS,
    ONE_GROUP,
    SEVERAL_GROUPS
} grouping;

typedef struct reader {
    grouping how; /* a constant */
    int64_t channel;
    int64_t lanes;
    tn_vints picks; /* from the vector at `channel` */
} reader;

TN_ALWAYS_INLINE reader first_inputs(const tn_depthwise *job, int64_t filter, int64_t lanes,
                                     grouping how, const strip *s) {
    if (how == OWN_CHANNELS) {
        return (reader){.how = how, .channel = filter, .lanes = lanes};
    }
    const int64_t first = filter / job->group_filters * job->group_inputs;
    const int64_t channel = how == ONE_GROUP ? first : tn_min(first, job->x_channels - TN_LANES);
    return (reader){how, channel, lanes, s->picks + (int32_t)(first - channel)};
}

TN_ALWAYS_INLINE tn_vf read(const float *pixel, reader from) {
    switch (from.how) {
    case ONE_GROUP:
        return tn_vf_splat(pixel[from.channel]);
    case SEVERAL_GROUPS:
        return tn_vf_permute(tn_vf_load(pixel + from.channel), from.picks);
    default:
        return tn_vf_load_lanes(pixel + from.channel, from.lanes);
    }
}

/* With a constant width and stride, each input vector is loaded once for all the windows over it.
 */
TN_ALWAYS_INLINE void add_shared_row(tn_vf *sums, const float *const *pixels, const float *weights,
                                     reader from, int width, int stride) {
    tn_vf taps[MAX_SHARED_WIDTH];
    TN_UNROLL(7)
    for (int64_t tap = 0; tap < width; tap++) {
        taps[tap] = tn_vf_load(weights + tap * TN_LANES);
    }
    TN_UNROLL(20)
    for (int column = 0; column < (PIXELS - 1) * stride + width; column++) {
        tn_vf x = read(pixels[column], from);
        TN_UNROLL(7)
        for (int pixel = 0; pixel < PIXELS; pixel++) {
            int tap = column - pixel * stride;
            if (tap >= 0 && tap < width) {
                sums[pixel] = tn_vf_fma(x, taps[tap], sums[pixel]);
            }
        }
    }
}

TN_ALWAYS_INLINE void add_row(tn_vf *sums, const float *const *pixels, const float *weights,
                              reader from, int64_t width) {
    for (int64_t tap = 0; tap < width; tap++) {
        tn_vf weight = tn_vf_load(weights + tap * TN_LANES);
        TN_UNROLL(7)
        for (int pixel = 0; pixel < PIXELS; pixel++) {
            tn_vf x = read(pixels[pixel * width + tap], from);
            sums[pixel] = tn_vf_fma(x, weight, sums[pixel]);
        }
    }
}

/* One vector of channels' share of a run of pixels. */
TN_ALWAYS_INLINE void prefetch_share(uintptr_t run, int64_t channel, int pixels) {
    run += (uintptr_t)channel * sizeof(float) * (uintptr_t)pixels;
    TN_UNROLL(14)
    for (uintptr_t at = 0; at < sizeof(tn_vf) * (uintptr_t)pixels; at += LINE_BYTES) {
        __builtin_prefetch((const void *)(run + at), 0, 2);
    }
}

TN_ALWAYS_INLINE void finish(const tn_depthwise *job, tn_vf *sums, int64_t first, int64_t count,
                             int64_t lanes) {
    const int64_t step = job->y_pixel;
    if (job->residual) {
        const float *residual = job->residual + first;
        TN_UNROLL(7)
        for (int pixel = 0; pixel < PIXELS; pixel++) {
            TN_OPAQUE(residual);
            sums[pixel] = tn_vf_add(sums[pixel], tn_vf_load_lanes(residual, lanes));
            residual += pixel + 1 < count ? step : 0;
        }
    }
    if (job->activation.kind == TN_ACTIVATION_CLIP) {
        TN_UNROLL(7)
        for (int pixel = 0; pixel < PIXELS; pixel++) {
            sums[pixel] = tn_vf_clamp(sums[pixel], job->activation.alpha, job->activation.beta);
        }
    }
    float *y = job->y + first;
    TN_UNROLL(7)
    for (int pixel = 0; pixel < PIXELS; pixel++, y += step) {
        if (__builtin_expect(pixel >= count, 0)) {
            break;
        }
        TN_OPAQUE(y);
        tn_vf_store_partial(y, sums[pixel], lanes);
    }
}

/* A width of 0 stands for any, with no sharing. */
TN_ALWAYS_INLINE void one_vector(const tn_depthwise *job, const strip *s, const tile *t,
                                 int64_t channel, int64_t lanes, int width, int stride,
                                 grouping how) {
    const tn_window *window = &job->window;
    if (width && s->prefetches) {
        prefetch_share(t->next_y, channel, PIXELS);
        prefetch_share(t->next_x, channel, PIXELS * stride);
        if (stride > 1) {
            prefetch_share(t->next_x -
                               (uintptr_t)(window->input[2] * job->x_channels) * sizeof(float),
                           channel, PIXELS * stride);
        }
    }
    tn_vf sums[PIXELS];
    tn_vf bias = job->bias ? tn_vf_load_lanes(job->bias + channel, lanes) : tn_vf_zero();
    TN_UNROLL(7)
    for (int pixel = 0; pixel < PIXELS; pixel++) {
        sums[pixel] = bias;
    }
    const int64_t taps = width ? width : window->kernel[2];
    const int64_t inputs = how == OWN_CHANNELS ? 1 : job->group_inputs;
    const float *weights =
        job->weights + (channel * window->kernel[1] * taps + t->first_tap * TN_LANES) * inputs;
    const reader first = first_inputs(job, channel, lanes, how, s);
    const float *const *pixels = t->pixels;
    for (int64_t row = t->rows; row > 0; row--, pixels += s->span) {
        reader from = first;
        for (int64_t input = 0; input < inputs; input++, weights += taps * TN_LANES) {
            if (width) {
                add_shared_row(sums, pixels, weights, from, width, stride);
            } else {
                add_row(sums, pixels, weights, from, taps);
            }
            from.channel += how == ONE_GROUP;
            from.picks += 1;
        }
    }
    finish(job, sums, t->y_offset + channel, s->count, lanes);
}

TN_ALWAYS_INLINE void whole_strip(const tn_depthwise *job, const strip *s, int width, int stride,
                                  grouping how) {
    const int64_t whole = job->channels - job->channels % TN_LANES;
    const tile *const last = s->tiles + s->height;
    for (int64_t first = 0; first < whole; first += s->chunk) {
        const int64_t end = tn_min(whole, first + s->chunk);
        for (const tile *t = s->tiles; t < last; t++) {
            for (int64_t channel = first; channel < end; channel += TN_LANES) {
                TN_OPAQUE(channel);
                one_vector(job, s, t, channel, TN_LANES, width, stride, how);
            }
        }
    }
    for (const tile *t = s->tiles; how != ONE_GROUP && whole < job->channels && t < last; t++) {
        one_vector(job, s, t, whole, job->channels % TN_LANES, width, stride, how);
    }
}

typedef void (*strip_function)(const tn_depthwise *job, const strip *s);

#define DEFINE_STRIP(name, width, stride, how)                                                     \
    static void name(const tn_depthwise *job, const strip *s) {                                    \
        whole_strip(job, s, width, stride, how);                                                   \
    }

DEFINE_STRIP(strip_any, 0, 0, OWN_CHANNELS)
DEFINE_STRIP(strip_3_1, 3, 1, OWN_CHANNELS)
DEFINE_STRIP(strip_3_2, 3, 2, OWN_CHANNELS)
DEFINE_STRIP(strip_5_1, 5, 1, OWN_CHANNELS)
DEFINE_STRIP(strip_5_2, 5, 2, OWN_CHANNELS)
DEFINE_STRIP(strip_7_1, 7, 1, OWN_CHANNELS)
DEFINE_STRIP(group_any, 0, 0, ONE_GROUP)
DEFINE_STRIP(group_3_1, 3, 1, ONE_GROUP)
DEFINE_STRIP(group_3_2, 3, 2, ONE_GROUP)
DEFINE_STRIP(groups_any, 0, 0, SEVERAL_GROUPS)
DEFINE_STRIP(groups_3_1, 3, 1, SEVERAL_GROUPS)
DEFINE_STRIP(groups_3_2, 3, 2, SEVERAL_GROUPS)

/* By the width and the stride. Those for any are at 0. */
static const strip_function strips[][MAX_SHARED_WIDTH + 1][3] = {
    [OWN_CHANNELS] = {{strip_any},
                      [3] = {NULL, strip_3_1, strip_3_2},
                      [5] = {NULL, strip_5_1, strip_5_2},
                      [7] = {NULL, strip_7_1}},
    [ONE_GROUP] = {{group_any}, [3] = {NULL, group_3_1, group_3_2}},
    [SEVERAL_GROUPS] = {{groups_any}, [3] = {NULL, groups_3_1, groups_3_2}}};

static grouping grouping_of(const tn_depthwise *job) {
    if (job->group_filters == 1) {
        return OWN_CHANNELS;
    }
    return job->group_filters % TN_LANES == 0 ? ONE_GROUP : SEVERAL_GROUPS;
}

static strip_function shared_strip(const tn_depthwise *job) {
    const tn_window *window = &job->window;
    bool listed = window->dilations[2] == 1 && window->kernel[2] <= MAX_SHARED_WIDTH &&
                  window->strides[2] <= 2;
    return listed ? strips[grouping_of(job)][window->kernel[2]][window->strides[2]] : NULL;
}

/* Lists the pixels of one input row that a strip reads, with `zeros` for the padding. */
static void list_pixels(const tn_depthwise *job, const float *row, int64_t left, bool shared,
                        int64_t span, const float **pixels) {
    const tn_window *window = &job->window;
    const int64_t width = window->kernel[2];
    if (shared && left >= 0 && left + span <= window->input[2]) {
        const int64_t channels = job->x_channels;
        for (int64_t i = 0; i < span; i++) {
            pixels[i] = row + (left + i) * channels;
        }
        return;
    }
    for (int64_t i = 0; i < span; i++) {
        int64_t column =
            left + (shared ? i : i / width * window->strides[2] + i % width * window->dilations[2]);
        pixels[i] =
            column >= 0 && column < window->input[2] ? row + column * job->x_channels : job->zeros;
    }
}

static uintptr_t address_of(const float *tensor, int64_t offset) {
    return (uintptr_t)tensor + (uintptr_t)offset * sizeof(float);
}

/* Sets up the tiles of a strip, whose first output row is `row` of `image`. */
static void lay_out(const tn_depthwise *job, int64_t image, int64_t row, int64_t column,
                    bool shared, const float **pixels, strip *s) {
    const tn_window *window = &job->window;
    const int64_t *input = window->input;
    const int64_t dilation = window->dilations[1];
    const int64_t left = column * window->strides[2] - window->pads_begin[2];
    const bool wraps = column + PIXELS >= window->output[2];
    int64_t listed = -1; /* the last input row in the list */
    for (int64_t i = 0; i < s->height; i++) {
        const int64_t top = (row + i) * window->strides[1] - window->pads_begin[1];
        int64_t first = 0;
        int64_t end = window->kernel[1];
        const int64_t bottom = top + (end - 1) * dilation;
        if (top < 0 || bottom >= input[1]) {
            first = tn_min(tn_ceil_div(tn_max(0, -top), dilation), end);
            end = tn_min(tn_ceil_div(tn_max(0, input[1] - top), dilation), end);
        }
        for (int64_t at = top + first * dilation; at < top + end * dilation; at += dilation) {
            if (at > listed || dilation > 1) {
                const int64_t place = job->ring_rows ? at % job->ring_rows : image * input[1] + at;
                list_pixels(job, job->x + place * input[2] * job->x_channels, left, shared, s->span,
                            pixels);
                pixels += s->span;
                listed = at;
            }
        }
        const int64_t pixel = (image * window->output[1] + row + i) * window->output[2] + column;
        tile *t = &s->tiles[i];
        *t = (tile){pixels - (end - first) * s->span,
                    end - first,
                    first * window->kernel[2],
                    pixel * job->y_pixel,
                    0,
                    0};
        if (s->prefetches) {
            const int64_t down = wraps ? s->height : 0;
            const int64_t next = wraps ? 0 : column + PIXELS;
            t->next_y = address_of(job->y, (pixel - column + down * window->output[2] + next) *
                                               job->y_pixel);
            t->next_x = address_of(
                job->x, ((image * input[1] + bottom + down * window->strides[1]) * input[2] +
                         next * window->strides[2]) *
                            job->x_channels);
        }
    }
}

static void rows(const tn_depthwise *job, int64_t begin, int64_t end, const float **scratch) {
    const tn_window *window = &job->window;
    const strip_function shared = shared_strip(job);
    const uint64_t mode = tn_flush_denormals();
    strip s;
    s.span =
        shared ? (PIXELS - 1) * window->strides[2] + window->kernel[2] : PIXELS * window->kernel[2];
    s.chunk = tn_round_up(tn_ceil_div(WORKING_SET, s.span * window->kernel[1]), 16);
    for (int lane = 0; lane < TN_LANES; lane++) {
        s.picks[lane] =
            job->group_filters == 1 ? 0 : (int32_t)(lane / job->group_filters * job->group_inputs);
    }
    s.prefetches =
        job->is_uncached && shared && window->strides[1] <= 2 && window->dilations[1] == 1;
    for (int64_t index = begin; index < end; index += s.height) {
        const int64_t row = index % window->output[1];
        s.height = tn_min(tn_min(TN_DEPTHWISE_ROWS, end - index), window->output[1] - row);
        for (int64_t column = 0; column < window->output[2]; column += PIXELS) {
            s.count = tn_min(PIXELS, window->output[2] - column);
            lay_out(job, index / window->output[1], row, column, shared, scratch, &s);
            (shared ? shared : strips[grouping_of(job)][0][0])(job, &s);
            const int64_t runs = job->y_pixel == job->channels ? 1 : s.count;
            for (int64_t i = 0; i < s.height && tn_activation_is_costly(job->activation); i++) {
                float *y = job->y + s.tiles[i].y_offset;
                tn_activate_rows(job->activation, y, y, runs, s.count / runs * job->channels,
                                 job->y_pixel);
            }
        }
    }
    tn_set_float_mode(mode);
}

const tn_depthwise_kernels TN_ISA_KERNELS(depthwise) = {TN_LANES, rows};
