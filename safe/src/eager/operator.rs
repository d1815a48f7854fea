use std::marker::PhantomData;

use super::operand::Input;
use super::{Call, Handle, Operand};
use crate::error::fail;
use crate::ffi::{self, List, Strings};
use crate::{Attribute, Descriptor, Result, Tensor, panic, sys};

/// An operator that [`Handle::operator`] started.
///
/// ```
/// # use tenon::{Handle, TensorView};
/// let mut softmax = Handle::new()?.operator("Softmax").attribute("axis", 0).build()?;
/// let y = softmax.run([TensorView::new(&[2], &[3f32, 3.0])?])?;
/// assert_eq!(y.as_slice::<f32>()?, [0.5, 0.5]);
/// # Ok::<(), tenon::Error>(())
/// ```
#[derive(Debug)]
#[must_use]
pub struct OperatorBuilder<'a> {
    handle: &'a Handle,
    op_type: &'a str,
    domain: &'a str,
    opset: i64,
    output_count: usize,
    pub(super) attributes: Vec<(&'a str, Attribute<'a>)>,
}

impl<'a> OperatorBuilder<'a> {
    pub(super) fn new(handle: &'a Handle, op_type: &'a str) -> Self {
        Self {
            handle,
            op_type,
            domain: "",
            opset: 0,
            output_count: 1,
            attributes: Vec::new(),
        }
    }

    /// Takes the operator from a domain other than ONNX's own.
    pub fn domain(mut self, domain: &'a str) -> Self {
        self.domain = domain;
        self
    }

    /// The domain's version. The default is the newest.
    pub fn opset(mut self, opset: i64) -> Self {
        self.opset = opset;
        self
    }

    /// The number of outputs. The default is 1.
    pub fn outputs(mut self, count: u16) -> Self {
        self.output_count = count.into();
        self
    }

    /// Sets an attribute, as in `.attribute("pads", [1, 1, 1, 1])`.
    pub fn attribute(mut self, name: &'a str, value: impl Into<Attribute<'a>>) -> Self {
        self.attributes.push((name, value.into()));
        self
    }

    /// Makes the operator. What depends on the inputs is checked when it gets them.
    pub fn build(self) -> Result<Operator> {
        self.build_as()
    }

    pub(super) fn build_as<Kind>(self) -> Result<Operator<Kind>> {
        if self.output_count == 0 {
            let name = self.op_type;
            fail!(InvalidArgument, "{name} has 0 outputs; expected 1 or more");
        }
        let (mut strings, mut lists) = (Strings::default(), Vec::new());
        let attributes = self.attributes.iter();
        let attributes =
            attributes.map(|(name, value)| value.to_raw(name, &mut strings, &mut lists));
        let attributes = attributes.collect::<Result<Vec<_>>>()?;
        let info = sys::tn_operator_info {
            size: size_of::<sys::tn_operator_info>(),
            domain: strings.add(self.domain)?,
            op_type: strings.add(self.op_type)?,
            opset: self.opset,
            attributes: attributes.as_ptr(),
            attribute_count: attributes.len(),
            output_count: self.output_count,
        };
        let raw = ffi::create(|made| {
            // SAFETY: the handle is locked, and the operator copies all that `info` points to.
            let create = |handle| unsafe { sys::tn_operator_create(handle, &info, made) };
            self.handle.locked(create)
        })?;
        let core = Core {
            raw,
            handle: self.handle.clone(),
            output_count: self.output_count,
            workspace: None,
            deduced_for: List::new(),
            deduced: List::new(),
        };
        Ok(Operator(core, PhantomData))
    }
}

/// The kind of an [`Operator`] that was made by name, and takes a list of inputs.
#[derive(Debug)]
pub enum ByName {}

/// An operator with its attributes. `Kind` is the builder that made it, and gives `call` and `run`
/// their arguments. It keeps its handle alive, and its plan for the latest layouts.
#[derive(Debug)]
pub struct Operator<Kind = ByName>(pub(super) Core, PhantomData<fn() -> Kind>);

#[derive(Debug)]
pub(super) struct Core {
    raw: *mut sys::tn_operator,
    pub(super) handle: Handle,
    pub(super) output_count: usize,
    /// It is not initialized, and is never read here.
    pub(super) workspace: Option<Tensor>,
    /// The latest inputs that outputs were allocated for, whose data may be gone, and the outputs'
    /// layouts.
    pub(super) deduced_for: List<Input>,
    pub(super) deduced: List<Descriptor>,
}

// SAFETY: the operator is used only under its handle's lock.
unsafe impl Send for Core {}
// SAFETY: as above.
unsafe impl Sync for Core {}

impl Core {
    /// Makes a call on the operator, with its handle locked.
    pub(super) fn call(
        &self,
        call: impl FnOnce(*mut sys::tn_operator) -> sys::tn_status,
    ) -> Result<()> {
        ffi::check(self.handle.locked(|_| call(self.raw)))
    }
}

impl Drop for Core {
    fn drop(&mut self) {
        // SAFETY: the handle is locked, and this is the operator's only owner.
        let release = |_| unsafe { sys::tn_operator_release(self.raw) };
        self.handle.locked(release);
        panic::resume();
    }
}

impl<Kind> Operator<Kind> {
    /// The handle that it runs on.
    pub fn handle(&self) -> &Handle {
        &self.0.handle
    }

    /// Later calls use only algorithms that need no more workspace than this. It frees the
    /// workspace that the operator has kept.
    pub fn limit_workspace(&mut self, bytes: usize) -> Result<()> {
        self.0.workspace = None;
        // SAFETY: the operator is alive and locked.
        let limit = |op| unsafe { sys::tn_operator_limit_workspace(op, bytes) };
        self.0.call(limit)
    }

    /// Later calls use the algorithm of this name, or fail where it cannot be used. `None` unpins.
    pub fn pin<'a>(&mut self, algorithm: impl Into<Option<&'a str>>) -> Result<()> {
        let mut strings = Strings::default();
        let name = strings.add_optional(algorithm.into())?;
        // SAFETY: the operator is alive and locked, and copies the name.
        self.0.call(|op| unsafe { sys::tn_operator_pin(op, name) })
    }
}

impl Operator {
    /// Binds the inputs, in the operator's order.
    pub fn call<'a>(&'a mut self, inputs: impl IntoIterator<Item: Into<Operand<'a>>>) -> Call<'a> {
        Call::new(self, inputs.into_iter().map(Into::into))
    }

    /// Short for `call(inputs).run()`.
    pub fn run<'a>(
        &'a mut self,
        inputs: impl IntoIterator<Item: Into<Operand<'a>>>,
    ) -> Result<Tensor> {
        self.call(inputs).run()
    }
}
