/* Any convolution or gradient of one as a batch of matrix products. See tn_cuda_conv_arguments.
 *
 * TYPE.   SUM: the type in which products are added.   ACTIVATION.
 * FORM: a tn_cuda_conv_form.   TILED: whether the filter differs between tiles of y. */
#pragma once

#include "cuda/kernels/common.cuh"

constexpr bool of_data = FORM == TN_CUDA_DATA_GRADIENT;
constexpr bool of_filter = FORM == TN_CUDA_FILTER_GRADIENT;

/* A pixel, of which `outer` is the sample, or a tap, of which it is the channel. */
struct point {
    int outer;
    int at[3];
};

inline SUM read(const tn_cuda_operand &operand, i64 offset) {
    return SUM(load<TYPE, 1>(operand.data, offset)[0]);
}

template <typename T> struct epilogue {
    static wide<T> apply(const tn_cuda_conv_arguments &arguments, SUM sum, i64 bias, i64 z) {
        sum += arguments.bias.data ? read(arguments.bias, bias) : 0;
        sum += arguments.residual.data ? read(arguments.residual, z) : 0;
        return activate<ACTIVATION>(sum, arguments.activation.alpha, arguments.activation.beta);
    }
};

template <> struct epilogue<i8> {
    static i8 apply(const tn_cuda_conv_arguments &arguments, i64 sum, i64 bias, i64 z) {
        sum += arguments.bias.data ? load<i32, 1>(arguments.bias.data, bias)[0] : 0;
        f32 v = f32(sum) * arguments.x_scale * arguments.w_scale;
        v += arguments.residual.data ? read(arguments.residual, z) * arguments.z_scale : 0;
        v = activate<ACTIVATION>(v, arguments.activation.alpha, arguments.activation.beta);
        return i8(min(max(__float2int_rn(v / arguments.y_scale), -128), 127));
    }
};

/* One product of the batch, over one share of the depth. */
struct conv_product {
    const tn_cuda_conv_arguments &arguments;
    int group;
    int piece;
    int split;
    int sample;
    int tile[3];
    int begin;
    int end;

    conv_product(const tn_cuda_conv_arguments &arguments, int group, int piece, int split)
        : arguments(arguments), group(group), piece(piece), split(split) {
        sample = piece;
        tile[0] = 0;
        tile[2] = divide(sample, arguments.pieces.sizes[0]);
        tile[1] = divide(sample, arguments.pieces.sizes[1]);
        begin = split * arguments.split_depth;
        end = begin + min(arguments.depth - begin, arguments.split_depth);
    }

    point pixel(int index) const {
        point found;
#pragma unroll
        for (int axis = 2; axis >= 0; axis--) {
            const tn_cuda_divisor &size = arguments.pixels.sizes[2 - axis];
            found.at[axis] = tile[axis] * int(size.value) + divide(index, size);
        }
        found.outer = sample + index;
        return found;
    }

    point tap(int index) const {
        point found;
        found.outer = divide(index, arguments.taps.sizes[0]);
        found.at[2] = divide(index, arguments.taps.sizes[1]);
        found.at[1] = divide(index, arguments.taps.sizes[2]);
        found.at[0] = index;
        return found;
    }

    point row(int index) const {
        return of_filter ? tap(index) : pixel(index);
    }

    point step(int index) const {
        return of_filter ? pixel(index) : tap(index);
    }

    /* The element of `gathered` that is at a row and a step, unless there is none. */
    bool gather(const point &row, const point &step, point &source) const {
        const tn_cuda_window &window = arguments.window;
        const point &pixel = of_filter ? step : row;
        const point &tap = of_filter ? row : step;
        bool inside = true;
        source.outer = pixel.outer;
#pragma unroll
        for (int axis = 0; axis < 3; axis++) {
            const int shift = tap.at[axis] * window.dilations[axis] - window.pads_begin[axis];
            int &at = source.at[axis];
            if (of_data) {
                at = pixel.at[axis] - shift;
                inside &= at >= 0 && divide(at, arguments.strides[axis]) == 0;
            } else {
                at = pixel.at[axis] * window.strides[axis] + shift;
            }
            inside &= u32(at) < u32(of_data ? window.output[axis] : window.input[axis]);
        }
        return inside;
    }

    static i64 image_offset(const tn_cuda_operand &image, const point &pixel, int channel) {
        const i64 *strides = image.strides;
        return pixel.outer * strides[0] + channel * strides[1] + pixel.at[0] * strides[2] +
               pixel.at[1] * strides[3] + pixel.at[2] * strides[4];
    }

    i64 gathered_offset(const point &row, const point &step, const point &source) const {
        const int channel = group * int(arguments.taps.sizes[0].value);
        return image_offset(arguments.gathered, source, channel + (of_filter ? row : step).outer);
    }

    i64 column_offset(const tn_cuda_operand &image, const point &pixel, int column) const {
        return image_offset(image, pixel, group * arguments.columns + column);
    }

    /* In the filter for one tile of y. */
    i64 filter_offset(const point &tap, int column, const int tile[3]) const {
        const i64 *strides = arguments.filter.strides;
        return image_offset(arguments.filter, tap, column) + group * strides[5] +
               sample * strides[6] + tile[1] * strides[7] + tile[2] * strides[8];
    }

    const tn_cuda_operand &right() const {
        return of_filter ? arguments.image : arguments.filter;
    }

    i64 right_offset(const point &step, int column) const {
        return of_filter ? column_offset(arguments.image, step, column)
                         : filter_offset(step, column, tile);
    }

    /* Where one split's part of a sum waits for the others. */
    SUM &partial(int split, int row, int column) const {
        const i64 line = (i64(split) * arguments.pieces.count + piece) * arguments.rows + row;
        return static_cast<SUM *>(
            arguments.partials)[(line * arguments.groups + group) * arguments.columns + column];
    }

    void finish(int index, int column, SUM sum) const {
        const point at = row(index);
        const tn_cuda_operand &result = of_filter ? arguments.filter : arguments.image;
        const i64 offset =
            of_filter ? filter_offset(at, column, tile) : column_offset(result, at, column);
        store<TYPE, 1>(
            result.data, offset,
            {epilogue<TYPE>::apply(arguments, sum, column_offset(arguments.bias, at, column),
                                   column_offset(arguments.residual, at, column))});
    }

    void deliver(int row, int column, SUM sum) const {
        if (arguments.splits > 1) {
            partial(split, row, column) = sum;
        } else {
            finish(row, column, sum);
        }
    }
};

/* The row and the column of a thread, or of a block's tile, and the product that they are in. */
struct conv_place {
    int column;
    int group;
    int row;
    int piece;
    int split;

    conv_place(const tn_cuda_axes &axes, int index) {
        column = divide(index, axes.sizes[0]);
        group = divide(index, axes.sizes[1]);
        row = divide(index, axes.sizes[2]);
        piece = divide(index, axes.sizes[3]);
        split = index;
    }
};
