/* A row of x belongs to one thread and stays in its cache, while each row of windows that covers it
 * is added in turn. So the order of each sum is fixed. */
#include "kernels/spread.h"

#include "simd/simd.h"

#include <string.h>

#define NARROW_FLOATS 12
#define NARROW_BLOCK 128

/* What one window adds to one run of x. */
typedef struct term {
    const float *source;
    const float *second;
    float number; /* the tap's, or what an average scales by */
} term;

TN_ALWAYS_INLINE tn_vf term_at(tn_spread_kind kind, term t, int64_t i, int64_t lanes) {
    tn_vf value = tn_vf_load_lanes(t.source + i, lanes);
    switch (kind) {
    case TN_SPREAD_WEIGHTED:
        return tn_vf_mul(value, tn_vf_load_lanes(t.second + i, lanes));
    case TN_SPREAD_AVERAGE:
        return tn_vf_mul(value, tn_vf_splat(t.number));
    case TN_SPREAD_WINNERS:
        return tn_vf_select(
            tn_vf_equal(tn_vf_load_lanes(t.second + i, lanes), tn_vf_splat(t.number)), value,
            tn_vf_zero());
    default:
        return value;
    }
}

TN_ALWAYS_INLINE void add_term(tn_spread_kind kind, float *x, term t, int64_t count) {
    int64_t i = 0;
#pragma GCC unroll 2
    for (; i + TN_LANES <= count; i += TN_LANES) {
        tn_vf_store(x + i, tn_vf_add(tn_vf_load(x + i), term_at(kind, t, i, TN_LANES)));
    }
    if (i < count) {
        /* The last window just wrote some of these, so a vector load of them would stall. */
        float rest[TN_LANES];
        tn_vf_store(rest, term_at(kind, t, i, count - i));
        for (int64_t lane = 0; lane < count - i; lane++) {
            x[i + lane] += rest[lane];
        }
    }
}

/* A row of windows, and its row of taps that falls on the row of x. */
typedef struct cover {
    int64_t first_window;
    int64_t first_tap;
    tn_taps taps[TN_WINDOW_RANK]; /* for an average */
} cover;

TN_ALWAYS_INLINE void add_windows(tn_spread_kind kind, const tn_spread *job, float *x, cover *row) {
    const tn_window *window = &job->window;
    const int64_t channels = job->channels;
    const int64_t groups = kind == TN_SPREAD_COLUMNS ? job->groups : 1;
    const int64_t all_taps = tn_window_volume(window->kernel);
    const int64_t dilation = window->dilations[2];
    const bool joined = kind == TN_SPREAD_COLUMNS && groups == 1 && dilation == 1;
    for (int64_t column = 0; column < window->output[2]; column++) {
        tn_taps taps = row->taps[2] = tn_window_taps(window, 2, column);
        int64_t tap = row->first_tap + tn_taps_skipped(window, 2, column, taps);
        int64_t pixel = row->first_window + column;
        int64_t runs = joined ? taps.count > 0 : taps.count;
        for (int64_t run = 0; run < runs; run++, tap++) {
            term t = {job->source + pixel * channels, NULL, (float)tap};
            if (kind == TN_SPREAD_AVERAGE) {
                t.number = 1.0F / (float)tn_taps_divisor(row->taps, job->count_include_pad);
            } else if (kind != TN_SPREAD_COLUMNS) {
                t.second = job->second + (kind == TN_SPREAD_WEIGHTED ? tap : pixel) * channels;
            }
            for (int64_t group = 0; group < groups; group++) {
                if (kind == TN_SPREAD_COLUMNS) {
                    t.source = job->source + ((pixel * groups + group) * all_taps + tap) * channels;
                }
                add_term(kind, x + ((taps.first + run * dilation) * groups + group) * channels, t,
                         joined ? taps.count * channels : channels);
            }
        }
    }
}

/* For windows with few numbers in each row of taps: takes one tap of one channel along many
 * windows at a time, which leaves nothing to work out for each. */
static void add_narrow_columns(const tn_spread *job, float *x, const cover *row) {
    const tn_window *window = &job->window;
    const int64_t channels = job->channels;
    const int64_t stride = window->strides[2];
    const int64_t window_floats = tn_window_volume(window->kernel) * channels;
    const float *source =
        job->source + row->first_window * window_floats + row->first_tap * channels;
    for (int64_t block = 0; block < window->output[2]; block += NARROW_BLOCK) {
        const int64_t block_end = tn_min(block + NARROW_BLOCK, window->output[2]);
        for (int64_t tap = 0; tap < window->kernel[2]; tap++) {
            const int64_t shift = tap * window->dilations[2] - window->pads_begin[2];
            const int64_t begin = tn_max(block, tn_ceil_div(tn_max(-shift, 0), stride));
            const int64_t end =
                tn_min(block_end, tn_ceil_div(tn_max(window->input[2] - shift, 0), stride));
            for (int64_t c = 0; c < channels; c++) {
                for (int64_t i = begin; i < end; i++) {
                    x[(i * stride + shift) * channels + c] +=
                        source[i * window_floats + tap * channels + c];
                }
            }
        }
    }
}

static void add_cover(const tn_spread *job, float *x, cover *row) {
    switch (job->kind) {
    case TN_SPREAD_COLUMNS:
        if (job->groups == 1 && job->channels * job->window.kernel[2] <= NARROW_FLOATS) {
            add_narrow_columns(job, x, row);
        } else {
            add_windows(TN_SPREAD_COLUMNS, job, x, row);
        }
        break;
    case TN_SPREAD_WEIGHTED:
        add_windows(TN_SPREAD_WEIGHTED, job, x, row);
        break;
    case TN_SPREAD_AVERAGE:
        add_windows(TN_SPREAD_AVERAGE, job, x, row);
        break;
    case TN_SPREAD_WINNERS:
        add_windows(TN_SPREAD_WINNERS, job, x, row);
        break;
    }
}

/* Adds the windows that cover a row of x at `at`, choosing among them from `axis` on. */
static void add_covers(const tn_spread *job, float *x, const int64_t *at, int axis, cover outer) {
    const tn_window *window = &job->window;
    int64_t padded = at[axis] + window->pads_begin[axis];
    int64_t stride = window->strides[axis];
    int64_t dilation = window->dilations[axis];
    int64_t first = tn_ceil_div(tn_max(0, padded - (window->kernel[axis] - 1) * dilation), stride);
    for (int64_t i = first; i < window->output[axis] && i * stride <= padded; i++) {
        if ((padded - i * stride) % dilation != 0) {
            continue;
        }
        cover inner = outer;
        inner.first_window = (outer.first_window + i) * window->output[axis + 1];
        inner.first_tap =
            (outer.first_tap + (padded - i * stride) / dilation) * window->kernel[axis + 1];
        inner.taps[axis] = tn_window_taps(window, axis, i);
        if (axis == 0) {
            add_covers(job, x, at, 1, inner);
        } else {
            add_cover(job, x, &inner);
        }
    }
}

static void rows(const tn_spread *job, int64_t begin, int64_t end) {
    const int64_t *sizes = job->window.input;
    const int64_t pixel = job->groups * job->channels;
    for (int64_t row = begin; row < end; row++) {
        float *x = job->x + row * sizes[2] * pixel;
        if (!job->bias) {
            memset(x, 0, (size_t)(sizes[2] * pixel) * sizeof(float));
        }
        for (int64_t done = 0; job->bias && done < sizes[2]; done = tn_max(2 * done, 1)) {
            const int64_t pixels = tn_max(tn_min(done, sizes[2] - done), 1);
            memcpy(x + done * pixel, done ? x : job->bias,
                   (size_t)(pixels * pixel) * sizeof(float));
        }
        int64_t at[] = {row / sizes[1] % sizes[0], row % sizes[1]};
        add_covers(job, x, at, 0,
                   (cover){.first_window = row / sizes[1] / sizes[0] * job->window.output[0]});
    }
}

TN_ALWAYS_INLINE void add_vectors(const tn_channel_products *job, int64_t channel, int64_t vectors,
                                  int64_t lanes) {
    tn_vf sums[4] = {tn_vf_zero(), tn_vf_zero(), tn_vf_zero(), tn_vf_zero()};
    for (int64_t i = 0; i < job->count; i++) {
        const float *a = job->a + i * job->a_stride + channel;
        const float *b = job->b + i * job->channels + channel;
        TN_UNROLL(4)
        for (int64_t v = 0; v < vectors; v++) {
            sums[v] = tn_vf_fma(tn_vf_load_lanes(a + v * TN_LANES, lanes),
                                tn_vf_load_lanes(b + v * TN_LANES, lanes), sums[v]);
        }
    }
    TN_UNROLL(4)
    for (int64_t v = 0; v < vectors; v++) {
        float *total = job->sums + channel + v * TN_LANES;
        tn_vf_store_partial(total, tn_vf_add(tn_vf_load_lanes(total, lanes), sums[v]), lanes);
    }
}

static void add_products(const tn_channel_products *jobs, int64_t count) {
    const int64_t channels = count > 0 ? jobs->channels : 0;
    int64_t channel = 0;
    for (; channel + 4 * (int64_t)TN_LANES <= channels; channel += 4 * (int64_t)TN_LANES) {
        for (int64_t i = 0; i < count; i++) {
            add_vectors(&jobs[i], channel, 4, TN_LANES);
        }
    }
    for (; channel < channels; channel += TN_LANES) {
        for (int64_t i = 0; i < count; i++) {
            add_vectors(&jobs[i], channel, 1, tn_min(TN_LANES, channels - channel));
        }
    }
}

const tn_spread_kernels TN_ISA_KERNELS(spread) = {rows, add_products};
