//! Conversions to and from `ndarray`, with no copy and any strides.

use ndarray::{Array, ArrayView, ArrayViewD, ArrayViewMut, Axis, Dimension, IxDyn, ShapeBuilder};

use crate::error::fail;
use crate::view::check_values;
use crate::{
    CallbackOnce, DType, Descriptor, Element, Error, Number, Result, Tensor, TensorView,
    TensorViewMut,
};

fn describe<T: Element>(shape: &[usize], strides: &[isize], first: *const T) -> Result<Descriptor> {
    Descriptor::new(T::DTYPE, shape, first.cast())?.with_strides(strides)
}

impl<'a, T: Element, D: Dimension> TryFrom<ArrayView<'a, T, D>> for TensorView<'a> {
    type Error = Error;

    fn try_from(array: ArrayView<'a, T, D>) -> Result<Self> {
        let memory = describe(array.shape(), array.strides(), array.as_ptr())?;
        // SAFETY: these are the elements that the array borrows for 'a.
        Ok(unsafe { Self::from_raw(memory.as_raw()) })
    }
}

impl<'a, T: Number, D: Dimension> TryFrom<ArrayViewMut<'a, T, D>> for TensorViewMut<'a> {
    type Error = Error;

    fn try_from(mut array: ArrayViewMut<'a, T, D>) -> Result<Self> {
        let first = array.as_mut_ptr();
        let memory = describe(array.shape(), array.strides(), first)?;
        // SAFETY: these are the distinct elements that the array borrows exclusively for 'a.
        Ok(unsafe { Self::from_raw(memory.as_raw()) })
    }
}

impl<T: Element, D: Dimension + 'static> TryFrom<Array<T, D>> for Tensor {
    type Error = Error;

    fn try_from(mut array: Array<T, D>) -> Result<Self> {
        let first = array.as_mut_ptr();
        let memory = describe(array.shape(), array.strides(), first)?;
        // SAFETY: moving an array leaves its elements in place, and only the deleter can reach it.
        unsafe {
            Self::adopt(
                memory.as_raw(),
                false,
                CallbackOnce::new(move || drop(array)),
            )
        }
    }
}

impl<'a> TensorView<'a> {
    /// The elements, with no copy. Fails unless they are aligned `T`s on the host.
    pub fn as_array<T: Element>(&self) -> Result<ArrayViewD<'a, T>> {
        self.check_elements::<T>()?;
        if self.is_empty() {
            return ArrayViewD::from_shape(self.shape(), &[])
                .or_else(|error| fail!(LimitExceeded, "ndarray cannot hold {}: {error}", **self));
        }
        // SAFETY: the elements are aligned `T`s on the host, and bools are read as bytes first.
        unsafe {
            if T::DTYPE == DType::Bool {
                check_values(DType::Bool, self.array_of::<u8>())?;
            }
            Ok(self.array_of())
        }
    }

    /// # Safety
    /// The view is not empty, and its elements are valid, aligned `T`s on the host.
    unsafe fn array_of<T>(&self) -> ArrayViewD<'a, T> {
        // ndarray builds views from the lowest address, and reverses axes afterwards.
        let reversed = || {
            self.axes()
                .enumerate()
                .filter(|&(_, (size, stride))| size > 1 && stride < 0)
        };
        let lowest = reversed()
            .map(|(_, (size, stride))| (size as isize - 1) * stride)
            .sum();
        let step =
            |(size, stride): (usize, isize)| if size > 1 { stride.unsigned_abs() } else { 0 };
        let layout = IxDyn(self.shape()).strides(IxDyn(&self.axes().map(step).collect::<Vec<_>>()));
        // SAFETY: these are the view's own elements, which are unchanged for 'a.
        let mut array =
            unsafe { ArrayViewD::from_shape_ptr(layout, self.as_ptr().cast::<T>().offset(lowest)) };
        for (axis, _) in reversed() {
            array.invert_axis(Axis(axis));
        }
        array
    }
}

impl Tensor {
    /// The elements, with no copy. Fails unless they are aligned `T`s on the host.
    pub fn as_array<T: Element>(&self) -> Result<ArrayViewD<'_, T>> {
        self.view().as_array()
    }
}
