use std::fmt;
use std::marker::PhantomData;
use std::ptr;

use crate::{DType, Descriptor, Tensor, TensorView, sys};

/// An operator's input. It converts from a view or a `&Tensor`, and from an `Option` of one, where
/// `None` omits the input. A [`Descriptor`] converts too, and lends only its layout: that serves
/// to deduce and to choose, but not to run.
#[derive(Clone, Copy, Debug)]
pub struct Operand<'a>(pub(super) Input, PhantomData<TensorView<'a>>);

impl<'a> Operand<'a> {
    /// An input that holds a shape. A size that is too large reads as negative, and is refused.
    pub(super) fn shape(sizes: &'a [usize]) -> Self {
        let vector = Descriptor::new(DType::I64, &[sizes.len()], sizes.as_ptr().cast());
        Self(
            Input(vector.expect("a slice has a valid size")),
            PhantomData,
        )
    }
}

impl<'a> From<TensorView<'a>> for Operand<'a> {
    fn from(view: TensorView<'a>) -> Self {
        Self(Input(*view), PhantomData)
    }
}

impl<'a> From<&'a Tensor> for Operand<'a> {
    fn from(tensor: &'a Tensor) -> Self {
        tensor.view().into()
    }
}

impl From<Descriptor> for Operand<'_> {
    fn from(mut descriptor: Descriptor) -> Self {
        // A descriptor borrows nothing, so these may dangle.
        (descriptor.0.data, descriptor.0.stream) = (ptr::null_mut(), ptr::null_mut());
        Self(Input(descriptor), PhantomData)
    }
}

impl<'a, T: Into<Operand<'a>>> From<Option<T>> for Operand<'a> {
    fn from(operand: Option<T>) -> Self {
        operand.map_or_else(|| Self(Input::omitted(), PhantomData), Into::into)
    }
}

/// An operand without its lifetime, so that dropping a list of them is not a use of the borrow.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct Input(Descriptor);

impl Input {
    pub(super) fn omitted() -> Self {
        Self(Descriptor(sys::tn_tensor_desc::default()))
    }

    pub(super) fn has_layout_of(&self, other: &Self) -> bool {
        let layout = |raw: &sys::tn_tensor_desc| (raw.dtype, raw.rank, raw.shape, raw.strides);
        layout(self.0.as_raw()) == layout(other.0.as_raw())
    }
}

impl fmt::Debug for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Descriptor::if_present(self.0.as_raw()).fmt(f)
    }
}
