use std::fmt;

use crate::{DType, Mask, ffi, sys};

/// The size of one axis, as a graph declares it.
#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub enum Dim {
    /// Always this size.
    Fixed(usize),
    /// Known when the model runs, and equal wherever the name appears.
    Named(String),
    /// Known when the model runs.
    Unknown,
}

/// A `&[Dim]` from sizes and names, as in `dims!["batch", 3, 224, 224]`.
#[macro_export]
macro_rules! dims {
    ($($dim:expr),* $(,)?) => {
        &[$($crate::Dim::from($dim)),*]
    };
}

impl From<usize> for Dim {
    fn from(size: usize) -> Self {
        Self::Fixed(size)
    }
}

impl From<&str> for Dim {
    fn from(name: &str) -> Self {
        Self::Named(name.into())
    }
}

impl fmt::Display for Dim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fixed(size) => size.fmt(f),
            Self::Named(name) => f.pad(name),
            Self::Unknown => f.pad("?"),
        }
    }
}

/// What is known of a graph's value before it runs.
#[derive(Clone, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub struct ValueInfo {
    /// Its name.
    pub name: String,
    /// Its type, if known.
    pub dtype: Option<DType>,
    /// Its axes, if the rank is known.
    pub dims: Option<Vec<Dim>>,
    /// Whether it is a constant, such as a weight.
    pub is_constant: bool,
    /// While this is off, the value is absent. A token has the mask that it turns on and off. An
    /// output's is on the value that [`GraphRef::outputs`](crate::GraphRef::outputs) pairs it with.
    pub mask: Option<Mask>,
}

impl ValueInfo {
    /// # Safety
    /// The library filled `raw`, and its graph is alive.
    pub(crate) unsafe fn from_raw(raw: &sys::tn_value_info) -> Self {
        // SAFETY: the graph owns the names.
        let text = |name| unsafe { ffi::text(name) }.into_owned();
        let dim = |dim: &sys::tn_dim| match usize::try_from(dim.size) {
            Ok(size) => Dim::Fixed(size),
            Err(_) if dim.name.is_null() => Dim::Unknown,
            Err(_) => Dim::Named(text(dim.name)),
        };
        let rank = usize::try_from(raw.rank).ok();
        Self {
            name: text(raw.name),
            dtype: DType::from_raw(raw.dtype),
            dims: rank.map(|rank| raw.dims[..rank].iter().map(dim).collect()),
            is_constant: false,
            mask: None,
        }
    }

    /// # Safety
    /// `value` belongs to a graph that is alive.
    pub(crate) unsafe fn of_value(value: *const sys::tn_value) -> Self {
        let mut raw = sys::tn_value_info::default();
        let mut mask = sys::tn_mask_info::default();
        // SAFETY: the caller's promise.
        unsafe {
            sys::tn_value_describe(value, &mut raw);
            sys::tn_value_mask(value, &mut mask);
            Self {
                is_constant: sys::tn_value_is_constant(value),
                mask: Mask::from_raw(mask),
                ..Self::from_raw(&raw)
            }
        }
    }
}

/// The type and shape, as in `f32[batch, 3]`.
impl fmt::Display for ValueInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let dtype = self.dtype.map_or("?", DType::name);
        let dims = self.dims.as_ref().map_or("..".into(), |dims| {
            let dims: Vec<_> = dims.iter().map(Dim::to_string).collect();
            dims.join(", ")
        });
        f.pad(&format!("{dtype}[{dims}]"))
    }
}
