/* One thread's place in the team that takes a line. */
#pragma once

#include "cuda/kernels/functions.cuh"

struct teammate {
    int member;
    i64 split;
    i64 line;

    teammate(const tn_cuda_lines_arguments &arguments) {
        const int team = arguments.team;
        const int stride = arguments.team_stride;
        member = threadIdx.x / stride % team;
        line = blockIdx.x;
        split = divide(line, arguments.splits);
        line = line * (TN_CUDA_BLOCK / team) +
               (stride == 1 ? threadIdx.x / team : threadIdx.x % stride);
    }
};
