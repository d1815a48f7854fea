#include "kernels/byte_depthwise.h"

#include "simd/bytes.h"

/* What turns a pair of bytes into its distances from a zero point. */
typedef struct centring {
    tn_vwords flips;
    tn_vhalves zeros;
} centring;

static centring centring_of(uint8_t flip, tn_vf zeros) {
    return (centring){(tn_vwords){0} + flip * 0x10001U,
                      (tn_vhalves)((tn_vwords)zeros | (tn_vwords)zeros << 16)};
}

TN_ALWAYS_INLINE tn_vf load_pair(const uint8_t *first, const uint8_t *second, centring how) {
    tn_vwords pair = (tn_vwords)tn_vf_pair_bytes(first, second);
    return (tn_vf)((tn_vhalves)(pair ^ how.flips) - how.zeros);
}

/* One vector of channels of the input under a patch. */
typedef struct source {
    centring how;
    const uint8_t *image;
    int64_t height;
    int64_t width;
    int64_t channels;
    int64_t top;
    int64_t left;
    const uint8_t *padding; /* a vector of zero points */
} source;

static void widen_input(const source *given, tn_pair_grid grid, int64_t gap, float *pairs) {
    const source in = *given;
    for (int64_t y = in.top; y < in.top + grid.rows; y++) {
        const int64_t width = y >= 0 && y < in.height ? in.width : 0;
        const uint8_t *row = in.image + y * width * in.channels;
        for (int64_t i = 0, x = in.left; i < grid.columns; i++, x += grid.step, pairs += TN_LANES) {
            const int64_t next = x + gap;
            tn_vf_store(pairs,
                        load_pair(x >= 0 && x < width ? row + x * in.channels : in.padding,
                                  next >= 0 && next < width ? row + next * in.channels : in.padding,
                                  in.how));
        }
    }
}

/* One vector of channels. The last tap of an odd row is paired with a zero. */
typedef struct filter {
    tn_vf bias;
    tn_vf pairs[TN_BYTE_DEPTHWISE_PAIRS];
} filter;

TN_ALWAYS_INLINE void widen_filter(const tn_byte_depthwise *job, int64_t height, int64_t width,
                                   int64_t channel, filter *wide) {
    const tn_vf zeros =
        job->weight_zeros ? tn_vf_load_bytes(job->weight_zeros + channel) : tn_vf_zero();
    const centring how = centring_of(job->weights_flip, (tn_vf)((tn_vwords)zeros + TN_SIGN_BIT));
    tn_vf *next = wide->pairs;
    for (int64_t y = 0; y < height; y++) {
        for (int64_t x = 0; x < width; x += 2) {
            const uint8_t *tap = job->weights + (y * width + x) * job->channels + channel;
            const bool alone = x + 1 == width;
            const tn_vf pair = load_pair(tap, alone ? tap : tap + job->channels, how);
            *next++ = alone ? (tn_vf)((tn_vwords)pair & 0xFFFFU) : pair;
        }
    }
    wide->bias = job->bias ? tn_vf_load_bytes(job->bias + channel) : tn_vf_zero();
}

static void multiply_grid(const tn_window *window, const tn_patch *patch, tn_pair_grid grid,
                          const filter *wide, const float *pairs, int32_t *restrict sums) {
    const int64_t row_step = grid.columns * TN_LANES;
    const int64_t pixel_step = window->strides[2] / grid.step * TN_LANES;
    int64_t offsets[TN_BYTE_DEPTHWISE_PAIRS];
    int64_t count = 0;
    for (int64_t y = 0; y < window->kernel[1]; y++) {
        for (int64_t x = 0; x < window->kernel[2]; x += 2) {
            offsets[count++] = y * window->dilations[1] * row_step +
                               (x * window->dilations[2] >> (grid.step - 1)) * TN_LANES;
        }
    }
    /* Two rows at a time share each load of the weights. */
    const int64_t pixels = patch->pixels;
    for (int64_t y = 0; y < patch->rows; y += 2) {
        const int64_t rows[] = {y, tn_min(y + 1, patch->rows - 1)};
        const float *first = pairs + rows[0] * window->strides[1] * row_step;
        const float *second = pairs + rows[1] * window->strides[1] * row_step;
        for (int64_t x = 0; x < pixels; x++, first += pixel_step, second += pixel_step) {
            tn_vf upper = wide->bias;
            tn_vf lower = wide->bias;
            for (int64_t i = 0; i < count; i++) {
                upper = tn_vf_dot(wide->pairs[i], tn_vf_load(first + offsets[i]), upper);
                lower = tn_vf_dot(wide->pairs[i], tn_vf_load(second + offsets[i]), lower);
            }
            tn_vf_store_bytes(sums + (rows[0] * pixels + x) * TN_PATCH_CHANNELS, upper);
            tn_vf_store_bytes(sums + (rows[1] * pixels + x) * TN_PATCH_CHANNELS, lower);
        }
    }
}

/* Four neighbouring columns of the input, on their way down. */
typedef struct strip {
    const uint8_t *at[4];
    int64_t steps[4];
    int64_t y;
} strip;

TN_ALWAYS_INLINE strip strip_at(const source *in, int64_t left) {
    strip columns = {.y = in->top};
    const int64_t top = tn_min(tn_max(in->top, 0), in->height);
    TN_UNROLL(4)
    for (int i = 0; i < 4; i++) {
        const bool inside = left + i >= 0 && left + i < in->width && top < in->height;
        columns.at[i] =
            inside ? in->image + (top * in->width + left + i) * in->channels : in->padding;
        columns.steps[i] = inside ? in->width * in->channels : 0;
    }
    return columns;
}

/* The pairs keep their zero point. With a stride of 2 the fourth column has no weight, so it is not
 * read. */
TN_ALWAYS_INLINE void next_row(const source *in, strip *columns, int stride, tn_vf pairs[2]) {
    if ((uint64_t)columns->y++ >= (uint64_t)in->height) {
        pairs[0] = pairs[1] = (tn_vf)in->how.zeros;
        return;
    }
    const centring how = {.flips = in->how.flips};
    pairs[0] = load_pair(columns->at[0], columns->at[1], how);
    pairs[1] = load_pair(columns->at[2], columns->at[stride == 1 ? 3 : 2], how);
    TN_UNROLL(4)
    for (int i = 0; i < 4; i++) {
        columns->at[i] =
            (const uint8_t *)((uintptr_t)columns->at[i] + (uintptr_t)columns->steps[i]);
    }
}

TN_ALWAYS_INLINE tn_vf dot_window(const tn_vf *weights, const tn_vf under[6], tn_vf sum) {
    TN_UNROLL(6)
    for (int i = 0; i < 6; i++) {
        sum = tn_vf_dot(under[i], weights[i], sum);
    }
    return sum;
}

/* A 3 x 3 filter needs no grid: its pairs stay in registers. With a stride of 1 they serve two
 * pixels, of which the second has the weights one place further on. */
TN_ALWAYS_INLINE void slide(source in, const tn_patch *patch, int stride, const filter *wide,
                            int32_t *sums) {
    const tn_vf zeros = (tn_vf)in.how.zeros;
    const tn_vf start = tn_vf_sub_int32(
        wide->bias,
        dot_window(wide->pairs, (tn_vf[]){zeros, zeros, zeros, zeros, zeros, zeros}, tn_vf_zero()));
    tn_vf shifted[6];
    for (int i = 0; stride == 1 && i < 6; i += 2) {
        const tn_vwords first = (tn_vwords)wide->pairs[i];
        shifted[i] = (tn_vf)(first << 16);
        shifted[i + 1] = (tn_vf)(first >> 16 | (tn_vwords)wide->pairs[i + 1] << 16);
    }
    const int64_t pixels = patch->pixels;
    for (int64_t x = 0; x < pixels; x += 2 / stride) {
        strip columns = strip_at(&in, in.left + x * stride);
        int32_t *result = sums + x * TN_PATCH_CHANNELS;
        const int64_t second = x + 1 < pixels ? TN_PATCH_CHANNELS : 0;
        tn_vf under[6];
        next_row(&in, &columns, stride, under);
        if (stride == 1) {
            next_row(&in, &columns, stride, under + 2);
        }
        for (int64_t y = patch->rows; y > 0; y--, result += pixels * TN_PATCH_CHANNELS) {
            if (stride == 2) {
                next_row(&in, &columns, stride, under + 2);
            }
            next_row(&in, &columns, stride, under + 4);
            if (stride == 1) {
                tn_vf_store_bytes(result + second, dot_window(shifted, under, start));
            }
            tn_vf_store_bytes(result, dot_window(wide->pairs, under, start));
            TN_UNROLL(4)
            for (int i = 0; i < 6 - 2 * stride; i++) {
                under[i] = under[i + 2 * stride];
            }
        }
    }
}

static bool slides(const tn_window *window) {
    return window->kernel[1] == 3 && window->kernel[2] == 3 && window->dilations[1] == 1 &&
           window->dilations[2] == 1 && window->strides[1] == window->strides[2] &&
           window->strides[1] <= 2;
}

static void compute_patch(const tn_byte_depthwise *job, const tn_patch *patch, int32_t *sums,
                          float *pairs) {
    const tn_window *window = &job->window;
    uint8_t padding[TN_LANES];
    memset(padding, job->x_bytes.zero ^ job->x_bytes.flip, sizeof padding);
    source in = {.height = window->input[1],
                 .width = window->input[2],
                 .channels = job->channels,
                 .top = patch->top * window->strides[1] - window->pads_begin[1],
                 .left = patch->left * window->strides[2] - window->pads_begin[2],
                 .how = centring_of(job->x_bytes.flip, tn_vf_splat_quad(&job->x_bytes.zero)),
                 .padding = padding};
    for (int64_t done = 0; done < patch->channels; done += TN_LANES) {
        /* The last vector may overlap the one before. */
        const int64_t at = tn_min(done, patch->channels - TN_LANES);
        const int64_t channel = patch->first_channel + at;
        in.image = job->x + patch->image * in.height * in.width * in.channels + channel;
        filter wide;
        if (!slides(window)) {
            const tn_pair_grid grid = tn_pair_grid_of(window, patch->rows, patch->pixels);
            widen_filter(job, window->kernel[1], window->kernel[2], channel, &wide);
            widen_input(&in, grid, window->dilations[2], pairs);
            multiply_grid(window, patch, grid, &wide, pairs, sums + at);
            continue;
        }
        widen_filter(job, 3, 3, channel, &wide);
        if (window->strides[1] == 1) {
            slide(in, patch, 1, &wide, sums + at);
        } else {
            slide(in, patch, 2, &wide, sums + at);
        }
    }
}

const tn_byte_depthwise_kernels TN_ISA_KERNELS(byte_depthwise) = {TN_LANES, compute_patch};
