use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;
use std::sync::{Arc, Mutex};

use crate::panic::{self, Payload};
use crate::thread_pool::SharedPool;
use crate::{CallbackOnce, Result, ThreadPool, ffi, sys};

/// The CPU's stream: an ordered queue of tasks, each of which ends before the next starts. Dropping
/// it waits for the queue, unless a [`Context`](crate::Context) still uses it.
///
/// ```
/// let dispatcher = tenon::Dispatcher::options().asynchronous(true).create()?;
/// let (sender, receiver) = std::sync::mpsc::channel();
/// dispatcher.submit_indexed(4, move |index, _thread| sender.send(index * index).unwrap())?;
/// dispatcher.sync()?;
/// assert_eq!(receiver.iter().sum::<usize>(), 14);
/// # Ok::<(), tenon::Error>(())
/// ```
///
/// A task may outlive the call that submits it, so it cannot borrow:
///
/// ```compile_fail,E0373
/// # fn submit(dispatcher: tenon::Dispatcher) -> tenon::Result<()> {
/// let mut total = 0;
/// dispatcher.submit(|| total += 1)
/// # }
/// ```
#[derive(Debug)]
pub struct Dispatcher {
    pub(crate) raw: *mut sys::tn_dispatcher,
    first_panic: FirstPanic,
}

// SAFETY: any thread may call a dispatcher, also at the same time.
unsafe impl Send for Dispatcher {}
// SAFETY: as above.
unsafe impl Sync for Dispatcher {}

/// How to make a [`Dispatcher`].
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct DispatcherOptions {
    asynchronous: bool,
    threads: usize,
    pool: Option<SharedPool>,
}

impl DispatcherOptions {
    /// With `true`, tasks run on a worker thread. By default they run inside the submitting call.
    pub fn asynchronous(mut self, asynchronous: bool) -> Self {
        self.asynchronous = asynchronous;
        self
    }

    /// The most threads that take part in one indexed task. The default, 0, is one per usable core.
    pub fn threads(mut self, threads: usize) -> Self {
        self.threads = threads;
        self
    }

    /// Runs indexed tasks on this pool in place of the library's.
    pub fn thread_pool(mut self, pool: Arc<dyn ThreadPool>) -> Self {
        self.pool = Some(SharedPool(pool));
        self
    }

    /// Makes an empty queue.
    pub fn create(&self) -> Result<Dispatcher> {
        let pool = self.pool.as_ref().map(SharedPool::to_raw);
        let options = sys::tn_dispatcher_options {
            size: size_of::<sys::tn_dispatcher_options>(),
            asynchronous: self.asynchronous,
            threads: self.threads,
            thread_pool: pool.as_ref().map_or(ptr::null(), ptr::from_ref),
        };
        Ok(Dispatcher {
            // SAFETY: the options are valid for the call, which consumes the pool's release.
            raw: ffi::create(|dispatcher| unsafe {
                sys::tn_dispatcher_create(&options, dispatcher)
            })?,
            first_panic: FirstPanic::default(),
        })
    }
}

/// Carries a task's panic from the thread that ran it to the one that waits.
#[derive(Clone, Debug, Default)]
struct FirstPanic(Arc<Mutex<Option<Payload>>>);

impl FirstPanic {
    fn catch(&self, task: impl FnOnce()) {
        let caught = catch_unwind(AssertUnwindSafe(task)).err();
        if let Some(payload) = caught.or_else(panic::take) {
            self.0.lock().unwrap().get_or_insert(payload);
        }
    }

    fn resume(&self) {
        let payload = self.0.lock().unwrap().take();
        panic::resume_payload(payload);
    }
}

struct Task<F> {
    function: F,
    first_panic: FirstPanic,
}

impl Dispatcher {
    /// The default options, to change before creating one.
    pub fn options() -> DispatcherOptions {
        DispatcherOptions::default()
    }

    /// The bound on the thread numbers that indexed tasks see.
    pub fn threads(&self) -> usize {
        // SAFETY: this holds a reference.
        unsafe { sys::tn_dispatcher_threads(self.raw) }
    }

    /// Queues a task. If it panics, later tasks still run, and [`sync`](Self::sync) or dropping the
    /// dispatcher resumes the panic.
    pub fn submit<F: FnOnce() + Send + 'static>(&self, task: F) -> Result<()> {
        unsafe extern "C" fn call<F: FnOnce()>(task: *mut c_void) {
            // SAFETY: this is the task queued below. It is called once, and released afterwards.
            let task = unsafe { &mut *task.cast::<Task<Option<F>>>() };
            if let Some(function) = task.function.take() {
                task.first_panic.catch(function);
            }
        }
        let (task, release) = self.prepare(Some(task));
        // SAFETY: the task lives until its release, which the call consumes on every path.
        ffi::check(unsafe { sys::tn_dispatcher_submit(self.raw, Some(call::<F>), task, release) })
    }

    /// Queues `task(index, thread)` for each index below `count`, in parallel. No two calls that
    /// run at the same time have the same thread number.
    pub fn submit_indexed<F>(&self, count: usize, task: F) -> Result<()>
    where
        F: Fn(usize, usize) + Send + Sync + 'static,
    {
        unsafe extern "C" fn call<F: Fn(usize, usize)>(
            task: *mut c_void,
            index: usize,
            thread: usize,
        ) {
            // SAFETY: this is the task queued below, which is `Sync` and not yet released.
            let task = unsafe { &*task.cast::<Task<F>>() };
            task.first_panic.catch(|| (task.function)(index, thread));
        }
        let (task, release) = self.prepare(task);
        // SAFETY: the task lives until its release, which the call consumes on every path.
        ffi::check(unsafe {
            sys::tn_dispatcher_submit_indexed(self.raw, count, Some(call::<F>), task, release)
        })
    }

    /// Waits for the tasks submitted so far. Inside one of them it fails, since it could never end.
    pub fn sync(&self) -> Result<()> {
        // SAFETY: this holds a reference.
        ffi::check(unsafe { sys::tn_dispatcher_sync(self.raw) })?;
        self.first_panic.resume();
        Ok(())
    }

    fn prepare<F: Send + 'static>(&self, function: F) -> (*mut c_void, sys::tn_callback_once) {
        let first_panic = self.first_panic.clone();
        let (task, free) = CallbackOnce::owning(Task {
            function,
            first_panic: first_panic.clone(),
        });
        let release = CallbackOnce::new(move || first_panic.catch(|| drop(free)));
        (task.cast(), release.into_raw())
    }
}

impl Drop for Dispatcher {
    fn drop(&mut self) {
        // SAFETY: this gives up its one reference.
        unsafe { sys::tn_dispatcher_release(self.raw) };
        self.first_panic.resume();
        panic::resume();
    }
}
