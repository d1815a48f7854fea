/* The operator descriptor: all that the builder, the rewrites and the executor know of one. */
#ifndef TN_GRAPH_OP_H
#define TN_GRAPH_OP_H

#include "base/memory.h"
#include "base/parallel.h"
#include "tenon/model.h"
#include "tensor/layout.h"

typedef struct tn_node tn_node;
typedef struct tn_constant tn_constant;
typedef struct tn_call tn_call;
typedef struct tn_mask tn_mask;

/* One use of an operator. Each hook's comment says which fields it may use. */
struct tn_call {
    const tn_node *node;
    const void *params; /* what `parse` made of the attributes */
    int opset;

    /* An omitted input or output has the type TN_DTYPE_UNDEFINED. */
    tn_tensor_desc *inputs;
    size_t input_count;
    tn_tensor_desc *outputs;
    size_t output_count;

    /* From `pack` and `prepare` on. */
    tn_constant *const *constants; /* per input: the weight that it is, or null */
    const tn_threads *threads;
    tn_precision precision;
    void *session;        /* the back end's, for an algorithm that runs on a device */
    const void *executor; /* for the nodes that it runs itself */
    struct tn_sequence_store *const *sequences; /* in `run`, it leads to those of the run */
    void *state;           /* state_size zeroed bytes, which `prepare` fills for `run` */
    tn_region *region;     /* for state of variable size; lives as long as `state` */
    size_t workspace_size; /* set by `prepare` */

    /* In `run`. The workspace is aligned to TN_ALIGNMENT and is on the algorithm's device. */
    void *workspace;
    /* With TN_OP_DATA_DEPENDENT_SHAPE, the outputs are these tensors, which `run` resizes or makes
     * adopt memory. An omitted one is null. */
    tn_tensor *const *results;
};

enum {
    TN_ALGORITHM_NAIVE = 1 << 0, /* the plain reference */
    /* Takes inputs with any strides. Without it they are made contiguous first. */
    TN_ALGORITHM_STRIDED = 1 << 1,
    TN_ALGORITHM_NOT_REPRODUCIBLE = 1 << 2
};

/* One way to compute an operator on one kind of device. `prepare` and `run` are not called if every
 * output is empty. Data is aligned to its element size, and outputs overlap nothing. */
typedef struct tn_algorithm {
    const char *name;
    unsigned flags;
    size_t state_size;

    /* Whether it handles these types, shapes and parameters. Null means always. */
    bool (*usable)(const tn_call *call);

    /* For a usable one: whether it is expected to beat those after it. Null means always. */
    bool (*preferred)(const tn_call *call);

    /* Optional. Called once, when the model is compiled, with shapes as in `infer_shapes`. Packs
     * weights with tn_constant_pack, and sets bit i of `replaced` if no algorithm of this operator
     * will read input i's original data, whatever the shapes. That data may then be null. */
    tn_status (*pack)(tn_call *call, uint32_t *replaced);

    /* Optional. Called once per set of shapes. An input's data is null unless its contents are
     * already known, and then it is on the host; `run` may see it at another address.
     *
     * Outputs come with contiguous strides, which it may change to any dense ones. With
     * TN_ALGORITHM_STRIDED it may also give an input other dense strides, and `run` then gets a
     * copy in that layout. It may set the type of an input that `run` does not read to
     * TN_DTYPE_UNDEFINED, which saves computing or copying it. */
    tn_status (*prepare)(tn_call *call);

    /* Allocates nothing. */
    tn_status (*run)(const tn_call *call);

    /* Optional. Frees what `prepare` put in the state, also after it failed. */
    void (*release)(void *state, void *session);
} tn_algorithm;

typedef struct tn_attribute_spec {
    const char *name;
    tn_attribute_type type;
    bool required;
    int first_opset; /* 0 for no bound */
    int last_opset;
} tn_attribute_spec;

enum {
    /* Reads its inputs' shapes, never their contents, like Shape. */
    TN_OP_READS_SHAPES_ONLY = 1 << 0,
    /* Only running tells the outputs' shapes. See tn_call.results. */
    TN_OP_DATA_DEPENDENT_SHAPE = 1 << 1,
    /* Never folded, merged with an equal node or run while preparing. */
    TN_OP_IMPURE = 1 << 2,
    /* Made by rewrites alone: files and the builder cannot name it. */
    TN_OP_INTERNAL = 1 << 3,
    /* Each output element depends only on the input elements that broadcast to it. */
    TN_OP_ELEMENTWISE = 1 << 4,
    /* Takes attributes that `attributes` does not list. */
    TN_OP_ANY_ATTRIBUTES = 1 << 5,
    /* Its outputs say which masks are on, so rewrites leave it as it is. */
    TN_OP_CONTROL = 1 << 6,
    /* Takes inputs under any masks, and its calls have only those that are present. If there are
     * none, and min_inputs is not 0, its outputs are absent. */
    TN_OP_SKIPS_ABSENT = 1 << 7,
    /* Its first output is optional too. A node that omits it gets one that nothing reads. */
    TN_OP_OPTIONAL_OUTPUTS = 1 << 8,
    /* Its inputs may be sequences or optionals. `infer_types` checks them, and sets the `container`
     * of the node's outputs. */
    TN_OP_CONTAINERS = 1 << 9,
    /* Takes weights of the 4-bit types, which have no element size and are always contiguous. */
    TN_OP_NIBBLES = 1 << 10
};

#define TN_FIRST_OPSET 7
#define TN_LAST_OPSET 27
#define TN_VARIADIC SIZE_MAX

/* A hook that fails says what is wrong and what was expected. Its caller adds the node, the
 * operator and the input shapes. */
typedef struct tn_op {
    const char *domain; /* null for ONNX's own */
    const char *name;
    int first_opset; /* 0 for no bound */
    int last_opset;
    unsigned flags;

    /* Bit i: input i's contents decide the output shapes, as Reshape's second does. Once shapes
     * are known, such an input has contiguous host data in every hook, on every device. */
    uint32_t shape_inputs;

    size_t min_inputs; /* these first ones cannot be omitted */
    size_t max_inputs;
    size_t max_outputs; /* 0 means 1 */

    /* Ends with a null name. Names, types and presence are checked before `parse`. */
    const tn_attribute_spec *attributes;
    const void *data; /* for hooks that several operators share */

    /* Optional. Fills params_size zeroed bytes, which may point into the node's attributes. */
    size_t params_size;
    tn_status (*parse)(const tn_node *node, void *params);

    /* Optional, in place of tn_inherit_masks. Called after `parse`. */
    tn_status (*assign_masks)(tn_graph *graph, tn_node *node);

    /* Checks the input types and sets the output types; omitted outputs are cleared afterwards. If
     * null, any type will do and the outputs have the first input's. */
    tn_status (*infer_types)(tn_call *call);

    /* Checks the input shapes and sets the outputs' ranks and shapes, which start unknown. Input
     * ranks are known. While a graph is built, sizes may be TN_UNKNOWN and data null: it then
     * reports only what is sure to be wrong, and sets what it can. Its caller checks that the
     * outputs are not too large. */
    tn_status (*infer_shapes)(tn_call *call);

    /* For an operator whose output shows elements of its first input, in place of algorithms. Sets
     * the output's strides and its offset in elements, or returns false if it needs the input to be
     * contiguous. Called for outputs that are not empty. */
    bool (*view)(tn_call *call, size_t output, int64_t *offset);

    /* For an operator that is defined by others, in place of algorithms. Adds those nodes to
     * `graph`, and stores the values that replace the node's outputs. */
    tn_status (*expand)(tn_graph *graph, const tn_node *node, tn_value **outputs);

    /* Optional. The input that an output starts with, along some axis, or SIZE_MAX. The planner may
     * then lay that output over the input, with the input's strides, of which the last is 1. The
     * CPU's algorithms see the same data in both, and write only the rest. */
    size_t (*extended_input)(size_t output);

    /* For a node that has parts: whether it computes the same as they do on these inputs, whose
     * shapes are known. If not, the parts run. It is asked before `infer_shapes`. Null means
     * always. */
    bool (*accepts)(const tn_call *call);

    /* For the CPU, best first. Ends with a null name. See tn_call_select. */
    const tn_algorithm *algorithms;
} tn_op;

/* For the bounds of an operator or an attribute. */
static inline bool tn_opset_within(int opset, int first, int last) {
    return opset >= first && (last == 0 || opset <= last);
}

static inline bool tn_call_has_input(const tn_call *call, size_t index) {
    return index < call->input_count && call->inputs[index].dtype != TN_DTYPE_UNDEFINED;
}

/* Null for an omitted input. */
static inline const void *tn_call_input_data(const tn_call *call, size_t index) {
    return tn_call_has_input(call, index) ? call->inputs[index].data : NULL;
}

static inline bool tn_call_has_output(const tn_call *call, size_t index) {
    return index < call->output_count && call->outputs[index].dtype != TN_DTYPE_UNDEFINED;
}

#endif
