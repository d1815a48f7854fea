/* The operator handle: layouts, workspaces, the choice of algorithms, tuning and relayout. */
#include "base/file.h"
#include "base/memory.h"
#include "support/folder.h"
#include "support/graphs.h"
#include "support/operators.h"

#include <string.h>

#define PADDED_CONV NODE("Conv", ATTRIBUTES(INTS("pads", 1, 1, 1, 1)))

static test_tensors conv_inputs(void) {
    return TENSORS(random_tensor(SHAPE(1, 32, 16, 16)), random_tensor(SHAPE(32, 32, 3, 3)));
}

static void test_every_algorithm(tn_handle *handle) {
    CHECK(CHECK_ALGORITHMS(handle, PADDED_CONV, conv_inputs(), 1e-5) == 4);
    CHECK(CHECK_ALGORITHMS(handle, NODE("MatMul"),
                           TENSORS(random_tensor(SHAPE(2, 7, 5)), random_tensor(SHAPE(5, 9))),
                           1e-6) == 3);
    CHECK_EQUAL(execute_node(handle, NODE("Reshape"),
                             TENSORS(TENSOR(TN_I8, SHAPE(2), 1, 2), I64_VECTOR(2, 1))),
                TENSOR(TN_I8, SHAPE(2, 1), 1, 2));
}

static void test_workspace_and_pinning(tn_handle *handle) {
    test_tensors given = conv_inputs();
    tn_tensor_desc inputs[] = {given.at[0]->desc, given.at[1]->desc};
    tn_operator *op = new_operator(handle, PADDED_CONV);
    tn_tensor_desc y;
    CHECK_OK(tn_operator_deduce(op, inputs, 2, &y));
    CHECK(y.rank == 4 && y.shape[1] == 32 && y.shape[2] == 16 && y.strides[1] == 1);
    y.data = zero_tensor(TN_F32, SHAPE(32, 16, 16))->desc.data;
    tn_operands operands = {inputs, 2, &y};
    tn_algorithm_info choice;
    CHECK_OK(tn_operator_choice(op, &operands, &choice));
    CHECK(strcmp(choice.name, "winograd 4x4") == 0 && choice.reproducible && !choice.naive);
    char workspace[16];
    CHECK_STATUS(tn_operator_execute(op, &operands, workspace, sizeof workspace),
                 TN_INVALID_ARGUMENT, "the workspace has 16 bytes");

    size_t limit = choice.workspace_size - 1;
    CHECK_OK(tn_operator_limit_workspace(op, limit));
    CHECK_OK(tn_operator_choice(op, &operands, &choice));
    CHECK(choice.workspace_size <= limit && !choice.naive);
    CHECK_OK(tn_operator_pin(op, "winograd 4x4"));
    CHECK_STATUS(tn_operator_choice(op, &operands, &choice), TN_LIMIT_EXCEEDED, "limit");
    CHECK_OK(tn_operator_pin(op, "depthwise"));
    CHECK_STATUS(tn_operator_choice(op, &operands, &choice), TN_INVALID_ARGUMENT,
                 "'depthwise' cannot be used here; these can: 'winograd 4x4'");
    CHECK_OK(tn_operator_pin(op, NULL));
    CHECK_OK(tn_operator_limit_workspace(op, 0));
    CHECK_STATUS(tn_operator_choice(op, &operands, &choice), TN_LIMIT_EXCEEDED,
                 "no algorithm fits");

    y.shape[2] = 15;
    CHECK_STATUS(tn_operator_choice(op, &operands, &choice), TN_SHAPE_MISMATCH, "output 0 is");
    CHECK_STATUS(tn_operator_execute(op, &(tn_operands){inputs, 2, inputs}, NULL, 0),
                 TN_INVALID_ARGUMENT, "overlaps");
    tn_operator_release(op);
    tn_operator_info info = {sizeof info, .op_type = "Loop"};
    CHECK_STATUS(tn_operator_create(handle, &info, &op), TN_UNSUPPORTED, "only in a graph");
    info.op_type = "FusedConv";
    CHECK_STATUS(tn_operator_create(handle, &info, &op), TN_UNSUPPORTED, "unsupported operator");
}

static const char *tuned_choice(const char *path) {
    tn_handle *handle = new_handle((tn_handle_options){.tuning_cache = path});
    tn_operator *op = new_operator(handle, PADDED_CONV);
    tn_handle_release(handle);
    test_tensors given = conv_inputs();
    tn_tensor_desc inputs[] = {given.at[0]->desc, given.at[1]->desc};
    tn_algorithm_info choice;
    CHECK_OK(tn_operator_choice(op, &(tn_operands){inputs, 2, NULL}, &choice));
    CHECK(!choice.naive);
    tn_operator_release(op);
    return choice.name;
}

static uint64_t hash_bytes(const void *bytes, size_t size) {
    uint64_t hash = 0xcbf29ce484222325;
    for (size_t i = 0; i < size; i++) {
        hash = (hash ^ ((const unsigned char *)bytes)[i]) * 0x100000001b3;
    }
    return hash;
}

static void test_tuning(void) {
    const char *path = "cache";
    CHECK(enter_temporary_folder() != NULL);
    CHECK_OK(tn_file_write(path, "a model", 7));
    tuned_choice(path);
    uint64_t *words = NULL;
    size_t size = 0;
    CHECK_OK(tn_file_read("cache.old1", 1000, (void **)&words, &size));
    CHECK(size == 7 && memcmp(words, "a model", 7) == 0);
    tn_free(words);
    CHECK_OK(tn_file_read(path, 1000, (void **)&words, &size));
    CHECK(size == 7 * sizeof *words); /* the header, one key and its winner, and the checksum */

    /* Whichever winner the file names is taken, with no timing. */
    static const char *const names[] = {"direct", "winograd 2x2"};
    for (size_t i = 0; i < 2; i++) {
        words[5] = hash_bytes(names[i], strlen(names[i]) + 1);
        words[6] = hash_bytes(words, 6 * sizeof *words);
        CHECK_OK(tn_file_write(path, words, size));
        CHECK(strcmp(tuned_choice(path), names[i]) == 0);
    }
    /* Damage in any part, the version included, makes it start again. */
    for (size_t at = 0; at < size; at += 11) {
        ((char *)words)[at] ^= 1;
        CHECK_OK(tn_file_write(path, words, size));
        ((char *)words)[at] ^= 1;
        tuned_choice(path);
        uint64_t *rebuilt = NULL;
        CHECK_OK(tn_file_read(path, 1000, (void **)&rebuilt, &size));
        CHECK(size == 7 * sizeof *words && memcmp(rebuilt, words, 5 * sizeof *words) == 0);
        CHECK(rebuilt[6] == hash_bytes(rebuilt, 6 * sizeof *words));
        tn_free(rebuilt);
    }
    tn_free(words);

    test_tensors inputs = conv_inputs();
    test_node node = PADDED_CONV;
    tn_tensor *expected = run_node(node, inputs).at[0];
    node.constants = 2;
    node.options = OPTIONS(.tuning_cache = path);
    CHECK_CLOSE(run_node(node, inputs).at[0], expected, 1e-5);
    CHECK_OK(tn_file_read(path, 1000, (void **)&words, &size));
    CHECK(size == 9 * sizeof *words);
    tn_free(words);
    leave_temporary_folder();
}

static tn_tensor_desc transposed(const tn_tensor *matrix) {
    tn_tensor_desc view = matrix->desc;
    for (int axis = 0; axis < 2; axis++) {
        view.shape[axis] = matrix->desc.shape[1 - axis];
        view.strides[axis] = matrix->desc.strides[1 - axis];
    }
    return view;
}

static void test_relayout(tn_handle *handle) {
    tn_tensor *y = zero_tensor(TN_I16, SHAPE(3, 2));
    tn_tensor_desc source = transposed(TENSOR(TN_I16, SHAPE(2, 3), 1, 2, 3, 4, 5, 6));
    tn_tensor_desc destination = transposed(y);
    CHECK_OK(tn_handle_relayout(handle, &destination, &source));
    CHECK_EQUAL(y, TENSOR(TN_I16, SHAPE(3, 2), 1, 5, 4, 3, 2, 6));
    source.strides[0] = 0;
    CHECK_OK(tn_handle_relayout(handle, &y->desc, &source));
    CHECK_EQUAL(y, TENSOR(TN_I16, SHAPE(3, 2), 1, 4, 1, 4, 1, 4));
    CHECK_STATUS(tn_handle_relayout(handle, &source, &y->desc), TN_INVALID_ARGUMENT, "overlap");
    source.shape[0] = 2;
    CHECK_STATUS(tn_handle_relayout(handle, &y->desc, &source), TN_SHAPE_MISMATCH, "element count");
}

static void test_images(tn_handle *handle) {
    size_t previous = 0;
    CHECK_STATUS(tn_handle_exchange_pitch_alignment(handle, 48, NULL), TN_INVALID_ARGUMENT,
                 "power");
    CHECK_OK(tn_handle_exchange_pitch_alignment(handle, 128, &previous));
    CHECK(previous == 64 && tn_handle_pitch_alignment(handle) == 128);
    tn_tensor *x = random_tensor(SHAPE(2, 8, 3, 5));
    tn_tensor_desc layout;
    CHECK_OK(tn_handle_image_layout(handle, &x->desc, &layout));
    CHECK(layout.shape[0] == 2 && layout.shape[1] == 3 && layout.shape[2] == 64);
    tn_tensor *image = random_tensor(SHAPE(2, 3, 64));
    CHECK_OK(tn_handle_to_image(handle, &image->desc, &x->desc));
    for (int64_t i = 0; i < element_count(image); i++) {
        int64_t row = i / 64;
        int64_t at = i % 64;
        int64_t channel = at / 20 * 4 + at % 4;
        int64_t source = ((row / 3 * 8 + channel) * 3 + row % 3) * 5 + at % 20 / 4;
        CHECK(get_element(image, i) == (at < 40 ? get_element(x, source) : 0));
    }
    tn_tensor *back = zero_tensor(TN_F32, shape_of(x));
    CHECK_OK(tn_handle_from_image(handle, &back->desc, &image->desc));
    CHECK_EQUAL(back, x);
    CHECK_STATUS(tn_handle_image_layout(handle, &random_tensor(SHAPE(1, 3, 2, 2))->desc, &layout),
                 TN_SHAPE_MISMATCH, "divisible by 4");
}

int main(void) {
    tn_handle *handle = new_handle((tn_handle_options){.threads = 2});
    CHECK(strstr("amd intel arm other", tn_handle_vendor(handle)));
    test_every_algorithm(handle);
    test_workspace_and_pinning(handle);
    test_tuning();
    test_relayout(handle);
    test_images(handle);
    tn_handle_release(handle);
    release_tensors();
    return 0;
}
