#include "passes/passes.h"

#include "passes/optimizer.h"

#include <stdlib.h>

/* Folding may do this much work, and this much more for each byte of the model's weights. */
#define BASE_FOLDING_WORK ((int64_t)64 << 20)
#define FOLDING_WORK_PER_BYTE 16

#define EXTRA_BYTES ((int64_t)16 << 20)

typedef tn_status (*pass)(tn_optimizer *optimizer);

static const pass rewrites[] = {
    tn_unroll_sequences,
    /* This needs the Reshape of a weight, which folding would turn into a copy. */
    tn_tie_embeddings,
    /* Merging comes first so that a weight which many equal nodes transform is folded once. */
    tn_merge_equal, tn_fold_constants,
    /* The passes after this one look for float32. */
    tn_widen_halves, tn_sum_masks, tn_merge_equal,
    /* These look for DequantizeLinear nodes of weights, which later folding takes. */
    tn_keep_quantized, tn_quantize_products,
    /* These two need the Mul and Add nodes that tn_fold_weights would take. */
    tn_fuse_layer_norms, tn_fuse_activations, tn_narrow_rows,
    /* Sinking leaves transposes of constants behind. */
    tn_sink_transposes, tn_fold_constants, tn_fold_pads, tn_fold_weights,
    /* Nodes that have parts are made last, so no pass has to look inside one. */
    tn_merge_siblings, tn_fuse_attention, tn_fuse_epilogues, tn_fuse_quantized_epilogues,
    tn_quantize_maps, tn_chain_convs, tn_fuse_channel_scales, tn_fuse_batch_norms, tn_fuse_gates};

static tn_status read_rewrite_limit(uint64_t *limit) {
    const char *text = getenv("TENON_MAX_REWRITES");
    *limit = UINT64_MAX;
    if (!text || !*text) {
        return TN_OK;
    }
    char *end = NULL;
    *limit = strtoull(text, &end, 10);
    if (*text < '0' || *text > '9' || *end) {
        return TN_FAIL(TN_INVALID_ARGUMENT,
                       "TENON_MAX_REWRITES is '%s'; expected a number of rewrites, such as 0 or 25",
                       text);
    }
    return TN_OK;
}

static tn_status run_pass(tn_optimizer *optimizer, pass run) {
    const tn_status status = run(optimizer);
    tn_names_free(&optimizer->seen);
    tn_region_free(&optimizer->scratch);
    return status;
}

tn_status tn_run_passes(tn_graph *graph, bool optimize, bool on_host, const tn_threads *threads) {
    tn_optimizer optimizer = {
        .graph = graph, .threads = threads, .on_host = on_host, .extra_bytes_left = EXTRA_BYTES};
    TN_TRY(run_pass(&optimizer, tn_expand_operators));
    TN_TRY(tn_graph_tidy(graph));
    if (!optimize) {
        return TN_OK;
    }

    TN_TRY(read_rewrite_limit(&optimizer.rewrites_left));
    optimizer.folding_work_left =
        BASE_FOLDING_WORK + FOLDING_WORK_PER_BYTE * (int64_t)tn_graph_weight_bytes(graph);
    for (size_t i = 0; i < sizeof rewrites / sizeof *rewrites && optimizer.rewrites_left; i++) {
        const uint64_t before = optimizer.rewrites_left;
        TN_TRY(run_pass(&optimizer, rewrites[i]));
        if (optimizer.rewrites_left != before) {
            TN_TRY(tn_graph_tidy(graph));
        }
    }
    return TN_OK;
}
