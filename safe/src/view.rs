//! Borrowed tensors. The library never keeps one past the call that was given it.

use std::marker::PhantomData;
use std::ops::Deref;

use crate::error::fail;
use crate::{DType, Descriptor, Element, Number, Result, sys};

/// A tensor that borrows its elements.
///
/// ```
/// let data = vec![1.0f32, 2.0, 3.0, 4.0, 5.0, 6.0];
/// let view = tenon::TensorView::new(&[2, 3], &data)?;
/// assert_eq!(view.strides(), [3, 1]);
/// # Ok::<(), tenon::Error>(())
/// ```
///
/// It cannot outlive them:
///
/// ```compile_fail,E0505
/// let data = vec![0.0f32; 6];
/// let view = tenon::TensorView::new(&[2, 3], &data).unwrap();
/// drop(data);
/// view.shape();
/// ```
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct TensorView<'a>(Descriptor, PhantomData<&'a [u8]>);

impl<'a> TensorView<'a> {
    /// Views all of `data`, in row-major order.
    #[inline]
    pub fn new<T: Element>(shape: &[usize], data: &'a [T]) -> Result<Self> {
        Ok(Self(Descriptor::of_slice(shape, data)?, PhantomData))
    }

    /// Views one value as a tensor of rank 0.
    pub fn scalar<T: Element>(value: &'a T) -> Self {
        Self::new(&[], std::slice::from_ref(value)).expect("rank 0 has one element")
    }

    /// Views part of `data`. `offset` is the position of the element at index 0 on every axis.
    /// Strides count elements, and may be zero or negative.
    pub fn strided<T: Element>(
        shape: &[usize],
        strides: &[isize],
        offset: usize,
        data: &'a [T],
    ) -> Result<Self> {
        Ok(Self(
            Descriptor::of_strided(shape, strides, offset, data)?,
            PhantomData,
        ))
    }

    /// Views native-endian bytes as elements of any type, in row-major order. They need no
    /// alignment.
    pub fn from_bytes(dtype: DType, shape: &[usize], bytes: &'a [u8]) -> Result<Self> {
        let descriptor = Descriptor::of_bytes(dtype, shape, bytes)?;
        check_values(dtype, bytes)?;
        Ok(Self(descriptor, PhantomData))
    }

    /// Views memory on any device.
    ///
    /// # Safety
    /// `raw` is a valid descriptor, and for `'a` its elements are initialized, any thread may read
    /// them, and nothing writes them, queued work included.
    #[inline]
    pub unsafe fn from_raw(raw: &sys::tn_tensor_desc) -> Self {
        Self(Descriptor(*raw), PhantomData)
    }

    /// The elements, with no copy. Fails unless they are contiguous, aligned `T`s on the host.
    #[inline]
    pub fn as_slice<T: Element>(&self) -> Result<&'a [T]> {
        let elements = self.elements::<T>()?;
        if T::DTYPE == DType::Bool {
            check_values(DType::Bool, self.as_bytes()?)?;
        }
        // SAFETY: the view's memory is initialized and unchanged for 'a, and was found to be a run
        // of valid `T`s.
        Ok(unsafe { &*elements })
    }

    /// The elements' bytes, with no copy. Fails unless they are contiguous and on the host.
    pub fn as_bytes(&self) -> Result<&'a [u8]> {
        // SAFETY: the view's memory is initialized and unchanged for 'a.
        Ok(unsafe { &*self.bytes()? })
    }
}

pub(crate) fn check_values<'b>(
    dtype: DType,
    bytes: impl IntoIterator<Item = &'b u8>,
) -> Result<()> {
    if dtype == DType::Bool
        && let Some(byte) = bytes.into_iter().find(|&&byte| byte > 1)
    {
        fail!(
            InvalidArgument,
            "a bool must be 0 or 1, but the data holds {byte}"
        );
    }
    Ok(())
}

impl Deref for TensorView<'_> {
    type Target = Descriptor;

    #[inline]
    fn deref(&self) -> &Descriptor {
        &self.0
    }
}

/// A tensor that borrows its elements in order to write them.
///
/// Nothing else can use them meanwhile, so a run's output cannot be its input:
///
/// ```compile_fail,E0502
/// # fn run(model: tenon::Model) -> tenon::Result<()> {
/// let mut data = [0.0f32; 4];
/// let x = tenon::TensorView::new(&[4], &data)?;
/// let y = tenon::TensorViewMut::new(&[4], &mut data)?;
/// model.run_into([("x", x)], [("y", y)])
/// # }
/// ```
///
/// A model file may hold any byte in a bool, so bools are written through
/// [`from_bytes`](Self::from_bytes):
///
/// ```compile_fail,E0277
/// tenon::TensorViewMut::new(&[1], &mut [true]);
/// ```
#[derive(Debug)]
pub struct TensorViewMut<'a>(Descriptor, PhantomData<&'a mut [u8]>);

impl<'a> TensorViewMut<'a> {
    /// Views all of `data`, in row-major order.
    #[inline]
    pub fn new<T: Number>(shape: &[usize], data: &'a mut [T]) -> Result<Self> {
        Ok(Self(
            Descriptor::of_slice(shape, &raw mut *data)?,
            PhantomData,
        ))
    }

    /// Like [`TensorView::strided`], but the strides must not overlap.
    pub fn strided<T: Number>(
        shape: &[usize],
        strides: &[isize],
        offset: usize,
        data: &'a mut [T],
    ) -> Result<Self> {
        let descriptor = Descriptor::of_strided(shape, strides, offset, &raw mut *data)?;
        descriptor.check_disjoint()?;
        Ok(Self(descriptor, PhantomData))
    }

    /// Like [`TensorView::from_bytes`].
    pub fn from_bytes(dtype: DType, shape: &[usize], bytes: &'a mut [u8]) -> Result<Self> {
        check_values(dtype, &*bytes)?;
        Ok(Self(
            Descriptor::of_bytes(dtype, shape, &raw mut *bytes)?,
            PhantomData,
        ))
    }

    /// Views memory on any device.
    ///
    /// # Safety
    /// `raw` is a valid descriptor whose elements are initialized and distinct. For `'a` any thread
    /// may write any bytes to them, and nothing else uses them, queued work included.
    #[inline]
    pub unsafe fn from_raw(raw: &sys::tn_tensor_desc) -> Self {
        Self(Descriptor(*raw), PhantomData)
    }

    /// The same elements, to read.
    #[inline]
    pub fn view(&self) -> TensorView<'_> {
        TensorView(self.0, PhantomData)
    }

    /// The same elements for a shorter time, so that one view serves many runs.
    #[inline]
    pub fn reborrow(&mut self) -> TensorViewMut<'_> {
        TensorViewMut(self.0, PhantomData)
    }

    /// The elements, with no copy. Fails unless they are contiguous, aligned `T`s on the host.
    #[inline]
    pub fn into_slice<T: Element>(self) -> Result<&'a mut [T]> {
        self.view().as_slice::<T>()?;
        // SAFETY: the view is the only user of its memory for 'a, and that holds valid `T`s.
        Ok(unsafe { &mut *self.elements()? })
    }
}

impl Deref for TensorViewMut<'_> {
    type Target = Descriptor;

    #[inline]
    fn deref(&self) -> &Descriptor {
        &self.0
    }
}
