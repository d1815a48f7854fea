//! Running a model. With up to four inputs and outputs, this side allocates nothing.

use std::ops::Deref;
use std::ptr;

use crate::ffi::{self, List, Strings};
use crate::model::Ports;
use crate::outputs::Selection;
use crate::{
    Descriptor, Error, Model, Outputs, Result, RunOptions, TensorView, TensorViewMut, panic, sys,
};

/// Named views in the C library's form.
#[derive(Default)]
struct Bindings {
    descriptors: List<Descriptor>,
    raw: List<sys::tn_binding>,
    unknown_names: Strings,
}

impl Bindings {
    /// The result points into `self`, and to the memory that the views borrow.
    #[inline]
    fn bind<'n>(
        &mut self,
        ports: &Ports,
        views: impl IntoIterator<Item = (&'n str, impl Deref<Target = Descriptor>)>,
    ) -> Result<&[sys::tn_binding]> {
        for (position, (name, view)) in views.into_iter().enumerate() {
            let name = ports.c_name(name, position, &mut self.unknown_names)?;
            self.raw.push(sys::tn_binding {
                name,
                desc: ptr::null(),
            });
            self.descriptors.push(*view);
        }
        for (binding, descriptor) in self.raw.iter_mut().zip(&self.descriptors) {
            binding.desc = descriptor.as_raw();
        }
        Ok(&self.raw)
    }
}

impl Model {
    /// Runs the model on named inputs, and returns all its outputs. On failure the model stays
    /// usable.
    #[inline]
    pub fn run<'n, 'v>(
        &self,
        inputs: impl IntoIterator<Item = (&'n str, TensorView<'v>)>,
    ) -> Result<Outputs> {
        self.run_on(None, inputs, RunOptions::new())
    }

    /// Like [`run`](Self::run), for some outputs, with a deadline, or with a profiler.
    pub fn run_with<'n, 'v>(
        &self,
        inputs: impl IntoIterator<Item = (&'n str, TensorView<'v>)>,
        options: RunOptions<'_>,
    ) -> Result<Outputs> {
        self.run_on(None, inputs, options)
    }

    /// Runs the model into buffers that have the named outputs' types and shapes. Once it has seen
    /// a set of shapes, it allocates no tensor. An absent output is an error, unless the run has
    /// [`RunOptions::written`].
    #[inline]
    pub fn run_into<'n, 'v, 'o>(
        &self,
        inputs: impl IntoIterator<Item = (&'n str, TensorView<'v>)>,
        outputs: impl IntoIterator<Item = (&'n str, TensorViewMut<'o>)>,
    ) -> Result<()> {
        self.run_into_on(None, inputs, outputs, RunOptions::new())
    }

    /// Like [`run_into`](Self::run_into), with options.
    pub fn run_into_with<'n, 'v, 'o>(
        &self,
        inputs: impl IntoIterator<Item = (&'n str, TensorView<'v>)>,
        outputs: impl IntoIterator<Item = (&'n str, TensorViewMut<'o>)>,
        options: RunOptions<'_>,
    ) -> Result<()> {
        self.run_into_on(None, inputs, outputs, options)
    }

    /// Makes a runner of one's own. The runs above borrow one from the model's pool.
    pub fn runner(&self) -> Result<Runner> {
        Ok(Runner {
            // SAFETY: the model is alive.
            raw: ffi::create(|runner| unsafe { sys::tn_runner_create(self.0.raw, runner) })?,
            model: self.clone(),
        })
    }

    /// `runner` is this model's, and the caller has it to itself.
    #[inline]
    fn run_on<'n, 'v>(
        &self,
        runner: Option<*mut sys::tn_runner>,
        inputs: impl IntoIterator<Item = (&'n str, TensorView<'v>)>,
        mut options: RunOptions<'_>,
    ) -> Result<Outputs> {
        let mut bindings = Bindings::default();
        let inputs = bindings.bind(&self.0.inputs, inputs)?;
        let (inputs, input_count) = (inputs.as_ptr(), inputs.len());
        // SAFETY: the runner is alive, and not running.
        let carried =
            |index| runner.is_some_and(|raw| unsafe { sys::tn_runner_carries(raw, index) });
        let selection = Selection::new(&self.0.outputs, options.outputs, carried)?;
        let names = selection.names(&self.0.outputs);
        let (names, count) = (names.as_ptr(), names.len());
        let mut made: List<_> = std::iter::repeat_n(ptr::null_mut(), count).collect();
        let (options, out) = (&options.raw(), made.as_mut_ptr());
        // SAFETY: the views' memory is borrowed for the whole call, all work has finished when it
        // returns, and there is room for every output.
        let status = unsafe {
            match runner {
                Some(runner) => {
                    sys::tn_runner_run(runner, options, inputs, input_count, names, count, out)
                }
                None => {
                    sys::tn_model_run(self.0.raw, options, inputs, input_count, names, count, out)
                }
            }
        };
        // The outputs get their owner before a panic can resume.
        let outputs = Error::from_status(status).map(|()| selection.own(&made));
        panic::resume();
        outputs
    }

    /// `runner` is this model's, and the caller has it to itself.
    #[inline]
    fn run_into_on<'n, 'v, 'o>(
        &self,
        runner: Option<*mut sys::tn_runner>,
        inputs: impl IntoIterator<Item = (&'n str, TensorView<'v>)>,
        outputs: impl IntoIterator<Item = (&'n str, TensorViewMut<'o>)>,
        mut options: RunOptions<'_>,
    ) -> Result<()> {
        let (mut input_bindings, mut output_bindings) = (Bindings::default(), Bindings::default());
        let inputs = input_bindings.bind(&self.0.inputs, inputs)?;
        let (inputs, input_count) = (inputs.as_ptr(), inputs.len());
        let outputs = output_bindings.bind(&self.0.outputs, outputs)?;
        let (out, count) = (outputs.as_ptr(), outputs.len());
        let options = &options.raw_for_buffers(count)?;
        // SAFETY: the views' memory is borrowed for the whole call, the outputs' exclusively, and
        // all work has finished when it returns.
        ffi::check(unsafe {
            match runner {
                Some(runner) => {
                    sys::tn_runner_run_into(runner, options, inputs, input_count, out, count)
                }
                None => {
                    sys::tn_model_run_into(self.0.raw, options, inputs, input_count, out, count)
                }
            }
        })
    }
}

/// The plans and the working memory of one run at a time. It keeps its model alive.
#[derive(Debug)]
pub struct Runner {
    pub(crate) raw: *mut sys::tn_runner,
    model: Model,
}

// SAFETY: any one thread at a time may run it, which `&mut self` ensures.
unsafe impl Send for Runner {}
// SAFETY: `&self` only reads.
unsafe impl Sync for Runner {}

impl Runner {
    /// Like [`Model::run`].
    #[inline]
    pub fn run<'n, 'v>(
        &mut self,
        inputs: impl IntoIterator<Item = (&'n str, TensorView<'v>)>,
    ) -> Result<Outputs> {
        self.run_with(inputs, RunOptions::new())
    }

    /// Like [`Model::run_with`].
    #[inline]
    pub fn run_with<'n, 'v>(
        &mut self,
        inputs: impl IntoIterator<Item = (&'n str, TensorView<'v>)>,
        options: RunOptions<'_>,
    ) -> Result<Outputs> {
        self.model.run_on(Some(self.raw), inputs, options)
    }

    /// Like [`Model::run_into`].
    #[inline]
    pub fn run_into<'n, 'v, 'o>(
        &mut self,
        inputs: impl IntoIterator<Item = (&'n str, TensorView<'v>)>,
        outputs: impl IntoIterator<Item = (&'n str, TensorViewMut<'o>)>,
    ) -> Result<()> {
        self.run_into_with(inputs, outputs, RunOptions::new())
    }

    /// Like [`Model::run_into_with`].
    #[inline]
    pub fn run_into_with<'n, 'v, 'o>(
        &mut self,
        inputs: impl IntoIterator<Item = (&'n str, TensorView<'v>)>,
        outputs: impl IntoIterator<Item = (&'n str, TensorViewMut<'o>)>,
        options: RunOptions<'_>,
    ) -> Result<()> {
        self.model
            .run_into_on(Some(self.raw), inputs, outputs, options)
    }

    /// The model that it runs.
    pub fn model(&self) -> &Model {
        &self.model
    }

    /// Gives back its plans and its working memory. What it carries stays.
    pub fn trim(&mut self) {
        // SAFETY: the runner is alive, and not running.
        unsafe { sys::tn_runner_trim(self.raw) }
    }

    /// The bytes that it holds for intermediate values, on all devices.
    pub fn working_bytes(&self) -> usize {
        // SAFETY: the runner is alive, and not running.
        unsafe { sys::tn_runner_working_bytes(self.raw) }
    }
}

impl Drop for Runner {
    fn drop(&mut self) {
        // SAFETY: this is the runner's only owner.
        unsafe { sys::tn_runner_release(self.raw) }
    }
}
