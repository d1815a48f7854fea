//! Runs ONNX models, and graphs built in code, on CPUs and NVIDIA GPUs. The engine is a C library
//! that Cargo compiles, so all that it needs is a C compiler.
//!
//! ```no_run
//! use tenon::{Model, TensorView};
//!
//! # let pixels = vec![0f32; 3 * 224 * 224];
//! let model = Model::options().threads(2).load("model.onnx")?; // Clone + Send + Sync
//! let x = TensorView::new(&[1, 3, 224, 224], &pixels)?;        // borrows the slice
//! let out = model.run([("x", x)])?;                            // &self; outputs are owned
//! let y: &[f32] = out["y"].as_slice()?;                        // type-checked, no copy
//! # Ok::<(), tenon::Error>(())
//! ```
//!
//! | To | Start at |
//! | --- | --- |
//! | Load and run a model | [`Model`], [`ModelOptions`], [`RunOptions`], [`Runner`] |
//! | Decode token by token, or keep other state | [`Runner::carry_key_values`], [`Runner::carry`] |
//! | Run in the background | [`Model::run_async`] |
//! | Lend or own data | [`TensorView`], [`TensorViewMut`], [`Tensor`], [`dlpack`] |
//! | Build or list a graph | [`Graph`], [`GraphRef`] |
//! | Run one operator, with no graph | [`eager`], [`Handle`] |
//! | Run only some branches | [`Graph::predicate`], [`Mask`], [`Outputs::try_get`] |
//! | Add an operator | [`Operator`], [`CustomOps`], [`export_operator`] |
//! | Order work on a device | [`Context`], [`Event`], [`Dispatcher`] |
//! | Supply threads or a device | [`ThreadPool`], [`Driver`] |
//!
//! # Features
//!
//! - `cuda`: the back end for NVIDIA GPUs. Building it needs the CUDA Toolkit's headers.
//! - `half`: `half::f16` and `half::bf16` are [`Element`]s.
//! - `ndarray`: views and tensors convert to and from arrays, with no copy.
//!
//! # Panics in callbacks
//!
//! A panic never unwinds into C. One in an [`Operator`] or a [`Driver`] becomes an [`Error`] with
//! its message. One in a profiler, a deleter, a task or a pool resumes in the Rust code that was
//! waiting for it.

#![warn(missing_docs)]

#[cfg(not(target_pointer_width = "64"))]
compile_error!("Tenon needs a 64-bit target");

#[cfg(feature = "ndarray")]
mod array;
mod attribute;
mod callback;
mod cond;
mod context;
mod copy;
mod custom_ops;
mod descriptor;
mod device;
mod dispatcher;
pub mod dlpack;
mod driver;
mod dtype;
pub mod eager;
mod error;
mod event;
mod ffi;
mod future;
mod graph;
mod listing;
mod model;
mod node;
mod operator;
mod outputs;
mod panic;
mod run;
mod run_options;
mod state;
mod tensor;
mod thread_pool;
mod value_info;
mod view;

pub use attribute::Attribute;
pub use callback::CallbackOnce;
pub use cond::{LogicalMode, Mask, MergeMode, PredicateMode, Token};
pub use context::{Context, CopyKind, PendingTensor};
pub use custom_ops::{CustomOps, export_operator};
pub use descriptor::Descriptor;
pub use device::Device;
pub use dispatcher::{Dispatcher, DispatcherOptions};
pub use driver::Driver;
pub use dtype::{DType, Element, Number};
pub use eager::Handle;
pub use error::{Error, ErrorKind, Result};
pub use event::{Event, EventState};
pub use future::RunFuture;
pub use graph::{Graph, GraphOptions, Value};
pub use listing::{GraphRef, Node};
pub use model::{Model, ModelOptions, Precision};
pub use node::NodeBuilder;
pub use operator::{Operands, Operator, OperatorNode, Output};
pub use outputs::Outputs;
pub use run::Runner;
pub use run_options::{Cancellation, Placement, RunOptions, Step};
pub use state::State;
/// The raw bindings.
pub use tenon_sys as sys;
pub use tensor::Tensor;
pub use thread_pool::ThreadPool;
pub use value_info::{Dim, ValueInfo};
pub use view::{TensorView, TensorViewMut};

/// The most axes that a tensor can have.
pub const MAX_RANK: usize = sys::TN_MAX_RANK as usize;

/// The C library's version.
pub fn version() -> &'static str {
    // SAFETY: the library returns a string literal.
    unsafe { ffi::literal(sys::tn_version()) }
}

/// The instruction set that CPU kernels use: `portable`, `avx2`, `avx512` or `neon`. It is the best
/// that the CPU has, capped by the environment variable `TENON_ISA`.
pub fn instruction_set() -> &'static str {
    // SAFETY: the library returns a string literal.
    unsafe { ffi::literal(sys::tn_instruction_set()) }
}
