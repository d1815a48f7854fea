//! The typed builders' attributes. Each is written once, for all the operators that have it.

use std::collections::BTreeMap;

use super::typed::*;
use crate::Attribute;

pub(super) type Attributes = BTreeMap<&'static str, Attribute<'static>>;

/// What [`ConvBias`] and [`BatchConvBias`] apply last.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub enum Activation {
    /// `x`
    #[default]
    Identity,
    /// `max(x, 0)`
    Relu,
    /// `1 / (1 + exp(-x))`
    Sigmoid,
    /// `x · clamp(x + 3, 0, 6) / 6`
    HardSwish,
}

impl From<Activation> for Attribute<'_> {
    fn from(activation: Activation) -> Self {
        Self::from(match activation {
            Activation::Identity => "identity",
            Activation::Relu => "relu",
            Activation::Sigmoid => "sigmoid",
            Activation::HardSwish => "hswish",
        })
    }
}

/// Padding that follows from the input's size.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum AutoPad {
    /// The output's size is the input's over the stride, rounded up. An odd pad's extra is last.
    SameUpper,
    /// The same, but the extra is first.
    SameLower,
    /// None.
    Valid,
}

impl From<AutoPad> for Attribute<'_> {
    fn from(padding: AutoPad) -> Self {
        Self::from(match padding {
            AutoPad::SameUpper => "SAME_UPPER",
            AutoPad::SameLower => "SAME_LOWER",
            AutoPad::Valid => "VALID",
        })
    }
}

/// Gives the same methods to each builder of a list.
macro_rules! methods {
    ($([$($builder:ident),+] $methods:tt)+) => {
        $($(impl $builder $methods)+)+
    };
}

/// Each entry is `method(type) => "attribute"`, with a conversion if the type has no `Into`.
macro_rules! setters {
    ($($(#[$doc:meta])+ $method:ident($type:ty) => $name:literal $(by $convert:expr)?;)+) => {$(
        $(#[$doc])+
        pub fn $method(mut self, $method: $type) -> Self {
            $(let $method = $convert($method);)?
            self.0.insert($name, $method.into());
            self
        }
    )+};
}

methods! {
    [Conv, ConvBias, BatchConvBias, ConvBackwardData, ConvBackwardFilter, LocalShare,
     LocalShareBackwardData, LocalShareBackwardFilter, Gemm, MatMul] {
        /// Starts with the default attributes.
        #[allow(clippy::new_without_default)]
        pub fn new() -> Self {
            Self(Attributes::new())
        }
    }

    [MaxPool, AveragePool, MaxPoolBackward, AveragePoolBackward] {
        /// Starts with the window's size on each spatial axis.
        pub fn new(kernel_shape: impl IntoIterator<Item = usize>) -> Self {
            Self([("kernel_shape", Attribute::sizes(kernel_shape))].into())
        }

        setters! {
            /// Rounds the output's size up rather than down.
            ceil_mode(bool) => "ceil_mode";
        }
    }

    [Conv, ConvBias, BatchConvBias, ConvBackwardData, ConvBackwardFilter, LocalShare,
     LocalShareBackwardData, LocalShareBackwardFilter, MaxPool, AveragePool, MaxPoolBackward,
     AveragePoolBackward] {
        setters! {
            /// The window's step on each spatial axis. The default is 1.
            strides(impl IntoIterator<Item = usize>) => "strides" by Attribute::sizes;
            /// The padding before each spatial axis, and then after each. The default is 0.
            pads(impl IntoIterator<Item = usize>) => "pads" by Attribute::sizes;
            /// Pads by a rule, in place of `pads`.
            auto_pad(AutoPad) => "auto_pad";
            /// The distance between the window's taps on each spatial axis. The default is 1.
            dilations(impl IntoIterator<Item = usize>) => "dilations" by Attribute::sizes;
        }
    }

    [Conv, ConvBias, BatchConvBias, ConvBackwardData, ConvBackwardFilter] {
        setters! {
            /// Splits the input and output channels into this many groups. The default is 1.
            group(usize) => "group" by Attribute::size;
        }
    }

    [ConvBias, BatchConvBias, ConvBackwardData, ConvBackwardFilter, LocalShare,
     LocalShareBackwardData, LocalShareBackwardFilter] {
        setters! {
            /// Reverses the filter on each spatial axis: true convolution.
            flip(bool) => "flip";
        }
    }

    [ConvBias, BatchConvBias] {
        setters! {
            /// The default is none.
            activation(Activation) => "activation";
            /// With int8, the value of one step of x.
            x_scale(f32) => "x_scale";
            /// With int8, the value of one step of w. The bias has the product of the two.
            w_scale(f32) => "w_scale";
            /// With int8, the value of one step of z.
            z_scale(f32) => "z_scale";
            /// With int8, the value of one step of the output, which is rounded and saturated.
            y_scale(f32) => "y_scale";
        }
    }

    [AveragePool, AveragePoolBackward] {
        setters! {
            /// Counts the padding among the elements of a mean.
            count_include_pad(bool) => "count_include_pad";
        }
    }

    [Gemm] {
        setters! {
            /// Scales the product. The default is 1.
            alpha(f32) => "alpha";
            /// Scales c. The default is 1.
            beta(f32) => "beta";
            /// Takes a as `[K, M]`.
            transpose_a(bool) => "transA";
            /// Takes b as `[N, K]`.
            transpose_b(bool) => "transB";
        }
    }
}
