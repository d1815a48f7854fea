/* Weights as kernels/gemm.cu copies them to shared memory, byte for byte.
 *
 * The order is [tile of the depth][group of 8 columns][plane][column][32 words]. The first plane
 * has the weights rounded to TF32, or pairs of 16-bit ones. `exact` adds one with the corrections
 * of kernels/tensor_core.cuh. */
#include "base/half.h"
#include "cuda/gemm.h"
#include "graph/constant.h"

#include <math.h>

enum {
    WORDS = TN_CUDA_GEMM_WORDS,
    PLANE = 8 * WORDS
};

typedef struct packing_job {
    const tn_call *call;
    const tn_cuda_gemm *gemm;
    const tn_cuda_weight_layout *layout;
    uint32_t *words;
} packing_job;

static int64_t packed_columns(const tn_cuda_gemm *gemm) {
    return tn_round_up(gemm->arguments.columns, TN_CUDA_GEMM_COLUMN_STEP);
}

/* The tensor cores give a thread pairs of columns 8 apart, and take from it positions 4 apart along
 * the depth. These two reorder the weights so that it has four neighbours in memory instead. */
static int64_t column_at(int64_t place) {
    return place / 16 * 16 + place % 8 / 2 * 4 + place / 8 % 2 * 2 + place % 2;
}

static int depth_at(int word) {
    return word / 16 * 16 + word % 4 * 4 + word / 4 % 4;
}

static void store_weight(uint32_t *word, float weight, bool exact) {
    uint32_t bits = tn_f32_to_bits(weight);
    bool ordinary = fabsf(weight) < 3e38F;
    if (ordinary) {
        bits = (bits + 0xFFFU + (bits >> 13 & 1)) & ~0x1FFFU; /* to nearest even */
    } else if (isnan(weight)) {
        bits = tn_f32_to_bits(NAN); /* one whose payload outlasts the loss of 13 bits */
    }
    word[0] = bits;
    if (exact) {
        uint32_t lost = tn_f32_to_bf16(weight - tn_f32_from_bits(bits));
        word[PLANE] = ordinary ? lost << 16 | tn_f32_to_bf16(weight) : 0;
    }
}

static void pack_tile(void *argument, size_t tile, size_t thread) {
    (void)thread;
    const packing_job *job = argument;
    const tn_cuda_gemm *gemm = job->gemm;
    const int64_t *sizes = job->layout->sizes;
    const int64_t *strides = job->layout->strides;
    const void *weights = job->call->constants[1]->desc.data;
    int per_word = gemm->dtype == TN_F32 ? 1 : 2;
    int64_t offsets[WORDS][2];
    for (int i = 0; i < WORDS * per_word; i++) {
        int64_t k = ((int64_t)tile * WORDS + depth_at(i / per_word)) * per_word + i % per_word;
        offsets[i / per_word][i % per_word] = k >= gemm->arguments.depth
                                                  ? -1
                                                  : k % sizes[0] * strides[0] +
                                                        k / sizes[0] % sizes[1] * strides[1] +
                                                        k / sizes[0] / sizes[1] * strides[2];
    }
    int64_t columns = packed_columns(gemm);
    for (int64_t place = 0; place < columns; place++) {
        int64_t column = column_at(place);
        int64_t start = column * job->layout->column_stride;
        int64_t group = ((int64_t)tile * columns + place) / 8;
        uint32_t *row = job->words + group * PLANE * (gemm->exact ? 2 : 1) + place % 8 * WORDS;
        for (int word = 0; word < WORDS; word++) {
            const int64_t *at = offsets[word];
            bool inside = column < gemm->arguments.columns && at[0] >= 0;
            uint32_t *swizzled = &row[word ^ (place % 8 * 4)];
            if (per_word == 1) {
                const float *floats = weights;
                store_weight(swizzled, inside ? floats[start + at[0]] : 0, gemm->exact);
            } else {
                const uint16_t *halves = weights;
                uint32_t second = inside && at[1] >= 0 ? halves[start + at[1]] : 0;
                *swizzled = second << 16 | (inside ? halves[start + at[0]] : 0);
            }
        }
    }
}

static void fill(void *destination, const void *argument) {
    packing_job job = *(const packing_job *)argument;
    job.words = destination;
    tn_parallel_for(job.call->threads, (size_t)tn_cuda_gemm_depth_tiles(job.gemm), pack_tile, &job);
}

tn_status tn_cuda_gemm_pack(const tn_call *call, tn_cuda_gemm *gemm,
                            const tn_cuda_weight_layout *layout) {
    int64_t words =
        packed_columns(gemm) * tn_cuda_gemm_depth_tiles(gemm) * WORDS * (gemm->exact ? 2 : 1);
    tn_packing packing = {.format = "cuda gemm",
                          .device = call->outputs[0].device,
                          .key = {gemm->exact, layout->column_stride, layout->sizes[0],
                                  layout->strides[0], layout->sizes[1], layout->strides[1],
                                  layout->strides[2], gemm->arguments.columns},
                          .bytes = (size_t)words * sizeof(uint32_t),
                          .fill = fill,
                          .argument = &(packing_job){call, gemm, layout, NULL}};
    return tn_constant_pack(call->constants[1], &packing, &gemm->arguments.weights);
}
