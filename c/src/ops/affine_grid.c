/* AffineGrid: the image of a regular grid on [-1, 1] under each sample's matrix. */
#include "kernels/wide.h"
#include "ops/checks.h"
#include "tensor/convert.h"

enum {
    THETA,
    SIZE
};

enum {
    MOST_AXES = 3,
    GRAIN = 8192
};

static tn_status infer_types(tn_call *call) {
    TN_TRY(tn_require_type(call, THETA, TN_FLOAT_TYPES));
    return tn_infer_data_and_indices(call);
}

static tn_status infer_shapes(tn_call *call) {
    tn_tensor_desc *grid = &call->outputs[0];
    tn_tensor_desc size;
    TN_TRY(tn_read_shape(call, SIZE, &size));
    if (size.rank == TN_UNKNOWN) {
        return TN_OK;
    }
    int axes = size.rank - 2;
    if (axes < 2 || axes > MOST_AXES) {
        return TN_FAIL(TN_SHAPE_MISMATCH, "size has %d entries; expected 4 or 5", size.rank);
    }
    TN_TRY(
        tn_require_shape("theta", &call->inputs[THETA],
                         &(tn_tensor_desc){.rank = 3, .shape = {size.shape[0], axes, axes + 1}}));
    grid->rank = size.rank;
    grid->shape[0] = call->inputs[THETA].shape[0];
    for (int axis = 1; axis <= axes; axis++) {
        grid->shape[axis] = size.shape[axis + 1];
    }
    grid->shape[axes + 1] = axes;
    return TN_OK;
}

/* The coordinate of position i is first + i * step. */
typedef struct spacing {
    double first;
    double step;
} spacing;

static spacing spacing_of(int64_t size, bool align_corners) {
    double step = 2 / (double)tn_max(size - align_corners, 1);
    return (spacing){align_corners ? -1 : step / 2 - 1, step};
}

static void fill_row(const tn_call *call, int64_t row, bool align_corners) {
    const tn_tensor_desc *grid = &call->outputs[0];
    int64_t axes = grid->rank - 2;
    int64_t width = grid->shape[axes];
    spacing across = spacing_of(width, align_corners);
    double point[MOST_AXES + 1] = {across.first, 1, 1, 1};
    int64_t sample = row;
    for (int64_t entry = 1; entry < axes; entry++) {
        int64_t size = grid->shape[axes - entry];
        spacing along = spacing_of(size, align_corners);
        point[entry] = along.first + (double)(sample % size) * along.step;
        sample /= size;
    }
    double theta[MOST_AXES * (MOST_AXES + 1)];
    int64_t entries = axes * (axes + 1);
    tn_convert(TN_F64, theta, grid->dtype, tn_desc_element(&call->inputs[THETA], sample * entries),
               entries);
    for (int64_t done = 0; done < width; done += TN_BLOCK) {
        double values[TN_BLOCK * MOST_AXES];
        int64_t count = tn_min(TN_BLOCK, width - done);
        for (int64_t entry = 0; entry < axes; entry++) {
            const double *factors = theta + entry * (axes + 1);
            double step = factors[0] * across.step;
            double first = step * (double)done;
            for (int64_t i = 0; i <= axes; i++) {
                first += factors[i] * point[i];
            }
            for (int i = 0; i < (int)count; i++) {
                values[i * axes + entry] = first + i * step;
            }
        }
        tn_convert(grid->dtype, tn_desc_element(grid, (row * width + done) * axes), TN_F64, values,
                   count * axes);
    }
}

static void fill_rows(void *argument, int64_t begin, int64_t end, size_t thread) {
    (void)thread;
    const tn_call *call = argument;
    bool align_corners = tn_node_int(call->node, "align_corners", 0) != 0;
    for (int64_t row = begin; row < end; row++) {
        fill_row(call, row, align_corners);
    }
}

static tn_status run(const tn_call *call) {
    const tn_tensor_desc *grid = &call->outputs[0];
    tn_parallel_ranges(call->threads, tn_desc_extent(grid, 0, grid->rank - 2),
                       tn_ceil_div(GRAIN, grid->shape[grid->rank - 2]), fill_rows, (void *)call);
    return TN_OK;
}

static const tn_algorithm algorithms[] = {
    {.name = "rows", .flags = TN_ALGORITHM_NAIVE, .run = run},
    {0},
};

static const tn_attribute_spec attributes[] = {
    {"align_corners", TN_ATTRIBUTE_INT, false, 0, 0},
    {0},
};

const tn_op tn_affine_grid_ops[] = {
    {.name = "AffineGrid",
     .first_opset = 20,
     .shape_inputs = 1U << SIZE,
     .min_inputs = 2,
     .max_inputs = 2,
     .attributes = attributes,
     .infer_types = infer_types,
     .infer_shapes = infer_shapes,
     .algorithms = algorithms},
    {0},
};
