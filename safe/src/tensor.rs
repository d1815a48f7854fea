use std::fmt;
use std::ops::Deref;
use std::path::Path;

use crate::{Descriptor, Element, Result, TensorView, ffi, panic, sys};

/// A tensor that owns its elements.
///
/// A slice of them cannot outlive it:
///
/// ```compile_fail,E0505
/// # fn read(tensor: tenon::Tensor) -> tenon::Result<f32> {
/// let values: &[f32] = tensor.as_slice()?;
/// drop(tensor);
/// Ok(values[0])
/// # }
/// ```
// Its elements are always initialized, and no queued work writes them.
#[repr(transparent)]
pub struct Tensor(pub(crate) *mut sys::tn_tensor);

// SAFETY: any thread may read, retain and release a tensor, and changing one takes `&mut self`.
unsafe impl Send for Tensor {}
// SAFETY: as above.
unsafe impl Sync for Tensor {}

impl Tensor {
    /// Reads a file that holds one ONNX `TensorProto`, as in ONNX's test folders.
    pub fn load_onnx(path: impl AsRef<Path>) -> Result<Self> {
        let path = ffi::c_path(path.as_ref())?;
        // SAFETY: the path is valid for the call.
        ffi::create(|tensor| unsafe { sys::tn_tensor_load_onnx(path.as_ptr(), tensor) }).map(Self)
    }

    /// Borrows the elements.
    #[inline]
    pub fn view(&self) -> TensorView<'_> {
        // SAFETY: the elements are initialized, and only a sole owner's `&mut self` writes them.
        unsafe { TensorView::from_raw(&self.raw().desc) }
    }

    /// The elements, with no copy. Fails unless they are contiguous, aligned `T`s on the host.
    #[inline]
    pub fn as_slice<T: Element>(&self) -> Result<&[T]> {
        self.view().as_slice()
    }

    /// The elements' bytes, with no copy. Fails unless they are contiguous and on the host.
    pub fn as_bytes(&self) -> Result<&[u8]> {
        self.view().as_bytes()
    }

    #[inline]
    fn raw(&self) -> &sys::tn_tensor {
        // SAFETY: this holds a reference, and the fields change only under `&mut self`.
        unsafe { &*self.0 }
    }
}

impl Deref for Tensor {
    type Target = Descriptor;

    #[inline]
    fn deref(&self) -> &Descriptor {
        Descriptor::from_raw(&self.raw().desc)
    }
}

impl Drop for Tensor {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: this gives up its one reference.
        unsafe { sys::tn_tensor_release(self.0) };
        panic::resume();
    }
}

impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Tensor").field(&**self).finish()
    }
}
