//! Arrays that the command owns, and the values in any tensor.

use anyhow::{Context, Result, bail};
use half::{bf16, f16};
use tenon::{DType, TensorView};

/// Row-major elements in the machine's byte order.
pub struct Array {
    pub dtype: DType,
    pub shape: Vec<usize>,
    pub bytes: Vec<u8>,
}

impl Array {
    pub fn view(&self) -> Result<TensorView<'_>> {
        Ok(TensorView::from_bytes(
            self.dtype,
            &self.shape,
            &self.bytes,
        )?)
    }

    /// Floats are random in [-1, 1). Integers are 1 and bools true, which suits masks and ids.
    pub fn made_up(dtype: DType, shape: Vec<usize>, random: &mut fastrand::Rng) -> Result<Self> {
        let length = byte_length(dtype, &shape)?;
        let mut bytes = Vec::new();
        bytes
            .try_reserve_exact(length)
            .with_context(|| format!("no memory for {dtype}{shape:?}"))?;
        while bytes.len() < length {
            let value = random.f32() * 2.0 - 1.0;
            match (dtype, element_size(dtype)) {
                (DType::F16, _) => bytes.extend(f16::from_f32(value).to_ne_bytes()),
                (DType::BF16, _) => bytes.extend(bf16::from_f32(value).to_ne_bytes()),
                (DType::F32, _) => bytes.extend(value.to_ne_bytes()),
                (DType::F64, _) => bytes.extend(f64::from(value).to_ne_bytes()),
                (_, 8) => bytes.extend(1u64.to_ne_bytes()),
                (_, 4) => bytes.extend(1u32.to_ne_bytes()),
                (_, 2) => bytes.extend(1u16.to_ne_bytes()),
                _ => bytes.push(1),
            }
        }
        Ok(Self {
            dtype,
            shape,
            bytes,
        })
    }
}

pub fn element_size(dtype: DType) -> usize {
    dtype.bits() / 8
}

pub fn byte_length(dtype: DType, shape: &[usize]) -> Result<usize> {
    let length = shape.iter().try_fold(element_size(dtype), |length, &size| {
        length.checked_mul(size)
    });
    length.with_context(|| format!("{dtype}{shape:?} is too large"))
}

/// One element, held exactly.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Number {
    Integer(i128),
    Float(f64),
}

impl Number {
    pub fn to_f64(self) -> f64 {
        match self {
            Self::Integer(value) => value as f64,
            Self::Float(value) => value,
        }
    }
}

impl std::fmt::Display for Number {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match *self {
            Self::Integer(value) => write!(f, "{value}"),
            // Fewer digits tell a float32 from its neighbours.
            Self::Float(value) if f64::from(value as f32) == value => {
                write!(f, "{:?}", value as f32)
            }
            Self::Float(value) => write!(f, "{value:?}"),
        }
    }
}

/// The elements of a contiguous tensor on the host.
pub fn numbers(tensor: TensorView<'_>) -> Result<impl Iterator<Item = Number> + Clone> {
    macro_rules! reader {
        ($element:ty, $kind:ident) => {
            |bytes| {
                Number::$kind(
                    <$element>::from_ne_bytes(bytes.try_into().expect("one element")).into(),
                )
            }
        };
    }
    let read: fn(&[u8]) -> Number = match tensor.dtype() {
        DType::Bool | DType::U8 => reader!(u8, Integer),
        DType::U16 => reader!(u16, Integer),
        DType::U32 => reader!(u32, Integer),
        DType::U64 => reader!(u64, Integer),
        DType::I8 => reader!(i8, Integer),
        DType::I16 => reader!(i16, Integer),
        DType::I32 => reader!(i32, Integer),
        DType::I64 => reader!(i64, Integer),
        DType::F16 => reader!(f16, Float),
        DType::BF16 => reader!(bf16, Float),
        DType::F32 => reader!(f32, Float),
        DType::F64 => reader!(f64, Float),
        other => bail!("cannot show values of the type {other}"),
    };
    Ok(tensor
        .as_bytes()?
        .chunks_exact(element_size(tensor.dtype()))
        .map(read))
}
