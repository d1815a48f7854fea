/* Runs a model that takes "x", an f32 image of [1, 3, 224, 224], and gives scores in "y".
 *
 *     run_model MODEL.onnx
 */
#include <tenon.h>

#include <stdio.h>

enum {
    CHANNELS = 3,
    SIDE = 224
};

static float pixels[CHANNELS * SIDE * SIDE];

static tn_status print_best(const tn_tensor *y) {
    if (y->desc.dtype != TN_F32 || y->byte_size == 0) {
        return tn_report_error(TN_TYPE_MISMATCH, "expected one or more f32 scores in 'y'");
    }
    const float *scores = y->desc.data;
    size_t count = y->byte_size / sizeof(float);
    size_t best = 0;
    for (size_t i = 1; i < count; i++) {
        if (scores[i] > scores[best]) {
            best = i;
        }
    }
    printf("best of %zu scores: y[%zu] = %g\n", count, best, scores[best]);
    return TN_OK;
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fprintf(stderr, "usage: %s MODEL.onnx\n", argv[0]);
        return 2;
    }
    for (size_t i = 0; i < sizeof(pixels) / sizeof(pixels[0]); i++) {
        pixels[i] = (float)(i % SIDE) / SIDE; /* dark on the left, bright on the right */
    }

    tn_model_options options = {.size = sizeof(options), .threads = 2};
    tn_model *model = NULL;
    tn_tensor_desc x;
    tn_tensor *y = NULL;

    tn_status status = tn_model_load(argv[1], &options, &model);
    if (status == TN_OK) {
        /* The descriptor borrows the pixels. */
        status = tn_tensor_desc_init(&x, TN_F32, 4, (int64_t[]){1, CHANNELS, SIDE, SIDE}, pixels);
    }
    if (status == TN_OK) {
        status = tn_model_run(model, NULL, &(tn_binding){"x", &x}, 1, (const char *[]){"y"}, 1, &y);
    }
    if (status == TN_OK) {
        status = print_best(y);
    }
    if (status != TN_OK) {
        fprintf(stderr, "error: %s\n", tn_last_error());
    }

    tn_tensor_release(y);
    tn_model_release(model);
    return status == TN_OK ? 0 : 1;
}
