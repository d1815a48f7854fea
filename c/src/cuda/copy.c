#include "cuda/copy.h"

#include "cuda/map.h"

enum {
    TILE = 32,
    SHORTEST_TILED = 8 /* along an axis shorter than this, tiles would be mostly empty */
};

/* The axis along which the source is contiguous, if tiles are the way to copy; otherwise 0. */
static int transposed_axis(const tn_cuda_map_arguments *copy) {
    if (copy->operands[0].strides[0] != 1 || copy->operands[1].strides[0] == 1 ||
        copy->axes.sizes[0].value < SHORTEST_TILED) {
        return 0;
    }
    int axis = copy->axes.rank - 1;
    while (axis > 0 && (copy->operands[1].strides[axis] != 1 ||
                        copy->axes.sizes[axis].value < SHORTEST_TILED)) {
        axis--;
    }
    return axis;
}

static tn_status transpose(const tn_cuda_queue *queue, tn_cuda_source *source,
                           const tn_cuda_map_arguments *copy, int axis, size_t size) {
    tn_cuda_transpose_arguments arguments = {copy->axes,
                                             {copy->operands[0], copy->operands[1]},
                                             copy->axes.sizes[0].value,
                                             copy->axes.sizes[axis].value};
    arguments.tiles.sizes[1] = copy->axes.sizes[axis];
    arguments.tiles.sizes[axis] = copy->axes.sizes[1];
    for (int i = 0; i < 2; i++) {
        arguments.operands[i].strides[1] = copy->operands[i].strides[axis];
        arguments.operands[i].strides[axis] = copy->operands[i].strides[1];
    }
    tn_cuda_walk walk = {&arguments.tiles, arguments.operands, 2};
    tn_cuda_walk_coarsen(&walk, 0, TILE);
    tn_cuda_walk_coarsen(&walk, 1, TILE);
    tn_cuda_define_text(source, "TYPE", tn_cuda_type_of_size(size));
    tn_cuda_grid grid = {.blocks = arguments.tiles.count, .threads = TN_CUDA_BLOCK};
    return tn_cuda_launch(queue, source, "transpose.cu", grid, &arguments);
}

tn_status tn_cuda_copy(const tn_cuda_queue *queue, const tn_tensor_desc *destination,
                       const tn_tensor_desc *source) {
    static const tn_dtype unsigned_types[] = {
        [1] = TN_U8, [2] = TN_U16, [4] = TN_U32, [8] = TN_U64};
    if (tn_desc_count(destination) == 0) {
        return TN_OK;
    }
    size_t size = tn_dtype_size(destination->dtype);
    bool aligned =
        tn_cuda_is_aligned(destination->data, size) && tn_cuda_is_aligned(source->data, size);
    size_t unit = aligned ? size : 1;
    int64_t units = (int64_t)(size / unit);
    tn_cuda_map_arguments arguments = {0};
    tn_cuda_walk walk = {&arguments.axes, arguments.operands, 2};
    tn_cuda_walk_add(&walk, units, (int64_t[]){1, 1});
    tn_cuda_walk_tensors(&walk, (tn_tensor_desc[]){*destination, *source}, destination, ~0U, units);

    tn_cuda_source text;
    tn_cuda_source_begin(&text);
    int axis = transposed_axis(&arguments);
    if (axis > 0) {
        return transpose(queue, &text, &arguments, axis, unit);
    }
    tn_cuda_append(&text, "#define STEPS result = v0;");
    tn_dtype types[] = {unsigned_types[unit], unsigned_types[unit]};
    return tn_cuda_map_walk(queue, &text, &arguments, types, 2);
}
