/* ONNX's Attention with sizes that only a run tells, against its formula in float64. */
#include "support/movement.h"

#include <math.h>

enum {
    BATCH = 2,
    HEADS = 4,
    QUERIES = 3,
    KEYS = 5,
    DEPTH = 8
};

typedef struct attention_case {
    int64_t key_heads;
    int64_t past;        /* of the keys */
    int64_t mask_length; /* 0 for no mask */
    bool causal;
} attention_case;

static void attend(attention_case test, test_tensors qkvm, int64_t row, tn_tensor *y) {
    int64_t query = row % QUERIES;
    int64_t first_key = row / QUERIES / (HEADS / test.key_heads) * KEYS;
    double sums[DEPTH] = {0};
    double total = 0;
    for (int64_t key = 0; key < KEYS; key++) {
        bool masked =
            test.mask_length > 0 && (key >= test.mask_length ||
                                     get_element(qkvm.at[3], query * test.mask_length + key) == 0);
        if (masked || (test.causal && key > test.past + query)) {
            continue;
        }
        double score = 0;
        for (int64_t i = 0; i < DEPTH; i++) {
            score += get_element(qkvm.at[0], row * DEPTH + i) *
                     get_element(qkvm.at[1], (first_key + key) * DEPTH + i);
        }
        double weight = exp(score / sqrt(DEPTH));
        total += weight;
        for (int64_t i = 0; i < DEPTH; i++) {
            sums[i] += weight * get_element(qkvm.at[2], (first_key + key) * DEPTH + i);
        }
    }
    for (int64_t i = 0; i < DEPTH; i++) {
        set_element(y, row * DEPTH + i, sums[i] / total);
    }
}

static tn_tensor *some_keys(tn_tensor *x, int64_t begin, int64_t end) {
    return run_node(NODE("Slice"), TENSORS(x, I64_VECTOR(begin), I64_VECTOR(end), I64_VECTOR(2)))
        .at[0];
}

static void check_attention(attention_case test) {
    tn_tensor *q = random_tensor(SHAPE(BATCH, HEADS, QUERIES, DEPTH));
    tn_tensor *k = random_tensor(SHAPE(BATCH, test.key_heads, KEYS, DEPTH));
    tn_tensor *v = random_tensor(shape_of(k));
    tn_tensor *mask = NULL;
    if (test.mask_length > 0) {
        mask = uniform_tensor(TN_BOOL, SHAPE(QUERIES, test.mask_length), 0, 2);
        for (int64_t query = 0; query < QUERIES; query++) {
            set_element(mask, query * test.mask_length, 1);
        }
    }
    test_tensors inputs = TENSORS(q, k, v, mask);
    tn_tensor *expected = zero_tensor(TN_F64, shape_of(q));
    for (int64_t row = 0; row < element_count(q) / DEPTH; row++) {
        attend(test, inputs, row, expected);
    }
    if (test.past > 0) {
        inputs = TENSORS(q, some_keys(k, test.past, KEYS), some_keys(v, test.past, KEYS), mask,
                         some_keys(k, 0, test.past), some_keys(v, 0, test.past));
    }
    for (int form = 0; form < 4; form++) {
        test_tensors outputs =
            run_node(NODE("Attention", ATTRIBUTES(INT("is_causal", test.causal)), .output_count = 3,
                          .dynamic = form % 2, .options = OPTIONS(.no_optimize = form < 2)),
                     inputs);
        CHECK_CLOSE(outputs.at[0], expected, 1e-6);
        CHECK_EQUAL(outputs.at[1], k);
        CHECK_EQUAL(outputs.at[2], v);
    }
    release_tensors();
}

static void test_fuses(void) {
    tn_graph *graph = new_graph(TEST_OPSET);
    tn_value *x = add_input(graph, "x", TN_F32, SHAPE(TN_UNKNOWN, TN_UNKNOWN, 32));
    test_node node = NODE("Attention", ATTRIBUTES(INT("q_num_heads", 4), INT("kv_num_heads", 4),
                                                  INT("is_causal", 1)));
    tn_value *y = add_node(graph, node, VALUES(x, x, x));
    CHECK(has_shape(y, SHAPE(TN_UNKNOWN, TN_UNKNOWN, 32)));
    add_output(graph, "y", y);
    tn_model *model = CHECK_OPTIMIZED(graph, random_inputs(graph, 3), 1e-6);
    CHECK(count_nodes(model, "FusedAttention") == 1);
    tn_model_release(model);
    tn_graph_release(graph);
}

static void test_refusals(void) {
    tn_tensor *merged = random_tensor(SHAPE(1, 2, 6));
    tn_tensor *split = random_tensor(SHAPE(1, 3, 2, 4));
    tn_tensor *two_heads = random_tensor(SHAPE(1, 2, 2, 4));
    test_node attention = NODE("Attention");
    CHECK_STATUS(try_run_node(attention, TENSORS(merged, merged, merged), NULL), TN_SHAPE_MISMATCH,
                 "q_num_heads");
    CHECK_STATUS(try_run_node(attention, TENSORS(split, two_heads, two_heads), NULL),
                 TN_SHAPE_MISMATCH, "multiple");
    CHECK_REFUSES(attention, TENSORS(split, split, split, random_tensor(SHAPE(2, 3))),
                  TN_SHAPE_MISMATCH, "broadcast");
    CHECK_REFUSES(attention, TENSORS(split, split, split, NULL, split), TN_INVALID_MODEL,
                  "past_value");
    CHECK_REFUSES(NODE("Attention", ATTRIBUTES(INT("qk_matmul_output_mode", 4))),
                  TENSORS(split, split, split), TN_INVALID_MODEL, "0 to 3");
}

int main(void) {
    check_attention((attention_case){.key_heads = HEADS});
    check_attention((attention_case){.key_heads = 2, .causal = true});
    check_attention((attention_case){.key_heads = 1, .mask_length = KEYS});
    check_attention((attention_case){.key_heads = 2, .past = 2, .mask_length = 4, .causal = true});
    test_fuses();
    test_refusals();
    release_tensors();
    return 0;
}
