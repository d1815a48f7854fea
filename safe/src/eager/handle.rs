use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use super::OperatorBuilder;
use crate::ffi::{self, Strings};
use crate::model::compute_options;
use crate::{
    Context, Descriptor, Device, Precision, Result, Tensor, TensorView, TensorViewMut, panic, sys,
};

/// How to make a [`Handle`].
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct HandleOptions {
    threads: usize,
    precision: Precision,
    naive: bool,
    tune: bool,
    tuning_cache: Option<PathBuf>,
}

impl HandleOptions {
    compute_options!();

    /// Runs each operator's reference algorithm. It needs the CPU.
    pub fn naive(mut self, naive: bool) -> Self {
        self.naive = naive;
        self
    }

    /// A handle on the CPU.
    pub fn create(&self) -> Result<Handle> {
        self.create_on(&Context::new(Device::CPU)?)
    }

    /// A handle on the context's device, whose calls first wait for the stream that is now current.
    /// It may outlive the context.
    pub fn create_on(&self, context: &Context) -> Result<Handle> {
        let mut strings = Strings::default();
        let options = sys::tn_handle_options {
            size: size_of::<sys::tn_handle_options>(),
            threads: self.threads,
            precision: self.precision.raw(),
            naive: self.naive,
            tune: self.tune,
            tuning_cache: strings.add_path(self.tuning_cache.as_deref())?,
        };
        // SAFETY: the context and the options are valid for the call.
        let raw = ffi::create(|made| unsafe { sys::tn_handle_create(context.0, &options, made) })?;
        Ok(Handle {
            shared: Arc::new(Mutex::new(Owner(raw))),
            device: context.device(),
        })
    }
}

/// Runs single operators on one device. Each call has finished when it returns.
///
/// Clones and operators share the handle, and their calls take turns. Threads that should compute
/// at once each need a handle of their own.
#[derive(Clone, Debug)]
pub struct Handle {
    shared: Arc<Mutex<Owner>>,
    device: Device,
}

#[derive(Debug)]
struct Owner(*mut sys::tn_handle);

// SAFETY: any one thread at a time may use a handle.
unsafe impl Send for Owner {}

impl Drop for Owner {
    fn drop(&mut self) {
        // SAFETY: this gives up its one reference.
        unsafe { sys::tn_handle_release(self.0) };
        panic::resume();
    }
}

impl Handle {
    /// A handle on the CPU, with the default options.
    pub fn new() -> Result<Self> {
        Self::options().create()
    }

    /// A handle that runs each operator's reference algorithm: an oracle for the others.
    pub fn naive() -> Result<Self> {
        Self::options().naive(true).create()
    }

    /// The default options, to change before making a handle.
    pub fn options() -> HandleOptions {
        HandleOptions::default()
    }

    /// Starts an operator by name. Those with subgraphs, those that are defined by others, and those
    /// whose output shapes depend on data run only in a graph.
    pub fn operator<'a>(&'a self, op_type: &'a str) -> OperatorBuilder<'a> {
        OperatorBuilder::new(self, op_type)
    }

    /// Where operands must be, and where outputs are allocated.
    pub fn device(&self) -> Device {
        self.device
    }

    /// Who made the device: `amd`, `intel`, `arm`, `nvidia` or `other`.
    pub fn vendor(&self) -> &'static str {
        // SAFETY: the handle is locked, and the library returns a string literal.
        self.locked(|handle| unsafe { ffi::literal(sys::tn_handle_vendor(handle)) })
    }

    /// Copies elements in logical order between two layouts of one type and element count, on any
    /// devices. The source may broadcast.
    pub fn relayout(&self, destination: TensorViewMut<'_>, source: TensorView<'_>) -> Result<()> {
        self.copy(sys::tn_handle_relayout, destination, source)
    }

    /// The number of bytes to a multiple of which the rows of an image are padded.
    pub fn pitch_alignment(&self) -> usize {
        // SAFETY: the handle is locked.
        self.locked(|handle| unsafe { sys::tn_handle_pitch_alignment(handle) })
    }

    /// Sets it to a power of two, and gives the previous one.
    pub fn exchange_pitch_alignment(&self, alignment: usize) -> Result<usize> {
        let mut previous = 0;
        // SAFETY: the handle is locked.
        ffi::check(self.locked(|handle| unsafe {
            sys::tn_handle_exchange_pitch_alignment(handle, alignment, &mut previous)
        }))?;
        Ok(previous)
    }

    /// The layout, `[N, H, pitch]`, of the image of a tensor `[N, C, H, W]` with C divisible by 4.
    /// Each row holds `[C / 4, W, 4]`, and then zeros up to the pitch alignment.
    pub fn image_layout(&self, tensor: &Descriptor) -> Result<Descriptor> {
        let mut image = sys::tn_tensor_desc::default();
        // SAFETY: the handle is locked, and no element is read.
        ffi::check(self.locked(|handle| unsafe {
            sys::tn_handle_image_layout(handle, tensor.as_raw(), &mut image)
        }))?;
        Ok(Descriptor(image))
    }

    /// A new image of the tensor, on the handle's device.
    pub fn to_image(&self, tensor: TensorView<'_>) -> Result<Tensor> {
        let layout = self.image_layout(&tensor)?;
        // SAFETY: the image is written whole, padding included, or dropped unread.
        let mut image = unsafe { Tensor::uninitialized(self.device, &layout) }?;
        self.write_image(image.view_mut()?, tensor)?;
        Ok(image)
    }

    /// Fills an image that has the tensor's [`image_layout`](Self::image_layout).
    pub fn write_image(&self, image: TensorViewMut<'_>, tensor: TensorView<'_>) -> Result<()> {
        self.copy(sys::tn_handle_to_image, image, tensor)
    }

    /// Fills a tensor from its image.
    pub fn read_image(&self, tensor: TensorViewMut<'_>, image: TensorView<'_>) -> Result<()> {
        self.copy(sys::tn_handle_from_image, tensor, image)
    }

    fn copy(
        &self,
        function: CopyFunction,
        destination: TensorViewMut<'_>,
        source: TensorView<'_>,
    ) -> Result<()> {
        let (destination, source) = (destination.as_raw(), source.as_raw());
        // SAFETY: the handle is locked, both views are borrowed, the destination exclusively, and
        // the copy has finished on return.
        ffi::check(self.locked(|handle| unsafe { function(handle, destination, source) }))
    }

    /// Every use of the handle, or of one of its operators, is inside this.
    pub(super) fn locked<T>(&self, call: impl FnOnce(*mut sys::tn_handle) -> T) -> T {
        // No panic unwinds through C, so none leaves the handle half changed.
        let owner = self.shared.lock().unwrap_or_else(PoisonError::into_inner);
        call(owner.0)
    }
}

type CopyFunction = unsafe extern "C" fn(
    *mut sys::tn_handle,
    *const sys::tn_tensor_desc,
    *const sys::tn_tensor_desc,
) -> sys::tn_status;
