//! State that a runner carries from one run to the next.

use crate::{Result, Runner, Tensor, TensorView, ffi, sys};

/// How a carried value changes. See [`Runner::carry`].
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum State {
    /// Each run replaces it, as an LSTM's is. It starts as zeros.
    Replaced,
    /// It starts empty, and grows in place where the model appends to it.
    Growing {
        /// The axis along which it grows.
        axis: usize,
        /// The most that it may grow to.
        limit: usize,
    },
    /// The first run after a reset sets it, as an encoder's keys are.
    Kept,
}

/// The library refuses a size this large, with its own message.
fn saturate(size: usize) -> i64 {
    size.try_into().unwrap_or(i64::MAX)
}

impl Runner {
    /// Makes an output feed an input in the next run. Runs then take no such input, and leave that
    /// output out unless it is asked for. A run that fails leaves the state as it was.
    ///
    /// ```no_run
    /// # use tenon::{Model, State};
    /// let mut runner = Model::load("voice.onnx")?.runner()?;
    /// runner.carry("stateN", "state", State::Replaced)?;
    /// # Ok::<(), tenon::Error>(())
    /// ```
    pub fn carry(&mut self, output: &str, input: &str, state: State) -> Result<()> {
        let (output, input) = (ffi::c_string(output)?, ffi::c_string(input)?);
        let (kind, axis, limit) = match state {
            State::Replaced => (sys::TN_STATE_REPLACED, 0, 0),
            State::Growing { axis, limit } => (sys::TN_STATE_GROWING, axis, limit),
            State::Kept => (sys::TN_STATE_KEPT, 0, 0),
        };
        let info = sys::tn_state_info {
            output: output.as_ptr(),
            input: input.as_ptr(),
            kind,
            axis: axis.try_into().unwrap_or(i32::MAX),
            limit: saturate(limit),
        };
        // SAFETY: the runner is ours alone, and the names outlive the call.
        ffi::check(unsafe { sys::tn_runner_carry(self.raw, &info) })
    }

    /// Carries each output `present.NAME` to the input `past_key_values.NAME`, for up to `limit`
    /// tokens. Those with `.encoder.` in their names are [kept](State::Kept).
    pub fn carry_key_values(&mut self, limit: usize) -> Result<()> {
        // SAFETY: the runner is ours alone.
        ffi::check(unsafe { sys::tn_runner_carry_key_values(self.raw, saturate(limit)) })
    }

    /// Returns all state to how it starts.
    pub fn reset(&mut self) {
        // SAFETY: the runner is ours alone.
        unsafe { sys::tn_runner_reset(self.raw) }
    }

    /// The length of the shortest growing state; 0 if there is none.
    pub fn length(&self) -> usize {
        // SAFETY: the runner is alive, and not running.
        unsafe { sys::tn_runner_length(self.raw) as usize }
    }

    /// Cuts each growing state to `length`, which is at most [`length`](Self::length).
    pub fn truncate(&mut self, length: usize) -> Result<()> {
        // SAFETY: the runner is ours alone.
        ffi::check(unsafe { sys::tn_runner_truncate(self.raw, saturate(length)) })
    }

    /// A copy of what a carried input holds.
    pub fn state(&self, input: &str) -> Result<Tensor> {
        let input = ffi::c_string(input)?;
        // SAFETY: the runner is alive and not running, and the call only reads it.
        ffi::create(|value| unsafe { sys::tn_runner_get_state(self.raw, input.as_ptr(), value) })
            .map(Tensor)
    }

    /// Gives a carried input a copy of `value`.
    pub fn set_state(&mut self, input: &str, value: TensorView<'_>) -> Result<()> {
        let input = ffi::c_string(input)?;
        // SAFETY: the runner is ours alone, and the copy has finished when the call returns.
        ffi::check(unsafe { sys::tn_runner_set_state(self.raw, input.as_ptr(), value.as_raw()) })
    }
}
