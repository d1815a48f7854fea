use std::fmt;
use std::str::FromStr;

use crate::{Error, Result, ffi, sys};

/// Where a tensor lives or a model runs. It parses from `cpu`, `cuda`, `cuda:1`, or the name of a
/// registered type.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub struct Device {
    /// The device type, with DLPack's numbers.
    pub kind: i32,
    /// Which device of that type. -1 is the calling thread's current one.
    pub index: i32,
}

impl Device {
    /// The host.
    pub const CPU: Self = Self::new(sys::TN_DEVICE_CPU as i32, 0);

    /// A device of any type.
    pub const fn new(kind: i32, index: i32) -> Self {
        Self { kind, index }
    }

    /// An NVIDIA GPU. Using it needs the feature `cuda`.
    pub const fn cuda(index: i32) -> Self {
        Self::new(sys::TN_DEVICE_CUDA as i32, index)
    }

    /// Whether this is the host.
    #[inline]
    pub fn is_cpu(self) -> bool {
        self.kind == Self::CPU.kind
    }

    pub(crate) fn raw(self) -> sys::tn_device {
        sys::tn_device {
            type_: self.kind,
            index: self.index,
        }
    }

    #[inline]
    pub(crate) fn from_raw(raw: sys::tn_device) -> Self {
        Self::new(raw.type_, raw.index)
    }
}

impl Default for Device {
    fn default() -> Self {
        Self::CPU
    }
}

impl FromStr for Device {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = ffi::c_string(text)?;
        let mut device = sys::tn_device::default();
        // SAFETY: both pointers are valid for the call.
        ffi::check(unsafe { sys::tn_device_parse(text.as_ptr(), &mut device) })?;
        Ok(Self::from_raw(device))
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // SAFETY: the name is null or lives as long as the process.
        let name = unsafe { ffi::text(sys::tn_device_type_name(self.kind)) };
        if name.is_empty() {
            f.pad(&format!("device type {}:{}", self.kind, self.index))
        } else if self.is_cpu() || self.index < 0 {
            f.pad(&name)
        } else {
            f.pad(&format!("{name}:{}", self.index))
        }
    }
}
