/* F(2, 3) evaluates at 0, 1, -1 and infinity; F(4, 3) at 0, +-NEAR, +-FAR and infinity. Those two
 * are exact in binary, and lose less precision than 1 and 2 would. */
#include "kernels/winograd.h"

#include "base/checked.h"
#include "kernels/isa/activate.h"

#define NEAR 0.625F
#define FAR 1.5F
#define NEAR2 (NEAR * NEAR)
#define FAR2 (FAR * FAR)
#define MAX_SPAN 6

/* factor * x + y */
TN_ALWAYS_INLINE tn_vf scaled_sum(float factor, tn_vf x, tn_vf y) {
    return tn_vf_fma(tn_vf_splat(factor), x, y);
}

TN_ALWAYS_INLINE void input_line(int size, const tn_vf *d, tn_vf *out) {
    if (size == 2) {
        out[0] = tn_vf_sub(d[2], d[0]);
        out[1] = tn_vf_add(d[2], d[1]);
        out[2] = tn_vf_sub(d[2], d[1]);
        out[3] = tn_vf_sub(d[3], d[1]);
        return;
    }
    tn_vf near_even = scaled_sum(-FAR2, d[2], d[4]);
    tn_vf near_odd = scaled_sum(-FAR2, d[1], d[3]);
    tn_vf far_even = scaled_sum(-NEAR2, d[2], d[4]);
    tn_vf far_odd = scaled_sum(-NEAR2, d[1], d[3]);
    out[0] = scaled_sum(-NEAR2, scaled_sum(-FAR2, d[0], d[2]), near_even);
    out[1] = scaled_sum(NEAR, near_odd, near_even);
    out[2] = scaled_sum(-NEAR, near_odd, near_even);
    out[3] = scaled_sum(FAR, far_odd, far_even);
    out[4] = scaled_sum(-FAR, far_odd, far_even);
    out[5] = scaled_sum(-NEAR2, near_odd, scaled_sum(-FAR2, d[3], d[5]));
}

TN_ALWAYS_INLINE void output_line(int size, const tn_vf *m, tn_vf *out) {
    tn_vf near_even = tn_vf_add(m[1], m[2]);
    tn_vf near_odd = tn_vf_sub(m[1], m[2]);
    if (size == 2) {
        out[0] = tn_vf_add(m[0], near_even);
        out[1] = tn_vf_add(near_odd, m[3]);
        return;
    }
    tn_vf far_even = tn_vf_add(m[3], m[4]);
    tn_vf far_odd = tn_vf_sub(m[3], m[4]);
    out[0] = tn_vf_add(tn_vf_add(m[0], near_even), far_even);
    out[1] = scaled_sum(NEAR, near_odd, tn_vf_mul(tn_vf_splat(FAR), far_odd));
    out[2] = scaled_sum(NEAR2, near_even, tn_vf_mul(tn_vf_splat(FAR2), far_even));
    out[3] = scaled_sum(NEAR2 * NEAR, near_odd, scaled_sum(FAR2 * FAR, far_odd, m[5]));
}

/* The filter's polynomial at `point` and at its negative, over the product of that point's
 * distances to the other finite ones. */
TN_ALWAYS_INLINE void filter_pair(const tn_vf *g, float point, float distances, tn_vf *out) {
    tn_vf even = scaled_sum(point * point, g[2], g[0]);
    out[0] = tn_vf_div(scaled_sum(point, g[1], even), tn_vf_splat(distances));
    out[1] = tn_vf_div(scaled_sum(-point, g[1], even), tn_vf_splat(distances));
}

TN_ALWAYS_INLINE void filter_line(int size, const tn_vf *g, tn_vf *out) {
    if (size == 2) {
        out[0] = tn_vf_neg(g[0]);
        filter_pair(g, 1.0F, 2.0F, out + 1);
    } else {
        out[0] = tn_vf_div(g[0], tn_vf_splat(NEAR2 * FAR2));
        filter_pair(g, NEAR, 2 * NEAR2 * (NEAR2 - FAR2), out + 1);
        filter_pair(g, FAR, 2 * FAR2 * (FAR2 - NEAR2), out + 3);
    }
    out[size + 1] = g[2];
}

TN_ALWAYS_INLINE void input_vector(int size, const float *const *pixels, int64_t channel,
                                   int64_t lanes, float *points, int64_t point_stride) {
    const int span = size + 2;
    tn_vf rows[MAX_SPAN][MAX_SPAN];
    tn_vf line[MAX_SPAN];
    TN_UNROLL(6)
    for (int i = 0; i < span; i++) {
        TN_UNROLL(6)
        for (int j = 0; j < span; j++) {
            line[j] = tn_vf_load_lanes(pixels[i * span + j] + channel, lanes);
        }
        input_line(size, line, rows[i]);
    }
    points += channel;
    TN_UNROLL(6)
    for (int j = 0; j < span; j++) {
        tn_vf column[MAX_SPAN];
        TN_UNROLL(6)
        for (int i = 0; i < span; i++) {
            line[i] = rows[i][j];
        }
        input_line(size, line, column);
        TN_UNROLL(6)
        for (int i = 0; i < span; i++) {
            tn_vf_store(points, column[i]);
            points += point_stride;
        }
    }
}

TN_ALWAYS_INLINE void input_tile(int size, const tn_winograd_tile *tile, const float *x,
                                 const float *zeros) {
    const float *pixels[TN_WINOGRAD_MAX_POINTS];
    for (int i = 0; i < (size + 2) * (size + 2); i++) {
        pixels[i] = tile->pixels[i] < 0 ? zeros : x + tile->pixels[i];
    }
    int64_t channel = 0;
    for (; channel + TN_LANES <= tile->channels; channel += TN_LANES) {
        input_vector(size, pixels, channel, TN_LANES, tile->points, tile->point_stride);
    }
    if (channel < tile->channels) {
        input_vector(size, pixels, channel, (tile->channels - channel) % TN_LANES, tile->points,
                     tile->point_stride);
    }
}

static void input(const tn_winograd_tile *tile, const float *x, const float *zeros) {
    if (tile->size == 2) {
        input_tile(2, tile, x, zeros);
    } else {
        input_tile(4, tile, x, zeros);
    }
}

TN_ALWAYS_INLINE void output_vector(int size, const tn_winograd_tile *tile,
                                    const tn_winograd_output *to, int64_t channel, int64_t lanes) {
    const int span = size + 2;
    const float *points = tile->points + channel;
    tn_vf columns[MAX_SPAN][MAX_SPAN];
    tn_vf line[MAX_SPAN];
    TN_UNROLL(6)
    for (int j = 0; j < span; j++) {
        TN_UNROLL(6)
        for (int i = 0; i < span; i++) {
            line[i] = tn_vf_load_lanes(points, lanes);
            points += tile->point_stride;
        }
        output_line(size, line, columns[j]);
    }
    tn_vf bias = to->bias ? tn_vf_load_lanes(to->bias + channel, lanes) : tn_vf_zero();
    TN_UNROLL(4)
    for (int i = 0; i < size; i++) {
        tn_vf row[MAX_SPAN];
        TN_UNROLL(6)
        for (int j = 0; j < span; j++) {
            line[j] = columns[j][i];
        }
        output_line(size, line, row);
        TN_UNROLL(4)
        for (int j = 0; j < size; j++) {
            int64_t pixel = tile->pixels[i * size + j];
            if (pixel < 0) {
                continue;
            }
            tn_vf sum = tn_vf_add(row[j], bias);
            if (to->residual) {
                sum = tn_vf_add(sum, tn_vf_load_lanes(to->residual + pixel + channel, lanes));
            }
            if (to->activation.kind == TN_ACTIVATION_CLIP) {
                sum = tn_vf_clamp(sum, to->activation.alpha, to->activation.beta);
            }
            tn_vf_store_partial(to->y + pixel + channel, sum, lanes);
        }
    }
}

TN_ALWAYS_INLINE void output_tile(int size, const tn_winograd_tile *tile, tn_winograd_output to) {
    int64_t channel = 0;
    for (; channel + TN_LANES <= tile->channels; channel += TN_LANES) {
        output_vector(size, tile, &to, channel, TN_LANES);
    }
    if (channel < tile->channels) {
        output_vector(size, tile, &to, channel, (tile->channels - channel) % TN_LANES);
    }
}

static void output(const tn_winograd_tile *tile, const tn_winograd_output *to) {
    if (tile->size == 2) {
        output_tile(2, tile, *to);
    } else {
        output_tile(4, tile, *to);
    }
    for (int i = 0; i < tile->size * tile->size && tn_activation_is_costly(to->activation); i++) {
        if (tile->pixels[i] >= 0) {
            float *y = to->y + tile->pixels[i];
            tn_activate_rows(to->activation, y, y, 1, tile->channels, 0);
        }
    }
}

static void filter(int size, int64_t count, const float *taps, int64_t tap_stride, float *points,
                   int64_t point_stride) {
    const int span = size + 2;
    for (int64_t at = 0; at < count; at += TN_LANES) {
        tn_vf rows[3][MAX_SPAN];
        for (int64_t i = 0; i < 3; i++) {
            const float *row = taps + 3 * i * tap_stride + at;
            tn_vf line[] = {tn_vf_load(row), tn_vf_load(row + tap_stride),
                            tn_vf_load(row + 2 * tap_stride)};
            filter_line(size, line, rows[i]);
        }
        for (int64_t j = 0; j < span; j++) {
            tn_vf line[] = {rows[0][j], rows[1][j], rows[2][j]};
            tn_vf column[MAX_SPAN];
            filter_line(size, line, column);
            for (int i = 0; i < span; i++) {
                tn_vf_store(points + (j * span + i) * point_stride + at, column[i]);
            }
        }
    }
}

const tn_winograd_kernels TN_ISA_KERNELS(winograd) = {input, output, filter};
