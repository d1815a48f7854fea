//! Single operators, run on tensors with no graph.
//!
//! A builder such as [`Conv`] makes an [`Operator`] on a [`Handle`]. Its `run` allocates the
//! output. Its `call` binds the inputs, and the [`Call`] then takes optional ones, lists
//! algorithms, or writes to the caller's memory. [`Handle::operator`] reaches any other operator by
//! name.
//!
//! ```
//! use tenon::eager::{Activation, ConvBias, Handle};
//! use tenon::TensorView;
//!
//! let handle = Handle::new()?;
//! let mut conv = ConvBias::new().strides([1, 2]).activation(Activation::Relu).build(&handle)?;
//!
//! let x = TensorView::new(&[1, 1, 1, 4], &[1f32, 2.0, 3.0, 4.0])?;
//! let w = TensorView::new(&[1, 1, 1, 2], &[1f32, 1.0])?;
//! assert_eq!(conv.run(x, w)?.as_slice::<f32>()?, [3.0, 7.0]);
//!
//! let bias = TensorView::new(&[1], &[-5f32])?;
//! assert_eq!(conv.call(x, w).bias(bias).run()?.as_slice::<f32>()?, [0.0, 2.0]);
//! # Ok::<(), tenon::Error>(())
//! ```

mod attributes;
mod call;
mod handle;
mod operand;
mod operator;
mod typed;

pub use attributes::{Activation, AutoPad};
pub use call::{Algorithm, Call};
pub use handle::{Handle, HandleOptions};
pub use operand::Operand;
pub use operator::{ByName, Operator, OperatorBuilder};
pub use typed::*;
