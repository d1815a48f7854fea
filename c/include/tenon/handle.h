/* Running single operators on tensors, with no graph. One thread at a time uses a handle and the
 * operators that were made from it. */
#ifndef TENON_HANDLE_H
#define TENON_HANDLE_H

#include "context.h"
#include "model.h"

TN_BEGIN_DECLS

typedef struct tn_handle tn_handle;
typedef struct tn_operator tn_operator;

/* Set `size` and leave the rest zero for the defaults. Null options mean the same. */
typedef struct tn_handle_options {
    size_t size;    /* sizeof(tn_handle_options) */
    size_t threads; /* 0 is one per usable core */
    tn_precision precision;
    bool naive; /* run each operator's reference algorithm; on the CPU only */
    bool tune;  /* these two as in tn_model_options */
    const char *tuning_cache;
} tn_handle_options;

/* Binds the context's device and its current stream; a null context is the CPU. Each call that
 * touches memory first waits for that stream and for its operands', and has finished on return. */
TN_API tn_status tn_handle_create(const tn_context *context, const tn_handle_options *options,
                                  tn_handle **handle);

/* Its operators keep it alive. Null is ignored. */
TN_API void tn_handle_release(tn_handle *handle);

/* Who made the device: "amd", "intel", "arm", "nvidia" or "other". */
TN_API const char *tn_handle_vendor(const tn_handle *handle);

/* Copies elements in logical order between two layouts of one type and element count, on any
 * devices. The source may broadcast. The destination may not overlap itself. */
TN_API tn_status tn_handle_relayout(tn_handle *handle, const tn_tensor_desc *destination,
                                    const tn_tensor_desc *source);

/* An image stores a tensor [N, C, H, W], with C divisible by 4, as [N, H, C / 4, W, 4]. Each of its
 * N * H rows is padded with zeros to the handle's pitch alignment, in bytes. */
TN_API size_t tn_handle_pitch_alignment(const tn_handle *handle);

/* Sets it to a power of two. `previous` may be null. */
TN_API tn_status tn_handle_exchange_pitch_alignment(tn_handle *handle, size_t alignment,
                                                    size_t *previous);

/* Describes, with no data, the image of a tensor: a contiguous [N, H, pitch] of the same type. */
TN_API tn_status tn_handle_image_layout(const tn_handle *handle, const tn_tensor_desc *tensor,
                                        tn_tensor_desc *image);

/* `image` has that layout, and data. */
TN_API tn_status tn_handle_to_image(tn_handle *handle, const tn_tensor_desc *image,
                                    const tn_tensor_desc *tensor);
TN_API tn_status tn_handle_from_image(tn_handle *handle, const tn_tensor_desc *tensor,
                                      const tn_tensor_desc *image);

typedef struct tn_operator_info {
    size_t size;        /* sizeof(tn_operator_info) */
    const char *domain; /* null means ONNX's own */
    const char *op_type;
    int64_t opset; /* 0 means the newest */
    const tn_attribute *attributes;
    size_t attribute_count;
    size_t output_count; /* 0 means 1 */
} tn_operator_info;

/* Any operator with algorithms of its own or that is a view; not one with subgraphs, one that is
 * defined by others, or one whose output shapes depend on data. */
TN_API tn_status tn_operator_create(tn_handle *handle, const tn_operator_info *info,
                                    tn_operator **op);
TN_API void tn_operator_release(tn_operator *op);

/* The tensors of one use of an operator. They have any strides, and are aligned to their element
 * size. An omitted input has the type TN_DTYPE_UNDEFINED. Until tn_operator_execute, only an input
 * that holds a shape needs data; it is contiguous and on the host, whatever the handle's device. */
typedef struct tn_operands {
    const tn_tensor_desc *inputs;
    size_t input_count;
    const tn_tensor_desc *outputs; /* null stands for what tn_operator_deduce gives */
} tn_operands;

/* Gives each output its device, type and shape, and the dense strides that cost no extra copy. */
TN_API tn_status tn_operator_deduce(tn_operator *op, const tn_tensor_desc *inputs,
                                    size_t input_count, tn_tensor_desc *outputs);

typedef struct tn_algorithm_info {
    const char *name;      /* a static string */
    size_t workspace_size; /* in bytes, copies of operands in other layouts included */
    bool reproducible;     /* the same inputs always give the same bits */
    bool naive;
} tn_algorithm_info;

#define TN_MAX_ALGORITHMS 16

/* Lists the algorithms that handle these operands. `list` has room for TN_MAX_ALGORITHMS. */
TN_API tn_status tn_operator_algorithms(tn_operator *op, const tn_operands *operands,
                                        tn_algorithm_info *list, size_t *count);

/* The algorithm that tn_operator_execute will use, with the workspace that it needs. */
TN_API tn_status tn_operator_choice(tn_operator *op, const tn_operands *operands,
                                    tn_algorithm_info *choice);

/* Later choices need no more workspace than this. There is no limit to begin with. */
TN_API tn_status tn_operator_limit_workspace(tn_operator *op, size_t bytes);

/* Later choices are the algorithm of this name, or fail where it cannot be used. Null unpins. */
TN_API tn_status tn_operator_pin(tn_operator *op, const char *algorithm);

/* The operands and the workspace are on the handle's device. The outputs overlap nothing. */
TN_API tn_status tn_operator_execute(tn_operator *op, const tn_operands *operands, void *workspace,
                                     size_t workspace_size);

TN_END_DECLS

#endif
