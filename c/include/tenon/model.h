/* Loading and running models. */
#ifndef TENON_MODEL_H
#define TENON_MODEL_H

#include "graph.h"
#include "thread_pool.h"

TN_BEGIN_DECLS

/* A compiled graph. It is immutable: any number of threads may run it at once. */
typedef struct tn_model tn_model;

/* The plans and the working memory of one run at a time. It keeps its model alive. */
typedef struct tn_runner tn_runner;

/* A flag by which any thread stops the runs that were given it. */
typedef struct tn_cancellation tn_cancellation;

typedef enum tn_precision {
    TN_PRECISION_EXACT = 0, /* float32 accuracy */
    TN_PRECISION_FAST = 1   /* each product is at least as accurate as TF32 */
} tn_precision;

/* Set `size` and leave the rest zero for the defaults. Null options mean the same. */
typedef struct tn_model_options {
    size_t size;      /* sizeof(tn_model_options) */
    size_t threads;   /* the most that take part in one run; 0 is one per usable core */
    tn_device device; /* type 0 is the CPU */
    tn_precision precision;
    bool no_optimize;          /* run the nodes as they are written */
    tn_custom_ops *custom_ops; /* for ONNX files; the model keeps a reference */
    /* In place of the library's pool. Its `release` is consumed once, also if loading fails. */
    const tn_thread_pool *thread_pool;
    /* Where a model that is loaded from memory has its external data. */
    const char *external_data_folder;
    /* Times the algorithms for each new set of shapes, and takes the fastest. Results may then
     * differ in their last bits from one process to the next. */
    bool tune;
    /* The file that remembers the winners; it implies `tune`. One that is stale or damaged is
     * rebuilt. A file that does not start like one is first renamed, to PATH.old1 or the like. */
    const char *tuning_cache;
    /* The most host memory that one runner holds during a run, for intermediate values and new
     * outputs. A run that needs more fails with TN_LIMIT_EXCEEDED. 0 is three quarters of the
     * machine's memory, or of its container's. */
    size_t memory_limit;
    /* Names of initializers that the file also lists as inputs. These become inputs that a run may
     * give or omit. All other initializers are constants, which are folded and packed. */
    const char *const *overridable;
    size_t overridable_count;
} tn_model_options;

/* Once these return, the model no longer depends on the file, the bytes or the graph. */
TN_API tn_status tn_model_load(const char *path, const tn_model_options *options, tn_model **model);
TN_API tn_status tn_model_load_memory(const void *bytes, size_t size,
                                      const tn_model_options *options, tn_model **model);
TN_API tn_status tn_model_compile(const tn_graph *graph, const tn_model_options *options,
                                  tn_model **model);

TN_API void tn_model_retain(tn_model *model);

/* Drops one reference. Null is ignored. */
TN_API void tn_model_release(tn_model *model);

/* The model's inputs and outputs, in order. Valid as long as the model. */
TN_API const tn_value_info *tn_model_inputs(const tn_model *model, size_t *count);
TN_API const tn_value_info *tn_model_outputs(const tn_model *model, size_t *count);

/* What a run uses if it omits this input, or null if it may not. Valid as long as the model. */
TN_API const tn_tensor_desc *tn_model_input_default(const tn_model *model, size_t index);

/* The graph after rewriting, for listing only. Valid as long as the model. */
TN_API const tn_graph *tn_model_graph(const tn_model *model);

/* The bytes that the model's weights take, on all devices. */
TN_API size_t tn_model_weight_bytes(const tn_model *model);

/* Gives back the plans and the working memory of the runners that are idle in the model's pool. Any
 * thread may call it at any time. */
TN_API void tn_model_trim(tn_model *model);

/* A named input, or a named buffer for an output. Any strides and any alignment will do. */
typedef struct tn_binding {
    const char *name;
    const tn_tensor_desc *desc;
} tn_binding;

/* One step of a run. The pointers are valid during the callback. */
typedef struct tn_step_profile {
    const char *node;    /* the node's name; for a copy, that of the node that needs it */
    const char *op_type; /* "Copy" for a change of layout or device */
    const char *algorithm;
    tn_device device;
    const tn_tensor_desc *inputs; /* an omitted one has the type TN_DTYPE_UNDEFINED */
    size_t input_count;
    const tn_tensor_desc *outputs;
    size_t output_count;
    uint64_t start_ns; /* since the run began */
    uint64_t duration_ns;
} tn_step_profile;

typedef enum tn_output_placement {
    TN_OUTPUTS_WITH_INPUTS = 0, /* on the model's device if any input is, else on the host */
    TN_OUTPUTS_ON_HOST = 1,
    TN_OUTPUTS_ON_DEVICE = 2
} tn_output_placement;

/* Set `size` and leave the rest zero for the defaults. Null options mean the same. */
typedef struct tn_run_options {
    size_t size; /* sizeof(tn_run_options) */
    tn_output_placement output_placement;
    /* Both are checked between steps. */
    tn_cancellation *cancellation;
    uint64_t timeout_ns; /* from the call; 0 is no limit */
    /* Called after each step, on the thread that runs the model. */
    void (*profile)(void *user, const tn_step_profile *step);
    void *profile_user;
    /* For run_into: set, per buffer, to whether it was written. It is not if its output is under a
     * mask that is off. If this is null, that is an error. */
    bool *written;
} tn_run_options;

/* Runs the model on borrowed inputs, and stores `output_count` new, contiguous tensors in
 * `outputs`. If `output_names` is null they are all the model's outputs, in order. An output
 * under a mask that is off is null. On return all work has finished. On failure every entry of
 * `outputs` is null and the model stays usable. */
TN_API tn_status tn_model_run(tn_model *model, const tn_run_options *options,
                              const tn_binding *inputs, size_t input_count,
                              const char *const *output_names, size_t output_count,
                              tn_tensor **outputs);

/* The same, into the caller's buffers, which must have the outputs' types and shapes and overlap
 * neither each other nor an input. A run that fails may have written to them. Once a set of shapes
 * has been seen, only nodes whose output shapes depend on data, such as Loop, allocate. */
TN_API tn_status tn_model_run_into(tn_model *model, const tn_run_options *options,
                                   const tn_binding *inputs, size_t input_count,
                                   const tn_binding *outputs, size_t output_count);

/* The two calls above borrow a runner from the model's pool. These use one that the caller owns. */
TN_API tn_status tn_runner_create(tn_model *model, tn_runner **runner);
TN_API void tn_runner_release(tn_runner *runner);
TN_API tn_status tn_runner_run(tn_runner *runner, const tn_run_options *options,
                               const tn_binding *inputs, size_t input_count,
                               const char *const *output_names, size_t output_count,
                               tn_tensor **outputs);
TN_API tn_status tn_runner_run_into(tn_runner *runner, const tn_run_options *options,
                                    const tn_binding *inputs, size_t input_count,
                                    const tn_binding *outputs, size_t output_count);

/* The bytes that the runner holds for intermediate values, on all devices. */
TN_API size_t tn_runner_working_bytes(const tn_runner *runner);

/* Gives those back, and its plans. What it carries stays. */
TN_API void tn_runner_trim(tn_runner *runner);

TN_API tn_status tn_cancellation_create(tn_cancellation **cancellation);
TN_API void tn_cancellation_cancel(tn_cancellation *cancellation);
TN_API void tn_cancellation_retain(tn_cancellation *cancellation);
TN_API void tn_cancellation_release(tn_cancellation *cancellation);

TN_END_DECLS

#endif
