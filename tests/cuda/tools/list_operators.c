/* Prints docs/operators.md, from the registry and from the CUDA back end's table. */
#include "cuda/backend.h"
#include "ops/checks.h"
#include "ops/registry.h"
#include "support/check.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_OPERATORS 1024
#define MAX_OPERANDS 4

static const char introduction[] =
    "# Operators\n"
    "\n"
    "Every operator that a file or a graph can name, and how each device runs it.\n"
    "\n"
    "| Entry | Meaning |\n"
    "| --- | --- |\n"
    "| yes | The device has an algorithm. On a GPU, types and shapes that it does not take go to "
    "the CPU. |\n"
    "| no | A model on a GPU copies the operands to the CPU, and runs the node there. |\n"
    "| free | It takes no step: it is a view, a constant, or follows from shapes. |\n"
    "| expanded | It becomes other operators, each of which runs on the GPU if it can. |\n"
    "\n"
    "Operators on strings, training operators and the domain `ai.onnx.ml` are refused by name.\n"
    "[ONNX files](onnx-files.md) lists the types, and [Numerics](numerics.md) what each computes "
    "in.\n"
    "\n"
    "This page is generated from the registry: `TENON_UPDATE_DOCS=1 .ci/run operator_list`.\n";

static const tn_op *const families[] = {
#define TN_FAMILY(name) tn_##name##_ops,
#include "ops/families.inc"
#undef TN_FAMILY
    (const tn_op[]){{.name = "Constant"}, {0}}};

static const char *domain_of(const tn_op *op) {
    return tn_domain_normalize(op->domain);
}

static int compare_names(const tn_op *a, const tn_op *b) {
    int order = strcmp(domain_of(a), domain_of(b));
    return order ? order : strcmp(a->name, b->name);
}

static int compare(const void *first, const void *second) {
    const tn_op *a = *(const tn_op *const *)first;
    const tn_op *b = *(const tn_op *const *)second;
    int order = compare_names(a, b);
    return order ? order : a->first_opset - b->first_opset;
}

static int last_opset(const tn_op *op) {
    return op->last_opset ? op->last_opset : TN_LAST_OPSET;
}

/* Whether the algorithm takes a node of this operator on scalars of that type. */
static bool takes_scalars(const tn_algorithm *algorithm, const tn_op *op, tn_dtype dtype) {
    tn_graph *graph = NULL;
    tn_value *inputs[MAX_OPERANDS];
    tn_attribute attributes[MAX_OPERANDS];
    tn_node_info info = {.inputs = inputs,
                         .input_count = op->min_inputs,
                         .attributes = attributes,
                         .output_count = 1};
    CHECK(op->min_inputs <= MAX_OPERANDS);
    CHECK_OK(tn_graph_new(NULL, NULL, &graph));
    CHECK_OK(tn_graph_append_input(graph, &(tn_value_info){.name = "x", .dtype = dtype}, inputs));
    for (size_t i = 1; i < op->min_inputs; i++) {
        inputs[i] = inputs[0];
    }
    for (const tn_attribute_spec *spec = op->attributes; spec && spec->name; spec++) {
        if (spec->required) { /* Cast's type, or BitShift's direction */
            attributes[info.attribute_count++] =
                spec->type == TN_ATTRIBUTE_INT
                    ? (tn_attribute){spec->name, spec->type, 0, {.i = TN_I32}}
                    : (tn_attribute){spec->name, spec->type, 0, {.s = "LEFT"}};
        }
    }
    tn_node *node = NULL;
    bool taken = tn_graph_append(graph, op, last_opset(op), &info, NULL, &node) == TN_OK &&
                 (!algorithm->usable || algorithm->usable(&(tn_call){.node = node}));
    tn_graph_destroy(graph);
    return taken;
}

static bool has_cuda_algorithm(const tn_op *op) {
    const tn_algorithm *algorithms = tn_cuda_backend.algorithms(op);
    /* Element-wise operators share an algorithm, which does not have every formula. */
    return algorithms &&
           (!(op->flags & TN_OP_ELEMENTWISE) || takes_scalars(algorithms, op, TN_F32) ||
            takes_scalars(algorithms, op, TN_U32) || takes_scalars(algorithms, op, TN_BOOL));
}

static const char *cells_of(const tn_op *op) {
    if (op->expand) {
        return "expanded | expanded";
    }
    if (!op->algorithms || (op->flags & TN_OP_READS_SHAPES_ONLY)) {
        return "free | free";
    }
    return has_cuda_algorithm(op) ? "yes | yes" : "yes | no";
}

/* Versions of an operator that run alike share a row. */
static bool continues(const tn_op *a, const tn_op *b) {
    return compare_names(a, b) == 0 && strcmp(cells_of(a), cells_of(b)) == 0;
}

static void print_heading(const char *domain) {
    printf("\n## `%s`\n\n", *domain ? domain : "ai.onnx");
    printf(*domain ? "| Operator | CPU | CUDA |\n| --- | --- | --- |\n"
                   : "| Operator | Opsets | CPU | CUDA |\n| --- | --- | --- | --- |\n");
}

int main(void) {
    static const tn_op *ops[MAX_OPERATORS];
    size_t count = 0;
    for (size_t i = 0; i < sizeof families / sizeof *families; i++) {
        for (const tn_op *op = families[i]; op->name; op++) {
            if (!(op->flags & TN_OP_INTERNAL) && last_opset(op) >= TN_FIRST_OPSET) {
                CHECK(count < MAX_OPERATORS);
                ops[count++] = op;
            }
        }
    }
    qsort((void *)ops, count, sizeof(tn_op *), compare);
    printf("%s", introduction);
    for (size_t i = 0; i < count; i++) {
        const tn_op *op = ops[i];
        if (i == 0 || strcmp(domain_of(op), domain_of(ops[i - 1])) != 0) {
            print_heading(domain_of(op));
        }
        while (i + 1 < count && continues(op, ops[i + 1])) {
            i++;
        }
        printf("| %s |", op->name);
        if (!*domain_of(op)) {
            printf(" %d–%d |", (int)tn_max(op->first_opset, TN_FIRST_OPSET), last_opset(ops[i]));
        }
        printf(" %s |\n", cells_of(op));
    }
    return fflush(stdout) != 0;
}
