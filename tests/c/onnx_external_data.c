/* Weights in other files, and the folder that they must stay in. */
#include "support/folder.h"
#include "support/onnx_bytes.h"

#include <limits.h>
#include <stdio.h>

#define WEIGHTS TENSOR(TN_F32, SHAPE(4), 1, 2, 3, 4)

static tn_tensor *entry(const char *key, const char *value) {
    return value ? MESSAGE(13, text_field(1, key), text_field(2, value)) : LITERAL("");
}

/* Fields of a graph that gives out an external f32 vector. */
static tn_tensor *weight(const char *name, int64_t size, const char *location, const char *offset,
                         const char *length) {
    return JOIN(INITIALIZER(tensor_header(name, TN_F32, SHAPE(size)), entry("location", location),
                            entry("offset", offset), entry("length", length),
                            entry("checksum", "ignored"), integer_field(14, 1)),
                output_field(name, TN_F32, SHAPE(size)));
}

static tn_tensor *model_at(const char *location) {
    return MODEL(weight("w", 4, location, NULL, NULL));
}

/* If the model loads, it must give WEIGHTS. */
static tn_status load(const char *path) {
    tn_model *model = NULL;
    tn_status status = tn_model_load(path, NULL, &model);
    if (status == TN_OK) {
        CHECK_EQUAL(run_model(model, NO_TENSORS).at[0], WEIGHTS);
        tn_model_release(model);
    }
    return status;
}

static tn_status save_and_load(const tn_tensor *bytes) {
    write_file("model/model.onnx", bytes);
    return load("model/model.onnx");
}

static void test_ranges(void) {
    write_file("first.bin", JOIN(LITERAL("odd"), WEIGHTS));
    write_file("deeper/second.bin", WEIGHTS);
    write_file("ranges.onnx", MODEL(weight("a", 2, "first.bin", "7", "8"),
                                    weight("b", 4, "./deeper/second.bin", NULL, NULL),
                                    weight("c", 1, "first.bin", "3", NULL),
                                    weight("d", 0, "first.bin", "19", "0")));
    tn_model *model = NULL;
    CHECK_OK(tn_model_load("ranges.onnx", NULL, &model));
    write_file("first.bin", LITERAL(""));
    test_tensors outputs = run_model(model, NO_TENSORS);
    CHECK_EQUAL(outputs.at[0], TENSOR(TN_F32, SHAPE(2), 2, 3));
    CHECK_EQUAL(outputs.at[1], WEIGHTS);
    CHECK_EQUAL(outputs.at[2], TENSOR(TN_F32, SHAPE(1), 1));
    CHECK_EQUAL(outputs.at[3], zero_tensor(TN_F32, SHAPE(0)));
    tn_model_release(model);
}

static void test_bad_ranges(void) {
    static const struct {
        int64_t size;
        const char *offset;
        const char *length;
        const char *text;
    } cases[] = {
        {4, "1", NULL, "has only 16 bytes; expected 16 at offset 1"},
        {4, "9223372036854775807", NULL, "has only 16 bytes"},
        {(int64_t)1 << 40, NULL, NULL, "has only 16 bytes"},
        {4, NULL, "12", "length 12; expected 16"},
        {4, "-1", NULL, "offset is '-1'"},
        {4, "", NULL, "offset is ''"},
        {4, NULL, "18446744073709551632", "expected a number"},
    };
    for (size_t i = 0; i < sizeof(cases) / sizeof(cases[0]); i++) {
        tn_tensor *bytes =
            MODEL(weight("w", cases[i].size, "w.bin", cases[i].offset, cases[i].length));
        CHECK_STATUS(save_and_load(bytes), TN_INVALID_MODEL, cases[i].text);
    }
}

static void test_locations(const char *folder) {
    char absolute[PATH_MAX];
    snprintf(absolute, sizeof(absolute), "%s/model/w.bin", folder);
    write_file("outside.bin", WEIGHTS);
    write_file("model/a..b/w.bin", WEIGHTS);

    CHECK_OK(save_and_load(model_at("a..b/w.bin")));
    CHECK_STATUS(save_and_load(model_at(absolute)), TN_INVALID_MODEL, "absolute path");
    CHECK_STATUS(save_and_load(model_at("C:\\w.bin")), TN_INVALID_MODEL, "absolute path");
    CHECK_STATUS(save_and_load(model_at("../outside.bin")), TN_INVALID_MODEL, "'..'");
    CHECK_STATUS(save_and_load(model_at("a..b\\..\\..\\outside.bin")), TN_INVALID_MODEL, "'..'");
    CHECK_STATUS(save_and_load(model_at(NULL)), TN_INVALID_MODEL, "no location");
    CHECK_STATUS(save_and_load(model_at("a..b")), TN_IO_ERROR, "directory");
    CHECK_STATUS(save_and_load(model_at("absent.bin")), TN_IO_ERROR, "absent.bin");
}

static void test_loading_from_memory(void) {
    tn_tensor *bytes = model_at("w.bin");
    CHECK_STATUS(load_bytes(bytes, NULL), TN_INVALID_ARGUMENT, "external data folder");
    tn_model *model = NULL;
    CHECK_OK(tn_model_load_memory(bytes->desc.data, bytes->byte_size,
                                  OPTIONS(.external_data_folder = "model"), &model));
    CHECK_EQUAL(run_model(model, NO_TENSORS).at[0], WEIGHTS);
    tn_model_release(model);
}

#ifndef _WIN32
static void test_links(void) {
    write_file("model2/w.bin", WEIGHTS);
    write_link("model/inside", "a..b/w.bin");
    write_link("model/out", "../outside.bin");
    write_link("model/sibling", "../model2");
    write_link("alias", "model");

    CHECK_OK(save_and_load(model_at("inside")));
    CHECK_OK(load("alias/model.onnx"));
    CHECK_STATUS(save_and_load(model_at("out")), TN_INVALID_MODEL, "leads out");
    CHECK_STATUS(save_and_load(model_at("sibling/w.bin")), TN_INVALID_MODEL, "leads out");
}

static tn_status load_snapshot(const char *revision, const char *data_target) {
    char model[100];
    char data[sizeof(model) + 8];
    snprintf(model, sizeof(model), "hub/models--a--b/snapshots/%s/onnx/model.onnx", revision);
    snprintf(data, sizeof(data), "%s_data", model);
    write_link(model, "../../../blobs/model");
    write_link(data, data_target);
    return load(model);
}

static void test_hugging_face_cache(void) {
    write_file("hub/models--a--b/blobs/model", model_at("model.onnx_data"));
    write_file("hub/models--a--b/blobs/data", WEIGHTS);
    CHECK_OK(load_snapshot("plain", "../../../blobs/data"));

    write_file("hub/blobs/0f/0f12", WEIGHTS);
    write_link("hub/models--a--b/blobs/shared", "../../blobs/0f/0f12");
    CHECK_OK(load_snapshot("shared", "../../../blobs/shared"));

    write_file("hub/token", WEIGHTS);
    write_link("hub/models--a--b/blobs/escape", "../../token");
    CHECK_STATUS(load_snapshot("direct", "../../../../token"), TN_INVALID_MODEL, "leads out");
    CHECK_STATUS(load_snapshot("by_blob", "../../../blobs/escape"), TN_INVALID_MODEL, "leads out");
}
#endif

int main(void) {
    const char *folder = enter_temporary_folder();
    write_file("model/w.bin", WEIGHTS);
    test_ranges();
    test_bad_ranges();
    test_locations(folder);
    test_loading_from_memory();
#ifdef _WIN32
    write_file("model/model.onnx", model_at("w.bin"));
    CHECK_OK(load("model\\model.onnx"));
#else
    test_links();
    test_hugging_face_cache();
#endif
    leave_temporary_folder();
    release_tensors();
    return 0;
}
