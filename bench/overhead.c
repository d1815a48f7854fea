/* The fixed costs of the C API. overhead.py builds it, and passes it a model of five small nodes.
 */
#include "tenon.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum {
    WIDTH = 16,
    CALLS_PER_SAMPLE = 200,
    SAMPLES = 1001
};

typedef struct subject {
    tn_model *model;
    tn_tensor_desc input;
    tn_tensor_desc output;
    tn_tensor *tensor;
} subject;

static void require(tn_status status) {
    if (status != TN_OK) {
        fprintf(stderr, "%s\n", tn_last_error());
        exit(EXIT_FAILURE);
    }
}

static void run(const subject *on) {
    tn_tensor *output;
    require(tn_model_run(on->model, NULL, &(tn_binding){"x", &on->input}, 1, NULL, 1, &output));
    tn_tensor_release(output);
}

static void run_into(const subject *on) {
    require(tn_model_run_into(on->model, NULL, &(tn_binding){"x", &on->input}, 1,
                              &(tn_binding){"y", &on->output}, 1));
}

static void keep(void *memory) {
    (void)memory;
}

static void adopt(const subject *on) {
    tn_tensor *tensor;
    require(tn_tensor_wrap(&on->tensor->desc, false, (tn_callback_once){keep, NULL}, &tensor));
    tn_tensor_release(tensor);
}

static void export_dlpack(const subject *on) {
    tn_dl_managed_tensor_versioned *managed;
    require(tn_tensor_to_dlpack(on->tensor, TN_DLPACK_SAME_SHAPE, NULL, &managed));
    managed->deleter(managed);
}

static double nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void report(const char *label, void (*call)(const subject *), const subject *on) {
    double samples[SAMPLES];
    for (int sample = 0; sample < SAMPLES; sample++) {
        double start = nanoseconds();
        for (int i = 0; i < CALLS_PER_SAMPLE; i++) {
            call(on);
        }
        samples[sample] = (nanoseconds() - start) / CALLS_PER_SAMPLE;
    }
    qsort(samples, SAMPLES, sizeof samples[0], ascending);
    printf("C: %-37s%8.0f\n", label, samples[SAMPLES / 2]);
}

static void report_exchange(int64_t count, const char *adopt_label, const char *export_label) {
    subject on = {0};
    tn_tensor_desc like = {
        .device = {TN_DEVICE_CPU, 0}, .dtype = TN_F32, .rank = 1, .shape = {count}};
    require(tn_tensor_create(&like, &on.tensor));
    report(adopt_label, adopt, &on);
    report(export_label, export_dlpack, &on);
    tn_tensor_release(on.tensor);
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fprintf(stderr, "usage: overhead MODEL\n");
        return 2;
    }
    float x[WIDTH] = {1, -2, 3}, y[WIDTH] = {0};
    const int64_t shape[] = {1, WIDTH};
    tn_model_options options = {.size = sizeof options, .threads = 1};
    subject on = {0};
    require(tn_model_load(argv[1], &options, &on.model));
    require(tn_tensor_desc_init(&on.input, TN_F32, 2, shape, x));
    require(tn_tensor_desc_init(&on.output, TN_F32, 2, shape, y));
    report("five nodes", run, &on);
    report("five nodes, into a buffer", run_into, &on);
    tn_model_release(on.model);

    report_exchange(WIDTH, "adopt and release 64 B", "export and delete 64 B");
    report_exchange((int64_t)1 << 26, "adopt and release 256 MiB", "export and delete 256 MiB");
    return 0;
}
