/* The tile on unsigned bytes times signed bytes. Its packed matrices have the float tile's panels,
 * of 32-bit words that each hold a quad: four neighbours along the depth.
 *
 * AVX2 multiplies bytes fastest if it may add the products of a chain of quads in 16 bits: one sum
 * for the first two bytes of each quad, and one for the other two. The weights give two conditions,
 * each of which rules out that such a sum overflows in any column: a limit on each of its bytes of
 * a, and one on their L2 norm. Bytes that pass neither are clipped to the first, and the few
 * excesses are multiplied one by one. So the sums are exact for any data. */
#ifndef TN_KERNELS_BYTE_TILE_H
#define TN_KERNELS_BYTE_TILE_H

#include "base/checked.h"
#include "kernels/tile.h"

/* The columns of sums that are made at a time, and the distance between their rows. */
#define TN_BYTE_STRIP 256
#define TN_BYTE_SUMS_STRIDE (TN_BYTE_STRIP + 16)

/* Level i has chains of 2^i quads. */
#define TN_CHAIN_LEVELS 6
#define TN_NO_CHAINS (-1)

/* Rows of a and of limits are padded to a multiple of this. */
#define TN_BYTE_ROW_UNIT 32

/* The quads of a packed matrix. The tile with chains takes them two at a time. */
static inline int64_t tn_byte_quads(int64_t depth) {
    return 2 * tn_ceil_div(depth, 8);
}

/* For one unit of the depth. */
typedef struct tn_byte_limits {
    uint8_t bytes[TN_BYTE_ROW_UNIT];
    int16_t half_squares[TN_BYTE_ROW_UNIT / 2]; /* for the chain that each pair of bytes is in */
} tn_byte_limits;

/* The start of a packed matrix. Each level's limits follow, then the int32 sum of each column, and
 * then the panels. */
typedef struct tn_byte_header {
    int32_t mean_limits[TN_CHAIN_LEVELS];
    int32_t unused[16 - TN_CHAIN_LEVELS];
    tn_byte_limits limits[];
} tn_byte_header;

/* A few rows of sums = start + a . b. */
typedef struct tn_byte_tile {
    const uint8_t *a;
    int64_t a_stride;
    int64_t quads;
    int level; /* to whose limits a is clipped, or TN_NO_CHAINS */

    const int8_t *b;      /* the first panel */
    int64_t columns;      /* whole vectors, up to TN_BYTE_STRIP */
    const int32_t *start; /* one per column */
    int32_t *sums;

    /* As in tn_tile, per quad. */
    uintptr_t prefetch;
    uintptr_t prefetch_step;
} tn_byte_tile;

/* Runs of bytes to copy, with the bits of `flip` inverted. */
typedef struct tn_byte_runs {
    int64_t count;
    int64_t length;
    int64_t to_stride;
    int64_t from_stride;
    uint8_t flip;
} tn_byte_runs;

/* What clipping took from one element of a row. */
typedef struct tn_byte_excess {
    uint32_t row;
    uint32_t position;
    int32_t amount;
} tn_byte_excess;

/* Rows of a to clip. `base` is first taken from every byte, and what would fall below 0 is an
 * excess too. */
typedef struct tn_byte_rows {
    uint8_t *first;
    int64_t count;
    int64_t stride;
    int64_t depth;
    int level;
    const tn_byte_limits *limits;
    int base;
    uint32_t *marks; /* scratch memory: a word for each unit, and a vector more */
} tn_byte_rows;

/* For an instruction set that has chains. */
typedef struct tn_byte_chain_kernels {
    void (*find_limits)(tn_byte_header *header, const int8_t *panels, int64_t depth,
                        int64_t columns);
    uint8_t (*least)(const tn_byte_rows *rows);
    int64_t (*count_excess)(const tn_byte_rows *rows);
    /* Lists the excesses in order, and gives their number. It stops after the unit with which there
     * are more than `most`. */
    int64_t (*clip)(const tn_byte_rows *rows, tn_byte_excess *excess, int64_t most);
    /* For the levels from 1 on. */
    void (*multiply)(const tn_byte_tile *tile, int64_t rows);
    /* Adds its products to one row of the tile's sums. */
    void (*add_excess)(const tn_byte_tile *tile, int32_t *sums, tn_byte_excess excess);
} tn_byte_chain_kernels;

typedef struct tn_byte_tile_kernels {
    int64_t lanes;
    int64_t panel_width;
    void (*multiply[TN_TILE_ROWS])(const tn_byte_tile *tile); /* with no chains, or at level 0 */
    void (*sum_columns)(int32_t *sums, const int8_t *panels, int64_t quads, int64_t columns);
    /* y = x - factor * terms, wrapping. x may be y, or null for zeros. */
    void (*subtract)(int32_t *y, const int32_t *x, const int32_t *terms, int32_t factor,
                     int64_t count);
    void (*gather)(uint8_t *to, const uint8_t *from, const tn_byte_runs *runs);
    const tn_byte_chain_kernels *chains; /* or null */
} tn_byte_tile_kernels;

TN_DECLARE_VNNI_KERNELS(byte_tile)

extern const tn_byte_chain_kernels tn_byte_chain_kernels_avx2;
void tn_multiply_byte_chains(const tn_byte_tile *tile, int64_t rows);

#endif
