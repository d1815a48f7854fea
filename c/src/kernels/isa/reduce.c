#include "base/checked.h"
#include "kernels/isa/fold.h"

enum {
    STRIP = 4 * TN_LANES,
    /* Wide columns are walked so many rows at a time, which the prefetcher can follow. */
    BAND = 8
};

TN_ALWAYS_INLINE void fold_strip(tn_fold fold, float *y, const float *x, tn_line_block lines,
                                 bool continues) {
    tn_vf partials[4];
    TN_UNROLL(4)
    for (int64_t j = 0; j < 4; j++) {
        partials[j] = continues ? tn_vf_load(y + j * TN_LANES) : tn_fold_identity(fold);
    }
    for (int64_t i = 0; i < lines.length; i++) {
        TN_UNROLL(4)
        for (int64_t j = 0; j < 4; j++) {
            partials[j] =
                tn_fold_step(fold, partials[j], tn_vf_load(x + i * lines.stride + j * TN_LANES));
        }
    }
    TN_UNROLL(4)
    for (int64_t j = 0; j < 4; j++) {
        tn_vf_store(y + j * TN_LANES, partials[j]);
    }
}

TN_ALWAYS_INLINE void fold_as(tn_fold fold, float *y, const float *x, tn_line_block lines) {
    if (lines.stride == 1) {
        for (int64_t i = 0; i < lines.count; i++) {
            y[i] = tn_fold_row(fold, x + i * lines.length, lines.length, 0.0F);
        }
        return;
    }
    int64_t stripped = lines.count - lines.count % STRIP;
    int64_t band = stripped > 2 * (int64_t)STRIP ? BAND : lines.length;
    for (int64_t row = 0; row < lines.length; row += band) {
        tn_line_block part = {STRIP, tn_min(band, lines.length - row), lines.stride};
        for (int64_t i = 0; i < stripped; i += STRIP) {
            fold_strip(fold, y + i, x + row * lines.stride + i, part, row > 0);
        }
    }
    for (int64_t i = stripped; i < lines.count; i += TN_LANES) {
        int64_t columns = tn_min(TN_LANES, lines.count - i);
        tn_vf_store_partial(
            y + i, tn_fold_columns(fold, x + i, columns, lines.length, lines.stride), columns);
    }
}

static void fold_lines(tn_fold fold, float *y, const float *x, tn_line_block lines) {
    switch (fold) {
    case TN_FOLD_SUM:
        fold_as(TN_FOLD_SUM, y, x, lines);
        break;
    case TN_FOLD_SUM_ABS:
        fold_as(TN_FOLD_SUM_ABS, y, x, lines);
        break;
    case TN_FOLD_SUM_SQUARE:
        fold_as(TN_FOLD_SUM_SQUARE, y, x, lines);
        break;
    case TN_FOLD_PRODUCT:
        fold_as(TN_FOLD_PRODUCT, y, x, lines);
        break;
    case TN_FOLD_MAX:
        fold_as(TN_FOLD_MAX, y, x, lines);
        break;
    case TN_FOLD_MIN:
        fold_as(TN_FOLD_MIN, y, x, lines);
        break;
    }
}

/* Gives `position` where x is the extreme, and `found` elsewhere. A NaN is always the extreme. */
static inline tn_vf note_position(tn_vf x, tn_vf extreme, tn_vf position, tn_vf found) {
    return tn_vf_select(tn_vf_equal(x, x), tn_vf_select(tn_vf_equal(x, extreme), position, found),
                        position);
}

static int64_t locate_in_row(bool last, const float *x, int64_t length, float extreme) {
    /* Whole vectors that do not hold it are passed over at once. */
    int64_t begin = 0;
    int64_t end = length;
    while (end - begin > TN_LANES) {
        tn_vf v = tn_vf_load(x + (last ? end - TN_LANES : begin));
        if (tn_vf_sum(note_position(v, tn_vf_splat(extreme), tn_vf_splat(1.0F), tn_vf_zero())) >
            0) {
            break;
        }
        begin += last ? 0 : TN_LANES;
        end -= last ? TN_LANES : 0;
    }
    int64_t position = last ? end - 1 : begin;
    while (--end > begin && x[position] != extreme && !isnan(x[position])) {
        position += last ? -1 : 1;
    }
    return position;
}

static void locate_in_columns(bool last, int64_t *y, const float *x, tn_line_block lines,
                              tn_vf extreme) {
    tn_vf found = tn_vf_zero();
    for (int64_t i = 0; i < lines.length; i++) {
        int64_t position = last ? i : lines.length - 1 - i;
        tn_vf v = tn_vf_load_partial(x + position * lines.stride, lines.count);
        found = note_position(v, extreme, tn_vf_splat((float)position), found);
    }
    float positions[TN_LANES];
    tn_vf_store(positions, found);
    for (int64_t i = 0; i < lines.count; i++) {
        y[i] = (int64_t)positions[i];
    }
}

static void locate(tn_fold fold, bool last, int64_t *y, const float *x, tn_line_block lines) {
    bool rows = lines.stride == 1;
    for (int64_t i = 0; i < lines.count; i += rows ? 1 : TN_LANES) {
        tn_line_block some = {rows ? 1 : tn_min(TN_LANES, lines.count - i), lines.length,
                              lines.stride};
        const float *start = x + tn_line_block_start(lines, i);
        float extremes[TN_LANES] = {0};
        fold_lines(fold, extremes, start, some);
        if (rows) {
            y[i] = locate_in_row(last, start, lines.length, extremes[0]);
        } else {
            locate_in_columns(last, y + i, start, some, tn_vf_load(extremes));
        }
    }
}

const tn_reduce_kernels TN_ISA_KERNELS(reduce) = {fold_lines, locate};
