#include "onnx/reader.h"

#include "onnx/fields.h"
#include "onnx/import.h"
#include "onnx/other_formats.h"
#include "onnx/tensor.h"
#include "onnx/types.h"
#include "ops/builder.h"

#include <inttypes.h>

static const tn_schema model_schema = {
    "ModelProto",
    {
        [TN_MODEL_IR_VERSION] = TN_FIELD_INTEGER,
        [TN_MODEL_GRAPH] = TN_FIELD_BYTES,
        [TN_MODEL_OPSET_IMPORT] = TN_FIELD_BYTES,
        [TN_MODEL_FUNCTIONS] = TN_FIELD_BYTES,
    },
};

/* All that one call holds until it returns. */
typedef struct onnx_reader {
    tn_region scratch;
    tn_external_data external;

    tn_bytes bytes;
} onnx_reader;

/* Passes on the status of the call. */
static tn_status finish(onnx_reader *reader, const char *path, tn_status status) {
    if (status != TN_OK && path) {
        tn_error_prefix("'%s'", path);
    }
    tn_external_data_close(&reader->external);
    tn_region_free(&reader->scratch);
    tn_free(reader->external.model.contents);
    return status;
}

static tn_status read_contents(onnx_reader *reader, const tn_file *file, bool is_model) {
    /* A checkpoint of many gigabytes is turned away by its first bytes. */
    uint8_t start[TN_SIGNATURE_BYTES];
    size_t start_size = file->size < sizeof(start) ? (size_t)file->size : sizeof(start);
    TN_TRY(tn_file_read_range(file, 0, start_size, start));
    TN_TRY(tn_refuse_other_formats((tn_bytes){start, start_size}));
    if (file->size > TN_MAX_MESSAGE_BYTES) {
        return TN_FAIL(TN_LIMIT_EXCEEDED,
                       "the file has %" PRIu64 " bytes, but an ONNX file is under 2 GiB, with "
                       "larger weights in external data",
                       file->size);
    }
    TN_TRY(tn_skeleton_read(&reader->external.model, file, is_model));
    reader->bytes = (tn_bytes){reader->external.model.contents, (size_t)file->size};
    return TN_OK;
}

static tn_status load(onnx_reader *reader, const tn_file *file, bool is_model) {
    reader->external.folder = tn_folder_of(file->path, &reader->scratch);
    return reader->external.folder ? read_contents(reader, file, is_model) : TN_OUT_OF_MEMORY;
}

static tn_status read_model(onnx_reader *reader, const tn_model_options *options,
                            tn_graph **graph) {
    tn_message model;
    TN_TRY(tn_message_open(reader->bytes, &model_schema, &model));
    if (model.counts[TN_MODEL_GRAPH] != 1) {
        return TN_FAIL(TN_INVALID_MODEL,
                       "the file is truncated or not ONNX: it has %zu graphs; expected 1",
                       model.counts[TN_MODEL_GRAPH]);
    }
    if (model.counts[TN_MODEL_OPSET_IMPORT] == 0) {
        return TN_FAIL(TN_INVALID_MODEL, "the model names no opset; the file may be truncated");
    }
    tn_opset *opsets = NULL;
    TN_TRY(tn_onnx_read_opsets(&model, TN_MODEL_OPSET_IMPORT, &reader->scratch, &opsets));
    tn_graph *made = NULL;
    TN_TRY(tn_builder_create(&(tn_graph_options){.size = sizeof(tn_graph_options),
                                                 .opsets = opsets,
                                                 .opset_count = model.counts[TN_MODEL_OPSET_IMPORT],
                                                 .custom_ops = options->custom_ops},
                             &made));
    tn_status status = tn_onnx_import(&model, options, &reader->external, &reader->scratch, made);
    if (status != TN_OK) {
        tn_graph_destroy(made);
        return status;
    }
    *graph = made;
    return TN_OK;
}

tn_status tn_onnx_read_file(const char *path, const tn_model_options *options,
                            const tn_threads *threads, tn_graph **graph) {
    tn_file file;
    TN_TRY(tn_file_open(path, &file));
    onnx_reader reader = {.external.model.threads = threads};
    tn_status status = load(&reader, &file, true);
    status = status == TN_OK ? read_model(&reader, options, graph) : status;
    tn_file_close(&file);
    return finish(&reader, path, status);
}

tn_status tn_onnx_read_memory(const void *bytes, size_t size, const tn_model_options *options,
                              tn_graph **graph) {
    const char *folder = options->external_data_folder;
    onnx_reader reader = {.external.folder = folder && !*folder ? "." : folder,
                          .bytes = {bytes, size}};
    TN_TRY(tn_refuse_other_formats(reader.bytes));
    return finish(&reader, NULL, read_model(&reader, options, graph));
}

tn_status tn_onnx_read_tensor_file(const char *path, tn_tensor **tensor) {
    tn_file file;
    TN_TRY(tn_file_open(path, &file));
    onnx_reader reader = {0};
    tn_status status = load(&reader, &file, false);
    if (status == TN_OK) {
        status = tn_onnx_read_tensor(reader.bytes, &reader.external, &reader.scratch, tensor);
        if (status != TN_OK) {
            tn_error_prefix("reading it as a TensorProto");
        }
    }
    tn_file_close(&file);
    return finish(&reader, path, status);
}
