//! Conversions that every wrapper needs.

use std::borrow::Cow;
use std::ffi::{CStr, CString, c_char};
use std::path::Path;
use std::ptr;

use crate::{Error, ErrorKind, Result, sys};

/// A list that is usually short enough for the stack.
pub(crate) type List<T> = smallvec::SmallVec<T, 4>;

pub(crate) fn c_string(text: impl AsRef<[u8]>) -> Result<CString> {
    let text = text.as_ref();
    CString::new(text).map_err(|_| {
        let message = format!("{:?} holds a NUL character", String::from_utf8_lossy(text));
        Error::new(ErrorKind::InvalidArgument, message)
    })
}

pub(crate) fn c_path(path: &Path) -> Result<CString> {
    c_string(path.as_os_str().as_encoded_bytes())
}

/// Owns the strings of one call.
#[derive(Default)]
pub(crate) struct Strings(Vec<CString>);

impl Strings {
    /// The pointer is valid as long as `self`.
    pub(crate) fn add(&mut self, text: impl AsRef<[u8]>) -> Result<*const c_char> {
        self.0.push(c_string(text)?);
        Ok(self.0[self.0.len() - 1].as_ptr())
    }

    pub(crate) fn add_optional(&mut self, text: Option<&str>) -> Result<*const c_char> {
        text.map_or(Ok(ptr::null()), |text| self.add(text))
    }

    pub(crate) fn add_path(&mut self, path: Option<&Path>) -> Result<*const c_char> {
        path.map_or(Ok(ptr::null()), |path| self.add(c_path(path)?.as_bytes()))
    }
}

/// Null is the empty string.
///
/// # Safety
/// `text` is null, or a C string that lives for `'a`.
pub(crate) unsafe fn text<'a>(text: *const c_char) -> Cow<'a, str> {
    if text.is_null() {
        return Cow::Borrowed("");
    }
    // SAFETY: the caller's promise.
    unsafe { CStr::from_ptr(text) }.to_string_lossy()
}

/// # Safety
/// `text` is an ASCII string literal.
pub(crate) unsafe fn literal(text: *const c_char) -> &'static str {
    // SAFETY: the caller's promise.
    unsafe { str::from_utf8_unchecked(CStr::from_ptr(text).to_bytes()) }
}

/// Like `slice::from_raw_parts`, but the pointer of an empty list may be anything.
///
/// # Safety
/// Unless `count` is 0, that of `slice::from_raw_parts`.
pub(crate) unsafe fn list<'a, T>(items: *const T, count: usize) -> &'a [T] {
    if count == 0 {
        return &[];
    }
    // SAFETY: the caller's promise.
    unsafe { std::slice::from_raw_parts(items, count) }
}

/// A rank and its sizes, which point into `shape`. The library refuses those that do not fit.
#[inline]
pub(crate) fn shape(shape: &[usize]) -> (i32, *const i64) {
    (
        i32::try_from(shape.len()).unwrap_or(i32::MAX),
        shape.as_ptr().cast(),
    )
}

/// Turns the status of the call just made on this thread into a result, and resumes a panic that a
/// callback of that call left behind.
#[inline]
pub(crate) fn check(status: sys::tn_status) -> Result<()> {
    let result = Error::from_status(status);
    crate::panic::resume();
    result
}

/// Makes a call that stores its result through a pointer.
#[inline]
pub(crate) fn create<T>(call: impl FnOnce(&mut *mut T) -> sys::tn_status) -> Result<*mut T> {
    let mut made = ptr::null_mut();
    check(call(&mut made))?;
    Ok(made)
}
