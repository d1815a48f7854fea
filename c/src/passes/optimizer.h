/* What the rewrites share.
 *
 * A pass starts on a tidy graph and walks it once. Its edits take effect when it returns, so until
 * then use_count and consumers describe the graph as the pass found it. */
#ifndef TN_PASSES_OPTIMIZER_H
#define TN_PASSES_OPTIMIZER_H

#include "graph/names.h"
#include "ops/checks.h"
#include "ops/registry.h"

typedef struct tn_optimizer {
    tn_graph *graph;
    const tn_threads *threads;
    bool on_host;      /* the graph will run on the CPU */
    tn_region scratch; /* freed after each pass */
    tn_names seen;     /* likewise; see tn_key_intern */
    uint64_t rewrites_left;
    int64_t folding_work_left;    /* roughly, bytes read and written */
    int64_t extra_bytes_left;     /* for new weights that take the place of no old ones */
    bool folds_quantized_weights; /* once the integer products have taken theirs */
} tn_optimizer;

/* Asked just before each rewrite, once nothing else can stop it. */
bool tn_begin_rewrite(tn_optimizer *optimizer);

/* Takes `bytes` from extra_bytes_left, if there are that many. */
bool tn_reserve_extra_bytes(tn_optimizer *optimizer, int64_t bytes);

/* Whether one reader of a weight may be given a changed copy: always, if it is the only one. */
bool tn_reserve_copy(tn_optimizer *optimizer, const tn_value *weight);

/* Notes that a node no longer reads `value`, which may be null. A constant's data is freed with its
 * last use, so that old and new weights do not pile up until the pass ends. */
void tn_release_use(tn_value *value);

/* Makes a node read the replacements of its inputs now. */
void tn_redirect_inputs(tn_node *node);

/* Whether equal inputs give equal outputs, and the node reads nothing but its inputs. */
bool tn_node_is_pure(const tn_node *node);

/* Adds a constant with the type and shape of `like`, whose contents the caller then writes. */
tn_status tn_add_blank_constant(tn_graph *graph, const tn_tensor_desc *like, tn_value **value);

/* Adds a float32 vector of zeros. */
tn_status tn_add_zeros(tn_graph *graph, int64_t length, tn_value **value);

/* The version of ONNX in which rewrites write their nodes: the last to have lists of axes and sizes
 * as attributes. A node has its own version, so the graph's does not matter. */
#define TN_REWRITE_OPSET 12

/* Appends a node of info.op_type with one output, which takes its name from `origin`. */
tn_status tn_add_node(const tn_node *origin, int opset, tn_node_info info, tn_value **output);

/* The same for a node with two inputs and no attributes. */
tn_status tn_add_binary(const tn_node *origin, const char *op_type, tn_value *a, tn_value *b,
                        tn_value **output);

/* The same for a node with one input and a list of integers as its attribute. */
tn_status tn_add_with_ints(const tn_node *origin, const char *op_type, tn_value *x,
                           const char *attribute, const int64_t *ints, int count,
                           tn_value **output);

/* The same for a node that is like `model`, but has `x` as its first input. */
tn_status tn_add_copy(const tn_node *origin, const tn_node *model, tn_value *x, tn_value **output);

/* The passes, in the order in which they first run. */
tn_status tn_expand_operators(tn_optimizer *optimizer);
tn_status tn_unroll_sequences(tn_optimizer *optimizer);
tn_status tn_tie_embeddings(tn_optimizer *optimizer);
tn_status tn_merge_equal(tn_optimizer *optimizer);
tn_status tn_fold_constants(tn_optimizer *optimizer);
tn_status tn_widen_halves(tn_optimizer *optimizer);
tn_status tn_sum_masks(tn_optimizer *optimizer);
tn_status tn_keep_quantized(tn_optimizer *optimizer);
tn_status tn_quantize_products(tn_optimizer *optimizer);
tn_status tn_fuse_layer_norms(tn_optimizer *optimizer);
tn_status tn_fuse_activations(tn_optimizer *optimizer);
tn_status tn_narrow_rows(tn_optimizer *optimizer);
tn_status tn_sink_transposes(tn_optimizer *optimizer);
tn_status tn_fold_pads(tn_optimizer *optimizer);
tn_status tn_fold_weights(tn_optimizer *optimizer);
tn_status tn_fuse_attention(tn_optimizer *optimizer);
tn_status tn_merge_siblings(tn_optimizer *optimizer);
tn_status tn_fuse_epilogues(tn_optimizer *optimizer);
tn_status tn_fuse_quantized_epilogues(tn_optimizer *optimizer);
tn_status tn_quantize_maps(tn_optimizer *optimizer);
tn_status tn_chain_convs(tn_optimizer *optimizer);
tn_status tn_fuse_channel_scales(tn_optimizer *optimizer);
tn_status tn_fuse_batch_norms(tn_optimizer *optimizer);
tn_status tn_fuse_gates(tn_optimizer *optimizer);

#endif
