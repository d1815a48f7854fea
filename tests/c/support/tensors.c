#include "tensors.h"

#include "tensor/convert.h"
#include "tensor/layout.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct pool_entry {
    tn_tensor *tensor;
    struct pool_entry *next;
} pool_entry;

static pool_entry *pool;

tn_tensor *pool_tensor(tn_tensor *tensor) {
    pool_entry *entry = malloc(sizeof(pool_entry));
    CHECK(entry);
    *entry = (pool_entry){tensor, pool};
    pool = entry;
    return tensor;
}

void release_tensors(void) {
    while (pool) {
        pool_entry *entry = pool;
        pool = entry->next;
        tn_tensor_release(entry->tensor);
        free(entry);
    }
}

tn_tensor *zero_tensor(tn_dtype dtype, test_shape shape) {
    tn_tensor_desc like = {.device = {TN_DEVICE_CPU, 0}, .dtype = dtype, .rank = shape.rank};
    memcpy(like.shape, shape.sizes, sizeof(like.shape));
    tn_tensor *tensor = NULL;
    CHECK_OK(tn_tensor_create(&like, &tensor));
    if (tensor->byte_size > 0) {
        memset(tensor->desc.data, 0, tensor->byte_size);
    }
    return pool_tensor(tensor);
}

tn_tensor *tensor_of(tn_dtype dtype, test_shape shape, const double *values, size_t count) {
    tn_tensor *tensor = zero_tensor(dtype, shape);
    CHECK(element_count(tensor) == (int64_t)count);
    tn_convert(dtype, tensor->desc.data, TN_F64, values, (int64_t)count);
    return tensor;
}

tn_tensor *i64_vector(const int64_t *values, size_t count) {
    tn_tensor *tensor = zero_tensor(TN_I64, SHAPE((int64_t)count));
    tn_convert(TN_I64, tensor->desc.data, TN_I64, values, (int64_t)count);
    return tensor;
}

tn_tensor *uniform_tensor(tn_dtype dtype, test_shape shape, double low, double high) {
    tn_tensor *tensor = zero_tensor(dtype, shape);
    for (int64_t i = 0, count = element_count(tensor); i < count; i++) {
        double value = low + (high - low) * (random_float() + 1.0) / 2;
        set_element(tensor, i, tn_dtype_is_float(dtype) ? value : floor(value));
    }
    return tensor;
}

tn_tensor *random_tensor(test_shape shape) {
    return uniform_tensor(TN_F32, shape, -1, 1);
}

test_shape shape_of(const tn_tensor *tensor) {
    test_shape shape = {.rank = tensor->desc.rank};
    memcpy(shape.sizes, tensor->desc.shape, sizeof(shape.sizes));
    return shape;
}

int64_t element_count(const tn_tensor *tensor) {
    return tn_desc_count(&tensor->desc);
}

static char *element_address(const tn_tensor *tensor, int64_t index) {
    const tn_tensor_desc *desc = &tensor->desc;
    CHECK(index >= 0 && index < element_count(tensor));
    int64_t offset = 0;
    for (int axis = desc->rank - 1; axis >= 0; axis--) {
        offset += index % desc->shape[axis] * desc->strides[axis];
        index /= desc->shape[axis];
    }
    return (char *)desc->data + offset * (int64_t)tn_dtype_size(desc->dtype);
}

double get_element(const tn_tensor *tensor, int64_t index) {
    double value = 0;
    tn_convert(TN_F64, &value, tensor->desc.dtype, element_address(tensor, index), 1);
    return value;
}

void set_element(tn_tensor *tensor, int64_t index, double value) {
    tn_convert(tensor->desc.dtype, element_address(tensor, index), TN_F64, &value, 1);
}

static bool elements_equal(const tn_tensor *a, const tn_tensor *b, int64_t index) {
    tn_dtype dtype = b->desc.dtype;
    if (!tn_dtype_is_float(dtype)) {
        return !memcmp(element_address(a, index), element_address(b, index), tn_dtype_size(dtype));
    }
    double x = get_element(a, index);
    double y = get_element(b, index);
    return x == y || (isnan(x) && isnan(y));
}

void check_close(const char *file, int line, const tn_tensor *actual, const tn_tensor *expected,
                 double tolerance) {
    bool any_type = tolerance > 0 && expected->desc.dtype == TN_F64;
    if ((actual->desc.dtype != expected->desc.dtype && !any_type) ||
        !tn_desc_same_shape(&actual->desc, &expected->desc)) {
        check_failed(file, line, "got %s, expected %s", tn_desc_format(&actual->desc).text,
                     tn_desc_format(&expected->desc).text);
    }
    double error = 0;
    double norm = 0;
    for (int64_t i = 0, count = element_count(actual); i < count; i++) {
        double x = get_element(actual, i);
        double y = get_element(expected, i);
        if (tolerance > 0 && isfinite(x) && isfinite(y)) {
            error += (x - y) * (x - y);
            norm += y * y;
        } else if (!elements_equal(actual, expected, i)) {
            check_failed(file, line, "element %" PRId64 " of %s is %.17g, expected %.17g", i,
                         tn_desc_format(&actual->desc).text, x, y);
        }
    }
    if (sqrt(error) > tolerance * sqrt(norm)) {
        check_failed(file, line, "%s has a relative L2 error of %g, above %g",
                     tn_desc_format(&actual->desc).text, sqrt(error / norm), tolerance);
    }
}
