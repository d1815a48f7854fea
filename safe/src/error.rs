use std::ffi::c_char;
use std::fmt;

use crate::{ffi, sys};

/// The result of a call that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
#[non_exhaustive]
#[repr(u8)]
pub enum ErrorKind {
    /// An unknown name, a missing input, or a value out of range.
    InvalidArgument = sys::TN_INVALID_ARGUMENT as u8,
    /// A tensor has the wrong element type.
    TypeMismatch = sys::TN_TYPE_MISMATCH as u8,
    /// A tensor has the wrong rank or size.
    ShapeMismatch = sys::TN_SHAPE_MISMATCH as u8,
    /// A damaged file, or a graph that breaks the rules of ONNX.
    InvalidModel = sys::TN_INVALID_MODEL as u8,
    /// Valid, but Tenon does not implement it.
    Unsupported = sys::TN_UNSUPPORTED as u8,
    /// A file could not be read or written.
    Io = sys::TN_IO_ERROR as u8,
    /// An allocation failed.
    OutOfMemory = sys::TN_OUT_OF_MEMORY as u8,
    /// A size or a count is past one of the library's limits.
    LimitExceeded = sys::TN_LIMIT_EXCEEDED as u8,
    /// A write to a tensor that is read-only or shared.
    ReadOnly = sys::TN_READ_ONLY as u8,
    /// A struct from elsewhere has a version that Tenon does not speak.
    VersionMismatch = sys::TN_VERSION_MISMATCH as u8,
    /// A device is missing or has failed.
    Device = sys::TN_DEVICE_ERROR as u8,
    /// A custom operator failed or panicked.
    OperatorFailed = sys::TN_OPERATOR_FAILED as u8,
    /// The run was cancelled.
    Cancelled = sys::TN_CANCELLED as u8,
    /// The run passed its deadline.
    DeadlineExceeded = sys::TN_DEADLINE_EXCEEDED as u8,
}

impl ErrorKind {
    fn from_raw(status: sys::tn_status) -> Self {
        match status {
            sys::TN_TYPE_MISMATCH => Self::TypeMismatch,
            sys::TN_SHAPE_MISMATCH => Self::ShapeMismatch,
            sys::TN_INVALID_MODEL => Self::InvalidModel,
            sys::TN_UNSUPPORTED => Self::Unsupported,
            sys::TN_IO_ERROR => Self::Io,
            sys::TN_OUT_OF_MEMORY => Self::OutOfMemory,
            sys::TN_LIMIT_EXCEEDED => Self::LimitExceeded,
            sys::TN_READ_ONLY => Self::ReadOnly,
            sys::TN_VERSION_MISMATCH => Self::VersionMismatch,
            sys::TN_DEVICE_ERROR => Self::Device,
            sys::TN_OPERATOR_FAILED => Self::OperatorFailed,
            sys::TN_CANCELLED => Self::Cancelled,
            sys::TN_DEADLINE_EXCEEDED => Self::DeadlineExceeded,
            _ => Self::InvalidArgument,
        }
    }
}

/// A failure: a kind to match on, and a message that names the cause.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Error {
    kind: ErrorKind,
    message: Box<str>,
}

impl Error {
    /// An error for a custom operator or a device to return.
    #[cold]
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        let message = message.into().into();
        Self { kind, message }
    }

    /// Why the call failed.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The cause, and what was expected.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// Pairs a status with this thread's last message.
    #[inline]
    pub(crate) fn from_status(status: sys::tn_status) -> Result<()> {
        Self::from_library(status, sys::tn_last_error)
    }

    /// The same, given the `tn_last_error` of any copy of the library.
    #[inline]
    pub(crate) fn from_library(
        status: sys::tn_status,
        last_error: unsafe extern "C" fn() -> *const c_char,
    ) -> Result<()> {
        if status == sys::TN_OK {
            return Ok(());
        }
        // SAFETY: the message lasts until the next call into the library, and is copied first.
        let message = unsafe { ffi::text(last_error()) };
        Err(Self::new(ErrorKind::from_raw(status), message))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// Returns an error of the given kind, with a formatted message.
macro_rules! fail {
    ($kind:ident, $($message:tt)+) => {
        return Err($crate::Error::new($crate::ErrorKind::$kind, format!($($message)+)))
    };
}
pub(crate) use fail;
