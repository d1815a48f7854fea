#include "tensor/transpose.h"

#include "base/checked.h"
#include "base/unroll.h"

#include <string.h>

#if defined(__SSE2__)
#include <emmintrin.h>
#endif

/* Each function here is specialized for a constant element size. */
#define SPECIALIZED static inline __attribute__((always_inline))

/* The width that every supported CPU has. A square tile has one vector per row. */
#define VECTOR_BYTES 16

/* Rows that are a multiple of this apart compete for the same few sets of the cache. */
#define ALIASING_PITCH 1024
#define STAGE_BYTES 32768
#define LINE_BYTES 64
#define PREFETCH_BYTES 192

typedef uint8_t u8x16 __attribute__((vector_size(VECTOR_BYTES)));
typedef uint16_t u16x8 __attribute__((vector_size(VECTOR_BYTES)));
typedef uint32_t u32x4 __attribute__((vector_size(VECTOR_BYTES)));
typedef uint64_t u64x2 __attribute__((vector_size(VECTOR_BYTES)));

#if defined(__clang__)
#define SHUFFLE(type, a, b, ...) ((u8x16)__builtin_shufflevector((type)(a), (type)(b), __VA_ARGS__))
#else
#define SHUFFLE(type, a, b, ...)                                                                   \
    ((u8x16)__builtin_shuffle((type)(a), (type)(b), (type){__VA_ARGS__}))
#endif

/* Alternates the elements of a and b. */
SPECIALIZED void interleave(u8x16 a, u8x16 b, u8x16 out[2], int size) {
    if (size == 1) {
        out[0] = SHUFFLE(u8x16, a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
        out[1] = SHUFFLE(u8x16, a, b, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31);
    } else if (size == 2) {
        out[0] = SHUFFLE(u16x8, a, b, 0, 8, 1, 9, 2, 10, 3, 11);
        out[1] = SHUFFLE(u16x8, a, b, 4, 12, 5, 13, 6, 14, 7, 15);
    } else if (size == 4) {
        out[0] = SHUFFLE(u32x4, a, b, 0, 4, 1, 5);
        out[1] = SHUFFLE(u32x4, a, b, 2, 6, 3, 7);
    } else {
        out[0] = SHUFFLE(u64x2, a, b, 0, 2);
        out[1] = SHUFFLE(u64x2, a, b, 1, 3);
    }
}

/* Interleaving the upper half of n rows with the lower half, log2(n) times, transposes them. */
SPECIALIZED void transpose_tile(const tn_transpose_block *block, int64_t row, int64_t column,
                                int size) {
    const int64_t side = VECTOR_BYTES / size;
    const char *source = block->source + column * block->source_pitch + row * size;
    char *destination = block->destination + row * block->destination_pitch + column * size;
    u8x16 rows[VECTOR_BYTES];
    u8x16 mixed[VECTOR_BYTES];
    TN_UNROLL(16)
    for (int64_t i = 0; i < side; i++) {
        memcpy(&rows[i], source + i * block->source_pitch, VECTOR_BYTES);
    }
    TN_UNROLL(4)
    for (int round = 0; round < __builtin_ctz((unsigned)side); round++) {
        TN_UNROLL(8)
        for (int64_t i = 0; i < side / 2; i++) {
            interleave(rows[i], rows[i + side / 2], &mixed[2 * i], size);
        }
        TN_UNROLL(16)
        for (int64_t i = 0; i < side; i++) {
            rows[i] = mixed[i];
        }
    }
    TN_UNROLL(16)
    for (int64_t i = 0; i < side; i++) {
        memcpy(destination + i * block->destination_pitch, &rows[i], VECTOR_BYTES);
    }
}

SPECIALIZED void move_element(const tn_transpose_block *block, int64_t row, int64_t column,
                              int size) {
    memcpy(block->destination + row * block->destination_pitch + column * size,
           block->source + column * block->source_pitch + row * size, (size_t)size);
}

/* Three planes of a colour image become adjacent pixels. Gives the number of rows done. */
SPECIALIZED int64_t weave_three(const tn_transpose_block *block) {
    if (block->columns != 3 || block->destination_pitch != 12) {
        return 0;
    }
    int64_t row = 0;
    for (; row + 4 <= block->rows; row += 4) {
        u8x16 planes[3];
        for (int i = 0; i < 3; i++) {
            memcpy(&planes[i], block->source + i * block->source_pitch + row * 4, VECTOR_BYTES);
        }
        u8x16 rg = SHUFFLE(u32x4, planes[0], planes[1], 0, 2, 4, 6);
        u8x16 gb = SHUFFLE(u32x4, planes[1], planes[2], 1, 3, 5, 7);
        u8x16 br = SHUFFLE(u32x4, planes[2], planes[0], 0, 2, 5, 7);
        u8x16 pixels[3] = {SHUFFLE(u32x4, rg, br, 0, 2, 4, 6), SHUFFLE(u32x4, gb, rg, 0, 2, 5, 7),
                           SHUFFLE(u32x4, br, gb, 1, 3, 5, 7)};
        for (int64_t i = 0; i < 3; i++) {
            memcpy(block->destination + row * 12 + i * VECTOR_BYTES, &pixels[i], VECTOR_BYTES);
        }
    }
    return row;
}

/* The same for bytes. Each pixel is stored as four, of which the next one overwrites the last. */
SPECIALIZED int64_t weave_three_bytes(const tn_transpose_block *block) {
    if (block->columns != 3 || block->destination_pitch != 3) {
        return 0;
    }
    int64_t row = 0;
    for (; row + VECTOR_BYTES < block->rows; row += VECTOR_BYTES) {
        u8x16 planes[3];
        for (int i = 0; i < 3; i++) {
            memcpy(&planes[i], block->source + i * block->source_pitch + row, VECTOR_BYTES);
        }
        u8x16 pairs[2][2];
        u8x16 pixels[4];
        interleave(planes[0], planes[1], pairs[0], 1);
        interleave(planes[2], planes[2], pairs[1], 1);
        interleave(pairs[0][0], pairs[1][0], pixels, 2);
        interleave(pairs[0][1], pairs[1][1], pixels + 2, 2);
        TN_UNROLL(16)
        for (int64_t i = 0; i < VECTOR_BYTES; i++) {
            const uint32_t pixel = ((u32x4)pixels[i / 4])[i % 4];
            memcpy(block->destination + (row + i) * 3, &pixel, sizeof pixel);
        }
    }
    return row;
}

SPECIALIZED void transpose_sized(const tn_transpose_block block, int size) {
    const int64_t side = VECTOR_BYTES / size;
    const int64_t tiled_rows = block.rows - block.rows % side;
    const int64_t tiled_columns = block.columns - block.columns % side;
    for (int64_t row = 0; row < tiled_rows; row += side) {
        for (int64_t column = 0; column < tiled_columns; column += side) {
            transpose_tile(&block, row, column, size);
        }
    }
    int64_t woven_rows = size == 4 ? weave_three(&block) : 0;
    woven_rows = size == 1 ? weave_three_bytes(&block) : woven_rows;
    /* Each edge is walked along its long side. */
    for (int64_t column = tiled_columns; column < block.columns; column++) {
        for (int64_t row = woven_rows; row < tiled_rows; row++) {
            move_element(&block, row, column, size);
        }
    }
    for (int64_t row = tiled_rows; row < block.rows; row++) {
        for (int64_t column = 0; column < block.columns; column++) {
            move_element(&block, row, column, size);
        }
    }
}

static void transpose_directly(const tn_transpose_block *block, int64_t element_size) {
    switch (element_size) {
    case 1:
        transpose_sized(*block, 1);
        break;
    case 2:
        transpose_sized(*block, 2);
        break;
    case 4:
        transpose_sized(*block, 4);
        break;
    default:
        transpose_sized(*block, 8);
        break;
    }
}

void tn_transpose(const tn_transpose_block *block, int64_t element_size) {
    const int64_t row_bytes = block->rows * element_size;
    if (block->source_pitch % ALIASING_PITCH != 0 || block->columns <= VECTOR_BYTES ||
        row_bytes * block->columns > STAGE_BYTES) {
        transpose_directly(block, element_size);
        return;
    }
    /* Tiles come back to each line of the source several times, by when it would be evicted. */
    _Alignas(64) char stage[STAGE_BYTES];
    for (int64_t column = 0; column < block->columns; column++) {
        memcpy(stage + column * row_bytes, block->source + column * block->source_pitch,
               (size_t)row_bytes);
    }
    tn_transpose_block staged = *block;
    staged.source = stage;
    staged.source_pitch = row_bytes;
    transpose_directly(&staged, element_size);
}

/* Whole lines bypass the cache where the CPU can, so that they are not first read from memory. */
static inline void write_through(char *destination, const char *source, int64_t bytes) {
    int64_t done = 0;
#if defined(__SSE2__)
    done = tn_min(bytes, (int64_t)(-(uintptr_t)destination % LINE_BYTES));
    if (done > 0) {
        // NOLINTNEXTLINE(clang-analyzer-unix.cstring.UninitializedRead): the tiles wrote it
        memcpy(destination, source, (size_t)done);
    }
    for (; done + LINE_BYTES <= bytes; done += LINE_BYTES) {
        TN_UNROLL(4)
        for (int64_t i = 0; i < LINE_BYTES; i += VECTOR_BYTES) {
            _mm_stream_si128((__m128i *)(destination + done + i),
                             _mm_loadu_si128((const __m128i *)(source + done + i)));
        }
    }
#endif
    if (done < bytes) {
        memcpy(destination + done, source + done, (size_t)(bytes - done));
    }
}

/* A strip is as many rows as take one line from each row of the source. */
SPECIALIZED void stream_sized(const tn_transpose_block *block, int size) {
    const int64_t side = VECTOR_BYTES / size;
    const int64_t strip_rows = LINE_BYTES / size;
    const int64_t row_bytes = block->columns * size;
    _Alignas(LINE_BYTES) char stage[STAGE_BYTES];
    for (int64_t row = 0; row < block->rows; row += strip_rows) {
        tn_transpose_block strip = {stage,
                                    block->source + row * size,
                                    row_bytes,
                                    block->source_pitch,
                                    tn_min(strip_rows, block->rows - row),
                                    block->columns};
        char *destination = block->destination + row * block->destination_pitch;
        /* Past the end of short rows come those of the next block. */
        const uintptr_t ahead =
            (uintptr_t)strip.source + (block->source_pitch <= PREFETCH_BYTES + LINE_BYTES
                                           ? block->columns * block->source_pitch
                                           : PREFETCH_BYTES);
        int64_t column = 0;
        for (; strip.rows == strip_rows && column + side <= strip.columns; column += side) {
            TN_UNROLL(16)
            for (int64_t i = column; i < column + side; i++) {
                __builtin_prefetch((const void *)(ahead + (uintptr_t)(i * strip.source_pitch)), 0,
                                   2);
            }
            TN_UNROLL(4)
            for (int64_t i = 0; i < strip_rows; i += side) {
                transpose_tile(&strip, i, column, size);
            }
        }
        strip.destination += column * size;
        strip.source += column * strip.source_pitch;
        strip.columns -= column;
        transpose_directly(&strip, size);
        for (int64_t i = 0; i < strip.rows; i++) {
            write_through(destination + i * block->destination_pitch, stage + i * row_bytes,
                          row_bytes);
        }
    }
}

void tn_transpose_streaming(const tn_transpose_block *block, int64_t element_size) {
    switch (element_size) {
    case 1:
        stream_sized(block, 1);
        break;
    case 2:
        stream_sized(block, 2);
        break;
    case 4:
        stream_sized(block, 4);
        break;
    default:
        stream_sized(block, 8);
        break;
    }
#if defined(__SSE2__)
    _mm_sfence();
#endif
}
