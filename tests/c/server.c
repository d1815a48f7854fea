/* Living in a server: many threads on one model, for as many runs as TENON_SERVER_RUNS says. */
#include "base/cpu.h"
#include "base/memory.h"
#include "base/system.h"
#include "support/endless.h"
#include "support/fork.h"
#include "support/rewrites.h"

#include <fenv.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#ifdef __linux__
#include <dirent.h>
#include <sched.h>
#endif

#define CALLERS 8
#define SHAPES 24 /* more than a runner keeps plans for */
#define CHANNELS 16

static atomic_long live_bytes;
static atomic_long most_bytes;

static void *allocate_counted(size_t bytes) {
    size_t *block = malloc(bytes + 16);
    CHECK(block);
    *block = bytes;
    const long live = atomic_fetch_add(&live_bytes, (long)bytes) + (long)bytes;
    if (live > most_bytes) {
        most_bytes = live;
    }
    return (char *)block + 16;
}

static void free_counted(void *memory) {
    size_t *block = (size_t *)((char *)memory - 16);
    live_bytes -= (long)*block;
    free(block);
}

static tn_model *compile(tn_graph *graph, tn_value *y) {
    add_output(graph, "y", y);
    tn_model *model = NULL;
    CHECK_OK(tn_model_compile(graph, NULL, &model));
    tn_graph_release(graph);
    return model;
}

/* Larger inputs take another algorithm, whose weights are packed at first use. */
static tn_model *build_model(void) {
    tn_graph *g = new_graph(TEST_OPSET);
    tn_value *x = add_f32_input(g, "x", SHAPE(1, CHANNELS, TN_UNKNOWN, 4));
    x = add_node(g, NODE("Conv", ATTRIBUTES(INTS("pads", 1, 1, 1, 1))),
                 VALUES(x, add_weights(g, SHAPE(CHANNELS, CHANNELS, 3, 3))));
    x = TRANSPOSE(g, OP(g, "Relu", x), 0, 3, 2, 1);
    tn_value *scores = OP(g, "MatMul", x, TRANSPOSE(g, x, 0, 1, 3, 2));
    return compile(g, OP(g, "MatMul", OP(g, "Softmax", scores), x));
}

static struct {
    tn_model *model;
    long runs_each;
    tn_tensor *inputs[SHAPES];
    tn_tensor *expected[SHAPES];
    atomic_int started;
    atomic_int finished;
} server;

static void check_run(size_t shape) {
    tn_tensor *y = NULL;
    CHECK_OK(tn_model_run(server.model, NULL, &(tn_binding){"x", &server.inputs[shape]->desc}, 1,
                          NULL, 1, &y));
    const tn_tensor *expected = server.expected[shape];
    CHECK(y->byte_size == expected->byte_size &&
          memcmp(y->desc.data, expected->desc.data, y->byte_size) == 0);
    tn_tensor_release(y);
}

static void *serve(void *unused) {
    const long caller = server.started++;
    for (long run = 0; run < server.runs_each; run++) {
        check_run((size_t)((caller * 5 + run * 7 + run / 50) % SHAPES));
        if (caller == 0 && run % 1000 == 10) {
            tn_model_trim(server.model);
        }
    }
    server.finished++;
    return unused;
}

static void test_shared_model(void) {
    static const tn_allocator counted = {allocate_counted, free_counted};
    const char *runs = getenv("TENON_SERVER_RUNS");
    server.runs_each = (runs ? strtol(runs, NULL, 10) : 320) / CALLERS;
    server.model = build_model();
    for (int64_t i = 0; i < SHAPES; i++) {
        server.inputs[i] = random_tensor(SHAPE(1, CHANNELS, i + 1, 4));
        server.expected[i] = run_model(server.model, TENSORS(server.inputs[i])).at[0];
    }
    tn_model_trim(server.model);
    tn_set_allocator(&counted);
    for (size_t i = 0; i < SHAPES; i++) {
        check_run(i);
    }
    const long one_caller = most_bytes;
    for (int i = 0; i < CALLERS; i++) {
        CHECK_OK(tn_thread_start(serve, NULL));
    }
    while (server.finished < CALLERS) {
        tn_thread_sleep(1000000);
    }
    /* Trimming has runners on their way out beside the new ones. */
    CHECK(most_bytes <= one_caller * 2 * CALLERS);
    tn_model_trim(server.model);
    CHECK(live_bytes == 0);
    tn_set_allocator(NULL);
}

/* No product may give a denormal, or leave the caller in another mode. */
static void test_denormals(void) {
    static const test_shape filters[] = {{4, {4, 4, 1, 1}}, {4, {4, 1, 1, 1}}};
    CHECK(fesetround(FE_UPWARD) == 0);
    const uint64_t mode = tn_float_mode();
    for (int i = 0; i < 4; i++) {
        /* Either the weights are denormal, or their products would be. */
        const double weight = i < 2 ? 1e-40 : 1e-36;
        const double input = i < 2 ? 1e10 : 1e-4;
        tn_graph *g = new_graph(TEST_OPSET);
        tn_value *w = add_constant(g, uniform_tensor(TN_F32, filters[i % 2], weight, 2 * weight));
        tn_model *model =
            compile(g, add_node(g, NODE("Conv", ATTRIBUTES(INT("group", i % 2 ? 4 : 1))),
                                VALUES(add_f32_input(g, "x", SHAPE(1, 4, 2, 2)), w)));
        const tn_tensor *x = uniform_tensor(TN_F32, SHAPE(1, 4, 2, 2), input, 2 * input);
        CHECK_EQUAL(run_model(model, TENSORS((tn_tensor *)x)).at[0],
                    zero_tensor(TN_F32, SHAPE(1, 4, 2, 2)));
        CHECK(tn_float_mode() == mode);
        tn_model_release(model);
    }
    CHECK(fesetround(FE_TONEAREST) == 0);
}

#ifdef __linux__
/* Counts this process's threads, or only those that want a core. */
static size_t count_threads(bool only_running) {
    DIR *tasks = opendir("/proc/self/task");
    CHECK(tasks);
    size_t count = 0;
    for (const struct dirent *task; (task = readdir(tasks));) {
        char text[300];
        (void)snprintf(text, sizeof text, "/proc/self/task/%s/stat", task->d_name);
        FILE *file = task->d_name[0] == '.' ? NULL : fopen(text, "r");
        if (file) {
            count += fgets(text, sizeof text, file) && (!only_running || strstr(text, ") R "));
            CHECK(fclose(file) == 0);
        }
    }
    CHECK(closedir(tasks) == 0);
    return count;
}

static void run_wide_model(void) {
    tn_graph *g = new_graph(TEST_OPSET);
    tn_model *model = compile(
        g, OP(g, "MatMul", add_f32_input(g, "x", SHAPE(128, 64)), add_weights(g, SHAPE(64, 128))));
    CHECK_EQUAL(run_model(model, TENSORS(zero_tensor(TN_F32, SHAPE(128, 64)))).at[0],
                zero_tensor(TN_F32, SHAPE(128, 128)));
    tn_model_release(model);
}

static void test_threads_are_shared_and_sleep(void) {
    run_wide_model();
    const size_t threads = count_threads(false);
    for (int i = 0; i < 3; i++) {
        run_wide_model();
    }
    CHECK(count_threads(false) == threads);
    for (int waited = 0; count_threads(true) > 1; waited++) {
        CHECK(waited < 60000);
        tn_thread_sleep(1000000);
    }
}

static void test_affinity(void) {
    cpu_set_t all;
    cpu_set_t one;
    CHECK(sched_getaffinity(0, sizeof all, &all) == 0);
    CPU_ZERO(&one);
    CPU_SET((size_t)sched_getcpu(), &one);
    CHECK(sched_setaffinity(0, sizeof one, &one) == 0 && tn_cpu_count() == 1);
    CHECK(sched_setaffinity(0, sizeof all, &all) == 0);
}
#endif

static void never_called(void *user, tn_status status, tn_tensor *const *outputs, size_t count) {
    check_failed(__FILE__, __LINE__, "%p: status %d, %zu outputs at %p", user, (int)status, count,
                 (const void *)outputs);
}

static void run_in_child(void) {
    for (size_t i = 0; i < SHAPES; i += 5) {
        check_run(i);
    }
}

int main(void) {
#ifdef __linux__
    test_threads_are_shared_and_sleep();
    test_affinity();
#endif
    test_shared_model();
    check_in_forked_child(run_in_child);
    test_denormals();

    /* The program ends with a model alive, and another in the middle of a run. */
    static tn_model *endless;
    endless = endless_model(false, NULL);
    CHECK_OK(tn_model_run_async(endless, NULL, &(tn_tensor_binding){"x", F32_SCALAR(1)}, 1, NULL, 1,
                                (tn_completion){never_called, NULL}));
    tn_thread_sleep(2000000);
    return 0;
}
