use std::borrow::Cow;
use std::ffi::c_char;

use crate::error::fail;
use crate::ffi::{self, Strings};
use crate::{DType, GraphRef, Result, TensorView, sys};

/// The value of a node's attribute. It converts from numbers, strings, arrays, slices, vectors,
/// views, `bool` and [`DType`], so that builders take those directly.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Attribute<'a> {
    Float(f32),
    Int(i64),
    String(Cow<'a, str>),
    Tensor(Box<TensorView<'a>>),
    /// Listed only. [`NodeBuilder::subgraph`](crate::NodeBuilder::subgraph) makes one.
    Graph(GraphRef<'a>),
    Floats(Cow<'a, [f32]>),
    Ints(Cow<'a, [i64]>),
    Strings(Vec<Cow<'a, str>>),
}

macro_rules! conversions {
    ($($([$length:ident])? $value:ident: $source:ty => $attribute:expr;)+) => {$(
        impl<'a $(, const $length: usize)?> From<$source> for Attribute<'a> {
            fn from($value: $source) -> Self {
                $attribute
            }
        }
    )+};
}

conversions! {
    value: f32 => Self::Float(value);
    value: i64 => Self::Int(value);
    value: bool => Self::Int(value.into());
    value: DType => Self::Int(value.raw().into());
    value: &'a str => Self::String(value.into());
    value: String => Self::String(value.into());
    value: TensorView<'a> => Self::Tensor(value.into());
    values: &'a [f32] => Self::Floats(values.into());
    values: Vec<f32> => Self::Floats(values.into());
    [N] values: [f32; N] => values.to_vec().into();
    values: &'a [i64] => Self::Ints(values.into());
    values: Vec<i64> => Self::Ints(values.into());
    [N] values: [i64; N] => values.to_vec().into();
    values: &[&'a str] => Self::Strings(values.iter().map(|&value| value.into()).collect());
    [N] values: [&'a str; N] => values[..].into();
}

macro_rules! extractions {
    ($($variant:ident => $target:ty),+) => {$(
        /// Gives the attribute back if it has another type.
        impl<'a> TryFrom<Attribute<'a>> for $target {
            type Error = Attribute<'a>;

            fn try_from(attribute: Attribute<'a>) -> Result<Self, Self::Error> {
                match attribute {
                    Attribute::$variant(value) => Ok(value.into()),
                    other => Err(other),
                }
            }
        }
    )+};
}

extractions!(Float => f32, Int => i64, String => String, Floats => Vec<f32>, Ints => Vec<i64>);

/// The library refuses a size that is too large.
fn saturate(size: usize) -> i64 {
    i64::try_from(size).unwrap_or(i64::MAX)
}

impl<'a> Attribute<'a> {
    pub(crate) fn size(size: usize) -> Self {
        Self::Int(saturate(size))
    }

    pub(crate) fn sizes(sizes: impl IntoIterator<Item = usize>) -> Self {
        Self::Ints(sizes.into_iter().map(saturate).collect())
    }

    /// The result points into `self`, `strings` and `lists`.
    pub(crate) fn to_raw(
        &self,
        name: &str,
        strings: &mut Strings,
        lists: &mut Vec<Vec<*const c_char>>,
    ) -> Result<sys::tn_attribute> {
        let mut raw = sys::tn_attribute {
            name: strings.add(name)?,
            ..Default::default()
        };
        match self {
            Self::Float(value) => (raw.type_, raw.value.f) = (sys::TN_ATTRIBUTE_FLOAT, *value),
            Self::Int(value) => (raw.type_, raw.value.i) = (sys::TN_ATTRIBUTE_INT, *value),
            Self::String(value) => {
                raw.type_ = sys::TN_ATTRIBUTE_STRING;
                raw.value.s = strings.add(&**value)?;
            }
            Self::Tensor(view) => {
                raw.type_ = sys::TN_ATTRIBUTE_TENSOR;
                raw.value.tensor = view.as_raw();
            }
            Self::Graph(_) => {
                fail!(
                    InvalidArgument,
                    "attribute {name:?} is a listed graph: build a subgraph"
                )
            }
            Self::Floats(values) => {
                (raw.type_, raw.count) = (sys::TN_ATTRIBUTE_FLOATS, values.len());
                raw.value.floats = values.as_ptr();
            }
            Self::Ints(values) => {
                (raw.type_, raw.count) = (sys::TN_ATTRIBUTE_INTS, values.len());
                raw.value.ints = values.as_ptr();
            }
            Self::Strings(values) => {
                let list = values.iter().map(|value| strings.add(&**value));
                let list = list.collect::<Result<Vec<_>>>()?;
                (raw.type_, raw.count) = (sys::TN_ATTRIBUTE_STRINGS, list.len());
                raw.value.strings = list.as_ptr();
                lists.push(list);
            }
        }
        Ok(raw)
    }

    /// The attribute's name and value.
    ///
    /// # Safety
    /// The library filled `raw`, and all that it points to lives unchanged for `'a`.
    pub(crate) unsafe fn from_raw(raw: &sys::tn_attribute) -> (Cow<'a, str>, Self) {
        // SAFETY: the type says which field of the union is set, and the caller vouches for it.
        unsafe {
            let value = match raw.type_ {
                sys::TN_ATTRIBUTE_FLOAT => raw.value.f.into(),
                sys::TN_ATTRIBUTE_INT => raw.value.i.into(),
                sys::TN_ATTRIBUTE_STRING => Self::String(ffi::text(raw.value.s)),
                sys::TN_ATTRIBUTE_TENSOR => TensorView::from_raw(&*raw.value.tensor).into(),
                sys::TN_ATTRIBUTE_GRAPH => Self::Graph(GraphRef::from_raw(raw.value.graph)),
                sys::TN_ATTRIBUTE_FLOATS => ffi::list(raw.value.floats, raw.count).into(),
                sys::TN_ATTRIBUTE_INTS => ffi::list(raw.value.ints, raw.count).into(),
                sys::TN_ATTRIBUTE_STRINGS => {
                    let values = ffi::list(raw.value.strings, raw.count).iter();
                    Self::Strings(values.map(|&value| ffi::text(value)).collect())
                }
                other => unreachable!("the library listed an attribute of type {other}"),
            };
            (ffi::text(raw.name), value)
        }
    }
}
