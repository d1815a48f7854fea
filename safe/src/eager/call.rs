use std::marker::PhantomData;
use std::ptr;

use super::operand::Input;
use super::operator::Core;
use super::{ByName, Operand, Operator};
use crate::error::fail;
use crate::ffi::{self, List};
use crate::{CallbackOnce, DType, Descriptor, Result, Tensor, TensorViewMut, sys};

/// One way to compute an operator on given layouts.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub struct Algorithm {
    /// What [`Operator::pin`] takes.
    pub name: &'static str,
    /// The workspace that it needs, copies of operands in other layouts included.
    pub workspace_bytes: usize,
    /// Whether the same inputs always give the same bits.
    pub reproducible: bool,
    /// Whether it is the reference.
    pub naive: bool,
}

impl Algorithm {
    /// # Safety
    /// The library filled `raw`.
    unsafe fn from_raw(raw: &sys::tn_algorithm_info) -> Self {
        Self {
            // SAFETY: an algorithm's name is a string literal.
            name: unsafe { ffi::literal(raw.name) },
            workspace_bytes: raw.workspace_size,
            reproducible: raw.reproducible,
            naive: raw.naive,
        }
    }
}

/// An operator with its inputs. Operands have any strides, and are on the handle's device.
///
/// ```
/// # use tenon::eager::{Handle, MatMul};
/// # use tenon::{TensorView, TensorViewMut};
/// let mut product = MatMul::new().build(&Handle::new()?)?;
/// let a = TensorView::new(&[2, 2], &[1f32, 2.0, 3.0, 4.0])?;
/// let mut call = product.call(a, a);
///
/// let mut result = [0f32; 4];
/// let y = TensorViewMut::new(&[2, 2], &mut result)?;
/// let mut room = vec![0u8; call.choice(&[*y])?.workspace_bytes];
/// call.execute([y], TensorViewMut::new(&[room.len()], &mut room)?)?;
/// assert_eq!(result, [7.0, 10.0, 15.0, 22.0]);
/// # Ok::<(), tenon::Error>(())
/// ```
///
/// An output cannot be an input too:
///
/// ```compile_fail,E0502
/// # fn square(mut product: tenon::eager::Operator<tenon::eager::MatMul>, mut a: tenon::Tensor) {
/// product.call(&a, &a).run_into([a.view_mut().unwrap()]);
/// # }
/// ```
#[derive(Debug)]
#[must_use = "nothing runs until the call is asked to"]
pub struct Call<'a, Kind = ByName> {
    core: &'a mut Core,
    /// They are borrowed for `'a`.
    inputs: List<Input>,
    deduced_strides: bool,
    kind: PhantomData<fn() -> Kind>,
}

impl<'a, Kind> Call<'a, Kind> {
    pub(super) fn new(
        operator: &'a mut Operator<Kind>,
        inputs: impl IntoIterator<Item = Operand<'a>>,
    ) -> Self {
        Self {
            core: &mut operator.0,
            inputs: inputs.into_iter().map(|input| input.0).collect(),
            deduced_strides: false,
            kind: PhantomData,
        }
    }

    pub(super) fn with_input(mut self, index: usize, input: Operand<'a>) -> Self {
        let count = self.inputs.len().max(index + 1);
        self.inputs.resize(count, Input::omitted());
        self.inputs[index] = input.0;
        self
    }

    /// Each output's type and shape, and the strides that cost no extra copy.
    pub fn deduce(&mut self) -> Result<Vec<Descriptor>> {
        let mut outputs = vec![sys::tn_tensor_desc::default(); self.core.output_count];
        let operands = self.operands(&[])?;
        // SAFETY: an input's data is borrowed or null, and there is room for every output.
        self.core.call(|op| unsafe {
            sys::tn_operator_deduce(
                op,
                operands.inputs,
                operands.input_count,
                outputs.as_mut_ptr(),
            )
        })?;
        Ok(outputs.into_iter().map(Descriptor).collect())
    }

    /// The algorithms that can write outputs of these layouts. An empty list of layouts stands for
    /// what [`deduce`](Self::deduce) gives.
    pub fn algorithms(&mut self, outputs: &[Descriptor]) -> Result<Vec<Algorithm>> {
        let operands = self.operands(outputs)?;
        let mut list = [sys::tn_algorithm_info::default(); sys::TN_MAX_ALGORITHMS as usize];
        let mut count = 0;
        // SAFETY: an input's data is borrowed or null, no output's is used, and the library fills
        // `count` entries of a list that has the room it asks for.
        unsafe {
            let room = list.as_mut_ptr();
            self.core
                .call(|op| sys::tn_operator_algorithms(op, &operands, room, &mut count))?;
            Ok(list[..count]
                .iter()
                .map(|raw| Algorithm::from_raw(raw))
                .collect())
        }
    }

    /// The one of the [`algorithms`](Self::algorithms) that a run would use.
    pub fn choice(&mut self, outputs: &[Descriptor]) -> Result<Algorithm> {
        let operands = self.operands(outputs)?;
        let mut choice = sys::tn_algorithm_info::default();
        // SAFETY: an input's data is borrowed or null, no output's is used, and a call that
        // succeeds fills `choice`.
        unsafe {
            self.core
                .call(|op| sys::tn_operator_choice(op, &operands, &mut choice))?;
            Ok(Algorithm::from_raw(&choice))
        }
    }

    /// Runs into the caller's outputs, with the caller's workspace. That is contiguous, of any type
    /// and alignment, and as large as the [`choice`](Self::choice) for these outputs says.
    pub fn execute<'o>(
        &mut self,
        outputs: impl IntoIterator<Item = TensorViewMut<'o>>,
        workspace: TensorViewMut<'_>,
    ) -> Result<()> {
        let device = self.core.handle.device();
        if !workspace.is_contiguous() || (workspace.device() != device && !workspace.is_empty()) {
            fail!(
                InvalidArgument,
                "the workspace is {:?}; expected it contiguous, on {device}",
                *workspace
            );
        }
        let outputs: List<_> = outputs.into_iter().map(|output| *output).collect();
        // SAFETY: the outputs and the workspace are borrowed exclusively.
        unsafe { self.execute_in(&outputs, Some(&workspace)) }
    }

    /// Runs into the caller's outputs, with a workspace that the operator keeps.
    pub fn run_into<'o>(
        &mut self,
        outputs: impl IntoIterator<Item = TensorViewMut<'o>>,
    ) -> Result<()> {
        let outputs: List<_> = outputs.into_iter().map(|output| *output).collect();
        // SAFETY: the outputs are borrowed exclusively.
        unsafe { self.fill(&outputs) }
    }

    /// Gives new outputs the strides that [`deduce`](Self::deduce) does, such as channels-last,
    /// rather than row-major ones. That saves copies where they feed another operator.
    pub fn deduced_strides(mut self) -> Self {
        self.deduced_strides = true;
        self
    }

    /// Runs an operator that has one output, and returns it.
    pub fn run(&mut self) -> Result<Tensor> {
        match self.core.output_count {
            1 => Ok(self.run_all()?.remove(0)),
            count => fail!(
                InvalidArgument,
                "the operator has {count} outputs; `run_all` returns them"
            ),
        }
    }

    /// Runs, and returns every output.
    pub fn run_all(&mut self) -> Result<Vec<Tensor>> {
        // Deducing drops the library's plan, so it is done only for new layouts, or if the outputs
        // are refused: their shapes may also depend on the values of an input.
        let known = &self.core.deduced_for;
        if !known.is_empty()
            && known.len() == self.inputs.len()
            && known
                .iter()
                .zip(&self.inputs)
                .all(|(a, b)| a.has_layout_of(b))
            && let Ok(outputs) = self.run_as_deduced()
        {
            return Ok(outputs);
        }
        self.core.deduced = self.deduce()?.into();
        self.core.deduced_for.clone_from(&self.inputs);
        self.run_as_deduced()
    }

    fn run_as_deduced(&mut self) -> Result<Vec<Tensor>> {
        let allocate = |layout: &Descriptor| {
            // SAFETY: the operator writes every element, or the tensor is dropped unread.
            let dense = unsafe { Tensor::uninitialized(self.core.handle.device(), layout) }?;
            if !self.deduced_strides || layout.is_contiguous() {
                return Ok(dense);
            }
            let permuted = dense.with_strides(layout.strides())?;
            let deleter = CallbackOnce::new(move || drop(dense));
            // SAFETY: deduced strides are dense too, and only the deleter can reach the memory.
            unsafe { Tensor::adopt(permuted.as_raw(), false, deleter) }
        };
        let tensors: Vec<_> = self
            .core
            .deduced
            .iter()
            .map(allocate)
            .collect::<Result<_>>()?;
        let outputs: List<_> = tensors.iter().map(|tensor| **tensor).collect();
        // SAFETY: nothing else has the new tensors.
        unsafe { self.fill(&outputs) }?;
        Ok(tensors)
    }

    /// Runs with the kept workspace, which it grows as needed.
    ///
    /// # Safety
    /// The caller may write the outputs, and nothing else uses them.
    unsafe fn fill(&mut self, outputs: &[Descriptor]) -> Result<()> {
        let needed = self.choice(outputs)?.workspace_bytes;
        if self.core.workspace.as_ref().map_or(0, |kept| kept.len()) < needed {
            self.core.workspace = None;
            let like = Descriptor::layout(DType::U8, &[needed])?;
            // SAFETY: only the library uses a workspace, and writes what it reads.
            let grown = unsafe { Tensor::uninitialized(self.core.handle.device(), &like) }?;
            self.core.workspace = Some(grown);
        }
        // SAFETY: the caller's promise, and the workspace is this operator's alone.
        unsafe { self.execute_in(outputs, self.core.workspace.as_deref()) }
    }

    /// # Safety
    /// The caller may write the outputs and the workspace, and nothing else uses them. The
    /// workspace is contiguous, on the handle's device.
    unsafe fn execute_in(
        &self,
        outputs: &[Descriptor],
        workspace: Option<&Descriptor>,
    ) -> Result<()> {
        self.check_count(outputs)?;
        let operands = self.operands(outputs)?;
        let (room, bytes) = workspace.map_or((ptr::null(), 0), |w| (w.as_ptr(), w.byte_len()));
        // SAFETY: the caller's promise. An input's data is borrowed, or null and so refused, and
        // all work has finished on return.
        let execute =
            |op| unsafe { sys::tn_operator_execute(op, &operands, room.cast_mut(), bytes) };
        self.core.call(execute)
    }

    fn check_count(&self, outputs: &[Descriptor]) -> Result<()> {
        let (given, expected) = (outputs.len(), self.core.output_count);
        if given != expected {
            fail!(
                InvalidArgument,
                "{given} outputs were given; expected {expected}"
            );
        }
        Ok(())
    }

    /// The result points into `self` and `outputs`.
    fn operands(&self, outputs: &[Descriptor]) -> Result<sys::tn_operands> {
        let mut operands = sys::tn_operands {
            inputs: self.inputs.as_ptr().cast(),
            input_count: self.inputs.len(),
            outputs: ptr::null(),
        };
        if !outputs.is_empty() {
            self.check_count(outputs)?;
            operands.outputs = outputs.as_ptr().cast();
        }
        Ok(operands)
    }
}
