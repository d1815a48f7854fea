//! Allocating and copying tensors. Each copy here has finished on return, so no queued work ever
//! outlives a borrow. [`Context::copy`](crate::Context::copy) queues one.

use std::ptr;

use crate::{
    DType, Descriptor, Device, Element, Error, Result, Tensor, TensorView, TensorViewMut, ffi,
    panic, sys,
};

impl Tensor {
    /// A tensor of zeros on the host.
    pub fn zeros(dtype: DType, shape: &[usize]) -> Result<Self> {
        Self::zeros_on(Device::CPU, dtype, shape)
    }

    /// A tensor of zeros on any device.
    pub fn zeros_on(device: Device, dtype: DType, shape: &[usize]) -> Result<Self> {
        let like = Descriptor::layout(dtype, shape)?;
        // SAFETY: the elements are written before anything reads them.
        let tensor = unsafe {
            let tensor = Self::uninitialized(Device::CPU, &like)?;
            tensor.write_zeros()?;
            tensor
        };
        if device.is_cpu() {
            Ok(tensor)
        } else {
            tensor.to_device(device)
        }
    }

    /// A contiguous copy on any device.
    pub fn to_device(&self, device: Device) -> Result<Self> {
        self.view().to_tensor(device)
    }

    /// A copy of the elements in row-major order, from any device and any strides.
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>> {
        self.view().to_vec()
    }

    /// Gives the tensor new storage of that shape, full of zeros. Clones and shares keep the old.
    pub fn resize(&mut self, shape: &[usize]) -> Result<()> {
        self.check_not_read_only()?;
        *self = Self::zeros_on(self.device(), self.dtype(), shape)?;
        Ok(())
    }

    /// Copies elements of the same type from any device. The tensor takes the source's shape,
    /// reallocating if needed. Fails if it is read-only or shared.
    pub fn copy_from(&mut self, source: TensorView<'_>) -> Result<()> {
        self.check_writable()?;
        if source.dtype() == self.dtype() && source.shape() != self.shape() {
            // Built aside, so that a failure leaves no uninitialized elements here.
            *self = source.to_tensor(self.device())?;
            return Ok(());
        }
        // SAFETY: this is the only owner, and the source is borrowed until the copy has finished.
        self.finish_copy(unsafe { sys::tn_tensor_copy_from(self.0, source.as_raw()) })
    }

    /// Copies the elements to a destination of the same type and shape, on any device.
    pub fn copy_to(&self, destination: TensorViewMut<'_>) -> Result<()> {
        // SAFETY: the destination is borrowed exclusively until the copy has finished.
        self.finish_copy(unsafe { sys::tn_tensor_copy_to(self.0, destination.as_raw()) })
    }

    /// Waits after a failure too, and before a panic resumes, since part may have been queued.
    fn finish_copy(&self, status: sys::tn_status) -> Result<()> {
        let queued = Error::from_status(status);
        // SAFETY: this holds a reference.
        let finished = Error::from_status(unsafe { sys::tn_tensor_sync(self.0, false) });
        panic::resume();
        queued.and(finished)
    }

    /// A contiguous tensor with the type and shape of `like`, on the device's default stream.
    ///
    /// # Safety
    /// The caller writes every element before any is read.
    pub(crate) unsafe fn uninitialized(device: Device, like: &Descriptor) -> Result<Self> {
        let like = sys::tn_tensor_desc {
            device: device.raw(),
            stream: ptr::null_mut(),
            ..like.0
        };
        // SAFETY: the descriptor is valid for the call.
        ffi::create(|tensor| unsafe { sys::tn_tensor_create(&like, tensor) }).map(Self)
    }
}

impl Descriptor {
    /// # Safety
    /// The caller may write the elements.
    pub(crate) unsafe fn write_zeros(&self) -> Result<()> {
        let bytes = self.bytes()?;
        // SAFETY: the caller's promise, and they are one run of host memory.
        unsafe { bytes.cast::<u8>().write_bytes(0, bytes.len()) };
        Ok(())
    }
}

impl TensorView<'_> {
    /// An owned, contiguous copy on any device.
    pub fn to_tensor(&self, device: Device) -> Result<Tensor> {
        // SAFETY: the copy fills the tensor, which is dropped unread if that fails.
        let mut tensor = unsafe { Tensor::uninitialized(device, self) }?;
        tensor.copy_from(*self)?;
        Ok(tensor)
    }

    /// A copy of the elements in row-major order, from any device and any strides.
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>> {
        match self.as_slice() {
            Ok(elements) => Ok(elements.to_vec()),
            Err(_) => Ok(self.to_tensor(Device::CPU)?.as_slice()?.to_vec()),
        }
    }
}
