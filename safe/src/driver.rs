use std::ffi::c_void;
use std::marker::PhantomData;

use crate::{CallbackOnce, CopyKind, Device, Error, ErrorKind, Result, ffi, panic, sys};

/// One opened device of a type that [`Device::register`] adds. A stream of `None` is the default
/// one. A panic in a method that returns a result is reported as an error of the device.
///
/// # Safety
/// - Allocations are distinct, aligned to 64 bytes, and hold what was last copied to them.
/// - A stream's work happens in order, and touches only the ranges that it was given.
/// - When a sync or a wait for a fence ends, even with an error or a panic, the work that it covers
///   no longer touches any memory. The same holds when a fence is reported as reached.
/// - A copy that fails queues nothing. One that later cannot be done fails every wait for it.
pub unsafe trait Driver: Send + Sync + 'static {
    /// An ordered queue of work.
    type Stream: Send + Sync;
    /// A point in a stream, reached when the work queued before it has finished.
    type Fence: Send + Sync;

    /// Allocates, in the stream's order.
    fn allocate(&self, stream: Option<&Self::Stream>, bytes: usize) -> Result<*mut u8>;

    /// Frees, in the stream's order.
    ///
    /// # Safety
    /// `data` came from [`allocate`](Self::allocate), and later work does not use it.
    unsafe fn deallocate(&self, stream: Option<&Self::Stream>, data: *mut u8);

    /// Queues a copy.
    ///
    /// # Safety
    /// The ranges are where `kind` says, do not overlap, and are valid until the copy has finished.
    unsafe fn copy(
        &self,
        stream: Option<&Self::Stream>,
        destination: *mut u8,
        source: *const u8,
        bytes: usize,
        kind: CopyKind,
    ) -> Result<()>;

    /// Makes a stream.
    fn create_stream(&self) -> Result<Self::Stream>;

    /// Waits for a stream's work.
    fn sync_stream(&self, stream: Option<&Self::Stream>) -> Result<()>;

    /// Waits for every stream's work.
    fn sync_device(&self) -> Result<()>;

    /// Marks the end of the work that is on the stream now.
    fn record_fence(&self, stream: Option<&Self::Stream>) -> Result<Self::Fence>;

    /// Whether the fence has been reached. It does not block.
    fn query_fence(&self, fence: &Self::Fence) -> Result<bool>;

    /// Blocks until the fence is reached.
    fn finish_fence(&self, fence: &Self::Fence) -> Result<()>;

    /// Orders the stream's later work after the fence, without blocking.
    fn wait_fence(&self, stream: Option<&Self::Stream>, fence: &Self::Fence) -> Result<()>;
}

impl Device {
    /// Adds a device type for the life of the process. `open` is given an index, and is not called
    /// for it again once it has succeeded. Fails if the type or its name is taken.
    pub fn register<D, F>(kind: i32, name: &str, open: F) -> Result<()>
    where
        D: Driver,
        F: Fn(i32) -> Result<D> + Send + Sync + 'static,
    {
        let name = ffi::c_string(name)?;
        let (user, free) = CallbackOnce::owning(open);
        let factory = sys::tn_device_factory {
            size: size_of::<sys::tn_device_factory>(),
            name: name.as_ptr(),
            open: Some(Table::<D>::open::<F>),
            current_index: None,
            user: user.cast(),
        };
        // SAFETY: the call copies the factory, whose `user` is never freed if it succeeds.
        let registered = Error::from_status(unsafe { sys::tn_device_register(kind, &factory) });
        registered.map(|()| std::mem::forget(free))
    }
}

fn guard(call: impl FnOnce() -> Result<()>) -> sys::tn_status {
    panic::report(ErrorKind::Device, Some(sys::tn_report_error), call)
}

fn boxed<T>(value: T) -> *mut c_void {
    Box::into_raw(Box::new(value)).cast()
}

/// The C form of a driver. The library passes each function the boxed driver, which is never freed,
/// null or a live boxed stream, live boxed fences, and valid places for results.
struct Table<D>(PhantomData<D>);

type Handle = *mut c_void;

impl<D: Driver> Table<D> {
    const FUNCTIONS: &sys::tn_driver_functions = &sys::tn_driver_functions {
        size: size_of::<sys::tn_driver_functions>(),
        allocate: Some(Self::allocate),
        deallocate: Some(Self::deallocate),
        create_stream: Some(Self::create_stream),
        destroy_stream: Some(Self::destroy::<D::Stream>),
        sync_stream: Some(Self::sync_stream),
        sync_device: Some(Self::sync_device),
        copy: Some(Self::copy),
        copy_strided: None,
        record_fence: Some(Self::record_fence),
        query_fence: Some(Self::query_fence),
        finish_fence: Some(Self::finish_fence),
        wait_fence: Some(Self::wait_fence),
        destroy_fence: Some(Self::destroy::<D::Fence>),
    };

    unsafe extern "C" fn open<F: Fn(i32) -> Result<D>>(
        user: Handle,
        index: i32,
        result: *mut sys::tn_driver,
    ) -> sys::tn_status {
        // SAFETY: `user` is the registered function, and `result` is a valid place.
        guard(|| unsafe {
            let self_ = boxed((*user.cast::<F>())(index)?);
            result.write(sys::tn_driver {
                functions: Self::FUNCTIONS,
                self_,
            });
            Ok(())
        })
    }

    unsafe extern "C" fn allocate(
        driver: Handle,
        stream: Handle,
        bytes: usize,
        result: *mut Handle,
    ) -> sys::tn_status {
        // SAFETY: see `Table`.
        guard(|| unsafe {
            let data = (*driver.cast::<D>()).allocate(Self::stream(stream), bytes)?;
            result.write(data.cast());
            Ok(())
        })
    }

    unsafe extern "C" fn deallocate(driver: Handle, stream: Handle, data: Handle) {
        // SAFETY: see `Table`. The library frees each allocation once.
        panic::keep(|| unsafe {
            (*driver.cast::<D>()).deallocate(Self::stream(stream), data.cast())
        });
    }

    unsafe extern "C" fn copy(
        driver: Handle,
        stream: Handle,
        to: *mut c_void,
        from: *const c_void,
        bytes: usize,
        kind: sys::tn_copy_kind,
    ) -> sys::tn_status {
        let kind = match kind {
            sys::TN_COPY_FROM_HOST => CopyKind::FromHost,
            sys::TN_COPY_TO_HOST => CopyKind::ToHost,
            _ => CopyKind::WithinDevice,
        };
        // SAFETY: see `Table`. The library keeps both ranges valid.
        guard(|| unsafe {
            (*driver.cast::<D>()).copy(Self::stream(stream), to.cast(), from.cast(), bytes, kind)
        })
    }

    unsafe extern "C" fn create_stream(driver: Handle, result: *mut Handle) -> sys::tn_status {
        // SAFETY: see `Table`.
        guard(|| unsafe {
            (*driver.cast::<D>())
                .create_stream()
                .map(|made| result.write(boxed(made)))
        })
    }

    unsafe extern "C" fn sync_stream(driver: Handle, stream: Handle) -> sys::tn_status {
        // SAFETY: see `Table`.
        guard(|| unsafe { (*driver.cast::<D>()).sync_stream(Self::stream(stream)) })
    }

    unsafe extern "C" fn sync_device(driver: Handle) -> sys::tn_status {
        // SAFETY: see `Table`.
        guard(|| unsafe { (*driver.cast::<D>()).sync_device() })
    }

    unsafe extern "C" fn record_fence(
        driver: Handle,
        stream: Handle,
        result: *mut Handle,
    ) -> sys::tn_status {
        // SAFETY: see `Table`.
        guard(|| unsafe {
            let fence = (*driver.cast::<D>()).record_fence(Self::stream(stream));
            fence.map(|fence| result.write(boxed(fence)))
        })
    }

    unsafe extern "C" fn query_fence(
        driver: Handle,
        fence: Handle,
        result: *mut bool,
    ) -> sys::tn_status {
        // SAFETY: see `Table`.
        guard(|| unsafe {
            (*driver.cast::<D>())
                .query_fence(&*fence.cast())
                .map(|reached| result.write(reached))
        })
    }

    unsafe extern "C" fn finish_fence(driver: Handle, fence: Handle) -> sys::tn_status {
        // SAFETY: see `Table`.
        guard(|| unsafe { (*driver.cast::<D>()).finish_fence(&*fence.cast()) })
    }

    unsafe extern "C" fn wait_fence(
        driver: Handle,
        stream: Handle,
        fence: Handle,
    ) -> sys::tn_status {
        // SAFETY: see `Table`.
        guard(|| unsafe { (*driver.cast::<D>()).wait_fence(Self::stream(stream), &*fence.cast()) })
    }

    unsafe extern "C" fn destroy<T>(_: Handle, handle: Handle) {
        // SAFETY: the handle is a boxed `T`, which the library destroys once.
        panic::keep(|| drop(unsafe { Box::from_raw(handle.cast::<T>()) }));
    }

    /// # Safety
    /// `stream` is null or one of the driver's, and lives for `'a`.
    unsafe fn stream<'a>(stream: Handle) -> Option<&'a D::Stream> {
        // SAFETY: the caller's promise.
        unsafe { stream.cast::<D::Stream>().as_ref() }
    }
}
