use std::ffi::c_void;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::{CallbackOnce, panic, sys};

/// Threads that the user supplies in place of the library's own.
///
/// With rayon:
///
/// ```
/// struct Rayon(rayon::ThreadPool);
///
/// // SAFETY: a scope ends only when all that it spawned has.
/// unsafe impl tenon::ThreadPool for Rayon {
///     fn threads(&self) -> usize {
///         self.0.current_num_threads()
///     }
///
///     fn run(&self, count: usize, work: &(dyn Fn() + Sync)) {
///         self.0.scope(|scope| (0..count).for_each(|_| scope.spawn(|_| work())));
///     }
/// }
/// ```
///
/// # Safety
/// When [`run`](Self::run) returns or panics, no call of `work` is in progress or yet to start.
pub unsafe trait ThreadPool: Send + Sync + 'static {
    /// The most calls that can proceed at once.
    fn threads(&self) -> usize;

    /// Calls `work` `count` times, on any threads. The calls never wait for each other. If this
    /// panics, the calling thread does the rest, and the panic resumes when the job has ended.
    fn run(&self, count: usize, work: &(dyn Fn() + Sync));
}

#[derive(Clone)]
pub(crate) struct SharedPool(pub(crate) Arc<dyn ThreadPool>);

impl SharedPool {
    /// The result's `release` must be consumed.
    pub(crate) fn to_raw(&self) -> sys::tn_thread_pool {
        let threads = self.0.threads();
        let (user, release) = CallbackOnce::owning(self.clone());
        sys::tn_thread_pool {
            size: size_of::<sys::tn_thread_pool>(),
            threads,
            run: Some(run),
            user: user.cast(),
            release: release.into_raw(),
        }
    }
}

impl fmt::Debug for SharedPool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ThreadPool({})", self.0.threads())
    }
}

struct Job {
    work: unsafe extern "C" fn(*mut c_void, usize),
    argument: *mut c_void,
    count: usize,
    next: AtomicUsize,
}

// SAFETY: the library allows calls with distinct indices from any threads at once.
unsafe impl Sync for Job {}

impl Job {
    /// Does one piece, if any is left.
    fn advance(&self) -> bool {
        let index = self.next.fetch_add(1, Ordering::Relaxed);
        if index < self.count {
            // SAFETY: each index is given out once, while the library waits in `run`.
            unsafe { (self.work)(self.argument, index) };
        }
        index < self.count
    }
}

unsafe extern "C" fn run(
    user: *mut c_void,
    count: usize,
    work: Option<unsafe extern "C" fn(*mut c_void, usize)>,
    argument: *mut c_void,
) {
    let Some(work) = work else { return };
    let job = Job {
        work,
        argument,
        count,
        next: AtomicUsize::new(0),
    };
    // SAFETY: `user` is the pool from `to_raw`, which is not yet released.
    let pool = unsafe { &*user.cast::<SharedPool>() };
    panic::keep(|| pool.0.run(count, &|| _ = job.advance()));
    // Work left undone would leave outputs uninitialized.
    while job.advance() {}
}
