/* Choosing how kernels/gemm.cu cuts a product. */
#include "cuda/gemm.h"

#include <math.h>

enum {
    ROW_BYTES = TN_CUDA_GEMM_WORDS * sizeof(uint32_t),
    UNIT_BYTES = 512, /* one quad of each thread of a warp */
    BARRIER_BYTES = 8,
    RESERVED_BYTES = 1024 /* of shared memory, for each block */
};

const tn_cuda_tiling tn_cuda_tiles[] = {
    {1, 32, 4, 1}, {1, 64, 4, 1},  {1, 128, 2, 1}, {1, 128, 4, 1},
    {2, 64, 3, 1}, {2, 128, 3, 1}, {2, 256, 4, 1},
};
const size_t tn_cuda_tile_count = sizeof tn_cuda_tiles / sizeof *tn_cuda_tiles;

tn_cuda_grid tn_cuda_gemm_grid(tn_cuda_gemm *gemm) {
    tn_cuda_gemm_arguments *arguments = &gemm->arguments;
    const tn_cuda_tiling *tiling = &gemm->tiling;
    int rows = tiling->warpgroups * TN_CUDA_GEMM_ROWS;
    int stages =
        (int)tn_min(tiling->stages, tn_ceil_div(tn_cuda_gemm_depth_tiles(gemm), tiling->splits));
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
                              arguments->barriers_offset + (2 * tiling->stages + 1) * BARRIER_BYTES,
                          .cluster = tiling->splits};
}

int tn_cuda_gemm_resident(const tn_cuda_gemm *gemm) {
    int warpgroups = gemm->tiling.columns == 256 ? 2 : 3;
    if (gemm->exact) {
        warpgroups = gemm->tiling.columns == 32 ? 3 : 2;
    } else if (gemm->tiling.columns <= 64) {
        warpgroups = 6 - gemm->tiling.columns / 32 - gemm->has_residual;
    }
    return warpgroups / gemm->tiling.warpgroups;
}

bool tn_cuda_gemm_fits(const tn_cuda_device *device, tn_cuda_gemm *gemm) {
    /* `exact` keeps two sets of sums, for which the widest tile leaves no registers. */
    return gemm->tiling.splits <= tn_cuda_gemm_depth_tiles(gemm) &&
           !(gemm->exact && gemm->tiling.columns > 128) &&
           tn_cuda_gemm_grid(gemm).shared_bytes <= device->shared_bytes;
}

/* The multiprocessors that clusters can fill. A cluster lies within one group of them, and the
 * groups, of 16 or 18, have 17.5 on average. */
static double usable_multiprocessors(const tn_cuda_device *device, int splits, int resident) {
    int blocks_per_group = 16 * resident / splits * splits;
    return device->multiprocessors * (splits > 2 ? blocks_per_group / (17.5 * resident) : 1);
}

/* In microseconds, less what no tiling changes. The factors were fitted to timings, on an H100, of
 * the layers of the benchmark's models at three batch sizes. */
static double estimate(const tn_cuda_device *device, tn_cuda_gemm *gemm) {
    const tn_cuda_tiling *tiling = &gemm->tiling;
    tn_cuda_grid grid = tn_cuda_gemm_grid(gemm);
    int resident =
        (int)tn_min(tn_cuda_gemm_resident(gemm),
                    (device->shared_bytes + RESERVED_BYTES) / (grid.shared_bytes + RESERVED_BYTES));
    double busiest =
        ceil((double)grid.blocks / usable_multiprocessors(device, tiling->splits, resident));
    double steps = (double)tn_ceil_div(tn_cuda_gemm_depth_tiles(gemm), tiling->splits);
    double planes = gemm->exact ? 2 : 1;
    double area = tiling->warpgroups * tiling->columns / 128.0;
    double traffic =
        steps * (tiling->warpgroups * TN_CUDA_GEMM_ROWS + tiling->columns * planes) / 128;
    double refills = fmax(steps - tiling->stages, 0) / (tiling->stages - 1);

    /* Blocks that are resident together hide each other's latency, but share the bandwidth. */
    double latency = 0.49 + steps * (0.167 + 0.02 * area * planes) + 0.354 * refills + 0.337 * area;
    double bandwidth = 0.033 * traffic + (tiling->splits > 1 ? 1.47 * area : 0);
    double cache = 0.038 * traffic * (double)grid.blocks / device->multiprocessors;
    double late_start = 2 * busiest > resident ? 0.087 : 0; /* of the next kernel */
    return ceil(busiest / resident) * latency + busiest * bandwidth + cache + late_start;
}

void tn_cuda_gemm_choose_tiling(const tn_cuda_device *device, tn_cuda_gemm *gemm) {
    static const int splits[] = {1, 2, 3, 4, 6, TN_CUDA_GEMM_SPLITS};
    tn_cuda_tiling best = tn_cuda_tiles[0];
    double shortest = INFINITY;
    for (size_t tile = 0; tile < tn_cuda_tile_count; tile++) {
        gemm->tiling = tn_cuda_tiles[tile];
        for (size_t i = 0; i < sizeof splits / sizeof *splits; i++) {
            gemm->tiling.splits = splits[i];
            double time = tn_cuda_gemm_fits(device, gemm) ? estimate(device, gemm) : INFINITY;
            if (time < shortest) {
                shortest = time;
                best = gemm->tiling;
            }
        }
    }
    gemm->tiling = best;
}
