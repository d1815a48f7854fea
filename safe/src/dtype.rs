use std::fmt;

use crate::{ffi, sys};

/// The type of a tensor's elements.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
#[non_exhaustive]
#[repr(u8)]
#[allow(missing_docs)]
pub enum DType {
    /// One byte, 0 or 1.
    Bool = sys::TN_BOOL as u8,
    U8 = sys::TN_U8 as u8,
    U16 = sys::TN_U16 as u8,
    U32 = sys::TN_U32 as u8,
    U64 = sys::TN_U64 as u8,
    I8 = sys::TN_I8 as u8,
    I16 = sys::TN_I16 as u8,
    I32 = sys::TN_I32 as u8,
    I64 = sys::TN_I64 as u8,
    F16 = sys::TN_F16 as u8,
    BF16 = sys::TN_BF16 as u8,
    F32 = sys::TN_F32 as u8,
    F64 = sys::TN_F64 as u8,
}

impl DType {
    /// Every type.
    pub const ALL: &[Self] = {
        use DType::*;
        &[
            F32, I64, Bool, U8, U16, U32, U64, I8, I16, I32, F16, BF16, F64,
        ]
    };

    /// `f32`, `i64`, `bool` and so on.
    pub fn name(self) -> &'static str {
        // SAFETY: the library returns a string literal.
        unsafe { ffi::literal(sys::tn_dtype_name(self.raw())) }
    }

    /// The width of one element in bits.
    #[inline]
    pub fn bits(self) -> usize {
        // SAFETY: the call takes any number.
        unsafe { sys::tn_dtype_bits(self.raw()) }
    }

    #[inline]
    pub(crate) fn raw(self) -> sys::tn_dtype {
        self as sys::tn_dtype
    }

    #[inline]
    pub(crate) fn from_raw(raw: sys::tn_dtype) -> Option<Self> {
        Self::ALL.iter().copied().find(|dtype| dtype.raw() == raw)
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

mod private {
    pub trait Sealed {}
}

/// A Rust type that tensors can hold. The feature `half` adds `f16` and `bf16`.
pub trait Element: private::Sealed + Copy + Default + Send + Sync + 'static {
    /// The matching tensor type.
    const DTYPE: DType;
}

/// An [`Element`] for which every bit pattern is a value: all but `bool`.
pub trait Number: Element {}

impl private::Sealed for bool {}

impl Element for bool {
    const DTYPE: DType = DType::Bool;
}

macro_rules! numbers {
    ($($number:ty => $dtype:ident),+) => {$(
        impl private::Sealed for $number {}
        impl Element for $number {
            const DTYPE: DType = DType::$dtype;
        }
        impl Number for $number {}
    )+};
}

numbers!(u8 => U8, u16 => U16, u32 => U32, u64 => U64);
numbers!(i8 => I8, i16 => I16, i32 => I32, i64 => I64);
numbers!(f32 => F32, f64 => F64);
#[cfg(feature = "half")]
numbers!(half::f16 => F16, half::bf16 => BF16);
