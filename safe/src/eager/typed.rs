//! A builder for each convolution, product and pooling operator, and the inputs that each takes.

use super::attributes::Attributes;
use super::{Call, Handle, Operand, Operator};
use crate::{Result, Tensor};

/// Each entry is `"domain" Name(tensors; shape)`.
macro_rules! operators {
    ($($(#[$doc:meta])+ $domain:literal $name:ident($($input:ident),+ $(; $shape:ident)?);)+) => {$(
        $(#[$doc])+
        #[derive(Clone, Debug)]
        #[must_use]
        pub struct $name(pub(super) Attributes);

        impl $name {
            /// Makes the operator. What depends on the inputs is checked when it gets them.
            pub fn build(&self, handle: &Handle) -> Result<Operator<Self>> {
                let mut builder = handle.operator(stringify!($name)).domain($domain);
                builder.attributes.extend(self.0.clone());
                builder.build_as()
            }
        }

        impl Operator<$name> {
            /// Binds the required inputs.
            pub fn call<'a>(
                &'a mut self,
                $($input: impl Into<Operand<'a>>,)+
                $($shape: &'a [usize],)?
            ) -> Call<'a, $name> {
                Call::new(self, [$($input.into(),)+ $(Operand::shape($shape))?])
            }

            /// Runs on the required inputs, and returns a new, contiguous output.
            pub fn run<'a>(
                &'a mut self,
                $($input: impl Into<Operand<'a>>,)+
                $($shape: &'a [usize],)?
            ) -> Result<Tensor> {
                self.call($($input,)+ $($shape)?).run()
            }
        }
    )+};
}

operators! {
    /// Convolution in 1-D to 3-D: x is `[N, IC, ...]` and w is `[OC, IC / group, ...]`.
    "" Conv(x, w);
    /// `activation(conv(x, w) + bias + z)`, in floats or in int8.
    "tenon" ConvBias(x, w);
    /// [`ConvBias`] in 2-D with one filter per sample: w is `[N, OC, IC / group, KH, KW]`.
    "tenon" BatchConvBias(x, w);
    /// The gradient of `Σ conv(x, w) · dy` with respect to x.
    "tenon" ConvBackwardData(w, dy; x_shape);
    /// The gradient of `Σ conv(x, w) · dy` with respect to w.
    "tenon" ConvBackwardFilter(x, dy; w_shape);
    /// Convolution in 2-D whose output is cut into SH × SW equal tiles, each with its own filter:
    /// w is `[group, SH, SW, IC / group, KH, KW, OC / group]`.
    "tenon" LocalShare(x, w);
    /// The gradient of [`LocalShare`] with respect to x.
    "tenon" LocalShareBackwardData(w, dy; x_shape);
    /// The gradient of [`LocalShare`] with respect to w.
    "tenon" LocalShareBackwardFilter(x, dy; w_shape);
    /// `alpha · a · b + beta · c`, of matrices.
    "" Gemm(a, b);
    /// The matrix product, whose leading axes broadcast.
    "" MatMul(a, b);
    /// The largest element of each window.
    "" MaxPool(x);
    /// The mean of each window.
    "" AveragePool(x);
    /// The gradient of [`MaxPool`] with respect to x. The first of tied maxima takes it.
    "tenon" MaxPoolBackward(x, dy);
    /// The gradient of [`AveragePool`] with respect to x.
    "tenon" AveragePoolBackward(x, dy);
}

/// Each entry is `Name.input = position`.
macro_rules! optional_inputs {
    ($($(#[$doc:meta])+ $name:ident.$input:ident = $index:literal;)+) => {$(
        impl<'a> Call<'a, $name> {
            $(#[$doc])+
            pub fn $input(self, $input: impl Into<Operand<'a>>) -> Self {
                self.with_input($index, $input.into())
            }
        }
    )+};
}

optional_inputs! {
    /// Adds a vector `[OC]`.
    Conv.bias = 2;
    /// Adds a vector `[OC]`, or a tensor shaped like the output. With int8 it is int32.
    ConvBias.bias = 2;
    /// Adds a tensor shaped like the output.
    ConvBias.z = 3;
    /// Adds a vector `[OC]`, or a tensor shaped like the output. With int8 it is int32.
    BatchConvBias.bias = 2;
    /// Adds a tensor shaped like the output.
    BatchConvBias.z = 3;
    /// Adds `beta` times a tensor that broadcasts to the output.
    Gemm.c = 2;
}
