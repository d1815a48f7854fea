/* Pads a tensor on any of its axes. If the input has a size of zero, that fills the output.
 *
 * TYPE: of an element's size.   CONSTANT, EDGE, REFLECT: the border, which otherwise wraps. */
#include "cuda/kernels/functions.cuh"

/* For a position outside an axis. */
inline i64 repeated(i64 position, i64 size) {
    if (EDGE || size == 1) {
        return position < 0 ? 0 : size - 1;
    }
    const i64 period = REFLECT ? 2 * (size - 1) : size;
    position = modulo(position, period);
    return position < size ? position : period - position;
}

KERNEL(TN_CUDA_BLOCK, 4, tn_cuda_pad_arguments) {
    const i64 index = global_thread();
    i64 rest = index;
    i64 to = 0;
    i64 from = 0;
    bool inside = true;
    for (int axis = 0; axis < arguments.axes.rank; axis++) {
        i64 position = divide(rest, arguments.axes.sizes[axis]);
        to += position * arguments.operands[0].strides[axis];
        position -= arguments.before[axis];
        if (u64(position) >= u64(arguments.sizes[axis])) {
            inside = !CONSTANT;
            position = CONSTANT ? 0 : repeated(position, arguments.sizes[axis]);
        }
        from += position * arguments.operands[1].strides[axis];
    }
    await_inputs(arguments, to, from);
    if (index < arguments.axes.count) {
        const TYPE *source = inside ? static_cast<const TYPE *>(arguments.operands[1].data) + from
                                    : static_cast<const TYPE *>(arguments.value);
        static_cast<TYPE *>(arguments.operands[0].data)[to] =
            source ? *source : TYPE(arguments.bits);
    }
}
