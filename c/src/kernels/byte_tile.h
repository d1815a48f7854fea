/* The tile on unsigned bytes times signed bytes. Its packed matrices have the float tile's panels,
 * of 32-bit words that each hold a quad: four neighbours along the depth.
 *
 * AVX2 multiplies bytes fastest if it may add the products of a chain of quads in 16 bits. How large
 * a byte of a may be, before some such sum could overflow, follows from the weights, and is stored
 * with them for each position along the depth. Rows are clipped to those limits, and the few
 * excesses are multiplied one by one. So the sums are exact for any data. */
#ifndef TN_KERNELS_BYTE_TILE_H
#define TN_KERNELS_BYTE_TILE_H

#include "base/checked.h"
#include "kernels/tile.h"

/* The columns of sums that are made at a time, and the distance between their rows. */
#define TN_BYTE_STRIP 256
#define TN_BYTE_SUMS_STRIDE (TN_BYTE_STRIP + 16)

/* Level i has chains of 2^i quads. */
#define TN_CHAIN_LEVELS 4
#define TN_NO_CHAINS (-1)

/* Rows of a and of limits are padded to a multiple of this, which holds the longest chain. */
#define TN_BYTE_ROW_UNIT 32

/* The start of a packed matrix. A row of limits for each level follows, then the int32 sum of each
 * column, and then the panels. */
typedef struct tn_byte_header {
    int32_t mean_limits[TN_CHAIN_LEVELS];
    uint8_t unused[48];
    uint8_t limits[];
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
    int32_t position;
    int32_t amount;
} tn_byte_excess;

/* A byte x is clipped to x - base, within 0 and the limit of its position. */
typedef struct tn_byte_window {
    const uint8_t *limits;
    int64_t depth;
    int base;
} tn_byte_window;

/* For an instruction set that has chains. */
typedef struct tn_byte_chain_kernels {
    void (*find_limits)(tn_byte_header *header, const int8_t *panels, int64_t depth,
                        int64_t columns);
    int64_t (*count_excess)(const tn_byte_window *window, const uint8_t *row);
    /* Appends up to `depth` excesses, and gives the end of the list. */
    tn_byte_excess *(*clip)(const tn_byte_window *window, uint8_t *row, tn_byte_excess *excess);
    /* Adds their products to one row of the tile's sums. */
    void (*add_excess)(const tn_byte_tile *tile, int32_t *sums, const tn_byte_excess *excess,
                       int64_t count);
} tn_byte_chain_kernels;

typedef struct tn_byte_tile_kernels {
    int64_t lanes;
    int64_t panel_width;
    void (*multiply[TN_TILE_ROWS])(const tn_byte_tile *tile);
    void (*sum_columns)(int32_t *sums, const int8_t *panels, int64_t quads, int64_t columns);
    /* y = x - factor * terms, wrapping. x may be y, or null for zeros. */
    void (*subtract)(int32_t *y, const int32_t *x, const int32_t *terms, int32_t factor, int64_t count);
    void (*gather)(uint8_t *to, const uint8_t *from, const tn_byte_runs *runs);
    const tn_byte_chain_kernels *chains; /* or null */
} tn_byte_tile_kernels;

TN_DECLARE_VNNI_KERNELS(byte_tile)

extern const tn_byte_chain_kernels tn_byte_chain_kernels_avx2;

#endif
