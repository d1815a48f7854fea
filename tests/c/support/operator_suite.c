#include "operator_suite.h"

#include "operator_cases.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

double operator_tolerance(tn_dtype dtype) {
    switch (dtype) {
    case TN_F16:
        return 0x1p-10;
    case TN_BF16:
        return 0x1p-7;
    case TN_I8:
        return 4e-3; /* a rare value next to a tie may round the other way in float32 */
    default:
        return 2e-5;
    }
}

void check_operator(tn_handle *handle, const char *op_type, tn_dtype dtype, int cases) {
    printf("%s in %s\n", op_type, tn_dtype_name(dtype));
    for (int i = 0; i < cases; i++) {
        test_case given;
        random_case(&given, op_type, dtype);
        CHECK(CHECK_ALGORITHMS(handle, case_node(&given, op_type), given.inputs,
                               operator_tolerance(dtype)) > 0);
        release_tensors();
    }
}

/* Gives the inner product, and adds the squares of its terms to `squares`. A window with nothing
 * but padding has an infinite maximum, which does not depend on x. */
static double inner_product(const tn_tensor *a, const tn_tensor *b, double *squares) {
    double sum = 0;
    CHECK(element_count(a) == element_count(b));
    for (int64_t i = 0; i < element_count(a); i++) {
        double term = get_element(a, i) == -INFINITY ? 0 : get_element(a, i) * get_element(b, i);
        sum += term;
        *squares += term * term;
    }
    return sum;
}

/* <forward(x, w), dy> = <gradient(dy), x or w>. A maximum is linear once its winners are fixed. */
static void check_adjoint(tn_handle *handle, const char *gradient, const char *forward) {
    printf("%s is the adjoint of %s\n", gradient, forward);
    for (int i = 0; i < 20; i++) {
        test_case given;
        random_case(&given, gradient, TN_F32);
        tn_tensor *y = execute_node(handle, case_node(&given, forward),
                                    given.w ? TENSORS(given.x, given.w) : TENSORS(given.x));
        tn_tensor *back = execute_node(handle, case_node(&given, gradient), given.inputs);
        double squares = 0;
        double left = inner_product(y, given.y, &squares);
        double right =
            inner_product(back, strstr(gradient, "Filter") ? given.w : given.x, &squares);
        CHECK(fabs(left - right) <= operator_tolerance(TN_F32) * sqrt(squares));
        release_tensors();
    }
}

void check_adjoints(tn_handle *handle) {
    check_adjoint(handle, "ConvBackwardData", "ConvBias");
    check_adjoint(handle, "ConvBackwardFilter", "ConvBias");
    check_adjoint(handle, "LocalShareBackwardData", "LocalShare");
    check_adjoint(handle, "LocalShareBackwardFilter", "LocalShare");
    check_adjoint(handle, "MaxPoolBackward", "MaxPool");
    check_adjoint(handle, "AveragePoolBackward", "AveragePool");
}

void run_operator_suite(tn_handle *handle) {
    for (const char *const *op_type = case_operators; *op_type; op_type++) {
        check_operator(handle, *op_type, TN_F32, 40);
        check_operator(handle, *op_type, TN_F16, 8);
    }
    check_operator(handle, "ConvBias", TN_I8, 30);
    check_operator(handle, "BatchConvBias", TN_I8, 10);
    check_adjoints(handle);
}
