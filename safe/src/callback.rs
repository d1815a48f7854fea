use std::ffi::c_void;
use std::mem::{self, ManuallyDrop};

use crate::{panic, sys};

/// A function that runs exactly once: when it is consumed or dropped, or when the C library that
/// was given it lets go. Every transfer of ownership uses one.
///
/// ```
/// let (sender, receiver) = std::sync::mpsc::channel();
/// let callback = tenon::CallbackOnce::new(move || sender.send("freed").unwrap());
/// drop(callback);
/// assert_eq!(receiver.iter().collect::<Vec<_>>(), ["freed"]);
/// ```
///
/// It may run at any later time, so it cannot borrow:
///
/// ```compile_fail,E0373
/// let name = String::new();
/// tenon::CallbackOnce::new(|| println!("{name}"));
/// ```
///
/// It may run on any thread:
///
/// ```compile_fail,E0277
/// let shared = std::rc::Rc::new(0);
/// tenon::CallbackOnce::new(move || drop(shared));
/// ```
#[derive(Debug, Default)]
pub struct CallbackOnce(sys::tn_callback_once);

// SAFETY: its function is `Send`.
unsafe impl Send for CallbackOnce {}
// SAFETY: `&self` cannot call the function.
unsafe impl Sync for CallbackOnce {}

impl CallbackOnce {
    /// If `function` panics, the panic resumes in the thread's Rust code once C has returned.
    pub fn new<F: FnOnce() + Send + 'static>(function: F) -> Self {
        unsafe extern "C" fn call<F: FnOnce()>(user: *mut c_void) {
            // SAFETY: `user` is the box made below, and this is its only use.
            panic::keep(unsafe { Box::from_raw(user.cast::<F>()) });
        }
        Self(sys::tn_callback_once {
            function: Some(call::<F>),
            user: Box::into_raw(Box::new(function)).cast(),
        })
    }

    /// Boxes `value` at an address that is valid until the callback runs, which drops it.
    pub(crate) fn owning<T: Send + 'static>(value: T) -> (*mut T, Self) {
        unsafe extern "C" fn free<T>(user: *mut c_void) {
            // SAFETY: `user` is the box made below, and this is its last use.
            panic::keep(|| drop(unsafe { Box::from_raw(user.cast::<T>()) }));
        }
        let address = Box::into_raw(Box::new(value));
        let raw = sys::tn_callback_once {
            function: Some(free::<T>),
            user: address.cast(),
        };
        (address, Self(raw))
    }

    /// Calls the function, and leaves the callback empty. An empty one does nothing.
    pub fn consume(&mut self) {
        drop(mem::take(self));
    }

    /// Whether there is no function to call.
    pub fn is_empty(&self) -> bool {
        self.0.function.is_none()
    }

    /// Hands the duty to consume it to the caller.
    pub fn into_raw(self) -> sys::tn_callback_once {
        ManuallyDrop::new(self).0
    }

    /// Takes over the duty to consume a callback.
    ///
    /// # Safety
    /// Calling it once, at any time and on any thread, is sound, and nothing else will.
    pub unsafe fn from_raw(raw: sys::tn_callback_once) -> Self {
        Self(raw)
    }
}

impl Drop for CallbackOnce {
    fn drop(&mut self) {
        if let Some(function) = self.0.function {
            // SAFETY: this is the callback's only owner, and its only call.
            unsafe { function(self.0.user) };
            panic::resume();
        }
    }
}
