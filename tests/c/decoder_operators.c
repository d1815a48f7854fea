/* Products with block weights, and attention over a cache, beside their formulas in float64, at
 * sizes around their tiles. */
#include "support/graphs.h"

#include <math.h>

#define MICROSOFT .domain = "com.microsoft"

static double packed_element(const tn_tensor *bytes, int64_t row, int64_t index, int64_t bits) {
    unsigned byte = (unsigned)get_element(bytes, row * bytes->desc.shape[1] + index * bits / 8);
    return byte >> (index * bits % 8) & ((1U << bits) - 1);
}

static void test_block_product(int64_t bits, int64_t block_size, int64_t accuracy) {
    const int64_t rows = random_int(1, 12);
    const int64_t depth = random_int(1, 100);
    const int64_t columns = random_int(1, 90);
    const int64_t blocks = (depth + block_size - 1) / block_size;
    tn_tensor *a = random_tensor(SHAPE(rows, depth));
    tn_tensor *b = uniform_tensor(TN_U8, SHAPE(columns, blocks * block_size * bits / 8), 0, 256);
    tn_tensor *scales = random_tensor(SHAPE(columns, blocks));
    tn_tensor *zeros = uniform_tensor(TN_U8, SHAPE(columns, (blocks * bits + 7) / 8), 0, 256);
    tn_tensor *bias = random_tensor(SHAPE(columns));
    tn_tensor *expected = zero_tensor(TN_F64, SHAPE(rows, columns));
    /* Rounding to bytes loses nothing of small integers with 127 among each 16. */
    for (int64_t i = 0; i < rows * depth; i++) {
        set_element(a, i, i % depth % 16 == 0 ? 127 : (double)random_int(-127, 127));
    }
    for (int64_t i = 0; i < rows * columns; i++) {
        const int64_t n = i % columns;
        double sum = get_element(bias, n);
        for (int64_t k = 0; k < depth; k++) {
            sum += get_element(a, i / columns * depth + k) *
                   get_element(scales, n * blocks + k / block_size) *
                   (packed_element(b, n, k, bits) - packed_element(zeros, n, k / block_size, bits));
        }
        set_element(expected, i, sum);
    }
    test_node node = NODE(
        "MatMulNBits", MICROSOFT, .constants = accuracy ? 0xE : 0, .options = OPTIONS(.threads = 2),
        ATTRIBUTES(INT("K", depth), INT("N", columns), INT("bits", bits),
                   INT("block_size", block_size), INT("accuracy_level", accuracy)));
    CHECK_CLOSE(run_node(node, TENSORS(a, b, scales, zeros, NULL, bias)).at[0], expected, 1e-5);
    release_tensors();
}

/* Two heads of queries share the one head of keys. */
static tn_tensor *attend(const tn_tensor *q, const tn_tensor *keys, const tn_tensor *values,
                         int64_t window) {
    const int64_t tokens = q->desc.shape[1];
    const int64_t size = keys->desc.shape[3];
    const float *queries = q->desc.data;
    const float *k = keys->desc.data;
    const float *v = values->desc.data;
    tn_tensor *y = zero_tensor(TN_F64, shape_of(q));
    for (int64_t row = 0; row < 2 * tokens; row++) {
        double *sums = (double *)y->desc.data + row * size;
        const int64_t end = keys->desc.shape[2] - tokens + row / 2 + 1;
        double total = 0;
        for (int64_t key = end > window ? end - window : 0; key < end; key++) {
            double score = 0;
            for (int64_t i = 0; i < size; i++) {
                score += (double)queries[row * size + i] * k[key * size + i];
            }
            const double weight = exp(score / sqrt((double)size));
            total += weight;
            for (int64_t i = 0; i < size; i++) {
                sums[i] += weight * v[key * size + i];
            }
        }
        for (int64_t i = 0; i < size; i++) {
            sums[i] /= total;
        }
    }
    return y;
}

static void test_attention(int64_t past, int64_t tokens, int64_t size, int64_t window) {
    tn_tensor *q = random_tensor(SHAPE(1, tokens, 2 * size));
    test_tensors inputs =
        TENSORS(q, random_tensor(SHAPE(1, tokens, size)), random_tensor(SHAPE(1, tokens, size)),
                random_tensor(SHAPE(1, 1, past, size)), random_tensor(SHAPE(1, 1, past, size)),
                TENSOR(TN_I32, SHAPE(1), (double)(past + tokens - 1)),
                TENSOR(TN_I32, SCALAR, (double)(past + tokens)));
    test_tensors outputs = run_node(NODE("GroupQueryAttention", MICROSOFT, .output_count = 3,
                                         .options = OPTIONS(.threads = 2),
                                         ATTRIBUTES(INT("num_heads", 2), INT("kv_num_heads", 1),
                                                    INT("local_window_size", window))),
                                    inputs);
    for (int which = 0; which < 2; which++) {
        for (int64_t i = 0; i < (past + tokens) * size; i++) {
            double given = i < past * size ? get_element(inputs.at[3 + which], i)
                                           : get_element(inputs.at[1 + which], i - past * size);
            CHECK(get_element(outputs.at[1 + which], i) == given);
        }
    }
    CHECK_CLOSE(outputs.at[0], attend(q, outputs.at[1], outputs.at[2], window), 1e-5);
    release_tensors();
}

int main(void) {
    for (int64_t bits = 2; bits <= 8; bits *= 2) {
        for (int64_t block_size = 16; block_size <= 128; block_size *= 2) {
            test_block_product(bits, block_size, 0);
            test_block_product(bits, block_size, 4);
        }
    }
    test_attention(0, 1, 1, 1000);
    test_attention(290, 1, 67, 1000);
    test_attention(270, 5, 19, 20);
    test_attention(0, 135, 5, 1000);
    test_attention(130, 30, 33, 9);
    return 0;
}
