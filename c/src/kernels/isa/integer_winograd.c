/* Plain loops over the channels, which the compiler vectorizes. */
#include "kernels/integer_winograd.h"

#define SPAN 4
#define POINTS (SPAN * SPAN)

/* Tells the compiler that the arrays of the next loop do not overlap. */
#if defined(__clang__)
#define INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#else
#define INDEPENDENT _Pragma("GCC ivdep")
#endif

static inline void input_line(int16_t *d, int64_t step) {
    const int given[] = {d[0], d[step], d[2 * step], d[3 * step]};
    d[0] = (int16_t)(given[2] - given[0]);
    d[step] = (int16_t)(given[2] + given[1]);
    d[2 * step] = (int16_t)(given[2] - given[1]);
    d[3 * step] = (int16_t)(given[3] - given[1]);
}

static void input(const tn_winograd_tile *tile, const int8_t *x, const int8_t *zeros) {
    const int64_t channels = tile->channels;
    const int64_t stride = 2 * tile->point_stride;
    int16_t *points = (int16_t *)tile->points;
    const int8_t *pixels[POINTS];
    for (int i = 0; i < POINTS; i++) {
        pixels[i] = tile->pixels[i] < 0 ? zeros : x + tile->pixels[i];
        points[i * stride + channels] = 0;
    }
    INDEPENDENT
    for (int64_t channel = 0; channel < channels; channel++) {
        int16_t d[POINTS];
#pragma GCC unroll 16
        for (int i = 0; i < POINTS; i++) {
            d[i] = (int16_t)pixels[i][channel];
        }
#pragma GCC unroll 8
        for (int64_t i = 0; i < 2 * (int64_t)SPAN; i++) {
            input_line(i < SPAN ? d + i * SPAN : d + i - SPAN, i < SPAN ? 1 : SPAN);
        }
#pragma GCC unroll 16
        for (int i = 0; i < POINTS; i++) {
            points[i * stride + channel] = d[i];
        }
    }
}

/* Unsigned, since the partial sums may wrap. */
static inline void output_line(uint32_t *m, int64_t step) {
    m[0] += m[step] + m[2 * step];
    m[step] += m[3 * step] - m[2 * step];
}

static void output(const tn_winograd_tile *tile) {
    const int64_t channels = tile->channels;
    const int64_t stride = tile->point_stride;
    int32_t *points = (int32_t *)tile->points;
    INDEPENDENT
    for (int64_t channel = 0; channel < channels; channel++) {
        uint32_t m[POINTS];
#pragma GCC unroll 16
        for (int i = 0; i < POINTS; i++) {
            m[i] = (uint32_t)points[i * stride + channel];
        }
#pragma GCC unroll 6
        for (int64_t i = 0; i < SPAN + 2; i++) {
            output_line(i < SPAN ? m + i * SPAN : m + i - SPAN, i < SPAN ? 1 : SPAN);
        }
#pragma GCC unroll 4
        for (int i = 0; i < 4; i++) {
            points[i * stride + channel] = (int32_t)m[i / 2 * SPAN + i % 2] >> 2;
        }
    }
}

static inline void filter_line(int16_t *g, int64_t step) {
    const int given[] = {g[0], g[step], g[2 * step]};
    g[0] = (int16_t)(-2 * given[0]);
    g[step] = (int16_t)(given[0] + given[1] + given[2]);
    g[2 * step] = (int16_t)(given[0] - given[1] + given[2]);
    g[3 * step] = (int16_t)(2 * given[2]);
}

static void filter(const int16_t *taps, int64_t channels, int16_t *points, int64_t point_stride) {
    INDEPENDENT
    for (int64_t channel = 0; channel < channels; channel++) {
        int16_t g[POINTS];
#pragma GCC unroll 9
        for (int i = 0; i < 9; i++) {
            g[i / 3 * SPAN + i % 3] = taps[i * channels + channel];
        }
#pragma GCC unroll 7
        for (int64_t i = 0; i < 3 + SPAN; i++) {
            filter_line(i < 3 ? g + i * SPAN : g + i - 3, i < 3 ? 1 : SPAN);
        }
#pragma GCC unroll 16
        for (int i = 0; i < POINTS; i++) {
            points[i * point_stride + channel] = g[i];
        }
    }
}

const tn_integer_winograd_kernels TN_ISA_KERNELS(integer_winograd) = {input, output, filter};
