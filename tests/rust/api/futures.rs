use std::pin::pin;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Barrier, mpsc};
use std::task::{Context, Waker};
use std::time::Instant;

use pollster::block_on;
use tenon::ErrorKind::{Cancelled, DeadlineExceeded, InvalidArgument, ShapeMismatch};
use tenon::{CallbackOnce, Cancellation, Model, Output, Result, RunOptions, Tensor, TensorView};

use crate::support::{Closure, Deletions, adder, assert_fails, assert_panics, custom_graph};

/// A model of two steps. The first meets the test at the barrier twice: on entry, and to go on.
struct Gated {
    model: Model,
    barrier: Arc<Barrier>,
    steps: Arc<AtomicUsize>,
}

fn gated() -> Result<Gated> {
    let (barrier, steps) = (Arc::new(Barrier::new(2)), Arc::new(AtomicUsize::new(0)));
    let (gate, count) = (barrier.clone(), steps.clone());
    let step = move |x: &[f32], y: &mut Output<'_>| {
        if count.fetch_add(1, Ordering::SeqCst) == 0 {
            gate.wait();
            gate.wait();
        }
        y.as_mut_slice().map(|y| y.copy_from_slice(x))
    };
    let model = custom_graph(Closure::<_, false>(step), 2)?.compile()?;
    Ok(Gated {
        model,
        barrier,
        steps,
    })
}

/// A tensor of one element that owns nothing, with that deleter.
fn tensor_with(deleter: impl FnOnce() + Send + 'static) -> Result<Tensor> {
    let memory = *TensorView::new(&[1], &[1f32])?.as_raw();
    // SAFETY: the memory is static, and only read.
    unsafe { Tensor::adopt(&memory, true, CallbackOnce::new(deleter)) }
}

#[test]
fn many_runs_proceed_and_free_their_inputs() -> Result<()> {
    let (model, deletions) = (adder()?, Deletions::default());
    let start = |value| {
        let x = deletions.tensor(&[1, 2], vec![value as f32, -1.0])?;
        let options = RunOptions::new().outputs(&["positive"]);
        Ok(model.run_async_with([("a", x.clone()), ("b", x)], options))
    };
    let futures = (0..40).map(start).collect::<Result<Vec<_>>>()?;
    drop(model);
    for (value, future) in futures.into_iter().enumerate() {
        let out = std::thread::spawn(|| block_on(future)).join().unwrap()?;
        assert_eq!(
            (out.len(), out["positive"].as_slice()?),
            (1, &[2.0 * value as f32, 0.0][..])
        );
    }
    assert_eq!(deletions.count(), 40);
    Ok(())
}

#[test]
fn failures_resolve_the_future_and_free_the_inputs() -> Result<()> {
    let (model, deletions) = (adder()?, Deletions::default());
    let run = |name, shape: &[usize], options| {
        let x = deletions.tensor(shape, vec![0.0; 2])?;
        block_on(model.run_async_with([("a", x.clone()), (name, x)], options))
    };
    let new = RunOptions::new;
    assert_fails(run("c", &[1, 2], new()), InvalidArgument, &["'c'"]);
    assert_fails(run("b", &[2], new()), ShapeMismatch, &["[2]"]);
    assert_fails(
        run("b", &[1, 2], new().outputs(&["total"])),
        InvalidArgument,
        &["total"],
    );
    assert_fails(
        run("b", &[1, 2], new().profile(|_| {})),
        InvalidArgument,
        &["profiler"],
    );
    assert_fails(
        run("b", &[1, 2], new().deadline(Instant::now())),
        DeadlineExceeded,
        &[],
    );
    assert_eq!(deletions.count(), 5);
    Ok(())
}

#[test]
fn an_input_cannot_be_written_until_the_run_ends() -> Result<()> {
    let Gated { model, barrier, .. } = gated()?;
    let mut x = Tensor::from_vec(&[1], vec![4f32])?;
    let mut future = pin!(model.run_async([("x", x.clone())]));
    barrier.wait();
    let pending = future
        .as_mut()
        .poll(&mut Context::from_waker(Waker::noop()))
        .is_pending();
    let refused = x.as_mut_slice::<f32>().is_err();
    barrier.wait();
    assert!(pending && refused);
    assert_eq!(block_on(future)?["y"].as_slice::<f32>()?, [4.0]);
    assert_eq!(x.as_mut_slice::<f32>()?, [4.0]);
    Ok(())
}

#[test]
fn cancelling_stops_before_the_next_step() -> Result<()> {
    let (
        Gated {
            model,
            barrier,
            steps,
        },
        flag,
    ) = (gated()?, Cancellation::new()?);
    let future = model.run_async_with(
        [("x", tensor_with(|| {})?)],
        RunOptions::new().cancellation(&flag),
    );
    barrier.wait();
    flag.cancel();
    barrier.wait();
    assert_fails(block_on(future), Cancelled, &[]);
    assert_eq!(steps.load(Ordering::SeqCst), 1);
    Ok(())
}

#[test]
fn dropping_the_future_cancels_and_frees_the_inputs_only_afterwards() -> Result<()> {
    let Gated {
        model,
        barrier,
        steps,
    } = gated()?;
    let (sender, freed) = mpsc::channel();
    let future = model.run_async([("x", tensor_with(move || sender.send(()).unwrap())?)]);
    barrier.wait();
    drop((future, model));
    let freed_early = freed.try_recv().is_ok();
    barrier.wait();
    assert!(!freed_early);
    freed.recv().unwrap();
    assert_eq!(steps.load(Ordering::SeqCst), 1);
    Ok(())
}

#[test]
fn a_panic_on_the_worker_resumes_in_the_future() -> Result<()> {
    let Gated { model, barrier, .. } = gated()?;
    let future = model.run_async([("x", tensor_with(|| panic!("deleter"))?)]);
    barrier.wait();
    barrier.wait();
    assert_panics(|| block_on(future), "deleter");
    Ok(())
}
