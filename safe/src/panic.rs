//! A panic never unwinds into C. A callback that can fail reports it as an error. Any other keeps
//! it, and the thread resumes it when C has returned.

use std::any::Any;
use std::cell::Cell;
use std::ffi::{CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use crate::{Error, ErrorKind, Result, sys};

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

/// Resumes the panic that this thread kept.
#[inline]
pub(crate) fn resume() {
    resume_payload(take());
}

/// A thread that is already unwinding cannot start again; the panic hook has reported both.
#[inline]
pub(crate) fn resume_payload(payload: Option<Payload>) {
    if let Some(payload) = payload
        && !std::thread::panicking()
    {
        resume_unwind(payload);
    }
}

/// Runs a callback that can fail, and passes its error, or its panic as one of `kind`, to the
/// `tn_report_error` of the library that called it.
pub(crate) fn report(
    kind: ErrorKind,
    report_error: Option<unsafe extern "C" fn(sys::tn_status, *const c_char) -> sys::tn_status>,
    callback: impl FnOnce() -> Result<()>,
) -> sys::tn_status {
    let error = match catch_unwind(AssertUnwindSafe(callback)) {
        Ok(Ok(())) => return sys::TN_OK,
        Ok(Err(error)) => error,
        Err(payload) => {
            let text = payload.downcast_ref::<String>().map(String::as_str);
            let text = text.or(payload.downcast_ref::<&str>().copied());
            Error::new(kind, format!("panicked: {}", text.unwrap_or("no message")))
        }
    };
    let status = error.kind() as sys::tn_status;
    let message = CString::new(error.message().replace('\0', "\\0")).unwrap_or_default();
    // SAFETY: the function copies the message.
    report_error.map_or(status, |report| unsafe { report(status, message.as_ptr()) })
}
