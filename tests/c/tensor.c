/* The versioned tensor, and who frees what. */
#include "support/allocation.h"
#include "support/ownership.h"

#include <string.h>

static float numbers[6] = {0, 1, 2, 3, 4, 5};

static tn_tensor_desc matrix(int64_t rows, int64_t columns, const float *data) {
    tn_tensor_desc desc;
    CHECK_OK(tn_tensor_desc_init(&desc, TN_F32, 2, (int64_t[]){rows, columns}, data));
    return desc;
}

static tn_tensor *wrap_numbers(bool read_only, atomic_int *calls) {
    tn_tensor_desc desc = matrix(2, 3, numbers);
    tn_tensor *tensor;
    CHECK_OK(tn_tensor_wrap(&desc, read_only, counting_callback(calls), &tensor));
    return tensor;
}

static bool holds(const tn_tensor *tensor, const float *expected) {
    return memcmp(tensor->desc.data, expected, tensor->byte_size) == 0;
}

static void test_callback_runs_once(void) {
    atomic_int calls = 0;
    tn_callback_once callback = counting_callback(&calls);
    tn_callback_consume(&callback);
    tn_callback_consume(&callback);
    CHECK(calls == 1 && !callback.function && !callback.user);
}

static void release_tensor(void *tensor) {
    tn_tensor_release(tensor);
}

static void release_export(void *export) {
    tn_dl_managed_tensor_versioned *managed = export;
    managed->deleter(managed);
}

static void test_every_drop_order(void) {
    enum {
        HOLDERS = 5,
        ORDERS = 120
    };
    for (int order = 0; order < ORDERS; order++) {
        atomic_int calls = 0;
        tn_tensor *tensor = wrap_numbers(false, &calls);
        tn_callback_once holders[HOLDERS] = {{release_tensor, tensor}, {release_tensor, tensor}};
        tensor->functions->retain(tensor);
        void *data;
        CHECK_OK(tensor->functions->share(tensor, &data, &holders[2]));
        CHECK(data == numbers);
        tn_dl_managed_tensor_versioned *managed;
        CHECK_OK(tn_tensor_to_dlpack(tensor, TN_DLPACK_SAME_SHAPE, NULL, &managed));
        tn_tensor *imported;
        CHECK_OK(tn_tensor_from_dlpack(managed, NULL, &imported));
        holders[3] = (tn_callback_once){release_tensor, imported};
        CHECK_OK(tn_tensor_to_dlpack(imported, TN_DLPACK_SAME_SHAPE, NULL, &managed));
        holders[4] = (tn_callback_once){release_export, managed};

        for (int left = HOLDERS, digits = order; left > 0; digits /= left--) {
            CHECK(calls == 0);
            tn_callback_consume(&holders[digits % left]);
            holders[digits % left] = holders[left - 1];
        }
        CHECK(calls == 1);
    }
}

static void test_long_chain_of_deleters(void) {
    atomic_int calls = 0;
    tn_tensor *tensor = wrap_numbers(false, &calls);
    for (int link = 0; link < 2000; link++) {
        tn_tensor *inner = tensor;
        CHECK_OK(tn_tensor_wrap(&inner->desc, false, (tn_callback_once){release_tensor, inner},
                                &tensor));
    }
    tn_report_error(TN_OK, "earlier");
    tn_tensor_release(tensor);
    CHECK(calls == 1 && strcmp(tn_last_error(), "earlier") == 0);
}

static void test_shares_keep_old_storage(void) {
    /* Small storage lies in the tensor's own allocation, and large storage does not. */
    for (int64_t columns = 3; columns <= 3000000; columns *= 1000) {
        tn_tensor_desc like = matrix(2, columns, NULL);
        tn_tensor *tensor;
        CHECK_OK(tn_tensor_create(&like, &tensor));
        CHECK((uintptr_t)tensor->desc.data % 64 == 0 && tensor->byte_size == (size_t)columns * 8);
        ((float *)tensor->desc.data)[2 * columns - 1] = 9;
        void *data;
        tn_callback_once share;
        CHECK_OK(tn_tensor_share(tensor, &data, &share));
        CHECK_OK(tensor->functions->resize(tensor, 3, (int64_t[]){4, 1, 5}));
        CHECK(tensor->desc.data != data && tensor->byte_size == 80 && tensor->desc.rank == 3);
        CHECK(tensor->desc.strides[0] == 5 && tensor->desc.shape[2] == 5);
        memset(tensor->desc.data, 0, 80);
        tn_tensor_release(tensor);
        CHECK(((float *)data)[2 * columns - 1] == 9);
        tn_callback_consume(&share);
    }
}

static void test_adopting_ends_the_old_storage(void) {
    atomic_int first = 0;
    atomic_int second = 0;
    tn_tensor *tensor = wrap_numbers(false, &first);
    tn_tensor_desc tail = matrix(1, 2, numbers + 4);
    CHECK_OK(tensor->functions->adopt(tensor, &tail, true, counting_callback(&second)));
    CHECK(first == 1 && second == 0);
    CHECK(tensor->desc.data == numbers + 4 && tensor->byte_size == 8 && tensor->read_only);
    CHECK(strcmp(tensor->functions->type_name(tensor), "f32") == 0);
    tensor->functions->release(tensor);
    CHECK(first == 1 && second == 1);
}

static void test_failures_consume_the_deleter(void) {
    atomic_int kept = 0;
    atomic_int calls = 0;
    tn_tensor *frozen = wrap_numbers(true, &kept);
    tn_tensor *tensor = wrap_numbers(false, &kept);
    tn_tensor *none = tensor;
    tn_tensor_desc good = matrix(2, 3, numbers);
    tn_tensor_desc no_data = matrix(2, 3, NULL);
    tn_tensor_desc no_device = good;
    no_device.device.type = 99;
    tn_callback_once deleter = counting_callback(&calls);

    CHECK_STATUS(tn_tensor_wrap(NULL, false, deleter, &none), TN_INVALID_ARGUMENT, "null");
    CHECK_STATUS(tn_tensor_wrap(&good, false, deleter, NULL), TN_INVALID_ARGUMENT, "null");
    CHECK_STATUS(tn_tensor_wrap(&no_data, false, deleter, &none), TN_INVALID_ARGUMENT, "null data");
    CHECK_STATUS(tn_tensor_wrap(&no_device, false, deleter, &none), TN_INVALID_ARGUMENT, "type 99");
    CHECK_STATUS(tn_tensor_adopt(NULL, &good, false, deleter), TN_INVALID_ARGUMENT, "null");
    CHECK_STATUS(tn_tensor_adopt(frozen, &good, false, deleter), TN_READ_ONLY, "f32[2, 3]");
    CHECK_STATUS(tn_tensor_adopt(tensor, &no_data, false, deleter), TN_INVALID_ARGUMENT,
                 "null data");
    CHECK_STATUS(tn_tensor_adopt(tensor, &no_device, false, deleter), TN_INVALID_ARGUMENT,
                 "type 99");
    tn_tensor future = *tensor;
    future.abi_version_end++;
    CHECK_STATUS(tn_tensor_adopt(&future, &good, false, deleter), TN_VERSION_MISMATCH, "ABI");
    ration_allocations(0);
    CHECK_STATUS(tn_tensor_wrap(&good, false, deleter, &none), TN_OUT_OF_MEMORY, "out of memory");
    CHECK_STATUS(tn_tensor_adopt(tensor, &good, false, deleter), TN_OUT_OF_MEMORY, "out of memory");
    CHECK_STATUS(tn_tensor_resize(tensor, 0, NULL), TN_OUT_OF_MEMORY, "out of memory");
    end_rationing();
    CHECK(calls == 11 && !none);

    CHECK_STATUS(tn_tensor_resize(frozen, 0, NULL), TN_READ_ONLY, "resize");
    CHECK_STATUS(tn_tensor_copy_from(frozen, &good), TN_READ_ONLY, "write");
    CHECK_STATUS(tn_tensor_resize(tensor, 1, &(int64_t){-3}), TN_INVALID_ARGUMENT, "negative");
    CHECK(kept == 0 && tensor->desc.data == numbers && tensor->desc.shape[0] == 2);
    tn_tensor_release(frozen);
    tn_tensor_release(tensor);
    CHECK(kept == 2 && strstr(tn_last_error(), "negative"));
}

static void test_copies(void) {
    tn_tensor_desc source = matrix(2, 3, numbers);
    tn_tensor *tensor;
    CHECK_OK(tn_tensor_create(&(tn_tensor_desc){.dtype = TN_F32}, &tensor));
    CHECK_OK(tensor->functions->copy_from(tensor, &source));
    CHECK(tensor->desc.rank == 2 && tensor->byte_size == 24 && holds(tensor, numbers));

    /* From the tensor's own memory: in place, and then into new storage. */
    void *data = tensor->desc.data;
    source = matrix(2, 3, (float *)data + 5);
    source.strides[0] = -3;
    source.strides[1] = -1;
    CHECK_OK(tn_tensor_copy_from(tensor, &source));
    CHECK(tensor->desc.data == data && holds(tensor, (float[]){5, 4, 3, 2, 1, 0}));
    source = matrix(3, 2, data);
    source.strides[0] = 1;
    source.strides[1] = 3;
    CHECK_OK(tn_tensor_copy_from(tensor, &source));
    CHECK(holds(tensor, (float[]){5, 2, 4, 1, 3, 0}));

    float out[6] = {0};
    tn_tensor_desc destination = matrix(2, 3, out);
    CHECK_STATUS(tn_tensor_copy_to(tensor, &destination), TN_SHAPE_MISMATCH,
                 "f32[3, 2] to f32[2, 3]");
    destination = matrix(3, 2, out);
    destination.dtype = TN_I32;
    CHECK_STATUS(tn_tensor_copy_to(tensor, &destination), TN_TYPE_MISMATCH, "types differ");
    CHECK_STATUS(tn_tensor_copy_from(tensor, &destination), TN_TYPE_MISMATCH, "types differ");
    destination.dtype = TN_F32;
    destination.strides[0] = 1;
    CHECK_STATUS(tn_tensor_copy_to(tensor, &destination), TN_INVALID_ARGUMENT, "overlap");
    destination.strides[0] = 2;
    CHECK_OK(tensor->functions->copy_to(tensor, &destination));
    CHECK_OK(tensor->functions->sync(tensor, true));
    CHECK(holds(tensor, out));
    tn_tensor_release(tensor);
}

static void test_checked_cast(void) {
    ration_allocations(1);
    tn_tensor *tensor;
    CHECK_OK(
        tn_tensor_create(&(tn_tensor_desc){.dtype = TN_F32, .rank = 1, .shape = {64}}, &tensor));
    end_rationing();
    CHECK(tn_tensor_cast(tensor) == tensor && tn_tensor_cast_integer((uintptr_t)tensor) == tensor);
    CHECK(tensor->functions->size == sizeof(tn_tensor_functions));
    CHECK(!tn_tensor_cast(NULL) && tn_abi_version() == tensor->abi_version);
    tn_tensor other = *tensor;
    other.abi_version_end = 0;
    CHECK(!tn_tensor_cast(&other));
    other = *tensor;
    other.abi_version = 0;
    CHECK(!tn_tensor_cast(&other));
    tn_tensor_release(tensor);
}

int main(void) {
    test_callback_runs_once();
    test_every_drop_order();
    test_long_chain_of_deleters();
    test_shares_keep_old_storage();
    test_adopting_ends_the_old_storage();
    test_failures_consume_the_deleter();
    test_copies();
    test_checked_cast();
    return 0;
}
