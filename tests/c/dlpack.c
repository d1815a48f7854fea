#include "support/allocation.h"
#include "support/delayed_device.h"

#include <stdlib.h>
#include <string.h>

static int deletions;
static char memory[256];

static void count_versioned(tn_dl_managed_tensor_versioned *managed) {
    (void)managed;
    deletions++;
}

static void count_legacy(tn_dl_managed_tensor *managed) {
    (void)managed;
    deletions++;
}

/* f32[2, 3] with null strides, at an odd address. */
static tn_dl_managed_tensor_versioned offered(void) {
    static int64_t shape[] = {2, 3};
    deletions = 0;
    return (tn_dl_managed_tensor_versioned){
        {1, 0}, NULL, count_versioned, 0, {memory, {1, 0}, 2, {2, 32, 1}, shape, NULL, 3}};
}

static void test_each_type(void) {
    static const struct {
        const char *name;
        uint8_t code;
        uint8_t bits;
    } types[] = {{"i8", 0, 8},   {"i16", 0, 16}, {"i32", 0, 32}, {"i64", 0, 64}, {"u8", 1, 8},
                 {"u16", 1, 16}, {"u32", 1, 32}, {"u64", 1, 64}, {"f16", 2, 16}, {"f32", 2, 32},
                 {"f64", 2, 64}, {"bool", 6, 8}, {"bf16", 4, 16}};
    for (size_t i = 0; i < sizeof types / sizeof types[0]; i++) {
        tn_dl_managed_tensor in = {offered().dl_tensor, NULL, count_legacy};
        in.dl_tensor.dtype = (tn_dl_data_type){types[i].code, types[i].bits, 1};
        tn_tensor *tensor;
        CHECK_OK(tn_tensor_from_dlpack_legacy(&in, NULL, &tensor));
        CHECK(strcmp(tn_dtype_name(tensor->desc.dtype), types[i].name) == 0 && !tensor->read_only);
        tn_dl_managed_tensor *out;
        CHECK_OK(tn_tensor_to_dlpack_legacy(tensor, TN_DLPACK_SAME_SHAPE, NULL, &out));
        tn_tensor_release(tensor);
        const tn_dl_tensor *view = &out->dl_tensor;
        CHECK(memcmp(&view->dtype, &in.dl_tensor.dtype, sizeof view->dtype) == 0);
        CHECK((char *)view->data + view->byte_offset == memory + 3 && view->ndim == 2);
        CHECK(view->shape[1] == 3 && view->strides[0] == 3 && view->strides[1] == 1);
        CHECK(deletions == 0);
        out->deleter(out);
        CHECK(deletions == 1);
    }
}

static void test_read_only_scalars_and_empty_tensors(void) {
    for (int32_t rank = 0; rank < 2; rank++) {
        tn_dl_managed_tensor_versioned in = offered();
        in.version.minor = 99;
        in.flags = TN_DLPACK_FLAG_READ_ONLY | TN_DLPACK_FLAG_IS_COPIED;
        in.dl_tensor.ndim = rank;
        in.dl_tensor.shape = rank ? &(int64_t){0} : NULL;
        in.dl_tensor.data = rank ? NULL : memory;
        tn_tensor *tensor;
        CHECK_OK(tn_tensor_from_dlpack(&in, NULL, &tensor));
        CHECK(tensor->read_only && tensor->byte_size == (rank ? 0 : 4));
        tn_dl_managed_tensor *legacy;
        CHECK_STATUS(tn_tensor_to_dlpack_legacy(tensor, TN_DLPACK_SAME_SHAPE, NULL, &legacy),
                     TN_READ_ONLY, "DLManagedTensorVersioned");
        tn_dl_managed_tensor_versioned *out;
        CHECK_OK(tn_tensor_to_dlpack(tensor, TN_DLPACK_SAME_SHAPE, NULL, &out));
        CHECK(out->version.major == 1 && out->version.minor == 3 && out->flags == 1);
        CHECK(out->dl_tensor.ndim == rank && out->dl_tensor.strides);
        out->deleter(out);
        tn_tensor_release(tensor);
        CHECK(deletions == 1);
    }
}

static void test_replacement_shapes(void) {
    tn_dl_managed_tensor_versioned in = offered();
    in.deleter = NULL;
    in.dl_tensor.shape = (int64_t[]){4, 3};
    in.dl_tensor.strides = (int64_t[]){-5, 1};
    in.dl_tensor.byte_offset = 128;
    tn_tensor *tensor;
    CHECK_OK(tn_tensor_from_dlpack(&in, NULL, &tensor));
    tn_dl_managed_tensor_versioned *out;
    CHECK_OK(tn_tensor_to_dlpack(tensor, 3, (int64_t[]){2, 2, 3}, &out));
    CHECK(memcmp(out->dl_tensor.strides, (int64_t[]){-10, -5, 1}, sizeof(int64_t[3])) == 0);
    out->deleter(out);
    CHECK_STATUS(tn_tensor_to_dlpack(tensor, 1, &(int64_t){12}, &out), TN_SHAPE_MISMATCH, "copy");
    CHECK_STATUS(tn_tensor_to_dlpack(tensor, 0, NULL, &out), TN_SHAPE_MISMATCH, "counts differ");
    CHECK(!out);

    tn_dl_tensor view;
    tn_tensor_desc desc;
    CHECK_OK(tn_tensor_dlpack_view(tensor, &view));
    CHECK_OK(tn_tensor_desc_from_dlpack(&view, &desc));
    CHECK(desc.data == memory + 128 && desc.shape[0] == 4 && desc.strides[0] == -5);
    tn_tensor_release(tensor);
}

static void test_real_device_index(void) {
    tn_tensor *tensor;
    CHECK_OK(
        tn_tensor_create(&(tn_tensor_desc){.device = delayed_device(-1), .dtype = TN_U8}, &tensor));
    tn_dl_managed_tensor_versioned *out;
    CHECK_OK(tn_tensor_to_dlpack(tensor, TN_DLPACK_SAME_SHAPE, NULL, &out));
    CHECK(out->dl_tensor.device.type == DELAYED_DEVICE_TYPE && out->dl_tensor.device.index == 1);
    CHECK_OK(tn_tensor_sync(tensor, true));
    tn_tensor_release(tensor);
    out->deleter(out);
}

static void check_refused(tn_dl_managed_tensor_versioned *in, tn_status status, const char *text) {
    tn_tensor *tensor;
    CHECK_STATUS(tn_tensor_from_dlpack(in, NULL, &tensor), status, text);
    CHECK(deletions == 1 && !tensor);
    *in = offered();
}

static void test_refusals_call_the_deleter(void) {
    tn_dl_managed_tensor_versioned in = offered();
    in.dl_tensor.dtype.code = 5;
    check_refused(&in, TN_UNSUPPORTED, "code 5");
    in.dl_tensor.dtype.lanes = 4;
    check_refused(&in, TN_UNSUPPORTED, "4 lanes");
    in.dl_tensor.dtype = (tn_dl_data_type){0, 0, 1};
    check_refused(&in, TN_UNSUPPORTED, "0 bits");
    in.dl_tensor.ndim = 9;
    check_refused(&in, TN_LIMIT_EXCEEDED, "rank is 9");
    in.dl_tensor.shape = NULL;
    check_refused(&in, TN_INVALID_ARGUMENT, "shape is null");
    in.dl_tensor.data = NULL;
    check_refused(&in, TN_INVALID_ARGUMENT, "null data");
    in.dl_tensor.byte_offset = UINT64_MAX;
    check_refused(&in, TN_LIMIT_EXCEEDED, "offset");
    in.dl_tensor.device.type = 7;
    check_refused(&in, TN_INVALID_ARGUMENT, "device type 7");
    ration_allocations(0);
    check_refused(&in, TN_OUT_OF_MEMORY, "out of memory");
    end_rationing();

    /* Of another major version, only the fields up to the deleter exist. */
    size_t stable = offsetof(tn_dl_managed_tensor_versioned, flags);
    void *future = malloc(stable);
    CHECK(future);
    in.version.major = 2;
    tn_tensor *tensor;
    CHECK_STATUS(tn_tensor_from_dlpack(memcpy(future, &in, stable), NULL, &tensor),
                 TN_VERSION_MISMATCH, "version 2.0");
    CHECK(deletions == 1);
    free(future);
}

int main(void) {
    test_each_type();
    test_read_only_scalars_and_empty_tensors();
    test_replacement_shapes();
    test_real_device_index();
    test_refusals_call_the_deleter();
    return 0;
}
