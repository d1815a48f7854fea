/* Any convolution or gradient of one, with one sum to a thread.
 *
 * The macros of conv.cuh.   COMBINE: whether it only adds up what the splits have left. */
#include "cuda/kernels/conv.cuh"

/* The rows of the gradient of x are in no one tile: each pixel of y that they read has its own. */
inline i64 right_offset(const conv_product &product, const point &step, point source, int column) {
    if (!of_data || !TILED) {
        return product.right_offset(step, column);
    }
    divide(source.at[1], product.arguments.tile_height);
    divide(source.at[2], product.arguments.tile_width);
    return product.filter_offset(step, column, source.at);
}

inline SUM add_products(const conv_product &product, const point &row, int column) {
    const tn_cuda_conv_arguments &arguments = product.arguments;
    const int channels = int(arguments.taps.sizes[0].value);
    SUM sum = 0;
    for (int k = product.begin; k < product.end;) {
        const point step = product.step(k);
        const int run = of_filter ? 1 : min(channels - step.outer, product.end - k);
        point source;
        if (product.gather(row, step, source)) {
            const i64 left = product.gathered_offset(row, step, source);
            const i64 right = right_offset(product, step, source, column);
            for (int i = 0; i < run; i++) {
                sum += read(arguments.gathered, left + i * arguments.gathered.strides[1]) *
                       read(product.right(), right + i * arguments.filter.strides[0]);
            }
        }
        k += run;
    }
    return sum;
}

KERNEL(TN_CUDA_BLOCK, 4, tn_cuda_conv_arguments) {
    const int index = int(global_thread());
    const conv_place place(arguments.places, index);
    const conv_product product(arguments, place.group, place.piece, place.split);
    await_inputs(arguments);
    if (index >= arguments.places.count) {
        return;
    }
    if (COMBINE) {
        SUM sum = 0;
        for (int split = 0; split < arguments.splits; split++) {
            sum += product.partial(split, place.row, place.column);
        }
        product.finish(place.row, place.column, sum);
    } else {
        product.deliver(place.row, place.column,
                        add_products(product, product.row(place.row), place.column));
    }
}
