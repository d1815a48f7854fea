/* The layout functions and relayout, against loops over every element. */
#include "tensor/layout.h"
#include "support/strides.h"
#include "tensor/iterate.h"
#include "tensor/relayout.h"

#include <stdlib.h>
#include <string.h>

static void check_relayout(tn_tensor_desc shape, size_t thread_count) {
    tn_tensor_desc source = shape;
    tn_tensor_desc destination = shape;
    size_t source_start;
    size_t start;
    size_t skew = (size_t)random_int(0, 3);
    unsigned char *input = random_bytes(randomize_strides(&source, true, &source_start) + skew);
    size_t bytes = randomize_strides(&destination, false, &start) + skew;
    unsigned char *actual = calloc(bytes, 1);
    unsigned char *expected = calloc(bytes, 1);
    CHECK(actual && expected);
    source.data = input + source_start + skew;
    destination.data = expected + start + skew;
    copy_elements(&destination, &source);
    destination.data = actual + start + skew;
    tn_relayout(&(tn_threads){thread_count, NULL}, &destination, &source);
    CHECK(memcmp(actual, expected, bytes) == 0);
    free(input);
    free(actual);
    free(expected);
}

/* Results this large take another path. The odd sizes leave partial tiles and cache lines. */
static void test_large_transposes(void) {
    static const tn_dtype types[] = {TN_U8, TN_U16, TN_U32, TN_U64};
    for (int i = 0; i < 4; i++) {
        const size_t size = (size_t)1 << i;
        const int64_t rows = i % 2 ? 67 : 4099;
        const int64_t columns = (17 << 20) / (int64_t)size / rows | 1;
        const size_t bytes = (size_t)(rows * columns) * size;
        unsigned char *input = random_bytes(bytes);
        unsigned char *output = calloc(bytes + 2, 1);
        CHECK(output);
        tn_tensor_desc to = {.dtype = types[i],
                             .rank = 2,
                             .data = output + 1,
                             .shape = {rows, columns},
                             .strides = {columns, 1}};
        tn_tensor_desc from = {.dtype = types[i],
                               .rank = 2,
                               .data = input,
                               .shape = {rows, columns},
                               .strides = {1, rows}};
        tn_relayout(&(tn_threads){2, NULL}, &to, &from);
        for (int64_t k = 0; k < rows * columns; k += 7) {
            CHECK(memcmp(output + 1 + (size_t)k * size,
                         input + (size_t)(k % columns * rows + k / columns) * size, size) == 0);
        }
        CHECK(output[0] == 0 && output[bytes + 1] == 0);
        free(input);
        free(output);
    }
}

static void test_relayout(void) {
    for (int round = 0; round < 3000; round++) {
        check_relayout(random_desc(round % 20 ? 2000 : 100000), (size_t)random_int(1, 3));
    }
    /* Planes on either side of the tile and the block, for each element size. */
    const int64_t sides[] = {3, 15, 16, 17, 64, 65, 131};
    for (int round = 0; round < 500; round++) {
        tn_tensor_desc shape = random_desc(1);
        shape.rank = 3;
        shape.shape[0] = sides[random_int(0, 6)];
        shape.shape[1] = sides[random_int(0, 6)];
        shape.shape[2] = random_int(1, 2);
        check_relayout(shape, 2);
    }
    /* Rows whose distance is a large power of two. */
    for (int round = 0; round < 40; round++) {
        tn_tensor_desc shape = random_desc(1);
        shape.rank = 2;
        shape.shape[0] = 1024;
        shape.shape[1] = sides[random_int(3, 5)];
        check_relayout(shape, 2);
    }
}

static void check_predicates(const tn_tensor_desc *desc) {
    int64_t count = tn_desc_count(desc);
    int64_t lowest = 0;
    int64_t highest = -1;
    bool contiguous = true;
    bool repeats = false;
    for (int64_t i = 0; i < count; i++) {
        int64_t offset = element_offset(desc, i);
        lowest = offset < lowest ? offset : lowest;
        highest = offset > highest ? offset : highest;
        contiguous &= offset == i;
        for (int64_t j = 0; j < i; j++) {
            repeats |= element_offset(desc, j) == offset;
        }
    }
    int64_t low;
    int64_t high;
    int64_t size = (int64_t)tn_dtype_size(desc->dtype);
    tn_desc_span(desc, &low, &high);
    CHECK(low == lowest * size && high == (highest + 1) * size);
    CHECK(tn_desc_is_contiguous(desc) == contiguous);
    CHECK(tn_desc_may_overlap_itself(desc) == repeats);
    CHECK(tn_desc_is_dense(desc) == (!repeats && lowest == 0 && highest == count - 1));

    tn_tensor_desc packed = *desc;
    tn_desc_set_dense_like(&packed, desc);
    CHECK(tn_desc_is_dense(&packed));
    CHECK(tn_desc_same_strides(&packed, desc) == tn_desc_is_dense(desc));
}

/* Strides exist just if those read off the first step along each axis fit every element. */
static void check_reshape(const tn_tensor_desc *source) {
    int64_t count = tn_desc_count(source);
    tn_tensor_desc view = *source;
    view.rank = (int32_t)random_int(1, 5);
    int64_t inner = 1;
    for (int axis = view.rank - 1; axis >= 0; axis--) {
        int64_t size = axis ? random_int(1, 6) : count / inner;
        view.shape[axis] = count / inner % size == 0 ? size : 1;
        view.strides[axis] = view.shape[axis] > 1 ? element_offset(source, inner) : 0;
        inner *= view.shape[axis];
    }
    bool possible = true;
    for (int64_t i = 0; i < count; i++) {
        possible &= element_offset(&view, i) == element_offset(source, i);
    }
    tn_tensor_desc found = view;
    memset(found.strides, 0, sizeof found.strides);
    CHECK(tn_desc_reshape_view(source, &found) == possible);
    CHECK(!possible || tn_desc_same_strides(&found, &view));
}

static void test_layout_properties(void) {
    for (int round = 0; round < 4000; round++) {
        size_t start;
        tn_tensor_desc desc = random_desc(48);
        randomize_strides(&desc, true, &start);
        check_predicates(&desc);
        if (tn_desc_count(&desc) > 0) {
            check_reshape(&desc);
        }
    }
    tn_tensor_desc image = {.dtype = TN_F32, .rank = 4, .shape = {2, 3, 4, 5}};
    tn_desc_set_channels_last(&image);
    CHECK(memcmp(image.strides, (int64_t[]){60, 1, 15, 3}, sizeof(int64_t[4])) == 0);
    CHECK(tn_desc_is_channels_last(&image) && !tn_desc_is_contiguous(&image));
}

static void add_run(void *runs, char *const *data, const int64_t *steps, int64_t length) {
    ++*(int *)runs;
    for (int64_t i = 0; i < length; i++) {
        *(int32_t *)(data[0] + i * steps[0]) =
            *(int16_t *)(data[1] + i * steps[1]) + *(uint8_t *)(data[2] + i * steps[2]);
    }
}

static void test_iteration_broadcasts_and_merges(void) {
    int32_t sums[12];
    tn_tensor_desc out;
    tn_tensor_desc plane;
    tn_tensor_desc column;
    CHECK_OK(tn_tensor_desc_init(&out, TN_I32, 3, (int64_t[]){2, 2, 3}, sums));
    CHECK_OK(tn_tensor_desc_init(&plane, TN_I16, 2, (int64_t[]){2, 3}, NULL));
    CHECK_OK(tn_tensor_desc_init(&column, TN_U8, 3, (int64_t[]){2, 1, 1}, NULL));
    tn_iteration iteration;
    tn_iteration_init(&iteration, (const tn_tensor_desc *[]){&out, &plane, &column}, 3);
    int runs = 0;
    tn_iterate(NULL, &iteration, (void *[]){sums, (int16_t[]){0, 1, 2, 3, 4, 5}, (uint8_t[]){0, 6}},
               1, add_run, &runs);
    CHECK(runs == 2);
    for (int i = 0; i < 12; i++) {
        CHECK(sums[i] == i);
    }
}

static void test_checks_and_text(void) {
    tn_tensor_desc desc = {.dtype = TN_F32, .rank = 3, .shape = {0, INT64_MAX, 2}};
    CHECK_STATUS(tn_desc_check(&desc), TN_LIMIT_EXCEEDED, "too large");
    desc.shape[1] = -1;
    CHECK_STATUS(tn_desc_check(&desc), TN_INVALID_ARGUMENT, "axis 1");
    CHECK(strcmp(tn_desc_format(&desc).text, "f32[0, ?, 2]") == 0);
    desc = (tn_tensor_desc){.dtype = TN_F32, .rank = 1, .shape = {2}};
    CHECK_STATUS(tn_desc_check(&desc), TN_INVALID_ARGUMENT, "null data");
    desc.data = &desc;
    desc.strides[0] = INT64_MIN;
    CHECK_STATUS(tn_desc_check(&desc), TN_LIMIT_EXCEEDED, "strides");
    desc.rank = TN_MAX_RANK + 1;
    CHECK_STATUS(tn_desc_check(&desc), TN_LIMIT_EXCEEDED, "0 to 8");
    CHECK(strcmp(tn_desc_format(&desc).text, "f32[...]") == 0);
    desc.dtype = TN_DTYPE_UNDEFINED;
    CHECK_STATUS(tn_desc_check(&desc), TN_INVALID_ARGUMENT, "not an element type");
    desc.rank = TN_MAX_RANK;
    for (int axis = 0; axis < TN_MAX_RANK; axis++) {
        desc.shape[axis] = INT64_MAX;
    }
    CHECK(strlen(tn_desc_format(&desc).text) == strlen("undefined[]") + 8 * 19UL + 7 * 2UL);
}

int main(void) {
    test_relayout();
    test_large_transposes();
    test_layout_properties();
    test_iteration_broadcasts_and_merges();
    test_checks_and_text();
    return 0;
}
