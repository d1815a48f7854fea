//! A panic never unwinds into C. A callback that can fail reports it as an error. Any other keeps
//! it, and the thread resumes it when C has returned.

use std::any::Any;
use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

pub(crate) type Payload = Box<dyn Any + Send>;

thread_local! {
    static KEPT: Cell<Option<Payload>> = const { Cell::new(None) };
}

/// Runs a callback that has no way to fail, and keeps the thread's first panic.
pub(crate) fn keep(callback: impl FnOnce()) {
    if let Err(payload) = catch_unwind(AssertUnwindSafe(callback)) {
        let first = take().unwrap_or(payload);
        // A thread that is exiting has no caller to resume in; the panic hook has reported it.
        let _ = KEPT.try_with(|kept| kept.set(Some(first)));
    }
}

#[inline]
pub(crate) fn take() -> Option<Payload> {
    KEPT.try_with(Cell::take).ok().flatten()
}

/// Resumes the panic that this thread kept, unless it is already unwinding from another.
#[inline]
pub(crate) fn resume() {
    if let Some(payload) = take()
        && !std::thread::panicking()
    {
        resume_unwind(payload);
    }
}
