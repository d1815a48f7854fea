#include "kernels/wide_product.h"

#include "base/checked.h"
#include "simd/simd.h"

#include <string.h>

enum {
    ROWS = 5,
    DEPTH = 256,
    VECTOR_BYTES = TN_LANES * sizeof(float),
    PANEL_BYTES = 2 * VECTOR_BYTES
};

typedef double f64_vector __attribute__((vector_size(VECTOR_BYTES)));
typedef uint32_t u32_vector __attribute__((vector_size(VECTOR_BYTES)));
typedef uint64_t u64_vector __attribute__((vector_size(VECTOR_BYTES)));

/* sum + *a times b, with all vectors held as one type. */
TN_ALWAYS_INLINE u64_vector add_product(tn_dtype dtype, u64_vector sum, const char *a,
                                        u64_vector b) {
    if (dtype == TN_F64) {
        return (u64_vector)((f64_vector)sum + *(const double *)a * (f64_vector)b);
    }
    if (dtype == TN_U32) {
        return (u64_vector)((u32_vector)sum + *(const uint32_t *)a * (u32_vector)b);
    }
    return sum + *(const uint64_t *)a * b;
}

TN_ALWAYS_INLINE void multiply_tile(tn_dtype dtype, int rows, u64_vector tile[ROWS][2],
                                    const char *a, int64_t row_step, int64_t depth_step,
                                    const u64_vector *panel, int64_t depth) {
    u64_vector sums[ROWS][2];
    TN_UNROLL(5)
    for (int i = 0; i < rows; i++) {
        sums[i][0] = tile[i][0];
        sums[i][1] = tile[i][1];
    }
    for (int64_t k = 0; k < depth; k++, a += depth_step, panel += 2) {
        TN_UNROLL(5)
        for (int i = 0; i < rows; i++) {
            sums[i][0] = add_product(dtype, sums[i][0], a + i * row_step, panel[0]);
            sums[i][1] = add_product(dtype, sums[i][1], a + i * row_step, panel[1]);
        }
    }
    TN_UNROLL(5)
    for (int i = 0; i < rows; i++) {
        tile[i][0] = sums[i][0];
        tile[i][1] = sums[i][1];
    }
}

/* A whole row of a panel is two moves. */
static inline void copy_row(void *to, const void *from, int64_t bytes) {
    if (bytes == PANEL_BYTES) {
        memcpy(to, from, PANEL_BYTES);
    } else {
        memcpy(to, from, (size_t)bytes);
    }
}

TN_ALWAYS_INLINE void pack_panel(u64_vector *panel, const char *b, const int64_t strides[2],
                                 int64_t depth, int64_t columns, int64_t size) {
    for (int64_t k = 0; k < depth; k++, panel += 2, b += strides[0] * size) {
        panel[0] = panel[1] = (u64_vector){0};
        if (strides[1] == 1) {
            copy_row(panel, b, columns * size);
            continue;
        }
        for (int64_t j = 0; j < columns; j++) {
            memcpy((char *)panel + j * size, b + j * strides[1] * size, (size_t)size);
        }
    }
}

TN_ALWAYS_INLINE void multiply_as(tn_dtype dtype, int64_t size, tn_wide_product p) {
    u64_vector panel[2 * DEPTH];
    u64_vector tile[ROWS][2] = {0};
    int64_t row_step = p.a_strides[0] * size;
    int64_t depth_step = p.a_strides[1] * size;
    for (int64_t k = 0; k < p.depth; k += DEPTH) {
        int64_t depth = tn_min(DEPTH, p.depth - k);
        for (int64_t column = 0; column < p.columns; column += PANEL_BYTES / size) {
            int64_t columns = tn_min(PANEL_BYTES / size, p.columns - column);
            pack_panel(panel,
                       (const char *)p.b + (k * p.b_strides[0] + column * p.b_strides[1]) * size,
                       p.b_strides, depth, columns, size);
            for (int64_t row = 0, rows = 0; row < p.rows; row += rows) {
                const char *a = (const char *)p.a + row * row_step + k * depth_step;
                char *c = (char *)p.c + (row * p.columns + column) * size;
                rows = p.rows - row >= ROWS ? ROWS : 1;
                for (int64_t i = 0; i < rows; i++) {
                    copy_row(tile[i], c + i * p.columns * size, columns * size);
                }
                if (rows == ROWS) {
                    multiply_tile(dtype, ROWS, tile, a, row_step, depth_step, panel, depth);
                } else {
                    multiply_tile(dtype, 1, tile, a, row_step, depth_step, panel, depth);
                }
                for (int64_t i = 0; i < rows; i++) {
                    copy_row(c + i * p.columns * size, tile[i], columns * size);
                }
            }
        }
    }
}

static void multiply(const tn_wide_product *product) {
    if (product->dtype == TN_F64) {
        multiply_as(TN_F64, sizeof(double), *product);
    } else if (product->dtype == TN_U32) {
        multiply_as(TN_U32, sizeof(uint32_t), *product);
    } else {
        multiply_as(TN_U64, sizeof(uint64_t), *product);
    }
}

const tn_wide_product_kernels TN_ISA_KERNELS(wide_product) = {multiply};
