#include "layouts.h"

enum {
    CONTIGUOUS,
    CHANNELS_LAST,
    COLUMN_MAJOR,
    MIXED
};

/* Adds an input that is fed in another order, and gives a view that shows `contents`. */
static tn_value *add_view(tn_graph *graph, tn_tensor *contents, int layout, test_tensors *fed) {
    int rank = contents->desc.rank;
    int64_t order[TN_MAX_RANK] = {0};
    int64_t inverse[TN_MAX_RANK] = {0};
    for (int i = 0; i < rank; i++) {
        int channels_last = i == 0 ? 0 : i + 1 < rank ? i + 1 : 1;
        order[i] = layout == COLUMN_MAJOR ? rank - 1 - i : channels_last;
        inverse[order[i]] = i;
    }
    bool moves = layout != CONTIGUOUS && rank > 1;
    if (moves) {
        contents =
            run_node(NODE("Transpose", ATTRIBUTES(ints_attribute("perm", order, (size_t)rank))),
                     TENSORS(contents))
                .at[0];
    }
    char name[] = {(char)('a' + fed->count), 0};
    fed->at[fed->count++] = contents;
    tn_value *input = add_input(graph, name, contents->desc.dtype, shape_of(contents));
    if (!moves) {
        return input;
    }
    return add_node(graph,
                    NODE("Transpose", ATTRIBUTES(ints_attribute("perm", inverse, (size_t)rank))),
                    VALUES(input));
}

void check_any_layout(const char *file, int line, test_node node, test_tensors inputs,
                      test_tensors expected, double tolerance) {
    node.output_count = expected.count;
    for (int layout = CONTIGUOUS; layout <= MIXED; layout++) {
        tn_graph *graph = new_graph(node.opset ? node.opset : TEST_OPSET);
        tn_value *values[MAX_TEST_TENSORS] = {0};
        test_tensors fed = {0};
        for (size_t i = 0; i < inputs.count; i++) {
            if (inputs.at[i] && (node.constants >> i & 1)) {
                values[i] = add_constant(graph, inputs.at[i]);
            } else if (inputs.at[i]) {
                values[i] = add_view(graph, inputs.at[i],
                                     layout == MIXED ? (int)(i + 1) % MIXED : layout, &fed);
            }
        }
        tn_value *results[MAX_TEST_TENSORS];
        check_status(file, line, try_add_node(graph, node, values, inputs.count, results), TN_OK,
                     "");
        for (size_t i = 0; i < expected.count; i++) {
            add_output(graph, NULL, results[i]);
        }
        test_tensors alone = run_graph(graph, OPTIONS(.no_optimize = true, .threads = 1), fed);
        test_tensors shared = run_graph(graph, OPTIONS(.no_optimize = true, .threads = 3), fed);
        for (size_t i = 0; i < expected.count; i++) {
            check_close(file, line, alone.at[i], expected.at[i], tolerance);
            check_close(file, line, shared.at[i], alone.at[i], 0);
        }
        tn_graph_release(graph);
    }
}

int64_t broadcast_index(test_shape from, test_shape to, int64_t index) {
    int64_t result = 0;
    int64_t stride = 1;
    for (int i = 1; i <= from.rank; i++) {
        int64_t size = from.sizes[from.rank - i];
        result += size == 1 ? 0 : index % size * stride;
        index /= to.sizes[to.rank - i];
        stride *= size;
    }
    return result;
}

test_shape collapse_axes(test_shape shape, unsigned mask) {
    for (int axis = 0; axis < shape.rank; axis++) {
        shape.sizes[axis] = mask >> axis & 1 ? 1 : shape.sizes[axis];
    }
    return shape;
}
