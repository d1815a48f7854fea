use std::ffi::c_void;
use std::future::Future;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};

use crate::error::fail;
use crate::ffi::{self, Strings};
use crate::outputs::Selection;
use crate::panic::{self, Payload};
use crate::{Cancellation, Error, Model, Outputs, Result, RunOptions, Tensor, sys};

/// A run in the background, for any executor to await. It proceeds without being polled.
///
/// Dropping it does not block. It cancels the run, unless that was given a [`Cancellation`] of the
/// caller's. The inputs are freed when the run has stopped.
#[derive(Debug)]
#[must_use = "dropping the future cancels the run"]
pub struct RunFuture {
    state: Arc<Mutex<State>>,
    cancel_on_drop: Option<Cancellation>,
}

#[derive(Debug, Default)]
struct State {
    result: Option<Result<Outputs>>,
    /// From a callback on the thread that ran the model.
    panic: Option<Payload>,
    waker: Option<Waker>,
}

struct Completion {
    state: Arc<Mutex<State>>,
    selection: Selection,
}

impl Model {
    /// Starts a run on the library's worker threads. It owns its inputs, so nothing that it uses
    /// can go away, whatever becomes of the future.
    ///
    /// ```no_run
    /// # async fn classify(model: tenon::Model, pixels: Vec<f32>) -> tenon::Result<()> {
    /// let x = tenon::Tensor::from_vec(&[1, 3, 224, 224], pixels)?;
    /// let out = model.run_async([("x", x)]).await?;
    /// # Ok(()) }
    /// ```
    pub fn run_async<'n>(&self, inputs: impl IntoIterator<Item = (&'n str, Tensor)>) -> RunFuture {
        self.run_async_with(inputs, RunOptions::new())
    }

    /// Like [`run_async`](Self::run_async), with options. A profiler is an error, since it borrows.
    pub fn run_async_with<'n>(
        &self,
        inputs: impl IntoIterator<Item = (&'n str, Tensor)>,
        options: RunOptions<'_>,
    ) -> RunFuture {
        let mut future = RunFuture {
            state: Arc::default(),
            cancel_on_drop: None,
        };
        if let Err(error) = self.start(inputs.into_iter().collect(), options, &mut future) {
            future.state.lock().unwrap().result = Some(Err(error));
        }
        future
    }

    fn start(
        &self,
        inputs: Vec<(&str, Tensor)>,
        mut options: RunOptions<'_>,
        future: &mut RunFuture,
    ) -> Result<()> {
        if options.profiler.is_some() {
            fail!(
                InvalidArgument,
                "a run in the background cannot have a profiler"
            );
        }
        let mut unknown_names = Strings::default();
        let bindings = inputs.iter().enumerate().map(|(position, (name, tensor))| {
            let name = self.0.inputs.c_name(name, position, &mut unknown_names)?;
            Ok(sys::tn_tensor_binding {
                name,
                tensor: tensor.0,
            })
        });
        let bindings = bindings.collect::<Result<Vec<_>>>()?;
        let selection = Selection::new(&self.0.outputs, options.outputs, |_| false)?;
        let names = selection.names(&self.0.outputs);
        let mut options = options.raw();
        if options.cancellation.is_null() {
            options.cancellation = future.cancel_on_drop.insert(Cancellation::new()?).0;
        }
        let state = future.state.clone();
        let completion = sys::tn_completion {
            function: Some(complete),
            user: Box::into_raw(Box::new(Completion { state, selection })).cast(),
        };
        // SAFETY: the library copies or retains all that it is given, and the inputs stay shared,
        // so unwritable, until the run ends. The completion is called once, with any failure too.
        unsafe {
            sys::tn_model_run_async(
                self.0.raw,
                &options,
                bindings.as_ptr(),
                bindings.len(),
                names.as_ptr(),
                names.len(),
                completion,
            )
        };
        Ok(())
    }
}

unsafe extern "C" fn complete(
    user: *mut c_void,
    status: sys::tn_status,
    outputs: *const *mut sys::tn_tensor,
    count: usize,
) {
    // SAFETY: `user` is the box from `start`, used this once, and the list lasts for the call.
    let (completion, outputs) = unsafe {
        (
            Box::from_raw(user.cast::<Completion>()),
            ffi::list(outputs, count),
        )
    };
    let kept = panic::take();
    panic::keep(|| {
        let Completion { state, selection } = *completion;
        let result = Error::from_status(status).map(|()| selection.own(outputs));
        let waker = {
            let mut state = state.lock().unwrap();
            (state.result, state.panic) = (Some(result), kept);
            state.waker.take()
        };
        if let Some(waker) = waker {
            waker.wake();
        }
    });
    // Nobody awaits a panic from here on. The panic hook has reported it, and it must not surface
    // in the next run of this worker.
    drop(panic::take());
}

impl Future for RunFuture {
    type Output = Result<Outputs>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let mut state = self.state.lock().unwrap();
        let Some(result) = state.result.take() else {
            state.waker = Some(context.waker().clone());
            return Poll::Pending;
        };
        let kept = state.panic.take();
        drop(state);
        panic::resume_payload(kept);
        Poll::Ready(result)
    }
}

impl Drop for RunFuture {
    fn drop(&mut self) {
        if let Some(flag) = &self.cancel_on_drop {
            flag.cancel();
        }
    }
}
