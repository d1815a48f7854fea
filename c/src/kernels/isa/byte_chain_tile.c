/* AVX2's tile with chains of two quads or more; see kernels/byte_tile.h. It is in assembly because
 * it needs every register, and compilers then keep the chains in memory, which costs a quarter. */
#include "kernels/byte_tile.h"

#if defined(TN_SIMD_AVX2)

#define LANES 8
#define PANEL_WIDTH 16

/* ymm0 to ymm11 hold the chains, ymm12 and ymm13 the weights, ymm14 a quad of a. Each macro that
 * ROWS takes gets a row's number, its address and its two registers. */
#define IF(condition, text) ".if " condition "\n" text ".endif\n"
#define SECOND(text) IF("%c[vectors] > 1", text)
#define ROW(each, at, row, address, first, second)                                                 \
    IF("%c[rows] > " #row, each(at, #row, address, "%%ymm" #first, "%%ymm" #second))
#define ROWS(each, at)                                                                             \
    ROW(each, at, 0, "(%[a0])", 0, 1)                                                              \
    ROW(each, at, 1, "(%[a0], %[stride])", 2, 3)                                                   \
    ROW(each, at, 2, "(%[a0], %[stride], 2)", 4, 5)                                                \
    ROW(each, at, 3, "(%[a3])", 6, 7)                                                              \
    ROW(each, at, 4, "(%[a3], %[stride])", 8, 9)                                                   \
    ROW(each, at, 5, "(%[a3], %[stride], 2)", 10, 11)

// clang-format off
#define BEGIN(quad, row, address, first, second)                                                   \
    "vbroadcastss 4 * " quad address ", %%ymm14\n"                                                 \
    "vpmaddubsw %%ymm12, %%ymm14, " first "\n"                                                     \
    SECOND("vpmaddubsw %%ymm13, %%ymm14, " second "\n")

#define EXTEND(quad, row, address, first, second)                                                  \
    "vbroadcastss 4 * " quad address ", %%ymm14\n"                                                 \
    "vpmaddubsw %%ymm12, %%ymm14, %%ymm15\n"                                                       \
    SECOND("vpmaddubsw %%ymm13, %%ymm14, %%ymm14\n")                                               \
    "vpaddw %%ymm15, " first ", " first "\n"                                                       \
    SECOND("vpaddw %%ymm14, " second ", " second "\n")

#define STEP(each, quad)                                                                           \
    "vmovdqu 32 * %c[vectors] * " quad "(%[b]), %%ymm12\n"                                         \
    SECOND("vmovdqu 32 + 64 * " quad "(%[b]), %%ymm13\n")                                          \
    ROWS(each, quad)

#define TWO_STEPS(each)                                                                            \
    "prefetcht1 (%[ahead])\n"                                                                      \
    STEP(each, "0")                                                                                \
    STEP(EXTEND, "1")                                                                              \
    "add $8, %[a0]\n"                                                                              \
    "add $8, %[a3]\n"                                                                              \
    "add $64 * %c[vectors], %[b]\n"                                                                \
    "add %[ahead_step], %[ahead]\n"

/* `from` is where the totals so far are, after the row's number. */
#define END_VECTOR(from, row, offset, chain)                                                       \
    "vpmaddwd %%ymm12, " chain ", " chain "\n"                                                     \
    "vpaddd " offset " + " row from ", " chain ", " chain "\n"                                     \
    "vmovdqu " chain ", " offset " + " row " * %c[pitch](%[sums])\n"

#define END(from, row, address, first, second)                                                     \
    END_VECTOR(from, row, "0", first) SECOND(END_VECTOR(from, row, "32", second))

/* `left` counts the pairs of steps in all, and `more` those in this chain. */
#define CHAIN(from)                                                                                \
    "mov %[length], %[more]\n"                                                                     \
    "cmp %[more], %[left]\n"                                                                       \
    "cmovl %[left], %[more]\n"                                                                     \
    TWO_STEPS(BEGIN)                                                                               \
    "dec %[more]\n"                                                                                \
    "jz 3f\n"                                                                                      \
    "2:\n"                                                                                         \
    TWO_STEPS(EXTEND)                                                                              \
    "dec %[more]\n"                                                                                \
    "jnz 2b\n"                                                                                     \
    "3:\n"                                                                                         \
    "vbroadcastss %[ones], %%ymm12\n"                                                              \
    ROWS(END, from)                                                                                \
    "sub %[length], %[left]\n"

#define MULTIPLY_PANEL(at, row_count, vector_count)                                                \
    __asm__ volatile(                                                                              \
        CHAIN(" * 0(%[start])")                                                                    \
        "jle 4f\n"                                                                                 \
        ".p2align 4\n"                                                                             \
        "1:\n"                                                                                     \
        CHAIN(" * %c[pitch](%[sums])")                                                             \
        "jg 1b\n"                                                                                  \
        "4:\n"                                                                                     \
        : [a0] "+&r"((at).a0), [a3] "+&r"((at).a3), [b] "+&r"((at).b), [ahead] "+&r"((at).ahead),  \
          [left] "+&r"((at).left), [more] "=&r"((at).more)                                         \
        : [stride] "r"((at).stride), [sums] "r"((at).sums), [start] "r"((at).start),               \
          [length] "r"((at).length), [ahead_step] "r"((at).ahead_step), [ones] "m"(ones),          \
          [rows] "i"(row_count), [vectors] "i"(vector_count), [pitch] "i"(4 * TN_BYTE_SUMS_STRIDE) \
        : "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", "xmm10", \
          "xmm11", "xmm12", "xmm13", "xmm14", "xmm15", "cc", "memory")
// clang-format on

static const uint32_t ones = 0x00010001;

typedef struct cursor {
    uintptr_t a0; /* rows 0 and 3 */
    uintptr_t a3;
    int64_t stride;
    const int8_t *b;
    uintptr_t ahead;
    uintptr_t ahead_step;
    const int32_t *start;
    int32_t *sums;
    int64_t length;
    int64_t left;
    int64_t more;
} cursor;

static inline cursor cursor_at(const tn_byte_tile *tile, int64_t column) {
    const int64_t offset = column * tile->quads * 4;
    return (cursor){.a0 = (uintptr_t)tile->a,
                    .a3 = (uintptr_t)tile->a + 3 * (uintptr_t)tile->a_stride,
                    .stride = tile->a_stride,
                    .b = tile->b + offset,
                    .ahead = tile->prefetch + (uintptr_t)offset,
                    .ahead_step = 2 * tile->prefetch_step,
                    .start = tile->start + column,
                    .sums = tile->sums + column,
                    .length = (int64_t)1 << (tile->level - 1),
                    .left = tile->quads / 2};
}

#define DEFINE_MULTIPLY(rows)                                                                      \
    static void multiply_##rows(const tn_byte_tile *tile) {                                        \
        for (int64_t column = 0; column < tile->columns; column += PANEL_WIDTH) {                  \
            cursor at = cursor_at(tile, column);                                                   \
            if (tile->columns - column > LANES) {                                                  \
                MULTIPLY_PANEL(at, rows, 2);                                                       \
            } else {                                                                               \
                MULTIPLY_PANEL(at, rows, 1);                                                       \
            }                                                                                      \
        }                                                                                          \
        __builtin_ia32_vzeroupper();                                                               \
    }

DEFINE_MULTIPLY(1)
DEFINE_MULTIPLY(2)
DEFINE_MULTIPLY(3)
DEFINE_MULTIPLY(4)
DEFINE_MULTIPLY(5)
DEFINE_MULTIPLY(6)

void tn_multiply_byte_chains(const tn_byte_tile *tile, int64_t rows) {
    static void (*const multiply[])(const tn_byte_tile *tile) = {
        multiply_1, multiply_2, multiply_3, multiply_4, multiply_5, multiply_6};
    multiply[rows - 1](tile);
}

#endif
