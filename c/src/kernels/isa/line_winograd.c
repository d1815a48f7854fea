#include "kernels/line_winograd.h"

#include "kernels/isa/activate.h"

TN_ALWAYS_INLINE tn_vf combine(int points, const float *weights, const tn_vf *terms) {
    tn_vf sum = tn_vf_mul(tn_vf_splat(weights[0]), terms[0]);
    TN_UNROLL(8)
    for (int i = 1; i < points; i++) {
        sum = tn_vf_fma(tn_vf_splat(weights[i]), terms[i], sum);
    }
    return sum;
}

TN_ALWAYS_INLINE void input_vector(int points, const tn_line_matrix *matrix,
                                   const float *const *pixels, int64_t channel, int64_t lanes,
                                   float *to, int64_t stride) {
    tn_vf terms[TN_LINE_MAX_POINTS];
    TN_UNROLL(8)
    for (int i = 0; i < points; i++) {
        terms[i] = tn_vf_load_lanes(pixels[i] + channel, lanes);
    }
    TN_UNROLL(8)
    for (int64_t i = 0; i < points; i++) {
        tn_vf_store(to + i * stride + channel, combine(points, matrix->at[i], terms));
    }
}

TN_ALWAYS_INLINE void input_tile(int points, const tn_line_matrix *matrix,
                                 const tn_winograd_tile *tile, const float *x, const float *zeros) {
    const float *pixels[TN_LINE_MAX_POINTS];
    for (int i = 0; i < points; i++) {
        pixels[i] = tile->pixels[i] < 0 ? zeros : x + tile->pixels[i];
    }
    const int64_t channels = tile->channels;
    const int64_t stride = tile->point_stride;
    float *to = tile->points;
    int64_t channel = 0;
    for (; channel + TN_LANES <= channels; channel += TN_LANES) {
        input_vector(points, matrix, pixels, channel, TN_LANES, to, stride);
    }
    if (channel < channels) {
        input_vector(points, matrix, pixels, channel, (channels - channel) % TN_LANES, to, stride);
    }
}

static void input(const tn_line_matrix *matrix, const tn_winograd_tile *tile, const float *x,
                  const float *zeros) {
    if (tile->size == 6) {
        input_tile(6, matrix, tile, x, zeros);
    } else if (tile->size == 7) {
        input_tile(7, matrix, tile, x, zeros);
    } else {
        input_tile(8, matrix, tile, x, zeros);
    }
}

TN_ALWAYS_INLINE void output_vector(int points, const tn_line_matrix *matrix,
                                    const tn_winograd_tile *tile, const tn_winograd_output *to,
                                    int64_t channel, int64_t lanes) {
    tn_vf terms[TN_LINE_MAX_POINTS];
    TN_UNROLL(8)
    for (int64_t i = 0; i < points; i++) {
        terms[i] = tn_vf_load_lanes(tile->points + i * tile->point_stride + channel, lanes);
    }
    const tn_vf bias = to->bias ? tn_vf_load_lanes(to->bias + channel, lanes) : tn_vf_zero();
    TN_UNROLL(4)
    for (int i = 0; i < TN_LINE_OUTPUTS; i++) {
        const int64_t pixel = tile->pixels[i];
        if (pixel < 0) {
            break;
        }
        tn_vf sum = tn_vf_add(combine(points, matrix->at[i], terms), bias);
        if (to->residual) {
            sum = tn_vf_add(sum, tn_vf_load_lanes(to->residual + pixel + channel, lanes));
        }
        tn_vf_store_partial(to->y + pixel + channel, sum, lanes);
    }
}

TN_ALWAYS_INLINE void output_tile(int points, const tn_line_matrix *matrix,
                                  const tn_winograd_tile *tile, tn_winograd_output to) {
    int64_t channel = 0;
    for (; channel + TN_LANES <= tile->channels; channel += TN_LANES) {
        output_vector(points, matrix, tile, &to, channel, TN_LANES);
    }
    if (channel < tile->channels) {
        output_vector(points, matrix, tile, &to, channel, (tile->channels - channel) % TN_LANES);
    }
}

static void output(const tn_line_matrix *matrix, const tn_winograd_tile *tile,
                   const tn_winograd_output *to) {
    if (tile->size == 6) {
        output_tile(6, matrix, tile, *to);
    } else if (tile->size == 7) {
        output_tile(7, matrix, tile, *to);
    } else {
        output_tile(8, matrix, tile, *to);
    }
    const bool activates = to->activation.kind != TN_ACTIVATION_IDENTITY;
    for (int i = 0; activates && i < TN_LINE_OUTPUTS && tile->pixels[i] >= 0; i++) {
        float *y = to->y + tile->pixels[i];
        tn_activate_rows(to->activation, y, y, 1, tile->channels, 0);
    }
}

const tn_line_winograd_kernels TN_ISA_KERNELS(line_winograd) = {input, output};
