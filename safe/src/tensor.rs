use std::ffi::c_void;
use std::fmt;
use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::path::Path;
use std::ptr;
use std::sync::Arc;

use crate::error::fail;
use crate::{
    CallbackOnce, Descriptor, Element, Result, TensorView, TensorViewMut, ffi, panic, sys,
};

/// A tensor that owns its elements. Clones share them, and only a sole owner can write them.
///
/// ```
/// let mut tensor = tenon::Tensor::from_vec(&[2], vec![1i32, 2])?;
/// let clone = tensor.clone();
/// assert!(tensor.as_mut_slice::<i32>().is_err());
/// drop(clone);
/// tensor.as_mut_slice::<i32>()?[0] = 7;
/// # Ok::<(), tenon::Error>(())
/// ```
///
/// A slice cannot outlive the tensor:
///
/// ```compile_fail,E0505
/// # fn read(tensor: tenon::Tensor) -> tenon::Result<f32> {
/// let values: &[f32] = tensor.as_slice()?;
/// drop(tensor);
/// Ok(values[0])
/// # }
/// ```
///
/// Nor can it see the tensor change:
///
/// ```compile_fail,E0502
/// # fn read(mut tensor: tenon::Tensor) -> tenon::Result<f32> {
/// let values: &[f32] = tensor.as_slice()?;
/// tensor.resize(&[100])?;
/// Ok(values[0])
/// # }
/// ```
// Its elements are always initialized, and no queued work writes them.
#[repr(transparent)]
pub struct Tensor(pub(crate) *mut sys::tn_tensor);

// SAFETY: any thread may read, retain and release a tensor, and only a sole owner changes one.
unsafe impl Send for Tensor {}
// SAFETY: as above.
unsafe impl Sync for Tensor {}

impl Tensor {
    /// Adopts a vector, with no copy.
    pub fn from_vec<T: Element>(shape: &[usize], mut data: Vec<T>) -> Result<Self> {
        let elements = ptr::slice_from_raw_parts_mut(data.as_mut_ptr(), data.len());
        let memory = Descriptor::of_slice(shape, elements)?;
        // SAFETY: moving a vector leaves its elements in place, and only the deleter can reach it.
        unsafe {
            Self::adopt(
                memory.as_raw(),
                false,
                CallbackOnce::new(move || drop(data)),
            )
        }
    }

    /// Adopts a boxed slice, with no copy.
    pub fn from_box<T: Element>(shape: &[usize], data: Box<[T]>) -> Result<Self> {
        Self::from_vec(shape, data.into_vec())
    }

    /// Adopts a shared slice, with no copy. The tensor is read-only.
    pub fn from_arc<T: Element>(shape: &[usize], data: Arc<[T]>) -> Result<Self> {
        let memory = Descriptor::of_slice(shape, Arc::as_ptr(&data))?;
        // SAFETY: while the deleter holds its reference, the slice is alive and immutable.
        unsafe { Self::adopt(memory.as_raw(), true, CallbackOnce::new(move || drop(data))) }
    }

    /// Adopts memory on any device, with no copy. The deleter runs once: on failure, or after the
    /// last holder is gone and the work queued on the memory has finished.
    ///
    /// # Safety
    /// Until then the elements are initialized, any thread may use them, and nothing else writes
    /// them, queued work included. Unless `read_only`, nothing else reads them either. If the
    /// stream is a dispatcher, none of its tasks copies the tensor.
    pub unsafe fn adopt(
        memory: &sys::tn_tensor_desc,
        read_only: bool,
        deleter: CallbackOnce,
    ) -> Result<Self> {
        let deleter = deleter.into_raw();
        // SAFETY: the caller's promise. The call consumes the deleter on every path.
        ffi::create(|tensor| unsafe { sys::tn_tensor_wrap(memory, read_only, deleter, tensor) })
            .map(Self)
    }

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
        unsafe { TensorView::from_raw(self.as_raw()) }
    }

    /// Borrows the elements to write them, once queued copies have read them. Fails if the tensor
    /// is read-only or shared.
    pub fn view_mut(&mut self) -> Result<TensorViewMut<'_>> {
        self.check_writable()?;
        self.check_disjoint()?;
        self.sync()?;
        // SAFETY: this is the only owner, it stays borrowed, and no queued work uses the memory.
        Ok(unsafe { TensorViewMut::from_raw(self.as_raw()) })
    }

    /// The elements, with no copy. Fails unless they are contiguous, aligned `T`s on the host.
    #[inline]
    pub fn as_slice<T: Element>(&self) -> Result<&[T]> {
        self.view().as_slice()
    }

    /// Like [`as_slice`](Self::as_slice). It also fails if the tensor is read-only or shared.
    pub fn as_mut_slice<T: Element>(&mut self) -> Result<&mut [T]> {
        self.view_mut()?.into_slice()
    }

    /// The elements' bytes, with no copy. Fails unless they are contiguous and on the host.
    pub fn as_bytes(&self) -> Result<&[u8]> {
        self.view().as_bytes()
    }

    /// Whether the tensor can never be written.
    pub fn is_read_only(&self) -> bool {
        self.raw().read_only
    }

    /// Whether no clone, share, export or background run holds the elements.
    pub fn is_unique(&self) -> bool {
        // SAFETY: this holds a reference.
        unsafe { sys::tn_tensor_is_unique(self.0) }
    }

    /// The data pointer, and a callback that keeps the elements alive, even past the tensor, and
    /// unchanged until it is consumed.
    pub fn share(&self) -> Result<(*const c_void, CallbackOnce)> {
        let (mut data, mut deleter) = (ptr::null_mut(), sys::tn_callback_once::default());
        // SAFETY: this holds a reference, and the deleter that comes back is ours to consume.
        unsafe {
            ffi::check(sys::tn_tensor_share(self.0, &mut data, &mut deleter))?;
            Ok((data, CallbackOnce::from_raw(deleter)))
        }
    }

    /// Waits for the tensor's stream, and for queued copies of its elements.
    pub fn sync(&self) -> Result<()> {
        // SAFETY: this holds a reference.
        ffi::check(unsafe { sys::tn_tensor_sync(self.0, false) })
    }

    /// Waits for the tensor's whole device.
    pub fn sync_device(&self) -> Result<()> {
        // SAFETY: this holds a reference.
        ffi::check(unsafe { sys::tn_tensor_sync(self.0, true) })
    }

    /// Hands this reference to the caller, who must release it, and must not change the tensor
    /// while it has clones.
    pub fn into_raw(self) -> *mut sys::tn_tensor {
        ManuallyDrop::new(self).0
    }

    /// Takes over one reference to a tensor, after checking both of its version fields, and waits
    /// for its stream. If the check fails, the pointer is left alone. A tensor that another copy of
    /// the library made is released and refused.
    ///
    /// # Safety
    /// `pointer` is null, or aligned and readable as far as the check needs. If it is a tensor, the
    /// caller owns a reference, and its other holders meet the terms of [`adopt`](Self::adopt) for
    /// read-only memory and do not change it.
    pub unsafe fn from_raw(pointer: *mut c_void) -> Result<Self> {
        let raw = pointer.cast::<sys::tn_tensor>();
        let version = sys::TN_ABI_VERSION;
        // SAFETY: the caller's promise. The last field is read only if the first matches.
        let matches = unsafe {
            !raw.is_null() && (*raw).abi_version == version && (*raw).abi_version_end == version
        };
        if !matches {
            fail!(
                VersionMismatch,
                "{pointer:p} is not a tensor of ABI version {version}"
            );
        }
        let tensor = Self(raw);
        tensor.sync()?;
        Ok(tensor)
    }

    /// Like [`from_raw`](Self::from_raw), for a pointer that travelled as an integer.
    ///
    /// # Safety
    /// That of `from_raw`.
    pub unsafe fn from_address(address: usize) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { Self::from_raw(ptr::with_exposed_provenance_mut(address)) }
    }

    pub(crate) fn check_not_read_only(&self) -> Result<()> {
        if self.is_read_only() {
            fail!(ReadOnly, "the tensor {} is read-only", **self);
        }
        Ok(())
    }

    pub(crate) fn check_writable(&self) -> Result<()> {
        self.check_not_read_only()?;
        if !self.is_unique() {
            fail!(
                ReadOnly,
                "the tensor {} is shared: only a sole owner can write it",
                **self
            );
        }
        Ok(())
    }

    #[inline]
    fn raw(&self) -> &sys::tn_tensor {
        // SAFETY: this holds a reference, and the fields do not change while it is shared.
        unsafe { &*self.0 }
    }
}

impl Clone for Tensor {
    fn clone(&self) -> Self {
        // SAFETY: this holds a reference, and the clone owns the new one.
        unsafe { sys::tn_tensor_retain(self.0) };
        Self(self.0)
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
