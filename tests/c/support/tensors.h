/* Making and comparing host tensors in tests. The tensors that support functions give belong to a
 * pool: never release one, but call release_tensors now and then in a long loop. */
#ifndef TESTS_TENSORS_H
#define TESTS_TENSORS_H

#include "check.h"

/* A pointer to these items, and their count, as two initializers or arguments. */
#define ITEMS(type, ...) (type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}) / sizeof(type)

typedef struct test_shape {
    int32_t rank;
    int64_t sizes[TN_MAX_RANK];
} test_shape;

#define SHAPE(...) ((test_shape){sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t), {__VA_ARGS__}})
#define SCALAR ((test_shape){0, {0}})

/* As in TENSOR(TN_F32, SHAPE(2, 2), 1, 2, 3, 4). */
#define TENSOR(dtype, shape, ...) tensor_of((dtype), (shape), ITEMS(const double, __VA_ARGS__))
#define F32_SCALAR(value) TENSOR(TN_F32, SCALAR, (value))
/* An i64 vector, exact beyond 2^53. */
#define I64_VECTOR(...) i64_vector(ITEMS(const int64_t, __VA_ARGS__))

tn_tensor *tensor_of(tn_dtype dtype, test_shape shape, const double *values, size_t count);
tn_tensor *i64_vector(const int64_t *values, size_t count);
tn_tensor *zero_tensor(tn_dtype dtype, test_shape shape);

/* From the seeded sequence, in [low, high). Integers and bools are rounded down. */
tn_tensor *uniform_tensor(tn_dtype dtype, test_shape shape, double low, double high);
/* f32 in [-1, 1). */
tn_tensor *random_tensor(test_shape shape);

/* Hands a reference to the pool. */
tn_tensor *pool_tensor(tn_tensor *tensor);
void release_tensors(void);

test_shape shape_of(const tn_tensor *tensor);
int64_t element_count(const tn_tensor *tensor);

/* Elements by their index in row-major order, whatever the type and the strides. */
double get_element(const tn_tensor *tensor, int64_t index);
void set_element(tn_tensor *tensor, int64_t index, double value);

/* Types and shapes are equal, and so is each pair of elements. NaN equals NaN. */
#define CHECK_EQUAL(actual, expected) check_close(__FILE__, __LINE__, (actual), (expected), 0)
/* Shapes are equal, NaNs and infinities are in the same places, and the relative L2 error of the
 * rest is at most `tolerance`. Types are equal, unless `expected` is f64. */
#define CHECK_CLOSE(actual, expected, tolerance)                                                   \
    check_close(__FILE__, __LINE__, (actual), (expected), (tolerance))

void check_close(const char *file, int line, const tn_tensor *actual, const tn_tensor *expected,
                 double tolerance);

#endif
