use std::ffi::c_void;
use std::fmt;

use crate::error::fail;
use crate::{DType, Device, Element, Result, ffi, sys};

/// Where a tensor's elements are and how they are laid out. It owns nothing and gives no access to
/// them. [`Tensor`](crate::Tensor) and the views dereference to it.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Descriptor(pub(crate) sys::tn_tensor_desc);

// SAFETY: it is plain data, and nothing follows its pointers without the word of an owner.
unsafe impl Send for Descriptor {}
// SAFETY: as above.
unsafe impl Sync for Descriptor {}

impl Descriptor {
    /// A row-major layout with no elements behind it, to ask an
    /// [eager operator](crate::eager::Operand) about.
    pub fn layout(dtype: DType, shape: &[usize]) -> Result<Self> {
        Self::new(dtype, shape, std::ptr::null())
    }

    /// The type of the elements.
    #[inline]
    pub fn dtype(&self) -> DType {
        DType::from_raw(self.0.dtype).expect("a tensor has a type")
    }

    /// The device that holds the elements.
    #[inline]
    pub fn device(&self) -> Device {
        Device::from_raw(self.0.device)
    }

    /// The size of each axis.
    #[inline]
    pub fn shape(&self) -> &[usize] {
        let shape = &self.0.shape[..self.0.rank as usize];
        // SAFETY: usize has the layout of i64 on the targets that the crate compiles for.
        unsafe { ffi::list(shape.as_ptr().cast(), shape.len()) }
    }

    /// The step along each axis, in elements.
    #[inline]
    pub fn strides(&self) -> &[isize] {
        let strides = &self.0.strides[..self.0.rank as usize];
        // SAFETY: isize has the layout of i64 on the targets that the crate compiles for.
        unsafe { ffi::list(strides.as_ptr().cast(), strides.len()) }
    }

    /// The number of elements.
    #[inline]
    pub fn len(&self) -> usize {
        let sizes = self.shape().iter();
        sizes.fold(1, |count, &size| count.saturating_mul(size))
    }

    /// Whether there are no elements.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.shape().contains(&0)
    }

    /// The bytes that the elements take when they are contiguous.
    #[inline]
    pub fn byte_len(&self) -> usize {
        self.len().saturating_mul(self.dtype().bits()).div_ceil(8)
    }

    /// Whether the elements lie in row-major order with no gaps.
    #[inline]
    pub fn is_contiguous(&self) -> bool {
        let mut expected = 1;
        self.is_empty()
            || self.axes().rev().all(|(size, stride)| {
                let fits = size == 1 || stride == expected;
                expected = expected.saturating_mul(size as isize);
                fits
            })
    }

    /// The address, on its device, of the element at index 0 on every axis.
    #[inline]
    pub fn as_ptr(&self) -> *const c_void {
        self.0.data
    }

    /// The C library's form.
    pub fn as_raw(&self) -> &sys::tn_tensor_desc {
        &self.0
    }

    #[inline]
    pub(crate) fn from_raw(raw: &sys::tn_tensor_desc) -> &Self {
        // SAFETY: the struct is transparent.
        unsafe { &*std::ptr::from_ref(raw).cast() }
    }

    /// The library marks an omitted operand with no type.
    pub(crate) fn if_present(raw: &sys::tn_tensor_desc) -> Option<&Self> {
        (raw.dtype != sys::TN_DTYPE_UNDEFINED).then(|| Self::from_raw(raw))
    }

    #[inline]
    pub(crate) fn axes(&self) -> impl DoubleEndedIterator<Item = (usize, isize)> {
        let strides = self.strides().iter().copied();
        self.shape().iter().copied().zip(strides)
    }

    /// Contiguous host memory at `data`.
    #[inline]
    pub(crate) fn new(dtype: DType, shape: &[usize], data: *const c_void) -> Result<Self> {
        let mut raw = sys::tn_tensor_desc::default();
        let (rank, shape) = ffi::shape(shape);
        // SAFETY: `shape` has `rank` sizes, and `data` is not read.
        ffi::check(unsafe { sys::tn_tensor_desc_init(&mut raw, dtype.raw(), rank, shape, data) })?;
        Ok(Self(raw))
    }

    /// Exactly the elements of `data`.
    #[inline]
    pub(crate) fn of_slice<T: Element>(shape: &[usize], data: *const [T]) -> Result<Self> {
        let descriptor = Self::new(T::DTYPE, shape, data.cast())?;
        let (needed, given) = (descriptor.len(), data.len());
        if needed != given {
            fail!(
                ShapeMismatch,
                "shape {shape:?} needs {needed} elements, but the data has {given}"
            );
        }
        Ok(descriptor)
    }

    /// Exactly the bytes of `data`.
    pub(crate) fn of_bytes(dtype: DType, shape: &[usize], data: *const [u8]) -> Result<Self> {
        let descriptor = Self::new(dtype, shape, data.cast())?;
        let (needed, given) = (descriptor.byte_len(), data.len());
        if needed != given {
            fail!(
                ShapeMismatch,
                "{descriptor} needs {needed} bytes, but the data has {given}"
            );
        }
        Ok(descriptor)
    }

    /// Elements of `data`, which it checks that no index leaves.
    pub(crate) fn of_strided<T: Element>(
        shape: &[usize],
        strides: &[isize],
        offset: usize,
        data: *const [T],
    ) -> Result<Self> {
        let mut descriptor = Self::new(T::DTYPE, shape, data.cast())?.with_strides(strides)?;
        if descriptor.is_empty() {
            return Ok(descriptor);
        }
        let (mut low, mut high) = (offset as i128, offset as i128);
        for (size, stride) in descriptor.axes() {
            let reach = (size as i128 - 1) * stride as i128;
            low = low.saturating_add(reach.min(0));
            high = high.saturating_add(reach.max(0));
        }
        if low < 0 || high >= data.len() as i128 {
            fail!(
                ShapeMismatch,
                "shape {shape:?} with strides {strides:?} reaches elements {low} to {high}, \
                 but the data has {}",
                data.len()
            );
        }
        descriptor.0.data = data.cast::<T>().wrapping_add(offset).cast_mut().cast();
        Ok(descriptor)
    }

    pub(crate) fn with_strides(mut self, strides: &[isize]) -> Result<Self> {
        let rank = self.shape().len();
        if strides.len() != rank {
            fail!(
                ShapeMismatch,
                "{self} needs {rank} strides, but got {strides:?}"
            );
        }
        for (slot, &stride) in self.0.strides.iter_mut().zip(strides) {
            *slot = stride as i64;
        }
        Ok(self)
    }

    /// Fails unless each stride steps over all the smaller ones, so no two indices meet.
    pub(crate) fn check_disjoint(&self) -> Result<()> {
        if self.is_contiguous() {
            return Ok(());
        }
        let mut axes: smallvec::SmallVec<_, { crate::MAX_RANK }> = self
            .axes()
            .filter(|&(size, _)| size > 1)
            .map(|(size, stride)| (stride.unsigned_abs(), size))
            .collect();
        axes.sort_unstable();
        let mut reach = 0usize;
        for (stride, size) in axes {
            if stride <= reach {
                let strides = self.strides();
                fail!(
                    InvalidArgument,
                    "{self} cannot be written: strides {strides:?} overlap"
                );
            }
            reach = reach.saturating_add(stride.saturating_mul(size - 1));
        }
        Ok(())
    }

    /// Fails unless the elements are `T`s in host memory, at addresses that suit `T`.
    #[inline]
    pub(crate) fn check_elements<T: Element>(&self) -> Result<()> {
        if self.0.dtype != T::DTYPE.raw() {
            fail!(
                TypeMismatch,
                "the tensor holds {}, not {}",
                self.dtype(),
                T::DTYPE
            );
        }
        self.check_host()?;
        if !self.0.data.cast::<T>().is_aligned() && !self.is_empty() {
            fail!(
                InvalidArgument,
                "the tensor's data is not aligned for {}: copy it",
                T::DTYPE
            );
        }
        Ok(())
    }

    #[inline]
    fn check_host(&self) -> Result<()> {
        if !self.device().is_cpu() {
            fail!(
                InvalidArgument,
                "the tensor is on {}: copy it to the CPU",
                self.device()
            );
        }
        Ok(())
    }

    /// The memory, if it is one run of bytes on the host.
    #[inline]
    pub(crate) fn bytes(&self) -> Result<*mut [u8]> {
        self.check_host()?;
        self.run_of(self.byte_len())
    }

    /// The memory, if it is one aligned run of `T`s on the host.
    #[inline]
    pub(crate) fn elements<T: Element>(&self) -> Result<*mut [T]> {
        self.check_elements::<T>()?;
        self.run_of(self.len())
    }

    #[inline]
    fn run_of<T>(&self, count: usize) -> Result<*mut [T]> {
        if !self.is_contiguous() {
            let strides = self.strides();
            fail!(
                InvalidArgument,
                "{self} with strides {strides:?} is not contiguous: copy it"
            );
        }
        let start = if count == 0 {
            std::ptr::dangling_mut()
        } else {
            self.0.data.cast()
        };
        Ok(std::ptr::slice_from_raw_parts_mut(start, count))
    }
}

/// As in `f32[1, 3]`.
impl fmt::Display for Descriptor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{}{:?}", self.dtype(), self.shape()))
    }
}

impl fmt::Debug for Descriptor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{self} on {}, strides {:?}",
            self.device(),
            self.strides()
        )
    }
}
