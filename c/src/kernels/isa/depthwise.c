#include "kernels/depthwise.h"

#include "base/checked.h"
#include "kernels/isa/activate.h"

/* A tile holds this many sums, enough to hide the latency of an FMA: several pixels where the whole
 * window is inside the image, so that they share the weights, or else more channels of one. */
#define SUMS 8
#define PIXELS 4

/* The taps of one output pixel that are inside the image, and how to reach the next pixel. */
typedef struct patch {
    const float *x;
    const float *weights;
    int64_t rows;
    int64_t columns;
    int64_t x_row_step;
    int64_t x_column_step;
    int64_t x_pixel_step;
    int64_t weights_row_step;
    int64_t y_offset;
} patch;

TN_ALWAYS_INLINE void tile(const tn_depthwise *job, const patch *p, int64_t channel, int pixels,
                           int vectors, int64_t lanes) {
    const int64_t channels = job->channels;
    tn_vf sums[SUMS];
#pragma GCC unroll 8
    for (int i = 0; i < pixels * vectors; i++) {
        int64_t at = channel + (int64_t)(i % vectors) * TN_LANES;
        sums[i] = job->bias ? tn_vf_load_lanes(job->bias + at, lanes) : tn_vf_zero();
    }
    for (int64_t row = 0; row < p->rows; row++) {
        int64_t x_at = row * p->x_row_step + channel;
        int64_t weights_at = row * p->weights_row_step + channel;
        for (int64_t column = 0; column < p->columns; column++) {
#pragma GCC unroll 8
            for (int64_t v = 0; v < vectors; v++) {
                tn_vf weight = tn_vf_load_lanes(p->weights + weights_at + v * TN_LANES, lanes);
#pragma GCC unroll 4
                for (int64_t pixel = 0; pixel < pixels; pixel++) {
                    tn_vf x = tn_vf_load_lanes(p->x + x_at + pixel * p->x_pixel_step + v * TN_LANES,
                                               lanes);
                    sums[pixel * vectors + v] = tn_vf_fma(x, weight, sums[pixel * vectors + v]);
                }
            }
            x_at += p->x_column_step;
            weights_at += channels;
        }
    }
    const float *residual = job->residual;
    float *y = job->y;
    const tn_activation activation = job->activation;
    const int64_t first = p->y_offset + channel;
#pragma GCC unroll 8
    for (int i = 0; i < pixels * vectors; i++) {
        int64_t at = first + i / vectors * channels + (int64_t)(i % vectors) * TN_LANES;
        tn_vf sum = residual ? tn_vf_add(sums[i], tn_vf_load_lanes(residual + at, lanes)) : sums[i];
        if (activation.kind == TN_ACTIVATION_CLIP) {
            sum = tn_vf_clamp(sum, activation.alpha, activation.beta);
        }
        if (lanes == TN_LANES) {
            tn_vf_store(y + at, sum);
        } else {
            tn_vf_store_partial(y + at, sum, lanes);
        }
    }
}

TN_ALWAYS_INLINE void all_channels(const tn_depthwise *job, const patch *p, int pixels) {
    const int vectors = SUMS / pixels;
    int64_t channel = 0;
    for (; channel + (int64_t)vectors * TN_LANES <= job->channels; channel += vectors * TN_LANES) {
        tile(job, p, channel, pixels, vectors, TN_LANES);
    }
    for (; vectors > 2 && channel + 2 * (int64_t)TN_LANES <= job->channels;
         channel += 2 * TN_LANES) {
        tile(job, p, channel, pixels, 2, TN_LANES);
    }
    for (; channel < job->channels; channel += TN_LANES) {
        tile(job, p, channel, pixels, 1, tn_min(TN_LANES, job->channels - channel));
    }
}

typedef struct taps {
    int64_t first;
    int64_t count;
    int64_t input; /* the position that the first reads */
} taps;

static inline taps taps_inside(const tn_window *window, int axis, int64_t position) {
    int64_t start = position * window->strides[axis] - window->pads_begin[axis];
    int64_t dilation = window->dilations[axis];
    int64_t room = window->input[axis] - start;
    int64_t first = tn_max(0, -start);
    int64_t end = tn_max(0, room);
    if (dilation != 1) {
        first = tn_ceil_div(first, dilation);
        end = tn_ceil_div(end, dilation);
    }
    end = tn_min(end, window->kernel[axis]);
    return first < end ? (taps){first, end - first, start + first * dilation} : (taps){0, 0, 0};
}

static void one_row(const tn_depthwise *job, int64_t index) {
    const tn_window *window = &job->window;
    const int64_t channels = job->channels;
    const int64_t width = window->output[2];
    const int64_t kernel_width = window->kernel[2];
    const int64_t x_row = window->input[2] * channels;
    taps vertical = taps_inside(window, 1, index % window->output[1]);
    const float *x =
        job->x + (index / window->output[1] * window->input[1] + vertical.input) * x_row;
    /* A step that is never taken may be too large to multiply. */
    patch p = {.rows = vertical.count,
               .x_row_step = tn_min(window->dilations[1], window->input[1]) * x_row,
               .x_column_step = tn_min(window->dilations[2], window->input[2]) * channels,
               .x_pixel_step = tn_min(window->strides[2], window->input[2]) * channels,
               .weights_row_step = kernel_width * channels};
    for (int64_t column = 0; column < width;) {
        taps horizontal = taps_inside(window, 2, column);
        bool several = horizontal.count == kernel_width && column + PIXELS <= width &&
                       taps_inside(window, 2, column + PIXELS - 1).count == kernel_width;
        p.x = x + horizontal.input * channels;
        p.weights = job->weights + (vertical.first * kernel_width + horizontal.first) * channels;
        p.columns = horizontal.count;
        p.y_offset = (index * width + column) * channels;
        if (several) {
            all_channels(job, &p, PIXELS);
        } else {
            all_channels(job, &p, 1);
        }
        column += several ? PIXELS : 1;
    }
    if (tn_activation_is_costly(job->activation)) {
        float *y = job->y + index * width * channels;
        tn_activate_rows(job->activation, y, y, 1, width * channels, 0);
    }
}

static void rows(const tn_depthwise *job, int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; index++) {
        one_row(job, index);
    }
}

const tn_depthwise_kernels TN_ISA_KERNELS(depthwise) = {rows};
