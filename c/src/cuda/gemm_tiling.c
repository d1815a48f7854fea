/* Choosing how kernels/gemm.cu cuts a product. */
#include "cuda/gemm.h"

#include <math.h>

enum {
    ROW_BYTES = TN_CUDA_GEMM_DEPTH * sizeof(float),
    UNIT_BYTES = 512, /* one quad of each thread of a warp */
    BARRIER_BYTES = 8
};

const tn_cuda_tiling tn_cuda_tiles[] = {
    {1, 32, 4, 1}, {1, 32, 8, 1}, {1, 64, 2, 1},  {1, 64, 4, 1},  {1, 128, 2, 1}, {1, 128, 4, 1},
    {2, 32, 4, 1}, {2, 64, 3, 1}, {2, 128, 3, 1}, {2, 128, 4, 1}, {2, 256, 4, 1},
};
const size_t tn_cuda_tile_count = sizeof tn_cuda_tiles / sizeof *tn_cuda_tiles;

static int depth_tiles(const tn_cuda_gemm *gemm) {
    return (int)tn_ceil_div(gemm->arguments.depth, TN_CUDA_GEMM_DEPTH);
}

tn_cuda_grid tn_cuda_gemm_grid(tn_cuda_gemm *gemm) {
    tn_cuda_gemm_arguments *arguments = &gemm->arguments;
    const tn_cuda_tiling *tiling = &gemm->tiling;
    int rows = tiling->warpgroups * TN_CUDA_GEMM_ROWS;
    int stages = (int)tn_min(tiling->stages, tn_ceil_div(depth_tiles(gemm), tiling->splits));
    int units = rows * tiling->columns * (int)sizeof(float) / UNIT_BYTES;
    arguments->column_tiles = tn_cuda_divisor_of(tn_ceil_div(arguments->columns, tiling->columns));
    arguments->splits = tn_cuda_divisor_of(tiling->splits);
    arguments->partials_offset =
        stages * (rows + tiling->columns * (gemm->exact ? 2 : 1)) * ROW_BYTES;
    arguments->barriers_offset =
        arguments->partials_offset +
        (tiling->splits > 1 ? (int)tn_round_up(units, tiling->splits) * UNIT_BYTES : 0);
    return (tn_cuda_grid){.blocks = tn_ceil_div(arguments->rows, rows) *
                                    arguments->column_tiles.value * tiling->splits,
                          .threads = 2 * rows,
                          .shared_bytes =
                              arguments->barriers_offset + 2 * tiling->stages * BARRIER_BYTES,
                          .cluster = tiling->splits};
}

bool tn_cuda_gemm_fits(const tn_cuda_device *device, tn_cuda_gemm *gemm) {
    /* `exact` keeps two sets of sums, for which the widest tile leaves no registers. */
    return gemm->tiling.splits <= depth_tiles(gemm) &&
           !(gemm->exact && gemm->tiling.columns > 128) &&
           tn_cuda_gemm_grid(gemm).shared_bytes <= device->shared_bytes;
}

static double estimate(const tn_cuda_device *device, tn_cuda_gemm *gemm) {
    const tn_cuda_tiling *tiling = &gemm->tiling;
    double waves = (double)tn_ceil_div(tn_cuda_gemm_grid(gemm).blocks, device->multiprocessors);
    double steps = (double)tn_ceil_div(depth_tiles(gemm), tiling->splits);
    double step = 200 + tiling->warpgroups * (100 + tiling->columns * (gemm->exact ? 4 : 2));
    return waves * (steps * step + 500 + 8 * tiling->columns * tiling->warpgroups +
                    (tiling->splits > 1 ? 1000 : 0));
}

void tn_cuda_gemm_choose_tiling(const tn_cuda_device *device, tn_cuda_gemm *gemm) {
    tn_cuda_tiling best = tn_cuda_tiles[0];
    double shortest = INFINITY;
    for (size_t i = 0; i < tn_cuda_tile_count; i++) {
        gemm->tiling = tn_cuda_tiles[i];
        for (; gemm->tiling.splits <= TN_CUDA_GEMM_SPLITS; gemm->tiling.splits++) {
            double time = tn_cuda_gemm_fits(device, gemm) && gemm->tiling.stages > 2
                              ? estimate(device, gemm)
                              : INFINITY;
            if (time < shortest) {
                shortest = time;
                best = gemm->tiling;
            }
        }
    }
    gemm->tiling = best;
}
