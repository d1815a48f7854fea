/* What the host passes to each kernel. Both C and NVRTC read this file, and NVRTC has no standard
 * headers. Sizes and strides count elements. */
#ifndef TN_CUDA_KERNELS_ARGUMENTS_H
#define TN_CUDA_KERNELS_ARGUMENTS_H

#include "kernels/activation.h"

enum {
    TN_CUDA_BLOCK = 256, /* threads, unless a kernel says otherwise */
    TN_CUDA_AXES = 9,    /* a tensor's, and one for the bytes of an unaligned element */
    TN_CUDA_MAP_INPUTS = 12
};

/* A positive number, with what turns a division by it into a multiplication. */
typedef struct tn_cuda_divisor {
    long long value;
    unsigned multiplier;
    unsigned shift;
} tn_cuda_divisor;

/* Positions to count through, innermost axis first. */
typedef struct tn_cuda_axes {
    long long count;
    int rank;
    tn_cuda_divisor sizes[TN_CUDA_AXES];
} tn_cuda_axes;

/* A tensor, with one stride for each of some tn_cuda_axes. */
typedef struct tn_cuda_operand {
    void *data;
    long long strides[TN_CUDA_AXES];
} tn_cuda_operand;

typedef struct tn_cuda_map_arguments {
    tn_cuda_axes axes;
    tn_cuda_operand operands[1 + TN_CUDA_MAP_INPUTS]; /* the output comes first */
} tn_cuda_map_arguments;

/* The first two axes count tiles: along the destination's rows, and along the source's. */
typedef struct tn_cuda_transpose_arguments {
    tn_cuda_axes tiles;
    tn_cuda_operand operands[2]; /* the destination and the source */
    long long width;
    long long height;
} tn_cuda_transpose_arguments;

/* An index that was outside its axis. Both are written at once. */
typedef struct __attribute__((aligned(16))) tn_cuda_fault {
    long long size; /* negative while there has been none */
    long long index;
} tn_cuda_fault;

/* Of several updates for one place, the last must win. So a scatter takes three launches. */
typedef enum tn_cuda_indexing {
    TN_CUDA_GATHER,
    TN_CUDA_CLEAR_CLAIMS,
    TN_CUDA_CLAIM,
    TN_CUDA_SCATTER
} tn_cuda_indexing;

typedef struct tn_cuda_gather_arguments {
    tn_cuda_axes axes;
    tn_cuda_operand operands[3]; /* the output or the updates, the data, and the indices */
    int components;              /* of one index */
    long long component_stride;
    long long sizes[TN_CUDA_AXES]; /* of the data's axis that each component runs along */
    long long strides[TN_CUDA_AXES];
    tn_cuda_fault *fault;
    tn_cuda_indexing action;
    unsigned *claims; /* for each element of the data, the last update that names it */
} tn_cuda_gather_arguments;

/* The axes are the output's. */
typedef struct tn_cuda_pad_arguments {
    tn_cuda_axes axes;
    tn_cuda_operand operands[2];   /* the output and the input */
    long long sizes[TN_CUDA_AXES]; /* of the input */
    long long before[TN_CUDA_AXES];
    const void *value; /* if null, the low bytes of `bits` */
    unsigned long long bits;
} tn_cuda_pad_arguments;

typedef struct tn_cuda_triangle_arguments {
    tn_cuda_axes axes; /* column, row, matrix */
    const void *x;
    void *y;
    long long diagonal;
    int upper;
} tn_cuda_triangle_arguments;

/* For kernels in which a team of threads takes each line of a tensor. */
typedef struct tn_cuda_lines_arguments {
    tn_cuda_axes lines;
    tn_cuda_operand operands[2]; /* the output and the input */
    tn_cuda_axes elements;       /* of one line */
    tn_cuda_operand along;       /* the input again */
    int team;                    /* the threads that share one line: a power of two */
    int team_stride;             /* between their numbers */
    tn_cuda_divisor splits;      /* the teams that share one line, each in a block of its own */
    void *partials;              /* their results: [line][split] */
    int joins;                   /* how many of those there are to join, or 0 */
} tn_cuda_lines_arguments;

enum {
    TN_CUDA_MOST_TOP = 4096
};

typedef struct tn_cuda_top_arguments {
    tn_cuda_axes lines;
    tn_cuda_operand operands[2]; /* the values, and the input */
    long long *indices;          /* with the strides of the values */
    long long steps[2];          /* of those two, along a line */
    int length;
    int count;
    int largest;
} tn_cuda_top_arguments;

typedef struct tn_cuda_rows_arguments {
    const void *x;
    const void *scale;
    const void *bias;
    void *y;
    long long rows;
    int length;
    float epsilon;
} tn_cuda_rows_arguments;

enum {
    TN_CUDA_RESIZED_AXES = 3
};

typedef struct __attribute__((aligned(16))) tn_cuda_tap {
    long long offset; /* in the input; negative after the last tap of a position */
    float weight;
} tn_cuda_tap;

typedef struct tn_cuda_resize_arguments {
    tn_cuda_axes axes;
    /* The output, the input along the axes that are kept, and the taps of each of the others. */
    tn_cuda_operand operands[2 + TN_CUDA_RESIZED_AXES];
    int most_taps[TN_CUDA_RESIZED_AXES];
} tn_cuda_resize_arguments;

typedef struct tn_cuda_sample_arguments {
    tn_cuda_axes axes;
    tn_cuda_operand operands[3]; /* the output, the input along its first two axes, and the grid */
    /* Of the input's other axes, in the order of a grid's entries. */
    long long sizes[TN_CUDA_RESIZED_AXES];
    long long strides[TN_CUDA_RESIZED_AXES];
    long long entry_stride;
} tn_cuda_sample_arguments;

/* Depth, height and width, as in tn_window. */
typedef struct tn_cuda_window {
    int input[3];
    int output[3];
    int kernel[3];
    int strides[3];
    int dilations[3];
    int pads_begin[3];
    int pads_end[3];
} tn_cuda_window;

/* For pooling and for depthwise convolution. The result is channels-last. */
typedef struct tn_cuda_window_arguments {
    tn_cuda_axes axes; /* one position per thread: channel, width, height, depth, batch */
    tn_cuda_window window;
    const void *x;
    long long x_strides[5]; /* batch, channel, depth, height, width */
    const void *w;
    const void *bias;
    const void *residual;
    void *y;
    int channels; /* of the result */
    tn_activation activation;
} tn_cuda_window_arguments;

/* What one window of a pooling gives back: to each of its elements, or to the winner's offset. */
typedef struct __attribute__((aligned(8))) tn_cuda_share {
    float value;
    int winner;
} tn_cuda_share;

typedef struct tn_cuda_pool_backward_arguments {
    tn_cuda_window_arguments forward;
    tn_cuda_axes elements; /* of x: channel, width, height, depth, batch */
    const void *dy;
    tn_cuda_share *shares;
    void *dx;
} tn_cuda_pool_backward_arguments;

enum {
    TN_CUDA_CONV_TILE = 64, /* the rows and the columns of a block of tiles.cu */
    TN_CUDA_CONV_STEP = 16  /* the depth that it takes at once */
};

typedef enum tn_cuda_conv_form {
    TN_CUDA_FORWARD,
    TN_CUDA_DATA_GRADIENT,
    TN_CUDA_FILTER_GRADIENT
} tn_cuda_conv_form;

/* A convolution or a gradient as one matrix product for each group and piece. A piece is the pixels
 * that share a filter. A tap is a position in the window with a channel of `gathered`, and a column
 * is a channel of `image`.
 *
 *     form              rows     depth    gathered   image
 *     forward           pixels   taps     x          y, the result
 *     data gradient     pixels   taps     y          x, the result
 *     filter gradient   taps     pixels   x          y */
typedef struct tn_cuda_conv_arguments {
    tn_cuda_axes places; /* one per thread or block: column, group, row, piece, split */
    tn_cuda_axes pieces; /* column of tiles, row of tiles, sample */
    tn_cuda_axes pixels; /* of `image` in one piece: width, height, depth, sample */
    tn_cuda_axes taps;   /* channel, width, height, depth */
    tn_cuda_window window;
    tn_cuda_divisor strides[3];
    tn_cuda_divisor tile_height; /* of y */
    tn_cuda_divisor tile_width;
    int groups;
    int rows;
    int columns;
    int depth;
    int splits; /* of the depth */
    int split_depth;
    void *partials;
    /* With the strides of batch, channel, depth, height and width. The last two may be null. */
    tn_cuda_operand gathered;
    tn_cuda_operand image;
    tn_cuda_operand bias;
    tn_cuda_operand residual;
    /* Those of a tap's channel, column, depth, height, width, group, sample, row of tiles and
     * column of tiles. */
    tn_cuda_operand filter;
    tn_activation activation;
    float x_scale;
    float w_scale;
    float z_scale;
    float y_scale;
} tn_cuda_conv_arguments;

enum {
    TN_CUDA_GEMM_WORDS = 32,      /* of 32 bits, in a row of one stage */
    TN_CUDA_GEMM_SPLITS = 8,      /* the most blocks in a cluster */
    TN_CUDA_GEMM_ROWS = 64,       /* of one warpgroup */
    TN_CUDA_GEMM_COLUMN_STEP = 16 /* packed weights have a multiple of this many columns */
};

/* How a position along the product's depth names an element of a window. */
typedef enum tn_cuda_depth_order {
    TN_CUDA_NO_WINDOW,
    TN_CUDA_CHANNELS_INNERMOST,
    TN_CUDA_CHANNELS_OUTERMOST
} tn_cuda_depth_order;

typedef struct tn_cuda_gemm_arguments {
    const void *x;
    const void *weights;
    const void *bias;
    const void *residual;
    void *y;
    int rows;
    int columns;
    int depth;
    int x_strides[4]; /* batch, channel, height, width */
    tn_cuda_window window;
    tn_cuda_divisor output_width;
    tn_cuda_divisor output_height;
    tn_cuda_divisor inner; /* the two innermost sizes of the depth order */
    tn_cuda_divisor middle;
    tn_cuda_divisor column_tiles;
    tn_cuda_divisor splits;
    int partials_offset; /* in shared memory, in bytes */
    int barriers_offset;
    tn_activation activation;
} tn_cuda_gemm_arguments;

/* A [batch, head, row, column] tensor. */
typedef struct tn_cuda_heads {
    void *data;
    long long strides[4];
} tn_cuda_heads;

typedef struct tn_cuda_attention_arguments {
    tn_cuda_axes blocks; /* along the queries, the heads and the batch */
    tn_cuda_heads q;
    tn_cuda_heads keys;
    tn_cuda_heads v;
    tn_cuda_heads mask;
    tn_cuda_heads y;
    tn_cuda_divisor mask_heads; /* the mask may split all the heads into another batch */
    int query_count;
    int key_count;
    float scale;
    int nan_to_zero;
} tn_cuda_attention_arguments;

#endif
