#include "kernels/pool.h"

#include "kernels/isa/fold.h"

/* The input pixels under one window. */
typedef struct footprint {
    int64_t counts[TN_WINDOW_RANK];
    int64_t steps[TN_WINDOW_RANK];
    float divisor;
    int64_t first_tap; /* for winners */
    const int64_t *kernel;
} footprint;

/* Pools `vectors` vectors of channels, of `lanes` channels each. */
TN_ALWAYS_INLINE void pool_channels(tn_fold fold, int64_t vectors, int64_t lanes, float *y,
                                    const float *x, const footprint *under) {
    tn_vf identity = tn_fold_identity(fold);
    tn_vf partials[4] = {identity, identity, identity, identity};
    for (int64_t d = 0; d < under->counts[0]; d++) {
        for (int64_t h = 0; h < under->counts[1]; h++) {
            const float *row = x + d * under->steps[0] + h * under->steps[1];
            for (int64_t w = 0; w < under->counts[2]; w++) {
                TN_UNROLL(4)
                for (int64_t j = 0; j < vectors; j++) {
                    const float *source = row + w * under->steps[2] + j * TN_LANES;
                    tn_vf v =
                        lanes == TN_LANES ? tn_vf_load(source) : tn_vf_load_partial(source, lanes);
                    partials[j] = tn_fold_step(fold, partials[j], v);
                }
            }
        }
    }
    TN_UNROLL(4)
    for (int64_t j = 0; j < vectors; j++) {
        tn_vf result =
            fold == TN_FOLD_SUM ? tn_vf_div(partials[j], tn_vf_splat(under->divisor)) : partials[j];
        tn_vf_store_partial(y + j * TN_LANES, result, lanes);
    }
}

TN_ALWAYS_INLINE void pool_pixel(tn_fold fold, int64_t channels, float *y, const float *x,
                                 const footprint *under) {
    int64_t c = 0;
    for (; c + 4 * (int64_t)TN_LANES <= channels; c += 4 * (int64_t)TN_LANES) {
        pool_channels(fold, 4, TN_LANES, y + c, x + c, under);
    }
    for (; c + TN_LANES <= channels; c += TN_LANES) {
        pool_channels(fold, 1, TN_LANES, y + c, x + c, under);
    }
    if (c < channels) {
        pool_channels(fold, 1, channels - c, y + c, x + c, under);
    }
}

TN_ALWAYS_INLINE void find_winners(int64_t vectors, int64_t lanes, float *y, const float *x,
                                   const footprint *under) {
    tn_vf best[2] = {tn_fold_identity(TN_FOLD_MAX), tn_fold_identity(TN_FOLD_MAX)};
    tn_vf first = tn_vf_splat((float)under->first_tap);
    tn_vf winners[2] = {first, first};
    for (int64_t d = 0; d < under->counts[0]; d++) {
        for (int64_t h = 0; h < under->counts[1]; h++) {
            const float *row = x + d * under->steps[0] + h * under->steps[1];
            tn_vf tap = tn_vf_splat(
                (float)(under->first_tap + (d * under->kernel[1] + h) * under->kernel[2]));
            for (int64_t w = 0; w < under->counts[2]; w++) {
                TN_UNROLL(2)
                for (int64_t j = 0; j < vectors; j++) {
                    tn_vf v = tn_vf_load_lanes(row + w * under->steps[2] + j * TN_LANES, lanes);
                    tn_vf next = tn_vf_maximum(best[j], v);
                    /* The tap wins if it changes a maximum that is not yet NaN. */
                    tn_vf winner = tn_vf_select(tn_vf_equal(next, best[j]), winners[j], tap);
                    winners[j] = tn_vf_select(tn_vf_equal(best[j], best[j]), winner, winners[j]);
                    best[j] = next;
                }
                tap = tn_vf_add(tap, tn_vf_splat(1.0F));
            }
        }
    }
    TN_UNROLL(2)
    for (int64_t j = 0; j < vectors; j++) {
        tn_vf_store_partial(y + j * TN_LANES, winners[j], lanes);
    }
}

static void find_pixel_winners(int64_t channels, float *y, const float *x, const footprint *under) {
    int64_t c = 0;
    for (; c + 2 * (int64_t)TN_LANES <= channels; c += 2 * (int64_t)TN_LANES) {
        find_winners(2, TN_LANES, y + c, x + c, under);
    }
    for (; c < channels; c += TN_LANES) {
        find_winners(1, tn_min(TN_LANES, channels - c), y + c, x + c, under);
    }
}

static void pool(const tn_pooling *pooling, float *y, const float *x, int64_t begin, int64_t end) {
    const tn_window *window = &pooling->window;
    int64_t channels = pooling->channels;
    footprint under = {.kernel = window->kernel};
    int64_t strides[TN_WINDOW_RANK];
    int64_t image_stride = channels;
    for (int axis = TN_WINDOW_RANK - 1; axis >= 0; axis--) {
        strides[axis] = image_stride;
        /* A dilation beyond the input is never stepped over. */
        under.steps[axis] = image_stride * tn_min(window->dilations[axis], window->input[axis]);
        image_stride *= window->input[axis];
    }
    for (int64_t pixel = begin; pixel < end;) {
        int64_t row = pixel / window->output[2];
        int64_t plane = row / window->output[1];
        tn_taps taps[] = {tn_window_taps(window, 0, plane % window->output[0]),
                          tn_window_taps(window, 1, row % window->output[1]),
                          {0}};
        const float *source = x + plane / window->output[0] * image_stride +
                              taps[0].first * strides[0] + taps[1].first * strides[1];
        int64_t row_tap = !pooling->winners
                              ? 0
                              : (tn_taps_skipped(window, 0, plane % window->output[0], taps[0]) *
                                     window->kernel[1] +
                                 tn_taps_skipped(window, 1, row % window->output[1], taps[1])) *
                                    window->kernel[2];
        under.counts[0] = taps[0].count;
        under.counts[1] = taps[1].count;
        for (int64_t w = pixel % window->output[2]; w < window->output[2] && pixel < end;
             w++, pixel++) {
            taps[2] = tn_window_taps(window, 2, w);
            under.counts[2] = taps[2].count;
            const float *corner = source + taps[2].first * channels;
            if (pooling->average) {
                under.divisor = pooling->undivided
                                    ? 1.0F
                                    : (float)tn_taps_divisor(taps, pooling->count_include_pad);
                pool_pixel(TN_FOLD_SUM, channels, y + pixel * channels, corner, &under);
            } else if (pooling->winners) {
                under.first_tap = row_tap + tn_taps_skipped(window, 2, w, taps[2]);
                find_pixel_winners(channels, y + pixel * channels, corner, &under);
            } else {
                pool_pixel(TN_FOLD_MAX, channels, y + pixel * channels, corner, &under);
            }
        }
    }
}

const tn_pool_kernels TN_ISA_KERNELS(pool) = {pool};
