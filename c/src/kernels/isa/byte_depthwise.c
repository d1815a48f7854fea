#include "kernels/byte_depthwise.h"

#include "simd/bytes.h"

/* Those of a 3 x 3 filter stay in registers. */
#define COMMON_PAIRS 6

typedef uint16_t halves __attribute__((vector_size(4 * TN_LANES)));

/* What turns a pair of bytes into its distances from a zero point. */
typedef struct centring {
    tn_vwords flips;
    halves zeros;
} centring;

static centring centring_of(uint8_t flip, tn_vf zeros) {
    return (centring){(tn_vwords){0} + flip * 0x10001U,
                      (halves)((tn_vwords)zeros | (tn_vwords)zeros << 16)};
}

TN_ALWAYS_INLINE tn_vf load_pair(const uint8_t *first, const uint8_t *second, centring how) {
    tn_vwords pair = (tn_vwords)tn_vf_pair_bytes(first, second);
    return (tn_vf)((halves)(pair ^ how.flips) - how.zeros);
}

/* One vector of channels. */
static void widen_input(const tn_byte_depthwise *job, const tn_patch *patch, tn_pair_grid grid,
                        int64_t channel, float *pairs) {
    const tn_window *window = &job->window;
    const centring how = centring_of(job->x_bytes.flip, tn_vf_splat_quad(&job->x_bytes.zero));
    uint8_t padding[TN_LANES];
    memset(padding, job->x_bytes.zero ^ job->x_bytes.flip, sizeof padding);
    const int64_t channels = job->channels;
    const int64_t width = window->input[2];
    const int64_t gap = window->dilations[2];
    const int64_t top = patch->top * window->strides[1] - window->pads_begin[1];
    const int64_t left = patch->left * window->strides[2] - window->pads_begin[2];
    const int64_t end = left + grid.columns * grid.step;
    const int64_t inner_end = tn_min(end, width - gap);
    for (int64_t y = top; y < top + grid.rows; y++) {
        if (y < 0 || y >= window->input[1]) {
            memset(pairs, 0, (size_t)grid.columns * sizeof(tn_vf));
            pairs += grid.columns * TN_LANES;
            continue;
        }
        const uint8_t *row =
            job->x + (patch->image * window->input[1] + y) * width * channels + channel;
        for (int64_t x = left; x < end;) {
            if (x < 0 || x >= inner_end) {
                const int64_t next = x + gap;
                tn_vf_store(pairs,
                            load_pair(x >= 0 && x < width ? row + x * channels : padding,
                                      next >= 0 && next < width ? row + next * channels : padding,
                                      how));
                x += grid.step;
                pairs += TN_LANES;
                continue;
            }
            for (; x < inner_end; x += grid.step, pairs += TN_LANES) {
                tn_vf_store(pairs, load_pair(row + x * channels, row + (x + gap) * channels, how));
            }
        }
    }
}

typedef struct filter {
    int64_t count;
    int64_t offsets[TN_BYTE_DEPTHWISE_PAIRS]; /* in the grid */
    tn_vf weights[TN_BYTE_DEPTHWISE_PAIRS];
    tn_vf bias;
} filter;

static void widen_filter(const tn_byte_depthwise *job, tn_pair_grid grid, int64_t channel,
                         filter *wide) {
    const tn_window *window = &job->window;
    const tn_vf zeros =
        job->weight_zeros ? tn_vf_load_bytes(job->weight_zeros + channel) : tn_vf_zero();
    const centring how = centring_of(job->weights_flip, (tn_vf)((tn_vwords)zeros + TN_SIGN_BIT));
    int64_t count = 0;
    for (int64_t y = 0; y < window->kernel[1]; y++) {
        for (int64_t x = 0; x < window->kernel[2]; x += 2, count++) {
            const uint8_t *tap =
                job->weights + (y * window->kernel[2] + x) * job->channels + channel;
            const bool alone = x + 1 == window->kernel[2];
            const tn_vf pair = load_pair(tap, alone ? tap : tap + job->channels, how);
            wide->weights[count] = alone ? (tn_vf)((tn_vwords)pair & 0xFFFFU) : pair;
            wide->offsets[count] = (y * window->dilations[1] * grid.columns +
                                    (x * window->dilations[2] >> (grid.step - 1))) *
                                   TN_LANES;
        }
    }
    wide->count = count;
    wide->bias = job->bias ? tn_vf_load_bytes(job->bias + channel) : tn_vf_zero();
}

TN_ALWAYS_INLINE void multiply(const tn_window *window, const tn_patch *patch, tn_pair_grid grid,
                               const filter *restrict wide, int64_t count, const float *pairs,
                               int32_t *restrict sums) {
    const int64_t row_step = window->strides[1] * grid.columns * TN_LANES;
    const int64_t step = (window->strides[2] >> (grid.step - 1)) * TN_LANES;
    const int64_t rows = patch->rows;
    const int64_t pixels = patch->pixels;
    for (int64_t y = 0; y < rows; y++) {
        const float *under = pairs + y * row_step;
        for (int64_t x = 0; x < pixels; x++, under += step, sums += TN_PATCH_CHANNELS) {
            tn_vf sum = wide->bias;
#pragma GCC unroll 6
            for (int64_t i = 0; i < count; i++) {
                sum = tn_vf_dot(wide->weights[i], tn_vf_load(under + wide->offsets[i]), sum);
            }
            tn_vf_store_bytes(sums, sum);
        }
    }
}

static void compute_patch(const tn_byte_depthwise *job, const tn_patch *patch, int32_t *sums,
                          float *pairs) {
    const tn_pair_grid grid = tn_pair_grid_of(&job->window, patch->rows, patch->pixels);
    for (int64_t done = 0; done < patch->channels; done += TN_LANES) {
        /* The last vector may overlap the one before. */
        const int64_t at = tn_min(done, patch->channels - TN_LANES);
        filter wide;
        widen_filter(job, grid, patch->first_channel + at, &wide);
        widen_input(job, patch, grid, patch->first_channel + at, pairs);
        if (wide.count == COMMON_PAIRS) {
            multiply(&job->window, patch, grid, &wide, COMMON_PAIRS, pairs, sums + at);
        } else {
            multiply(&job->window, patch, grid, &wide, wide.count, pairs, sums + at);
        }
    }
}

const tn_byte_depthwise_kernels TN_ISA_KERNELS(byte_depthwise) = {TN_LANES, compute_patch};
