#include "ops/packed_weights.h"

#include "base/checked.h"
#include "device/registry.h"
#include "kernels/integer_weights.h"
#include "kernels/sparse.h"

#include <float.h>
#include <math.h>
#include <stdatomic.h>

size_t tn_reserve_bytes(tn_call *call, size_t bytes) {
    size_t offset = call->workspace_size;
    call->workspace_size += (size_t)tn_round_up(tn_max((int64_t)bytes, 1), TN_ALIGNMENT);
    return offset;
}

typedef struct quantizing {
    const tn_threads *threads;
    const tn_packed_form *form;
    int64_t matrices;
    float *floats; /* the packed matrices, and then the measures of each */
    float *quantized;
    atomic_bool all_fit;
} quantizing;

/* Threads share the matrices, or else the one. */
static void convert_matrix(void *argument, size_t index, size_t thread) {
    (void)thread;
    quantizing *job = argument;
    const int64_t rows = job->form->rows;
    const int64_t columns = job->form->columns;
    const int64_t i = (int64_t)index;
    const tn_float_matrix matrix = {job->floats + i * tn_packed_size(rows, columns), rows, columns,
                                    job->floats + job->form->floats +
                                        i * tn_weight_measures_size(rows, columns)};
    if (job->quantized) {
        tn_quantize_weights(job->threads, &matrix,
                            job->quantized + i * tn_quantized_size(rows, columns));
    } else if (!tn_measure_weights(job->threads, &matrix)) {
        atomic_store(&job->all_fit, false);
    }
}

static void fill_quantized(void *destination, const void *argument) {
    const quantizing *measured = argument;
    quantizing job = {measured->threads, measured->form, measured->matrices,
                      measured->floats,  destination,    true};
    tn_parallel_for(job.threads, (size_t)job.matrices, convert_matrix, &job);
}

/* Gives the weight its quantized form, unless it has the float32 one or must have it. */
static tn_status quantize(const tn_threads *threads, tn_constant *weight, const tn_packing *plain,
                          const tn_packed_form *form, tn_packed_input *packed) {
    int64_t from = tn_packed_size(form->rows, form->columns);
    int64_t to = tn_quantized_size(form->rows, form->columns);
    int64_t matrices = form->floats / from;
    tn_packing quantized = *plain;
    quantized.key[1] = 1;
    packed->weights = tn_constant_find(weight, &quantized);
    packed->quantized = packed->weights != NULL;
    if (packed->quantized || tn_constant_find(weight, plain)) {
        return TN_OK;
    }
    const int64_t measures = matrices * tn_weight_measures_size(form->rows, form->columns);
    float *floats = tn_allocate((size_t)(form->floats + measures) * sizeof(float));
    if (!floats) {
        return TN_OUT_OF_MEMORY;
    }
    plain->fill(floats, plain->argument);
    quantizing job = {threads, form, matrices, floats, NULL, true};
    tn_parallel_for(threads, (size_t)matrices, convert_matrix, &job);
    packed->quantized = atomic_load(&job.all_fit);
    quantized.bytes = (size_t)(matrices * to) * sizeof(float);
    quantized.fill = fill_quantized;
    quantized.argument = &job;
    tn_status status = packed->quantized
                           ? tn_constant_pack(weight, &quantized, (const void **)&packed->weights)
                           : TN_OK;
    tn_free(floats);
    return status;
}

typedef struct finite_job {
    const float *floats;
    atomic_bool are_finite;
} finite_job;

static void check_range(void *argument, int64_t begin, int64_t end, size_t thread) {
    (void)thread;
    finite_job *job = argument;
    const float *floats = job->floats;
    int others = 0;
    for (int64_t i = begin; i < end; i++) {
        others |= !(fabsf(floats[i]) <= FLT_MAX);
    }
    if (others) {
        atomic_store(&job->are_finite, false);
    }
}

typedef struct checked_fill {
    const tn_packed_form *form;
    const tn_call *call;
} checked_fill;

/* The form is followed by a float that is 0 if all of it is finite. */
static void fill_and_check(void *destination, const void *argument) {
    const checked_fill *job = argument;
    float *floats = destination;
    job->form->fill(floats, job->call);
    finite_job check = {floats, true};
    tn_parallel_ranges(job->call->threads, job->form->floats, 1 << 15, check_range, &check);
    floats[job->form->floats] = atomic_load(&check.are_finite) ? 0.0F : 1.0F;
}

tn_status tn_packed_input_prepare(tn_call *call, size_t input, const tn_packed_form *form,
                                  tn_packed_input *packed) {
    *packed = (tn_packed_input){.fill = form->fill, .scratch_offset = SIZE_MAX};
    if (!call->constants[input]) {
        packed->workspace_offset = tn_reserve_floats(call, form->floats);
        return TN_OK;
    }
    /* The weight stays locked while it is filled, so a user's pool, which may run another model's
     * work on a waiting thread, takes no part. */
    tn_call filling = *call;
    filling.threads = call->threads->pool ? NULL : call->threads;
    tn_packing packing = {.format = form->format,
                          .device = TN_HOST,
                          .key = {form->variant},
                          .bytes = (size_t)form->floats * sizeof(float),
                          .fill = form->fill,
                          .argument = &filling};
    if (call->precision == TN_PRECISION_FAST && tn_quantizing_pays(form->rows, form->columns)) {
        tn_budget *budget = tn_set_budget(NULL); /* as for any form of a weight */
        tn_status status =
            quantize(filling.threads, call->constants[input], &packing, form, packed);
        tn_set_budget(budget);
        TN_TRY(status);
    }
    packed->is_finite = packed->quantized;
    if (packed->quantized) {
        return TN_OK;
    }
    const checked_fill checked = {form, &filling};
    const bool checks = tn_sparse_takes_matrix(form->rows, form->columns);
    if (checks) {
        packing.bytes += sizeof(float);
        packing.fill = fill_and_check;
        packing.argument = &checked;
    }
    /* Packing multiplies each weight by a scale, so this leaves none denormal. */
    const uint64_t mode = tn_flush_denormals();
    tn_status status =
        tn_constant_pack(call->constants[input], &packing, (const void **)&packed->weights);
    tn_set_float_mode(mode);
    packed->is_finite = status == TN_OK && checks && packed->weights[form->floats] == 0;
    return status;
}

void tn_packed_input_adapt(tn_call *call, tn_packed_input *packed, tn_product *product) {
    if (packed->quantized) {
        int64_t rows = product->segments * product->depth;
        product->kind = TN_PRODUCT_QUANTIZED;
        for (int axis = 0; axis < product->b_batch.rank; axis++) {
            int64_t *stride = &product->b_batch.strides[axis];
            *stride = *stride / tn_packed_size(rows, product->columns) *
                      tn_quantized_size(rows, product->columns);
        }
    }
    const int64_t scratch = tn_product_scratch_size(call->threads, product);
    packed->scratch_offset = scratch > 0 ? tn_reserve_floats(call, scratch) : SIZE_MAX;
}

void tn_packed_input_bind(const tn_call *call, const tn_packed_input *packed, tn_product *product) {
    product->b = tn_packed_input_get(call, packed);
    if (packed->scratch_offset != SIZE_MAX) {
        product->scratch = tn_workspace_floats(call, packed->scratch_offset);
    }
}

const float *tn_packed_input_get(const tn_call *call, const tn_packed_input *packed) {
    if (packed->weights) {
        return packed->weights;
    }
    float *destination = tn_workspace_floats(call, packed->workspace_offset);
    packed->fill(destination, call);
    return destination;
}
