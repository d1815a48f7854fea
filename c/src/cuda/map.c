#include "cuda/map.h"

#include "base/half.h"

/* As many as the widest type has in one vector, or fewer, so that every operand has them. */
static int count_lanes(const tn_cuda_walk *walk, const tn_dtype *types) {
    int lanes = 8;
    for (int i = 0; i < walk->operand_count; i++) {
        size_t size = tn_dtype_size(types[i]);
        while (lanes > 1 && (size * (size_t)lanes > TN_CUDA_VECTOR_BYTES ||
                             !tn_cuda_walk_has_lanes(walk, i, size, lanes))) {
            lanes /= 2;
        }
    }
    return lanes;
}

tn_status tn_cuda_map_walk(const tn_cuda_queue *queue, tn_cuda_source *source,
                           tn_cuda_map_arguments *arguments, const tn_dtype *types, int count) {
    tn_cuda_walk walk = {&arguments->axes, arguments->operands, count};
    int lanes = count_lanes(&walk, types);
    tn_cuda_append(source, "\n#define INPUTS(X)");
    for (int i = 1; i < count; i++) {
        tn_cuda_append(source, " X(%d, %s, %d)", i - 1, tn_dtype_name(types[i]),
                       lanes == 1 || walk.operands[i].strides[0] != 0);
    }
    tn_cuda_append(source, "\n");
    tn_cuda_define_text(source, "OUTPUT", tn_dtype_name(types[0]));
    tn_cuda_define(source, "RANK", arguments->axes.rank);
    tn_cuda_define(source, "LANES", lanes);
    tn_cuda_walk_coarsen(&walk, 0, lanes);
    return tn_cuda_launch(queue, source, "map.cu", tn_cuda_grid_for(arguments->axes.count),
                          arguments);
}

tn_status tn_cuda_map(const tn_cuda_queue *queue, tn_cuda_source *source,
                      const tn_tensor_desc *output, const tn_tensor_desc *inputs, size_t count) {
    tn_tensor_desc descs[1 + TN_CUDA_MAP_INPUTS];
    tn_dtype types[1 + TN_CUDA_MAP_INPUTS];
    descs[0] = *output;
    types[0] = output->dtype;
    for (size_t i = 0; i < count; i++) {
        descs[1 + i] = tn_desc_broadcast(&inputs[i], output);
        types[1 + i] = inputs[i].dtype;
    }
    tn_cuda_map_arguments arguments = {0};
    tn_cuda_walk walk = {&arguments.axes, arguments.operands, 1 + (int)count};
    tn_cuda_walk_tensors(&walk, descs, output, ~0U, 1);
    return tn_cuda_map_walk(queue, source, &arguments, types, walk.operand_count);
}

tn_tensor_desc tn_cuda_extended(tn_tensor_desc desc, int rank) {
    while (desc.rank < rank) {
        desc.shape[desc.rank++] = 1;
    }
    return desc;
}

void tn_cuda_append_float(tn_cuda_source *source, float value) {
    tn_cuda_append(source, "__uint_as_float(%#xu)", (unsigned)tn_f32_to_bits(value));
}

void tn_cuda_append_activation(tn_cuda_source *source, tn_activation activation,
                               const char *operand) {
    tn_cuda_append(source, "activate<%d>(%s, ", (int)activation.kind, operand);
    tn_cuda_append_float(source, activation.alpha);
    tn_cuda_append(source, ", ");
    tn_cuda_append_float(source, activation.beta);
    tn_cuda_append(source, ")");
}

tn_status tn_cuda_epilogue(const tn_cuda_queue *queue, const tn_tensor_desc *y,
                           const tn_tensor_desc *bias, const tn_tensor_desc *residual,
                           tn_activation activation) {
    static const char *const sums[] = {"v0", "v0 + v1", "v0 + v1 + v2"};
    tn_tensor_desc inputs[3] = {*y};
    size_t count = 1;
    if (bias) {
        inputs[count++] = *bias;
    }
    if (residual) {
        inputs[count++] = *residual;
    }
    if (count == 1 && activation.kind == TN_ACTIVATION_IDENTITY) {
        return TN_OK;
    }
    tn_cuda_source source;
    tn_cuda_source_begin(&source);
    tn_cuda_append(&source, "#define STEPS result = ");
    tn_cuda_append_activation(&source, activation, sums[count - 1]);
    tn_cuda_append(&source, ";");
    return tn_cuda_map(queue, &source, y, inputs, count);
}
