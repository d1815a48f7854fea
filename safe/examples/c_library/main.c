/* A C program that runs an operator written in Rust. It links Tenon and the operator's library. */
#include "rank.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define COUNT 4

static void check(tn_status status) {
    if (status != TN_OK) {
        fprintf(stderr, "%s\n", tn_last_error());
        exit(EXIT_FAILURE);
    }
}

static tn_model *compile(void) {
    tn_custom_ops *operators;
    tn_custom_op rank = rank_operator(RANK_ORDER_DESCENDING);
    check(tn_custom_ops_create(&operators));
    check(tn_custom_ops_add(operators, &rank));

    tn_graph *graph;
    tn_opset opsets[] = {{"", 21}, {"example", 1}};
    tn_graph_options options = {
        .size = sizeof options, .opsets = opsets, .opset_count = 2, .custom_ops = operators};
    check(tn_graph_create(&options, &graph));

    tn_value *scores;
    tn_value *ranks;
    tn_value_info input = {.name = "scores", .dtype = TN_F32, .rank = 1, .dims = {{.size = COUNT}}};
    check(tn_graph_add_input(graph, &input, &scores));
    tn_node_info node = {.domain = "example",
                         .op_type = "Rank",
                         .inputs = &scores,
                         .input_count = 1,
                         .output_count = 1};
    check(tn_graph_add_node(graph, &node, &ranks));
    check(tn_graph_add_output(graph, "ranks", ranks));

    tn_model *model;
    check(tn_model_compile(graph, NULL, &model));
    tn_graph_release(graph);
    tn_custom_ops_release(operators);
    return model;
}

static void print_ranks(tn_model *model, const float *scores) {
    tn_tensor_desc desc;
    check(tn_tensor_desc_init(&desc, TN_F32, 1, (int64_t[]){COUNT}, scores));
    tn_tensor *output;
    if (tn_model_run(model, NULL, &(tn_binding){"scores", &desc}, 1, NULL, 1, &output) != TN_OK) {
        printf("refused: %s\n", tn_last_error());
        return;
    }
    const int64_t *ranks = output->desc.data;
    for (int i = 0; i < COUNT; i++) {
        printf("%g ranks %" PRId64 "\n", scores[i], ranks[i]);
    }
    tn_tensor_release(output);
}

int main(void) {
    tn_model *model = compile();
    print_ranks(model, (float[COUNT]){0.5f, NAN});
    print_ranks(model, (float[COUNT]){0.5f, 9.0f, -1.0f, 2.0f});
    tn_model_release(model);
    return EXIT_SUCCESS;
}
