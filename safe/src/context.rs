use std::ffi::{c_char, c_void};
use std::ops::Deref;
use std::{ptr, slice};

use crate::error::fail;
use crate::{Descriptor, Device, Dispatcher, Event, Result, Tensor, ffi, panic, sys};

/// The direction of a copy, as its device sees it.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[repr(u8)]
pub enum CopyKind {
    /// Both sides are on the device.
    WithinDevice = sys::TN_COPY_WITHIN_DEVICE as u8,
    /// The source is on the host.
    FromHost = sys::TN_COPY_FROM_HOST as u8,
    /// The destination is on the host.
    ToHost = sys::TN_COPY_TO_HOST as u8,
}

/// A device and a current stream on it. Dropping it lets queued work go on.
///
/// ```
/// use tenon::{Context, Device, Dispatcher, Tensor};
///
/// let dispatcher = Dispatcher::options().asynchronous(true).create()?;
/// let mut context = Context::with_dispatcher(&dispatcher)?;
/// let copy = context.copy(&Tensor::from_vec(&[3], vec![1u8, 2, 3])?, Device::CPU)?;
/// assert_eq!(copy.wait()?.as_slice::<u8>()?, [1, 2, 3]);
/// # Ok::<(), tenon::Error>(())
/// ```
#[derive(Debug)]
pub struct Context(pub(crate) *mut sys::tn_context);

// SAFETY: any one thread at a time may use a context.
unsafe impl Send for Context {}

/// A tensor that a queued copy is filling. It may be dropped or forgotten at any time: the memory
/// on both sides lasts until the copy has finished.
///
/// Its elements cannot be read early:
///
/// ```compile_fail,E0599
/// # fn read(copy: tenon::PendingTensor) {
/// copy.as_slice::<f32>();
/// # }
/// ```
#[derive(Debug)]
#[must_use = "waiting gives the tensor"]
pub struct PendingTensor(Tensor);

impl PendingTensor {
    /// Waits for the copy.
    pub fn wait(self) -> Result<Tensor> {
        self.0.sync()?;
        Ok(self.0)
    }
}

impl Deref for PendingTensor {
    type Target = Descriptor;

    fn deref(&self) -> &Descriptor {
        &self.0
    }
}

impl Context {
    /// A context on the device's default stream.
    pub fn new(device: Device) -> Result<Self> {
        // SAFETY: null is every device's default stream.
        unsafe { Self::with_stream(device, ptr::null_mut()) }
    }

    /// A CPU context whose stream 0 is `dispatcher`, which it keeps alive.
    pub fn with_dispatcher(dispatcher: &Dispatcher) -> Result<Self> {
        // SAFETY: a dispatcher is the CPU's stream, and the context retains it.
        unsafe { Self::with_stream(Device::CPU, dispatcher.raw.cast()) }
    }

    /// A context whose stream 0 is the caller's own.
    ///
    /// # Safety
    /// `stream` is a stream of that device, which outlives the context, the handles made on it and
    /// their operators, and the work queued on it.
    pub unsafe fn with_stream(device: Device, stream: *mut c_void) -> Result<Self> {
        // SAFETY: the caller's promise.
        ffi::create(|context| unsafe { sys::tn_context_create(device.raw(), stream, context) })
            .map(Self)
    }

    /// The device. Its index is never -1.
    pub fn device(&self) -> Device {
        // SAFETY: the context is alive.
        Device::from_raw(unsafe { sys::tn_context_device(self.0) })
    }

    /// The device's own handle for the current stream.
    pub fn stream(&self) -> *mut c_void {
        // SAFETY: the context is alive.
        unsafe { sys::tn_context_stream(self.0) }
    }

    /// Makes a numbered stream current. Those from 1 on are shared by the device's contexts.
    pub fn switch_stream(&mut self, number: u8) -> Result<()> {
        // SAFETY: the context is alive, and ours alone.
        ffi::check(unsafe { sys::tn_context_switch_stream(self.0, number.into()) })
    }

    /// Waits for the work on every stream that the context has used.
    pub fn finish(&mut self) -> Result<()> {
        // SAFETY: the context is alive, and ours alone.
        ffi::check(unsafe { sys::tn_context_finish(self.0) })
    }

    /// Schedules an initialized event after the work on the current stream.
    pub fn record(&mut self, event: &Event) -> Result<()> {
        self.record_outcome(event, ptr::null())
    }

    /// Like [`record`](Self::record), but the event fails with `message`.
    pub fn record_failure(&mut self, event: &Event, message: &str) -> Result<()> {
        self.record_outcome(event, ffi::c_string(message)?.as_ptr())
    }

    fn record_outcome(&mut self, event: &Event, error: *const c_char) -> Result<()> {
        // SAFETY: both handles are alive, and both callers pass null or a string for the call.
        ffi::check(unsafe { sys::tn_context_record(self.0, event.0, error) })
    }

    /// Orders the current stream's later work after a recorded event. A failed one gives its
    /// message.
    pub fn wait(&mut self, event: &Event) -> Result<()> {
        // SAFETY: both handles are alive.
        ffi::check(unsafe { sys::tn_context_wait(self.0, event.0) })
    }

    /// Queues a copy of a contiguous tensor to a new one on `device`. One side is on the context's
    /// device, and the other is there or on the host. Writing the source waits for the copy.
    pub fn copy(&mut self, source: &Tensor, device: Device) -> Result<PendingTensor> {
        if !source.is_contiguous() {
            fail!(
                InvalidArgument,
                "only a contiguous tensor's copy can be queued: got {source:?}"
            );
        }
        // SAFETY: only `wait` gives access to the elements, once the copy has filled them.
        let copy = PendingTensor(unsafe { Tensor::uninitialized(device, source) }?);
        let (from, to, own) = (source.device(), copy.device(), self.device());
        let kind = match (from == own, to == own) {
            (true, true) => CopyKind::WithinDevice,
            (true, false) if to.is_cpu() => CopyKind::ToHost,
            (false, true) if from.is_cpu() => CopyKind::FromHost,
            _ => fail!(
                InvalidArgument,
                "a context on {own} cannot copy from {from} to {to}"
            ),
        };
        if !to.is_cpu() && !self.stream().is_null() {
            // The allocation takes effect in the order of the default stream, not of this one.
            copy.0.sync()?;
        }
        // SAFETY: both ranges belong to tensors, which wait for queued copies before they are freed
        // or written.
        unsafe {
            self.copy_bytes(
                copy.as_ptr().cast_mut(),
                source.as_ptr(),
                source.byte_len(),
                kind,
            )
        }?;
        Ok(copy)
    }

    /// Queues a copy between ranges that do not overlap.
    ///
    /// # Safety
    /// Both ranges are where `kind` says. Until the copy has finished they are valid, nothing
    /// writes either, and nothing reads the destination.
    pub unsafe fn copy_bytes(
        &mut self,
        destination: *mut c_void,
        source: *const c_void,
        bytes: usize,
        kind: CopyKind,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        ffi::check(unsafe {
            sys::tn_context_copy_bytes(self.0, destination, source, bytes, kind as _)
        })
    }

    /// Clones items after the stream's earlier work, and before it returns. Only the CPU can run a
    /// type's own copy function: other devices refuse.
    pub fn copy_items<T: Clone>(&mut self, destination: &mut [T], source: &[T]) -> Result<()> {
        unsafe extern "C" fn clone<T: Clone>(
            _: *mut c_void,
            to: *mut c_void,
            from: *const c_void,
            count: usize,
        ) {
            // SAFETY: these are the slices below, on the thread that lent them.
            let (to, from) = unsafe {
                (
                    slice::from_raw_parts_mut(to.cast::<T>(), count),
                    slice::from_raw_parts(from.cast(), count),
                )
            };
            panic::keep(|| to.clone_from_slice(from));
        }
        let (room, count) = (destination.len(), source.len());
        if room != count {
            fail!(
                ShapeMismatch,
                "cannot copy {count} items to a slice of {room}"
            );
        }
        let items = sys::tn_item_type {
            item_size: size_of::<T>(),
            copy: Some(clone::<T>),
            user: ptr::null_mut(),
        };
        let (to, from) = (destination.as_mut_ptr().cast(), source.as_ptr().cast());
        // SAFETY: with a copy function, nothing uses the slices after the call.
        ffi::check(unsafe {
            sys::tn_context_copy_items(self.0, &items, to, from, count, sys::TN_COPY_WITHIN_DEVICE)
        })
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: this is the context's only owner.
        unsafe { sys::tn_context_release(self.0) };
        panic::resume();
    }
}
