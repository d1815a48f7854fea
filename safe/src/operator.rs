//! What the author of a custom operator sees.

use std::borrow::Cow;
use std::marker::PhantomData;
use std::ops::{Deref, Index, RangeInclusive};

use crate::error::fail;
use crate::{
    Attribute, CallbackOnce, DType, Descriptor, Element, Error, Result, Tensor, TensorView,
    TensorViewMut, ffi, sys,
};

/// An operator that runs on the CPU, in built graphs and in ONNX files, once it is added to a
/// [`CustomOps`](crate::CustomOps). An error or a panic in a method fails the call that needed it.
///
/// ```
/// use tenon::{Operands, Operator, OperatorNode, Output, Result, TensorView};
///
/// struct Square;
///
/// impl Operator for Square {
///     const DOMAIN: &str = "example";
///     const NAME: &str = "Square";
///
///     fn run(&self, _: &OperatorNode, x: &Operands<TensorView>, y: &mut [Output]) -> Result<()> {
///         for (y, x) in y[0].as_mut_slice::<f32>()?.iter_mut().zip(x[0].as_slice::<f32>()?) {
///             *y = x * x;
///         }
///         Ok(())
///     }
/// }
/// ```
///
/// The inputs are lent for the call, so it cannot keep one:
///
/// ```compile_fail
/// # use tenon::{Operands, Operator, OperatorNode, Output, Result, TensorView};
/// struct Keeper(std::sync::Mutex<Vec<TensorView<'static>>>);
///
/// impl Operator for Keeper {
/// #   const DOMAIN: &str = "example";
/// #   const NAME: &str = "Keeper";
///     fn run(&self, _: &OperatorNode, x: &Operands<TensorView>, _: &mut [Output]) -> Result<()> {
///         self.0.lock().unwrap().push(x[0]);
///         Ok(())
///     }
/// }
/// ```
pub trait Operator: Send + Sync + 'static {
    /// Any domain but ONNX's own.
    const DOMAIN: &str;
    /// The nodes' `op_type`.
    const NAME: &str;
    /// How many inputs a node has. Those past the least number are optional.
    const INPUTS: RangeInclusive<usize> = 1..=1;
    /// How many outputs it has.
    const OUTPUTS: usize = 1;
    /// With `true`, output shapes depend on the data: `infer_shapes` is not called, and `run`
    /// resizes or replaces each output.
    const SHAPES_AT_RUN_TIME: bool = false;

    /// Checks the input types and gives the output types. By default each is the first input's.
    fn infer_types(
        &self,
        _node: &OperatorNode<'_>,
        inputs: &Operands<DType>,
    ) -> Result<Vec<DType>> {
        Ok(vec![inputs[0]; Self::OUTPUTS])
    }

    /// Checks the input shapes and gives the output shapes. By default each is the first input's.
    fn infer_shapes(
        &self,
        _node: &OperatorNode<'_>,
        inputs: &Operands<&[usize]>,
    ) -> Result<Vec<Vec<usize>>> {
        Ok(vec![inputs[0].to_vec(); Self::OUTPUTS])
    }

    /// Fills the outputs. The inputs are contiguous, aligned and on the host.
    fn run(
        &self,
        node: &OperatorNode<'_>,
        inputs: &Operands<TensorView<'_>>,
        outputs: &mut [Output<'_>],
    ) -> Result<()>;
}

/// The node that an [`Operator`] is called for.
#[derive(Debug)]
pub struct OperatorNode<'a>(pub(crate) &'a sys::tn_custom_node);

impl<'a> OperatorNode<'a> {
    /// The node's name, which may be empty.
    pub fn name(&self) -> Cow<'a, str> {
        // SAFETY: the node and its name live through the call.
        unsafe { ffi::text(self.0.name) }
    }

    /// The version of the operator's domain.
    pub fn opset(&self) -> i64 {
        self.0.opset
    }

    /// The attribute of that name as an `f32`, an `i64`, a `String`, a vector of numbers or an
    /// [`Attribute`]. It is `None` if absent, and an error if it has another type.
    pub fn attribute<T: TryFrom<Attribute<'a>>>(&self, name: &str) -> Result<Option<T>> {
        // SAFETY: the node and its attributes live through the call.
        let found = unsafe {
            let mut attributes = ffi::list(self.0.attributes, self.0.attribute_count).iter();
            attributes
                .find(|raw| ffi::text(raw.name) == name)
                .map(|raw| Attribute::from_raw(raw).1)
        };
        found.map(T::try_from).transpose().or_else(|_| {
            fail!(
                TypeMismatch,
                "attribute {name:?} is not of type {}",
                std::any::type_name::<T>()
            )
        })
    }
}

/// Something for each input of a node. Indexing panics for an optional one that is omitted.
#[derive(Debug)]
pub struct Operands<T>(pub(crate) ffi::List<Option<T>>);

impl<T> Operands<T> {
    /// `None` if that input is omitted.
    pub fn get(&self, index: usize) -> Option<&T> {
        self.0.get(index)?.as_ref()
    }

    /// Those of the inputs that are present.
    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.0.iter().flatten()
    }
}

impl<T> Index<usize> for Operands<T> {
    type Output = T;

    #[track_caller]
    fn index(&self, index: usize) -> &T {
        self.get(index)
            .unwrap_or_else(|| panic!("the node has no input {index}"))
    }
}

/// An output for an [`Operator`] to fill. What it does not write is zero.
///
/// It may belong to another copy of the library, so it is changed through its function table.
#[derive(Debug)]
pub struct Output<'a> {
    raw: *mut sys::tn_tensor,
    state: Contents,
    lifetime: PhantomData<&'a mut sys::tn_tensor>,
}

#[derive(Debug, PartialEq)]
enum Contents {
    Uninitialized,
    Writable,
    Adopted,
}

impl Output<'_> {
    /// # Safety
    /// `raw` is an output of the running hook, and the result does not outlive that.
    pub(crate) unsafe fn from_raw(raw: *mut sys::tn_tensor) -> Self {
        Self {
            raw,
            state: Contents::Uninitialized,
            lifetime: PhantomData,
        }
    }

    /// The elements. Fails unless they are `T`s.
    pub fn as_mut_slice<T: Element>(&mut self) -> Result<&mut [T]> {
        self.view_mut()?.into_slice()
    }

    /// The elements, of any type.
    pub fn view_mut(&mut self) -> Result<TensorViewMut<'_>> {
        if self.state == Contents::Adopted {
            fail!(
                ReadOnly,
                "the output has adopted a tensor, and cannot be written"
            );
        }
        self.initialize()?;
        // SAFETY: the hook has its outputs to itself, and this one is now initialized.
        Ok(unsafe { TensorViewMut::from_raw(self.as_raw()) })
    }

    /// Allocates for a new shape. The contents are not kept.
    pub fn resize(&mut self, shape: &[usize]) -> Result<()> {
        let (rank, shape) = ffi::shape(shape);
        let resize = self.functions().resize.expect("the table is complete");
        // SAFETY: the hook has its outputs to itself, and the shape has `rank` sizes.
        self.check(unsafe { resize(self.raw, rank, shape) })?;
        self.state = Contents::Uninitialized;
        Ok(())
    }

    /// Makes the output show the elements of `tensor`, with no copy.
    pub fn adopt(&mut self, tensor: Tensor) -> Result<()> {
        // Whoever receives the output can write it only if nobody else can see it.
        let (memory, read_only) = (*tensor, tensor.check_writable().is_err());
        tensor.sync()?;
        let deleter = CallbackOnce::new(move || drop(tensor)).into_raw();
        let adopt = self.functions().adopt.expect("the table is complete");
        // SAFETY: the deleter keeps the memory alive, and the call consumes it on every path.
        self.check(unsafe { adopt(self.raw, memory.as_raw(), read_only, deleter) })?;
        self.state = Contents::Adopted;
        Ok(())
    }

    pub(crate) fn initialize(&mut self) -> Result<()> {
        if self.state == Contents::Uninitialized {
            // SAFETY: the hook has its outputs to itself.
            unsafe { self.write_zeros() }?;
            self.state = Contents::Writable;
        }
        Ok(())
    }

    fn functions(&self) -> &sys::tn_tensor_functions {
        // SAFETY: the tensor is alive, and its table is static.
        unsafe { &*(*self.raw).functions }
    }

    fn check(&self, status: sys::tn_status) -> Result<()> {
        Error::from_library(
            status,
            self.functions().last_error.expect("the table is complete"),
        )
    }
}

impl Deref for Output<'_> {
    type Target = Descriptor;

    fn deref(&self) -> &Descriptor {
        // SAFETY: the tensor is alive, and changes only under `&mut self`.
        Descriptor::from_raw(unsafe { &(*self.raw).desc })
    }
}
