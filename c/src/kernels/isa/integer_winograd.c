/* F(2, 3) evaluates at 0, 1, -1 and infinity, and F(4, 3) at 2 and -2 too. All lanes are unsigned,
 * since they may wrap. */
#include "kernels/integer_winograd.h"

#include "base/checked.h"
#include "simd/bytes.h"

#define MAX_SPAN 6
#define HALVES ((int64_t)2 * TN_LANES)
#define INVERSE_OF_9 0x38E38E39U

/* Each of these three works in place, on vectors that are `step` apart. */
TN_ALWAYS_INLINE void input_line(int size, tn_vhalves *d, int64_t step) {
    const tn_vhalves given[] = {d[0], d[step], d[2 * step], d[3 * step]};
    if (size == 2) {
        d[0] = given[2] - given[0];
        d[step] = given[2] + given[1];
        d[2 * step] = given[2] - given[1];
        d[3 * step] = given[3] - given[1];
        return;
    }
    const tn_vhalves near_even = d[4 * step] - (given[2] << 2);
    const tn_vhalves near_odd = given[3] - (given[1] << 2);
    const tn_vhalves far_even = d[4 * step] - given[2];
    const tn_vhalves far_odd = (given[3] - given[1]) << 1;
    d[0] = ((given[0] - given[2]) << 2) + far_even;
    d[step] = near_even + near_odd;
    d[2 * step] = near_even - near_odd;
    d[3 * step] = far_even + far_odd;
    d[4 * step] = far_even - far_odd;
    d[5 * step] -= given[3] + (far_odd << 1);
}

TN_ALWAYS_INLINE void output_line(int size, tn_vwords *m, int64_t step) {
    const tn_vwords near_even = m[step] + m[2 * step];
    const tn_vwords near_odd = m[step] - m[2 * step];
    if (size == 2) {
        m[0] += near_even;
        m[step] = near_odd + m[3 * step];
        return;
    }
    const tn_vwords far_even = m[3 * step] + m[4 * step];
    const tn_vwords far_odd = (m[3 * step] - m[4 * step]) << 1;
    m[0] += near_even + far_even;
    m[step] = near_odd + far_odd;
    m[2 * step] = near_even + (far_even << 2);
    m[3 * step] = near_odd + ((far_odd + m[5 * step]) << 2);
}

TN_ALWAYS_INLINE void filter_line(int size, tn_vhalves *g, int64_t step) {
    const tn_vhalves given[] = {g[0], g[step], g[2 * step]};
    const tn_vhalves even = given[0] + given[2];
    if (size == 2) {
        g[0] = -(given[0] << 1);
        g[step] = even + given[1];
        g[2 * step] = even - given[1];
        g[3 * step] = given[2] << 1;
        return;
    }
    g[0] = given[0] * 6;
    g[step] = -((even + given[1]) << 2);
    g[2 * step] = (given[1] - even) << 2;
    g[3 * step] = given[0] + (given[2] << 2) + (given[1] << 1);
    g[4 * step] = given[0] + (given[2] << 2) - (given[1] << 1);
    /* 24 might overflow, so the output's transform has the other factor of 4. */
    g[5 * step] = given[2] * 6;
}

TN_ALWAYS_INLINE void input_vector(int size, const uint8_t *const *pixels, int64_t channel,
                                   tn_quantization how, float *points, int64_t stride) {
    const int64_t span = size + 2;
    tn_vhalves d[MAX_SPAN * MAX_SPAN];
    TN_UNROLL(6)
    for (int64_t i = 0; i < span; i++) {
        TN_UNROLL(6)
        for (int64_t k = i * span; k < (i + 1) * span; k++) {
            d[k] = (tn_vhalves)tn_vf_bytes_to_halves(pixels[k] + channel) ^ how.flip;
        }
        input_line(size, d + i * span, 1);
    }
    TN_UNROLL(6)
    for (int64_t j = 0; j < span; j++) {
        input_line(size, d + j, span);
        if (j == 1) {
            /* The zero point cancels out at all other points. */
            d[span + 1] -= (uint16_t)(how.zero * (size == 2 ? 4 : 36));
        }
        TN_UNROLL(6)
        for (int64_t i = 0; i < span; i++) {
            tn_vf_store_bytes((int16_t *)points + channel, (tn_vf)d[i * span + j]);
            points += stride;
        }
    }
}

TN_ALWAYS_INLINE void input_tile(int size, const tn_winograd_tile *tile, const uint8_t *x,
                                 const uint8_t *padding, tn_quantization how) {
    const int64_t count = (int64_t)(size + 2) * (size + 2);
    const int64_t channels = tile->channels;
    const uint8_t *pixels[TN_WINOGRAD_MAX_POINTS];
    uint8_t copies[TN_WINOGRAD_MAX_POINTS][HALVES];
    for (int64_t i = 0; i < count; i++) {
        pixels[i] = tile->pixels[i] < 0 ? padding : x + tile->pixels[i];
    }
    for (int64_t i = 0; channels < HALVES && i < count; i++) {
        memset(copies[i], 0, HALVES);
        pixels[i] = memcpy(copies[i], pixels[i], (size_t)channels);
    }
    /* The last vector may overlap the one before. */
    for (int64_t done = 0; done < channels; done += HALVES) {
        input_vector(size, pixels, tn_max(0, tn_min(done, channels - HALVES)), how, tile->points,
                     tile->point_stride);
    }
    for (int64_t i = 0; channels % 2 && i < count; i++) {
        memset((int16_t *)(tile->points + i * tile->point_stride) + channels, 0, sizeof(int16_t));
    }
}

static void input(const tn_winograd_tile *tile, const uint8_t *x, const uint8_t *padding,
                  tn_quantization how) {
    if (tile->size == 2) {
        input_tile(2, tile, x, padding, how);
    } else {
        input_tile(4, tile, x, padding, how);
    }
}

TN_ALWAYS_INLINE void output_vector(int size, float *points, int64_t stride, tn_vwords bias) {
    const int64_t span = size + 2;
    tn_vwords m[MAX_SPAN * MAX_SPAN];
    const float *next = points;
    TN_UNROLL(6)
    for (int64_t j = 0; j < span; j++) {
        TN_UNROLL(6)
        for (int64_t i = 0; i < span; i++, next += stride) {
            TN_OPAQUE(next);
            m[i * span + j] = (tn_vwords)tn_vf_load_bytes(next);
        }
        output_line(size, m + j, span);
    }
    TN_UNROLL(4)
    for (int64_t i = 0; i < size; i++) {
        output_line(size, m + i * span, 1);
        TN_UNROLL(4)
        for (int64_t j = 0; j < size; j++, points += stride) {
            TN_OPAQUE(points);
            const tn_vints scaled = (tn_vints)(m[i * span + j] * (size == 2 ? 1 : INVERSE_OF_9));
            tn_vf_store_bytes(
                points, (tn_vf)((tn_vwords)(scaled >> tn_integer_winograd_shift(size)) + bias));
        }
    }
}

static void output(const tn_winograd_tile *tile, const int32_t *bias) {
    for (int64_t channel = 0; channel < tile->channels; channel += TN_LANES) {
        const tn_vwords own = (tn_vwords)(bias ? tn_vf_load_bytes(bias + channel) : tn_vf_zero());
        if (tile->size == 2) {
            output_vector(2, tile->points + channel, tile->point_stride, own);
        } else {
            output_vector(4, tile->points + channel, tile->point_stride, own);
        }
    }
}

static void filter(int size, int64_t count, const int16_t *taps, float *points,
                   int64_t point_stride) {
    const int64_t span = size + 2;
    for (int64_t at = 0; at < count; at += HALVES) {
        tn_vhalves g[MAX_SPAN][MAX_SPAN];
        for (int64_t i = 0; i < 3; i++) {
            for (int64_t j = 0; j < 3; j++) {
                g[j][i] =
                    (tn_vhalves)tn_vf_load_bytes(taps + (3 * i + j) * TN_INTEGER_FILTER_RUN + at);
            }
            filter_line(size, (tn_vhalves *)g + i, MAX_SPAN);
        }
        for (int64_t j = 0; j < span; j++) {
            filter_line(size, g[j], 1);
            for (int64_t i = 0; i < span; i++) {
                tn_vf_store_bytes(points + (j * span + i) * point_stride + at / 2, (tn_vf)g[j][i]);
            }
        }
    }
}

const tn_integer_winograd_kernels TN_ISA_KERNELS(integer_winograd) = {input, output, filter};
