/* The handle's copies between layouts, and to and from images. */
#include "tensor/relayout.h"

#include "api/handle.h"
#include "base/checked.h"
#include "tensor/indexing.h"

static tn_status check_pair(const tn_handle *handle, const tn_tensor_desc *destination,
                            const tn_tensor_desc *source) {
    if (!handle) {
        return TN_FAIL(TN_INVALID_ARGUMENT, "the handle is null");
    }
    TN_TRY(tn_desc_check(destination));
    TN_TRY(tn_desc_check(source));
    if (destination->dtype != source->dtype) {
        return TN_FAIL(TN_TYPE_MISMATCH, "the source is %s, but the destination %s",
                       tn_desc_format(source).text, tn_desc_format(destination).text);
    }
    if (tn_desc_may_overlap_itself(destination)) {
        return TN_FAIL(TN_INVALID_ARGUMENT, "the destination's strides make it overlap itself");
    }
    return tn_handle_wait(handle, (tn_tensor_desc[]){*destination, *source}, 2);
}

static tn_status copy(const tn_handle *handle, const tn_tensor_desc *destination,
                      const tn_tensor_desc *source) {
    if (tn_is_host(destination->device) && tn_is_host(source->device) &&
        !tn_desc_spans_overlap(destination, source)) {
        tn_relayout(&handle->target.threads, destination, source);
        return TN_OK;
    }
    return tn_copy_and_wait(destination, source);
}

/* `desc` with the shape of `like`, if strides can show it so. */
static bool view_as(const tn_tensor_desc *desc, const tn_tensor_desc *like, tn_tensor_desc *view) {
    *view = *like;
    view->device = desc->device;
    view->stream = desc->stream;
    view->data = desc->data;
    return tn_desc_reshape_view(desc, view);
}

tn_status tn_handle_relayout(tn_handle *handle, const tn_tensor_desc *destination,
                             const tn_tensor_desc *source) {
    TN_TRY(check_pair(handle, destination, source));
    if (tn_desc_count(destination) != tn_desc_count(source)) {
        return TN_FAIL(TN_SHAPE_MISMATCH,
                       "the source %s and the destination %s differ in element count",
                       tn_desc_format(source).text, tn_desc_format(destination).text);
    }
    tn_tensor_desc view;
    if (tn_desc_count(source) == 0) {
        return TN_OK;
    }
    if (view_as(destination, source, &view)) {
        return copy(handle, &view, source);
    }
    if (view_as(source, destination, &view)) {
        return copy(handle, destination, &view);
    }
    tn_tensor *between = NULL;
    TN_TRY(tn_tensor_create(source, &between));
    tn_status status = copy(handle, &between->desc, source);
    if (status == TN_OK && view_as(&between->desc, destination, &view)) {
        status = copy(handle, destination, &view);
    }
    tn_tensor_release(between);
    return status;
}

tn_status tn_handle_image_layout(const tn_handle *handle, const tn_tensor_desc *tensor,
                                 tn_tensor_desc *image) {
    if (!handle || !tensor || !image) {
        return TN_FAIL(TN_INVALID_ARGUMENT, "the handle or a descriptor is null");
    }
    TN_TRY(tn_desc_check_shape(tensor));
    if (tensor->rank != 4 || tensor->shape[1] % 4 != 0) {
        return TN_FAIL(TN_SHAPE_MISMATCH,
                       "%s has no image; expected [N, C, H, W] with C divisible by 4",
                       tn_desc_format(tensor).text);
    }
    // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): the type has been checked
    int64_t alignment = (int64_t)(handle->pitch_alignment / tn_dtype_size(tensor->dtype));
    int64_t pitch = tn_round_up(tensor->shape[1] * tensor->shape[3], tn_max(alignment, 1));
    *image = (tn_tensor_desc){.device = handle->target.device,
                              .dtype = tensor->dtype,
                              .rank = 3,
                              .shape = {tensor->shape[0], tensor->shape[2], pitch}};
    TN_TRY(tn_desc_check_shape(image));
    tn_desc_set_contiguous(image);
    return TN_OK;
}

/* Shows both as [N, H, C / 4, W, 4]. */
static tn_status image_views(const tn_handle *handle, tn_tensor_desc *image,
                             tn_tensor_desc *tensor) {
    tn_tensor_desc expected;
    TN_TRY(tn_handle_image_layout(handle, tensor, &expected));
    if (!tn_desc_same_shape(image, &expected) || !tn_desc_is_contiguous(image)) {
        return TN_FAIL(TN_SHAPE_MISMATCH, "the image is %s; expected a contiguous %s",
                       tn_desc_format(image).text, tn_desc_format(&expected).text);
    }
    const tn_tensor_desc t = *tensor;
    const int64_t shape[] = {t.shape[0], t.shape[2], t.shape[1] / 4, t.shape[3], 4};
    const int64_t group = t.shape[1] > 4 ? 4 * t.strides[1] : 0;
    const int64_t tensor_strides[] = {t.strides[0], t.strides[2], group, t.strides[3],
                                      t.strides[1]};
    const int64_t image_strides[] = {expected.strides[0], expected.strides[1], 4 * shape[3], 4, 1};
    image->rank = tensor->rank = 5;
    for (int axis = 0; axis < 5; axis++) {
        image->shape[axis] = tensor->shape[axis] = shape[axis];
        image->strides[axis] = image_strides[axis];
        tensor->strides[axis] = tensor_strides[axis];
    }
    return TN_OK;
}

tn_status tn_handle_to_image(tn_handle *handle, const tn_tensor_desc *image,
                             const tn_tensor_desc *tensor) {
    TN_TRY(check_pair(handle, image, tensor));
    tn_tensor_desc destination = *image;
    tn_tensor_desc source = *tensor;
    TN_TRY(image_views(handle, &destination, &source));
    TN_TRY(copy(handle, &destination, &source));
    int64_t used = tensor->shape[1] * tensor->shape[3];
    if (tn_desc_count(image) == 0 || used == image->shape[2]) {
        return TN_OK;
    }
    static const uint64_t zero = 0;
    tn_tensor_desc padding = *image;
    tn_desc_narrow(&padding, 2, used, image->shape[2] - used);
    tn_tensor_desc scalar = {.device = TN_HOST, .dtype = image->dtype, .data = (void *)&zero};
    tn_tensor_desc zeros = tn_desc_broadcast(&scalar, &padding);
    return copy(handle, &padding, &zeros);
}

tn_status tn_handle_from_image(tn_handle *handle, const tn_tensor_desc *tensor,
                               const tn_tensor_desc *image) {
    TN_TRY(check_pair(handle, tensor, image));
    tn_tensor_desc destination = *tensor;
    tn_tensor_desc source = *image;
    TN_TRY(image_views(handle, &source, &destination));
    return copy(handle, &destination, &source);
}
