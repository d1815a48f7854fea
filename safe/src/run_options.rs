use std::borrow::Cow;
use std::ffi::c_void;
use std::ptr;
use std::time::{Duration, Instant};

use crate::error::fail;
use crate::{Descriptor, Device, Result, ffi, panic, sys};

/// Where a run puts the outputs that it allocates.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub enum Placement {
    /// On the model's device if any input is, else on the host.
    #[default]
    WithInputs,
    /// On the host.
    Host,
    /// On the model's device.
    Device,
}

/// A flag by which any thread stops the runs that were given it. Clones share the flag.
#[derive(Debug)]
pub struct Cancellation(pub(crate) *mut sys::tn_cancellation);

// SAFETY: the flag and its reference count are atomic.
unsafe impl Send for Cancellation {}
// SAFETY: as above.
unsafe impl Sync for Cancellation {}

impl Cancellation {
    /// A flag that is not set.
    pub fn new() -> Result<Self> {
        // SAFETY: the pointer is valid for the call.
        ffi::create(|flag| unsafe { sys::tn_cancellation_create(flag) }).map(Self)
    }

    /// Sets the flag for good. Runs stop before their next step.
    pub fn cancel(&self) {
        // SAFETY: this holds a reference.
        unsafe { sys::tn_cancellation_cancel(self.0) }
    }
}

impl Clone for Cancellation {
    fn clone(&self) -> Self {
        // SAFETY: this holds a reference, and the clone owns the new one.
        unsafe { sys::tn_cancellation_retain(self.0) };
        Self(self.0)
    }
}

impl Drop for Cancellation {
    fn drop(&mut self) {
        // SAFETY: this gives up its one reference.
        unsafe { sys::tn_cancellation_release(self.0) }
    }
}

/// One step of a profiled run.
#[derive(Debug)]
#[non_exhaustive]
pub struct Step<'a> {
    /// The node's name; for a copy, that of the node that needs it.
    pub node: Cow<'a, str>,
    /// The operator, or `Copy` for a change of layout or device.
    pub op_type: Cow<'a, str>,
    /// The algorithm that ran.
    pub algorithm: Cow<'a, str>,
    /// Where it ran.
    pub device: Device,
    /// An omitted input is `None`.
    pub inputs: Vec<Option<&'a Descriptor>>,
    /// An omitted output is `None`.
    pub outputs: Vec<Option<&'a Descriptor>>,
    /// The time since the run began.
    pub start: Duration,
    /// How long it took.
    pub duration: Duration,
}

type Profiler<'a> = Box<dyn FnMut(&Step<'_>) + 'a>;

/// How to do one run.
///
/// ```no_run
/// # fn run(model: tenon::Model, x: tenon::TensorView) -> tenon::Result<()> {
/// let options = tenon::RunOptions::new()
///     .outputs(&["logits"])
///     .timeout(std::time::Duration::from_millis(50))
///     .profile(|step| println!("{} took {:?}", step.op_type, step.duration));
/// let out = model.run_with([("x", x)], options)?;
/// # Ok(()) }
/// ```
#[derive(Default)]
#[must_use]
pub struct RunOptions<'a> {
    pub(crate) outputs: Option<&'a [&'a str]>,
    pub(crate) cancellation: Option<&'a Cancellation>,
    pub(crate) profiler: Option<Profiler<'a>>,
    written: Option<&'a mut [bool]>,
    placement: Placement,
    deadline: Option<Instant>,
}

impl<'a> RunOptions<'a> {
    /// The defaults: every output, and no limit.
    #[inline]
    pub fn new() -> Self {
        Self::default()
    }

    /// Computes only these outputs. Runs into buffers compute those that have one.
    pub fn outputs(mut self, names: &'a [&'a str]) -> Self {
        self.outputs = Some(names);
        self
    }

    /// Lets a run into buffers have absent outputs, which are otherwise an error. It sets one flag
    /// per buffer to whether that was written. The buffer of an absent output is left as it was.
    pub fn written(mut self, flags: &'a mut [bool]) -> Self {
        self.written = Some(flags);
        self
    }

    /// Where the outputs go.
    pub fn placement(mut self, placement: Placement) -> Self {
        self.placement = placement;
        self
    }

    /// Stops the run, between steps, once the flag is set.
    pub fn cancellation(mut self, cancellation: &'a Cancellation) -> Self {
        self.cancellation = Some(cancellation);
        self
    }

    /// Stops the run, between steps, once that time has passed.
    pub fn deadline(mut self, deadline: Instant) -> Self {
        self.deadline = Some(deadline);
        self
    }

    /// Sets the deadline to that long from now.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.deadline = Instant::now().checked_add(timeout);
        self
    }

    /// Calls `profiler` after each step. If it panics, the panic resumes when the run has ended.
    pub fn profile(mut self, profiler: impl FnMut(&Step<'_>) + 'a) -> Self {
        self.profiler = Some(Box::new(profiler));
        self
    }

    /// The result points into `self`.
    #[inline]
    pub(crate) fn raw(&mut self) -> sys::tn_run_options {
        sys::tn_run_options {
            size: size_of::<sys::tn_run_options>(),
            output_placement: match self.placement {
                Placement::WithInputs => sys::TN_OUTPUTS_WITH_INPUTS,
                Placement::Host => sys::TN_OUTPUTS_ON_HOST,
                Placement::Device => sys::TN_OUTPUTS_ON_DEVICE,
            },
            cancellation: self.cancellation.map_or(ptr::null_mut(), |flag| flag.0),
            // A timeout of 0 would mean no limit.
            timeout_ns: self.deadline.map_or(0, |deadline| {
                let left = deadline.saturating_duration_since(Instant::now());
                left.as_nanos().clamp(1, i64::MAX as u128) as u64
            }),
            profile: self.profiler.is_some().then_some(profile_step as _),
            profile_user: (&raw mut self.profiler).cast(),
            written: ptr::null_mut(),
        }
    }

    /// The same, for a run into that many buffers.
    #[inline]
    pub(crate) fn raw_for_buffers(&mut self, count: usize) -> Result<sys::tn_run_options> {
        let written = match &mut self.written {
            Some(flags) if flags.len() != count => fail!(
                InvalidArgument,
                "`written` has {} flags; expected one per buffer, {count}",
                flags.len()
            ),
            Some(flags) => flags.as_mut_ptr(),
            None => ptr::null_mut(),
        };
        Ok(sys::tn_run_options {
            written,
            ..self.raw()
        })
    }
}

unsafe extern "C" fn profile_step(user: *mut c_void, step: *const sys::tn_step_profile) {
    // SAFETY: `user` is the profiler of the run that this thread is in, and the step is valid
    // during the callback.
    let (slot, step) = unsafe { (&mut *user.cast::<Option<Profiler<'_>>>(), Step::new(&*step)) };
    // A profiler that panics is not put back, so it is not called again.
    if let Some(mut profiler) = slot.take() {
        panic::keep(|| {
            profiler(&step);
            *slot = Some(profiler);
        });
    }
}

impl<'a> Step<'a> {
    /// # Safety
    /// All that `raw` points to lives for `'a`.
    unsafe fn new(raw: &'a sys::tn_step_profile) -> Self {
        let descriptors = |list: &'a [_]| list.iter().map(Descriptor::if_present).collect();
        // SAFETY: the caller's promise.
        unsafe {
            Self {
                node: ffi::text(raw.node),
                op_type: ffi::text(raw.op_type),
                algorithm: ffi::text(raw.algorithm),
                device: Device::from_raw(raw.device),
                inputs: descriptors(ffi::list(raw.inputs, raw.input_count)),
                outputs: descriptors(ffi::list(raw.outputs, raw.output_count)),
                start: Duration::from_nanos(raw.start_ns),
                duration: Duration::from_nanos(raw.duration_ns),
            }
        }
    }
}
