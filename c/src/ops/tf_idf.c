/* TfIdfVectorizer on integers. A weight belongs to its place in the result, as in ONNX's reference.
 */
#include "base/hash.h"
#include "ops/checks.h"
#include "tensor/convert.h"

enum {
    TF,
    IDF,
    TF_IDF
};

typedef struct tf_idf_params {
    int mode;
    int64_t shortest;
    int64_t longest;
    int64_t most_skipped;
    int64_t width; /* of the result */
    const tn_attribute *pool;
    const tn_attribute *starts; /* of each length's n-grams in the pool */
    const tn_attribute *places;
    const tn_attribute *weights; /* or null */
} tf_idf_params;

static int64_t end_of_length(const tf_idf_params *params, size_t length) {
    return length < params->starts->count ? params->starts->value.ints[length]
                                          : (int64_t)params->pool->count;
}

static tn_status check_pool(tf_idf_params *params) {
    int64_t grams = 0;
    for (size_t length = 1; length <= params->starts->count; length++) {
        const int64_t start = params->starts->value.ints[length - 1];
        const int64_t end = end_of_length(params, length);
        if (start < 0 || end < start || end > (int64_t)params->pool->count ||
            (end - start) % (int64_t)length != 0) {
            return TN_FAIL(TN_INVALID_MODEL,
                           "'ngram_counts' does not cut the pool into whole %zu-grams", length);
        }
        grams += (end - start) / (int64_t)length;
    }
    if (grams != (int64_t)params->places->count) {
        return TN_FAIL(TN_INVALID_MODEL,
                       "'ngram_indexes' has %zu entries; expected one for each of %lld n-grams",
                       params->places->count, (long long)grams);
    }
    const int64_t limit = params->weights ? (int64_t)params->weights->count : INT32_MAX;
    for (int64_t i = 0; i < grams; i++) {
        const int64_t place = params->places->value.ints[i];
        if (place < 0 || place >= limit) {
            return TN_FAIL(TN_INVALID_MODEL, "'ngram_indexes' has %lld; expected 0 to %lld",
                           (long long)place, (long long)limit - 1);
        }
        params->width = tn_max(params->width, place + 1);
    }
    return TN_OK;
}

static tn_status parse(const tn_node *node, void *parsed) {
    static const char *const modes[] = {"TF", "IDF", "TFIDF", NULL};
    tf_idf_params *params = parsed;
    *params = (tf_idf_params){.shortest = tn_node_int(node, "min_gram_length", 0),
                              .longest = tn_node_int(node, "max_gram_length", 0),
                              .most_skipped = tn_node_int(node, "max_skip_count", 0),
                              .pool = tn_node_attribute(node, "pool_int64s"),
                              .starts = tn_node_attribute(node, "ngram_counts"),
                              .places = tn_node_attribute(node, "ngram_indexes"),
                              .weights = tn_node_attribute(node, "weights")};
    TN_TRY(tn_read_choice(node, "mode", modes, &params->mode));
    if (!params->pool) {
        return TN_FAIL(TN_UNSUPPORTED, "it has no 'pool_int64s', and strings are not supported");
    }
    if (params->shortest < 1 || params->longest < params->shortest || params->most_skipped < 0) {
        return TN_FAIL(TN_INVALID_MODEL, "expected 1 <= 'min_gram_length' <= 'max_gram_length', "
                                         "and no negative 'max_skip_count'");
    }
    params->longest = tn_min(params->longest, (int64_t)params->starts->count);
    return check_pool(params);
}

static tn_status infer_types(tn_call *call) {
    call->outputs[0].dtype = TN_F32;
    return tn_require_type(call, 0, TN_TYPE(TN_I32) | TN_TYPE(TN_I64));
}

static tn_status infer_shapes(tn_call *call) {
    tn_tensor_desc *y = &call->outputs[0];
    TN_TRY(tn_require_rank(call, 0, 1, 2));
    tn_copy_shape(y, &call->inputs[0]);
    y->shape[y->rank - 1] = ((const tf_idf_params *)call->params)->width;
    return TN_OK;
}

typedef struct entry {
    const int64_t *gram; /* null if the entry is free */
    int64_t length;
    int64_t place;
} entry;

/* A hash table that is at most a quarter full. */
typedef struct gram_table {
    entry *entries;
    uint64_t mask;
} gram_table;

/* The entry of the n-gram whose tokens are `step` apart, or the free one where it would be. */
static inline entry *find(const gram_table *table, const int64_t *tokens, int64_t step,
                          int64_t length) {
    /* A file cannot know this seed, and so cannot make its n-grams collide. */
    uint64_t hash = (uintptr_t)table->entries;
    for (int64_t i = 0; i < length; i++) {
        hash = tn_mix_bits(hash + (uint64_t)tokens[i * step]);
    }
    for (;; hash++) {
        entry *found = &table->entries[hash & table->mask];
        bool same = found->length == length;
        for (int64_t i = 0; same && i < length; i++) {
            same = found->gram[i] == tokens[i * step];
        }
        if (same || !found->gram) {
            return found;
        }
    }
}

static tn_status prepare(tn_call *call) {
    const tf_idf_params *params = call->params;
    const tn_tensor_desc *x = &call->inputs[0];
    gram_table *table = call->state;
    while (table->mask < 4 * params->places->count) {
        table->mask = 2 * table->mask + 1;
    }
    table->entries = tn_region_allocate(call->region, table->mask + 1, sizeof(entry));
    if (!table->entries) {
        return TN_OUT_OF_MEMORY;
    }
    const int64_t *place = params->places->value.ints;
    for (int64_t length = 1; length <= params->longest; length++) {
        const int64_t end = end_of_length(params, (size_t)length);
        for (int64_t at = params->starts->value.ints[length - 1]; at < end; at += length) {
            const int64_t *gram = params->pool->value.ints + at;
            *find(table, gram, 1, length) = (entry){gram, length, *place++};
        }
    }
    call->workspace_size = (size_t)x->shape[x->rank - 1] * sizeof(int64_t);
    return TN_OK;
}

static void count_grams(const tn_call *call, const int64_t *row, int64_t size, float *counts) {
    const tf_idf_params *params = call->params;
    const gram_table table = *(const gram_table *)call->state;
    for (int64_t length = params->shortest; length <= params->longest; length++) {
        const int64_t most_skipped = length > 1 ? params->most_skipped : 0;
        for (int64_t step = 1; step - 1 <= most_skipped && (length - 1) * step < size; step++) {
            for (int64_t first = 0; first + (length - 1) * step < size; first++) {
                const entry *found = find(&table, row + first, step, length);
                if (found->gram) {
                    counts[found->place]++;
                }
            }
        }
    }
}

static tn_status run(const tn_call *call) {
    const tf_idf_params *params = call->params;
    const tn_tensor_desc *x = &call->inputs[0];
    const int64_t size = x->shape[x->rank - 1];
    int64_t *row = call->workspace;
    memset(call->outputs[0].data, 0, tn_desc_bytes(&call->outputs[0]));
    for (int64_t i = 0; size > 0 && i < tn_desc_extent(x, 0, x->rank - 1); i++) {
        float *y = (float *)call->outputs[0].data + i * params->width;
        tn_convert(TN_I64, row, x->dtype, tn_desc_element(x, i * size), size);
        count_grams(call, row, size, y);
        for (int64_t k = 0; params->mode != TF && k < params->width; k++) {
            const float weight = params->weights ? params->weights->value.floats[k] : 1;
            y[k] = y[k] > 0 ? (params->mode == IDF ? 1 : y[k]) * weight : 0;
        }
    }
    return TN_OK;
}

static const tn_attribute_spec attributes[] = {
    {.name = "max_gram_length", .type = TN_ATTRIBUTE_INT, .required = true},
    {.name = "max_skip_count", .type = TN_ATTRIBUTE_INT, .required = true},
    {.name = "min_gram_length", .type = TN_ATTRIBUTE_INT, .required = true},
    {.name = "mode", .type = TN_ATTRIBUTE_STRING, .required = true},
    {.name = "ngram_counts", .type = TN_ATTRIBUTE_INTS, .required = true},
    {.name = "ngram_indexes", .type = TN_ATTRIBUTE_INTS, .required = true},
    {.name = "pool_int64s", .type = TN_ATTRIBUTE_INTS},
    {.name = "pool_strings", .type = TN_ATTRIBUTE_STRINGS},
    {.name = "weights", .type = TN_ATTRIBUTE_FLOATS},
    {0},
};

static const tn_algorithm algorithms[] = {
    {.name = "hashed",
     .flags = TN_ALGORITHM_NAIVE,
     .state_size = sizeof(gram_table),
     .prepare = prepare,
     .run = run},
    {0},
};

const tn_op tn_tf_idf_ops[] = {
    {.name = "TfIdfVectorizer",
     .first_opset = 9,
     .min_inputs = 1,
     .max_inputs = 1,
     .attributes = attributes,
     .params_size = sizeof(tf_idf_params),
     .parse = parse,
     .infer_types = infer_types,
     .infer_shapes = infer_shapes,
     .algorithms = algorithms},
    {0},
};
