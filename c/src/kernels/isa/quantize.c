#include "kernels/quantize.h"

#include "base/checked.h"
#include "kernels/isa/activate.h"
#include "simd/bytes.h"

/* Four vectors of floats make one of bytes. */
#define GROUP ((int64_t)4 * TN_LANES)

static tn_vf splat_int32(int32_t value) {
    return tn_vf_splat_quad(&value);
}

static tn_vf splat_byte(int32_t value) {
    return splat_int32((int32_t)((uint32_t)value * 0x01010101U));
}

/* Stores the first `count` of a group of floats, rounded, with the zero point added, and within the
 * bounds. The lower bound is a byte, and the upper one is still a float. */
TN_ALWAYS_INLINE void store_group(uint8_t *y, const tn_vf values[4], int64_t count,
                                  tn_quantization how, int32_t low, float high) {
    tn_vf bounded[4];
    TN_UNROLL(4)
    for (int64_t i = 0; i < 4; i++) {
        bounded[i] = i * TN_LANES < count ? tn_vf_min(tn_vf_splat(high), values[i]) : tn_vf_zero();
    }
    tn_vf bytes = tn_vf_round_to_bytes(bounded[0], bounded[1], bounded[2], bounded[3], how.zero);
    bytes = tn_vf_xor(tn_vf_max_bytes(bytes, splat_byte(low)), splat_byte(how.flip));
    memcpy(y, &bytes, (size_t)count);
}

/* Up to a vector of bytes, with their bits flipped, as floats. */
TN_ALWAYS_INLINE tn_vf load_unsigned(const uint8_t *x, int64_t count, uint8_t flip) {
    uint8_t rest[TN_LANES] = {0};
    if (count < TN_LANES) {
        x = memcpy(rest, x, (size_t)count);
    }
    return tn_vf_from_int32(tn_vf_xor(tn_vf_widen_bytes(x), splat_int32(flip)));
}

TN_ALWAYS_INLINE void quantize_group(uint8_t *y, const float *x, int64_t count,
                                     tn_quantization how) {
    tn_vf values[4];
    TN_UNROLL(4)
    for (int64_t i = 0; i < 4; i++) {
        int64_t at = tn_min(i * TN_LANES, count);
        values[i] = tn_vf_div(tn_vf_load_lanes(x + at, tn_min(count - at, TN_LANES)),
                              tn_vf_splat(how.scale));
    }
    store_group(y, values, count, how, 0, UINT8_MAX);
}

static void quantize(uint8_t *y, const float *x, int64_t count, tn_quantization how) {
    int64_t i = 0;
    for (; i + GROUP <= count; i += GROUP) {
        quantize_group(y + i, x + i, GROUP, how);
    }
    if (i < count) {
        quantize_group(y + i, x + i, count - i, how);
    }
}

static void dequantize(float *restrict y, const uint8_t *restrict x, int64_t count,
                       tn_quantization how) {
    for (int64_t i = 0; i < count; i++) {
        y[i] = (float)((x[i] ^ how.flip) - how.zero) * how.scale;
    }
}

static void widen_range(float range[2], const float *x, int64_t count) {
    tn_vf low[4];
    tn_vf high[4];
    for (int i = 0; i < 4; i++) {
        low[i] = tn_vf_splat(range[0]);
        high[i] = tn_vf_splat(range[1]);
    }
    int64_t at = 0;
    for (; at + GROUP <= count; at += GROUP) {
        TN_UNROLL(4)
        for (int64_t i = 0; i < 4; i++) {
            tn_vf v = tn_vf_load(x + at + i * TN_LANES);
            v = tn_vf_select(tn_vf_equal(v, v), v, tn_vf_zero());
            low[i] = tn_vf_min(low[i], v);
            high[i] = tn_vf_max(high[i], v);
        }
    }
    tn_vf least = tn_vf_min(tn_vf_min(low[0], low[1]), tn_vf_min(low[2], low[3]));
    range[0] = -tn_vf_largest(tn_vf_neg(least));
    range[1] = tn_vf_largest(tn_vf_max(tn_vf_max(high[0], high[1]), tn_vf_max(high[2], high[3])));
    for (; at < count; at++) {
        range[0] = x[at] < range[0] ? x[at] : range[0];
        range[1] = x[at] > range[1] ? x[at] : range[1];
    }
}

/* The work of a finish, as constants. */
typedef struct stages {
    bool bytes;
    bool adds;
    bool plain;
    bool from_zero; /* the result's zero point is 0 */
} stages;

/* Finishes `count` columns of each row, up to a group. */
TN_ALWAYS_INLINE void finish_columns(const tn_finish *f, tn_finish_block block, int64_t column,
                                     int64_t count, stages has) {
    /* Loaded here, since for all that the compiler knows each store of bytes changes them. */
    tn_vf scales[4] = {0};
    tn_vf biases[4] = {0};
    TN_UNROLL(4)
    for (int64_t i = 0; i < 4; i++) {
        if (i * TN_LANES < count) {
            scales[i] = tn_vf_load(f->scales + block.first_channel + column + i * TN_LANES);
            biases[i] = tn_vf_load(f->biases + block.first_channel + column + i * TN_LANES);
        }
    }
    const float addend_offset = (float)-f->addend.zero * f->addend.scale;
    const int32_t *sums = block.sums + column;
    int64_t offset = block.offset + column;
    for (int64_t left = block.rows; left > 0;
         left--, sums += block.stride, offset += f->row_stride) {
        TN_OPAQUE(sums);
        TN_OPAQUE(offset);
        tn_vf values[4] = {0};
        TN_UNROLL(4)
        for (int64_t i = 0; i < 4; i++) {
            const int64_t at = i * TN_LANES;
            const int64_t lanes = tn_min(count - at, TN_LANES);
            if (lanes <= 0) {
                continue;
            }
            tn_vf v =
                tn_vf_fma(tn_vf_from_int32(tn_vf_load_bytes(sums + at)), scales[i], biases[i]);
            if (has.adds && has.bytes) {
                v = tn_vf_round(
                    tn_vf_clamp(v, (float)-f->inner.zero, (float)(UINT8_MAX - f->inner.zero)));
                tn_vf addend = load_unsigned((const uint8_t *)f->residual + offset + at, lanes,
                                             has.plain ? 0 : f->addend.flip);
                addend =
                    tn_vf_fma(addend, tn_vf_splat(f->addend.scale), tn_vf_splat(addend_offset));
                v = tn_vf_fma(v, tn_vf_splat(f->inner.scale), addend);
            } else if (has.adds) {
                v = tn_vf_add(v, tn_vf_load_lanes((const float *)f->residual + offset + at, lanes));
            }
            if (has.bytes) {
                values[i] = v;
            } else {
                tn_vf_store_partial((float *)f->y + offset + at, v, lanes);
            }
        }
        if (has.plain) {
            const tn_vf bytes = tn_vf_round_to_bytes(values[0], values[1], values[2], values[3],
                                                     has.from_zero ? 0 : f->result.zero);
            memcpy((uint8_t *)f->y + offset, &bytes, (size_t)count);
        } else if (has.bytes) {
            store_group((uint8_t *)f->y + offset, values, count, f->result, f->lowest, f->highest);
        }
    }
}

TN_ALWAYS_INLINE void finish_as(const tn_finish *given, tn_finish_block block, stages has) {
    /* A copy, which no store to y can change. */
    const tn_finish f = *given;
    int64_t column = 0;
    for (; column + GROUP <= block.columns; column += GROUP) {
        finish_columns(&f, block, column, GROUP, has);
    }
    if (column + GROUP / 2 <= block.columns) {
        finish_columns(&f, block, column, GROUP / 2, has);
        column += GROUP / 2;
    }
    if (column + TN_LANES <= block.columns) {
        finish_columns(&f, block, column, TN_LANES, has);
        column += TN_LANES;
    }
    if (column < block.columns) {
        finish_columns(&f, block, column, (block.columns - column) & (TN_LANES - 1), has);
    }
}

__attribute__((noinline)) static void finish_floats(const tn_finish *f,
                                                    const tn_finish_block *block) {
    if (f->residual) {
        finish_as(f, *block, (stages){.adds = true});
    } else {
        finish_as(f, *block, (stages){0});
    }
    if (f->activation.kind != TN_ACTIVATION_IDENTITY) {
        float *y = (float *)f->y + block->offset;
        tn_activate_rows(f->activation, y, y, block->rows, block->columns, f->row_stride);
    }
}

/* Each of these is a function of its own, since a block is only a few rows: one that did them all
 * would spend as long on getting ready. */
__attribute__((noinline)) static void finish_added(const tn_finish *f,
                                                   const tn_finish_block *block) {
    if (f->is_plain) {
        finish_as(f, *block, (stages){.bytes = true, .adds = true, .plain = true});
    } else {
        finish_as(f, *block, (stages){.bytes = true, .adds = true});
    }
}

__attribute__((noinline)) static void finish_plain(const tn_finish *f,
                                                   const tn_finish_block *block) {
    if (f->result.zero == 0) {
        finish_as(f, *block, (stages){.bytes = true, .plain = true, .from_zero = true});
    } else {
        finish_as(f, *block, (stages){.bytes = true, .plain = true});
    }
}

__attribute__((noinline)) static void finish_bounded(const tn_finish *f,
                                                     const tn_finish_block *block) {
    finish_as(f, *block, (stages){.bytes = true});
}

static void finish(const tn_finish *f, const tn_finish_block *block) {
    if (f->dtype == TN_I32) {
        for (int64_t row = 0; row < block->rows; row++) {
            memcpy((int32_t *)f->y + block->offset + row * f->row_stride,
                   block->sums + row * block->stride, (size_t)block->columns * sizeof(int32_t));
        }
    } else if (f->dtype == TN_F32) {
        finish_floats(f, block);
    } else if (f->residual) {
        finish_added(f, block);
    } else if (f->is_plain) {
        finish_plain(f, block);
    } else {
        finish_bounded(f, block);
    }
}

/* The scales are in steps of the result. A product has only the first. */
TN_ALWAYS_INLINE void map_group(const tn_byte_map *how, int operands, bool multiplies, uint8_t *y,
                                const uint8_t *const *x, int64_t first, int64_t count) {
    tn_vf values[4] = {0};
    TN_UNROLL(4)
    for (int64_t i = 0; i < 4; i++) {
        const int64_t lanes = tn_min(count - i * TN_LANES, TN_LANES);
        TN_UNROLL(2)
        for (int k = 0; k < operands; k++) {
            if (lanes <= 0) {
                continue;
            }
            const tn_quantization own = how->operands[k];
            const tn_vf steps =
                tn_vf_sub(load_unsigned(x[k] + first + i * TN_LANES, lanes, own.flip),
                          tn_vf_splat((float)own.zero));
            values[i] = k && multiplies ? tn_vf_mul(values[i], steps)
                                        : tn_vf_fma(steps, tn_vf_splat(own.scale), values[i]);
        }
    }
    store_group(y + first, values, count, how->result, 0, UINT8_MAX);
}

TN_ALWAYS_INLINE void map_as(tn_byte_map how, int operands, bool multiplies, uint8_t *y,
                             const uint8_t *const *x, int64_t count) {
    int64_t i = 0;
    for (; i + GROUP <= count; i += GROUP) {
        map_group(&how, operands, multiplies, y, x, i, GROUP);
    }
    if (i < count) {
        map_group(&how, operands, multiplies, y, x, i, count - i);
    }
}

static void map(const tn_byte_map *given, uint8_t *y, const uint8_t *a, const uint8_t *b,
                int64_t count) {
    const uint8_t *const x[] = {a, b};
    tn_byte_map how = *given;
    how.operands[0].scale *= (how.multiplies ? how.operands[1].scale : 1) / how.result.scale;
    how.operands[1].scale /= how.result.scale;
    if (!b) {
        map_as(how, 1, false, y, x, count);
    } else if (how.multiplies) {
        map_as(how, 2, true, y, x, count);
    } else {
        map_as(how, 2, false, y, x, count);
    }
}

/* So many bytes sum to no more than 16 bits, in which compilers vectorize these loops best. */
#define SHORT_RUN 256

static void sum(int64_t *sums, int64_t count, const uint8_t *x, int64_t length, int64_t step,
                uint8_t flip) {
    for (int64_t i = 0; step == 1 && i < count; i++) {
        for (int64_t first = 0; first < length; first += SHORT_RUN) {
            const uint8_t *run = x + i * length + first;
            uint16_t part = 0;
            for (int64_t k = 0, end = tn_min(SHORT_RUN, length - first); k < end; k++) {
                part += (uint8_t)(run[k] ^ flip);
            }
            sums[i] += part;
        }
    }
    for (int64_t first = 0; step != 1 && first < length; first += SHORT_RUN) {
        uint16_t parts[TN_MAX_BYTE_SUMS] = {0};
        for (int64_t k = first; k < tn_min(length, first + SHORT_RUN); k++) {
            for (int64_t i = 0; i < count; i++) {
                parts[i] += (uint8_t)(x[k * step + i] ^ flip);
            }
        }
        for (int64_t i = 0; i < count; i++) {
            sums[i] += parts[i];
        }
    }
}

const tn_quantize_kernels TN_ISA_KERNELS(quantize) = {quantize, dequantize, widen_range,
                                                      finish,   map,        sum};
