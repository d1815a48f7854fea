//! Exchanging tensors with other libraries by DLPack, with no copy.
//!
//! The raw structs have DLPack's layouts, so a pointer to another crate's is cast to them.
//!
//! ```
//! use tenon::Tensor;
//!
//! let tensor = Tensor::from_vec(&[6], vec![0u8; 6])?;
//! let address = tensor.as_ptr();
//! let back = tensor.into_dlpack(Some(&[2, 3]))?.into_tensor()?;
//! assert_eq!((back.shape(), back.as_ptr()), (&[2, 3][..], address));
//! # Ok::<(), tenon::Error>(())
//! ```

use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::ptr::{self, NonNull};

use crate::{Result, Tensor, TensorView, ffi, panic, sys};

macro_rules! managed {
    ($(#[$doc:meta])* $name:ident($raw:ty), $import:path) => {
        $(#[$doc])*
        #[derive(Debug)]
        pub struct $name(*mut $raw);

        // SAFETY: any thread may use the elements and call the deleter.
        unsafe impl Send for $name {}

        impl $name {
            /// Takes over a tensor that another library exported.
            ///
            /// # Safety
            /// The caller owns it, and any thread may call its deleter. Its memory meets the terms
            /// of [`Tensor::adopt`], except that work may be queued on the default stream.
            pub unsafe fn from_raw(raw: NonNull<$raw>) -> Self {
                Self(raw.as_ptr())
            }

            /// Hands the duty to call the deleter to the caller.
            pub fn into_raw(self) -> *mut $raw {
                ManuallyDrop::new(self).0
            }

            /// Imports the tensor, and waits for its device's default stream. On failure the
            /// deleter has been called.
            pub fn into_tensor(self) -> Result<Tensor> {
                let raw = self.into_raw();
                // SAFETY: this owned the struct, and the call takes it over on every path.
                let tensor = ffi::create(|tensor| unsafe { $import(raw, ptr::null_mut(), tensor) });
                let tensor = Tensor(tensor?);
                tensor.sync()?;
                Ok(tensor)
            }
        }

        impl Drop for $name {
            fn drop(&mut self) {
                // SAFETY: this owns the struct, and every version keeps the deleter in that place.
                unsafe {
                    if let Some(deleter) = (*self.0).deleter {
                        deleter(self.0);
                    }
                }
                panic::resume();
            }
        }
    };
}

managed! {
    /// Owns a `DLManagedTensorVersioned`.
    Managed(sys::tn_dl_managed_tensor_versioned), sys::tn_tensor_from_dlpack
}

managed! {
    /// Owns a `DLManagedTensor`, the older form, which cannot say read-only.
    LegacyManaged(sys::tn_dl_managed_tensor), sys::tn_tensor_from_dlpack_legacy
}

/// A `DLTensor` that borrows a tensor. Its elements must not be written.
///
/// ```compile_fail,E0505
/// # fn rank(tensor: tenon::Tensor) -> tenon::Result<i32> {
/// let view = tensor.dlpack_view()?;
/// drop(tensor);
/// Ok(view.ndim)
/// # }
/// ```
#[derive(Debug)]
pub struct View<'a>(sys::tn_dl_tensor, PhantomData<&'a Tensor>);

impl Deref for View<'_> {
    type Target = sys::tn_dl_tensor;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

fn replacement(shape: Option<&[usize]>) -> (i32, *const i64) {
    shape.map_or((sys::TN_DLPACK_SAME_SHAPE, ptr::null()), ffi::shape)
}

impl Tensor {
    /// Exports the tensor, perhaps under another shape with as many elements. The export is
    /// read-only if the tensor is read-only or shared.
    pub fn into_dlpack(self, shape: Option<&[usize]>) -> Result<Managed> {
        let ((rank, shape), shared) = (replacement(shape), !self.is_unique());
        // SAFETY: the shape has `rank` sizes, and the export that comes back is ours alone.
        unsafe {
            let raw =
                ffi::create(|managed| sys::tn_tensor_to_dlpack(self.0, rank, shape, managed))?;
            if shared {
                (*raw).flags |= u64::from(sys::TN_DLPACK_FLAG_READ_ONLY);
            }
            Ok(Managed(raw))
        }
    }

    /// The same in the older form. It fails if the tensor is read-only or shared.
    pub fn into_dlpack_legacy(self, shape: Option<&[usize]>) -> Result<LegacyManaged> {
        self.check_writable()?;
        let (rank, shape) = replacement(shape);
        // SAFETY: the shape has `rank` sizes.
        ffi::create(|managed| unsafe {
            sys::tn_tensor_to_dlpack_legacy(self.0, rank, shape, managed)
        })
        .map(LegacyManaged)
    }

    /// Lends the tensor as a `DLTensor`.
    pub fn dlpack_view(&self) -> Result<View<'_>> {
        let mut raw = sys::tn_dl_tensor::default();
        // SAFETY: this holds a reference, and the result borrows it.
        ffi::check(unsafe { sys::tn_tensor_dlpack_view(self.0, &mut raw) })?;
        Ok(View(raw, PhantomData))
    }
}

impl<'a> TensorView<'a> {
    /// Views a borrowed `DLTensor`.
    ///
    /// # Safety
    /// Its pointers are valid, and its elements meet the terms of [`from_raw`](Self::from_raw).
    pub unsafe fn from_dlpack(view: &'a sys::tn_dl_tensor) -> Result<Self> {
        let mut raw = sys::tn_tensor_desc::default();
        // SAFETY: the caller's promise.
        unsafe {
            ffi::check(sys::tn_tensor_desc_from_dlpack(view, &mut raw))?;
            Ok(Self::from_raw(&raw))
        }
    }
}
