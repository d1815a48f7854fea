//! Hands an [`Operator`] to the C library.

use std::ffi::{CString, c_void};
use std::ptr;

use crate::error::fail;
use crate::{
    CallbackOnce, DType, Descriptor, ErrorKind, Operands, Operator, OperatorNode, Output, Result,
    TensorView, ffi, panic, sys,
};

/// A set of custom operators, for [`GraphOptions`](crate::GraphOptions::custom_ops) and
/// [`ModelOptions`](crate::ModelOptions::custom_ops). Clones are the same set.
#[derive(Debug)]
pub struct CustomOps(*mut sys::tn_custom_ops);

// SAFETY: any thread may use a set, also at the same time, and operators are `Send + Sync`.
unsafe impl Send for CustomOps {}
// SAFETY: as above.
unsafe impl Sync for CustomOps {}

impl CustomOps {
    /// An empty set.
    pub fn new() -> Result<Self> {
        // SAFETY: the pointer is valid for the call.
        ffi::create(|set| unsafe { sys::tn_custom_ops_create(set) }).map(Self)
    }

    /// Adds an operator, which is dropped when no set, graph or model needs it any more. Fails if
    /// the set has its domain and name already.
    pub fn add(&self, operator: impl Operator) -> Result<()> {
        // SAFETY: the description was just made, and is not used again.
        unsafe { self.add_raw(&export_operator(operator)?) }
    }

    /// Adds an operator that is described in C, such as a plug-in's.
    ///
    /// # Safety
    /// It meets the terms of `tenon/custom_op.h`, and writes every element of its outputs. Its
    /// `release` is ours to consume.
    pub unsafe fn add_raw(&self, operator: &sys::tn_custom_op) -> Result<()> {
        // SAFETY: the caller's promise.
        ffi::check(unsafe { sys::tn_custom_ops_add(self.0, operator) })
    }

    pub(crate) fn raw(set: Option<&Self>) -> *mut sys::tn_custom_ops {
        set.map_or(ptr::null_mut(), |set| set.0)
    }
}

impl Clone for CustomOps {
    fn clone(&self) -> Self {
        // SAFETY: this holds a reference, and the clone owns the new one.
        unsafe { sys::tn_custom_ops_retain(self.0) };
        Self(self.0)
    }
}

impl Drop for CustomOps {
    fn drop(&mut self) {
        // SAFETY: this gives up its one reference.
        unsafe { sys::tn_custom_ops_release(self.0) };
        panic::resume();
    }
}

struct Exported<O> {
    operator: O,
    names: [CString; 2],
}

/// Describes an operator for a C program to pass to `tn_custom_ops_add`. The program may have its
/// own copy of the library. The operator lives until the result's `release` is consumed.
pub fn export_operator<O: Operator>(operator: O) -> Result<sys::tn_custom_op> {
    if O::INPUTS.is_empty() || O::OUTPUTS == 0 {
        fail!(
            InvalidArgument,
            "{} needs a range of inputs that is not empty, and an output",
            O::NAME
        );
    }
    let names = [ffi::c_string(O::DOMAIN)?, ffi::c_string(O::NAME)?];
    let (user, release) = CallbackOnce::owning(Exported { operator, names });
    // SAFETY: the box lives until `release` runs.
    let [domain, name] = unsafe { &(*user).names };
    Ok(sys::tn_custom_op {
        size: size_of::<sys::tn_custom_op>(),
        domain: domain.as_ptr(),
        name: name.as_ptr(),
        min_inputs: *O::INPUTS.start(),
        max_inputs: *O::INPUTS.end(),
        output_count: O::OUTPUTS,
        borrows_tensors: true,
        infer_types: Some(infer_types::<O>),
        infer_shapes: (!O::SHAPES_AT_RUN_TIME).then_some(infer_shapes::<O> as _),
        run: Some(run::<O>),
        user: user.cast(),
        release: release.into_raw(),
    })
}

/// Calls a hook, and reports its error or its panic to the library that owns the node.
///
/// # Safety
/// `user` is an exported `O`, and `node` is valid for the call.
unsafe fn call<O: Operator>(
    user: *mut c_void,
    node: *const sys::tn_custom_node,
    hook: impl FnOnce(&O, OperatorNode<'_>) -> Result<()>,
) -> sys::tn_status {
    // SAFETY: the caller's promise.
    let (exported, node) = unsafe { (&*user.cast::<Exported<O>>(), &*node) };
    panic::report(ErrorKind::OperatorFailed, node.report_error, || {
        hook(&exported.operator, OperatorNode(node))
    })
}

fn check_count(inferred: usize, node: &OperatorNode<'_>) -> Result<()> {
    let expected = node.0.output_count;
    if inferred != expected {
        fail!(
            OperatorFailed,
            "it inferred {inferred} outputs, but declares {expected}"
        );
    }
    Ok(())
}

unsafe extern "C" fn infer_types<O: Operator>(
    user: *mut c_void,
    node: *const sys::tn_custom_node,
    inputs: *const sys::tn_dtype,
    outputs: *mut sys::tn_dtype,
) -> sys::tn_status {
    // SAFETY: the library passes the operator, a node, and lists as long as the node's.
    unsafe {
        call(user, node, |operator: &O, node| {
            let inputs = ffi::list(inputs, node.0.input_count).iter();
            let inputs = Operands(inputs.map(|&raw| DType::from_raw(raw)).collect());
            let dtypes = operator.infer_types(&node, &inputs)?;
            check_count(dtypes.len(), &node)?;
            for (index, dtype) in dtypes.iter().enumerate() {
                outputs.add(index).write(dtype.raw());
            }
            Ok(())
        })
    }
}

unsafe extern "C" fn infer_shapes<O: Operator>(
    user: *mut c_void,
    node: *const sys::tn_custom_node,
    inputs: *const sys::tn_tensor_desc,
    outputs: *mut sys::tn_tensor_desc,
) -> sys::tn_status {
    // SAFETY: the library passes the operator, a node, and lists as long as the node's.
    unsafe {
        call(user, node, |operator: &O, node| {
            let inputs = ffi::list(inputs, node.0.input_count).iter();
            let inputs = inputs.map(|raw| Descriptor::if_present(raw).map(Descriptor::shape));
            let shapes = operator.infer_shapes(&node, &Operands(inputs.collect()))?;
            check_count(shapes.len(), &node)?;
            for (index, shape) in shapes.iter().enumerate() {
                let checked = Descriptor::new(DType::U8, shape, ptr::null())?.0;
                let output = outputs.add(index);
                ((*output).rank, (*output).shape) = (checked.rank, checked.shape);
            }
            Ok(())
        })
    }
}

unsafe extern "C" fn run<O: Operator>(
    user: *mut c_void,
    node: *const sys::tn_custom_node,
    inputs: *const *mut sys::tn_tensor,
    outputs: *const *mut sys::tn_tensor,
) -> sys::tn_status {
    // SAFETY: the library passes the operator, a node, and lists as long as the node's. During the
    // call the inputs are finished and unchanged, and the outputs are distinct and ours alone.
    unsafe {
        call(user, node, |operator: &O, node| {
            let inputs = ffi::list(inputs, node.0.input_count).iter();
            let inputs = inputs.map(|raw| raw.as_ref().map(|raw| TensorView::from_raw(&raw.desc)));
            let outputs = ffi::list(outputs, node.0.output_count).iter();
            let mut outputs: ffi::List<_> = outputs.map(|&raw| Output::from_raw(raw)).collect();
            operator.run(&node, &Operands(inputs.collect()), &mut outputs)?;
            outputs.iter_mut().try_for_each(Output::initialize)
        })
    }
}
