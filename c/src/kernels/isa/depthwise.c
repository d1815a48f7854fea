#include "kernels/depthwise.h"

#include "base/checked.h"
#include "kernels/isa/activate.h"

#define PIXELS TN_DEPTHWISE_PIXELS
#define MAX_SHARED_WIDTH 7

/* A few neighbours in one output row. */
typedef struct tile {
    const float *const *pixels; /* what they read, `span` for each row of the window */
    int64_t span;
    int64_t rows;
    const float *weights; /* of the first of those rows */
    int64_t y_offset;
    int64_t count;
} tile;

/* With a constant width and stride, each input vector is loaded once for all the windows over it.
 */
TN_ALWAYS_INLINE void add_shared_row(tn_vf *sums, const float *const *pixels, const float *weights,
                                     int64_t channels, int64_t channel, int64_t lanes, int width,
                                     int stride) {
    tn_vf taps[MAX_SHARED_WIDTH];
#pragma GCC unroll 7
    for (int tap = 0; tap < width; tap++) {
        taps[tap] = tn_vf_load_lanes(weights + tap * channels, lanes);
    }
#pragma GCC unroll 20
    for (int column = 0; column < (PIXELS - 1) * stride + width; column++) {
        tn_vf x = tn_vf_load_lanes(pixels[column] + channel, lanes);
#pragma GCC unroll 7
        for (int pixel = 0; pixel < PIXELS; pixel++) {
            int tap = column - pixel * stride;
            if (tap >= 0 && tap < width) {
                sums[pixel] = tn_vf_fma(x, taps[tap], sums[pixel]);
            }
        }
    }
}

TN_ALWAYS_INLINE void add_row(tn_vf *sums, const float *const *pixels, const float *weights,
                              int64_t channels, int64_t channel, int64_t lanes, int64_t width) {
    for (int64_t tap = 0; tap < width; tap++) {
        tn_vf weight = tn_vf_load_lanes(weights + tap * channels, lanes);
#pragma GCC unroll 7
        for (int pixel = 0; pixel < PIXELS; pixel++) {
            tn_vf x = tn_vf_load_lanes(pixels[pixel * width + tap] + channel, lanes);
            sums[pixel] = tn_vf_fma(x, weight, sums[pixel]);
        }
    }
}

/* A width of 0 stands for any, with no sharing. */
TN_ALWAYS_INLINE void one_vector(const tn_depthwise *job, tile t, int64_t channel, int64_t lanes,
                                 int width, int stride) {
    const int64_t channels = job->channels;
    tn_vf sums[PIXELS];
    tn_vf bias = job->bias ? tn_vf_load_lanes(job->bias + channel, lanes) : tn_vf_zero();
#pragma GCC unroll 7
    for (int pixel = 0; pixel < PIXELS; pixel++) {
        sums[pixel] = bias;
    }
    for (int64_t row = 0; row < t.rows; row++) {
        const float *weights = t.weights + row * job->window.kernel[2] * channels + channel;
        if (width) {
            add_shared_row(sums, t.pixels + row * t.span, weights, channels, channel, lanes, width,
                           stride);
        } else {
            add_row(sums, t.pixels + row * t.span, weights, channels, channel, lanes,
                    job->window.kernel[2]);
        }
    }
    const int64_t first = t.y_offset + channel;
    if (job->residual) {
#pragma GCC unroll 7
        for (int pixel = 0; pixel < PIXELS; pixel++) {
            const float *residual = job->residual + first + tn_min(pixel, t.count - 1) * channels;
            sums[pixel] = tn_vf_add(sums[pixel], tn_vf_load_lanes(residual, lanes));
        }
    }
    if (job->activation.kind == TN_ACTIVATION_CLIP) {
#pragma GCC unroll 7
        for (int pixel = 0; pixel < PIXELS; pixel++) {
            sums[pixel] = tn_vf_clamp(sums[pixel], job->activation.alpha, job->activation.beta);
        }
    }
#pragma GCC unroll 7
    for (int pixel = 0; pixel < PIXELS; pixel++) {
        if (__builtin_expect(pixel < t.count, 1)) {
            tn_vf_store_partial(job->y + first + pixel * channels, sums[pixel], lanes);
        }
    }
}

TN_ALWAYS_INLINE void all_channels(const tn_depthwise *given, tile t, int width, int stride) {
    const tn_depthwise job = *given; /* which the stores then cannot change */
    int64_t channel = 0;
    for (; channel + TN_LANES <= job.channels; channel += TN_LANES) {
        one_vector(&job, t, channel, TN_LANES, width, stride);
    }
    if (channel < job.channels) {
        one_vector(&job, t, channel, (job.channels - channel) % TN_LANES, width, stride);
    }
}

typedef void (*tile_function)(const tn_depthwise *job, const tile *t);

#define DEFINE_TILE(width, stride)                                                                 \
    static void tile_##width##_##stride(const tn_depthwise *job, const tile *t) {                  \
        all_channels(job, *t, width, stride);                                                      \
    }

DEFINE_TILE(0, 0)
DEFINE_TILE(3, 1)
DEFINE_TILE(3, 2)
DEFINE_TILE(5, 1)
DEFINE_TILE(5, 2)
DEFINE_TILE(7, 1)

static tile_function shared_tile(const tn_window *window) {
    static const tile_function functions[MAX_SHARED_WIDTH + 1][3] = {
        [3] = {NULL, tile_3_1, tile_3_2}, [5] = {NULL, tile_5_1, tile_5_2}, [7] = {NULL, tile_7_1}};
    bool listed = window->dilations[2] == 1 && window->kernel[2] <= MAX_SHARED_WIDTH &&
                  window->strides[2] <= 2;
    return listed ? functions[window->kernel[2]][window->strides[2]] : NULL;
}

/* Lists the pixels of one input row that a tile reads, with `zeros` for the padding. */
static void list_pixels(const tn_depthwise *job, const float *row, int64_t left, bool shared,
                        int64_t span, const float **pixels) {
    const tn_window *window = &job->window;
    const int64_t width = window->kernel[2];
    for (int64_t i = 0; i < span; i++) {
        int64_t column =
            left + (shared ? i : i / width * window->strides[2] + i % width * window->dilations[2]);
        pixels[i] =
            column >= 0 && column < window->input[2] ? row + column * job->channels : job->zeros;
    }
}

static void one_row(const tn_depthwise *job, int64_t index, const float **pixels) {
    const tn_window *window = &job->window;
    const int64_t width = window->output[2];
    const int64_t dilation = window->dilations[1];
    int64_t image = index / window->output[1];
    int64_t top = index % window->output[1] * window->strides[1] - window->pads_begin[1];
    int64_t first = tn_min(tn_ceil_div(tn_max(0, -top), dilation), window->kernel[1]);
    int64_t end =
        tn_min(tn_ceil_div(tn_max(0, window->input[1] - top), dilation), window->kernel[1]);
    tile_function shared = shared_tile(window);
    tile t = {.pixels = pixels,
              .span = shared ? (PIXELS - 1) * window->strides[2] + window->kernel[2]
                             : PIXELS * window->kernel[2],
              .rows = end - first,
              .weights = job->weights + first * window->kernel[2] * job->channels};
    for (int64_t column = 0; column < width; column += PIXELS) {
        for (int64_t row = 0; row < t.rows; row++) {
            int64_t at = image * window->input[1] + top + (first + row) * dilation;
            list_pixels(job, job->x + at * window->input[2] * job->channels,
                        column * window->strides[2] - window->pads_begin[2], shared, t.span,
                        pixels + row * t.span);
        }
        t.y_offset = (index * width + column) * job->channels;
        t.count = tn_min(PIXELS, width - column);
        (shared ? shared : tile_0_0)(job, &t);
        if (tn_activation_is_costly(job->activation)) {
            float *y = job->y + t.y_offset;
            tn_activate_rows(job->activation, y, y, 1, t.count * job->channels, 0);
        }
    }
}

static void rows(const tn_depthwise *job, int64_t begin, int64_t end, const float **scratch) {
    for (int64_t index = begin; index < end; index++) {
        one_row(job, index, scratch);
    }
}

const tn_depthwise_kernels TN_ISA_KERNELS(depthwise) = {rows};
