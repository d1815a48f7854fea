use std::mem::ManuallyDrop;
use std::sync::{Arc, mpsc};

use tenon::ErrorKind::{self, InvalidArgument, OutOfMemory, ShapeMismatch, Unsupported};
use tenon::{Context, DType, Device, Dispatcher, Event, EventState, Result, Tensor, TensorView};

use crate::delayed_device::{Delayed, PANICS, TOO_LARGE, delayed_device};
use crate::support::{Deletions, adder, assert_fails, assert_panics};

#[test]
fn a_registered_device_has_a_name_that_cannot_be_taken_again() -> Result<()> {
    let device = delayed_device();
    assert_eq!(format!("delayed:{}", device.index).parse(), Ok(device));
    assert_eq!(Context::new(device)?.device(), device);

    let held = Arc::new(());
    let witness = held.clone();
    let open = move |_| Ok((Delayed::default(), &held).0);
    assert_fails(
        Device::register(1001, "delayed", open),
        InvalidArgument,
        &["delayed"],
    );
    assert_eq!(Arc::strong_count(&witness), 1);
    assert!(
        Context::new(Device::new(1001, 0))
            .unwrap_err()
            .message()
            .contains("1001")
    );
    Ok(())
}

#[test]
fn device_memory_is_copied_and_never_shown() -> Result<()> {
    let device = delayed_device();
    let mut tensor =
        TensorView::strided(&[2, 2], &[1, 2], 0, &[1f32, 2.0, 3.0, 4.0])?.to_tensor(device)?;
    assert_fails(tensor.as_slice::<f32>(), InvalidArgument, &["delayed"]);
    assert_fails(tensor.as_mut_slice::<f32>(), InvalidArgument, &["delayed"]);
    assert_fails(tensor.as_bytes(), InvalidArgument, &["delayed"]);
    assert_fails(tensor.as_array::<f32>(), InvalidArgument, &["delayed"]);
    assert_eq!(
        tensor.to_device(delayed_device())?.to_vec::<f32>()?,
        [1.0, 3.0, 2.0, 4.0]
    );

    let out = adder()?.run([("a", tensor.view()), ("b", tensor.view())])?;
    assert_eq!(out["sum"].to_vec::<f32>()?, [2.0, 6.0, 4.0, 8.0]);

    tensor.resize(&[3])?;
    assert_eq!(
        (tensor.device(), tensor.to_vec::<f32>()?),
        (device, vec![0.0; 3])
    );
    Ok(())
}

#[test]
fn a_drivers_errors_and_panics_are_reported() {
    let allocate = |bytes| Tensor::zeros_on(delayed_device(), DType::U8, &[bytes]);
    assert_fails(allocate(TOO_LARGE), OutOfMemory, &["the device is full"]);
    assert_fails(
        allocate(PANICS),
        ErrorKind::Device,
        &["panicked", "the driver is broken"],
    );
}

#[test]
fn an_event_follows_queued_copies() -> Result<()> {
    let (mut context, event) = (Context::new(delayed_device())?, Event::new()?);
    assert_eq!(event.query(), EventState::Initialized);
    context.switch_stream(1)?;
    let up = context
        .copy(&Tensor::from_vec(&[2], vec![1u8, 2])?, context.device())?
        .wait()?;
    let across = context.copy(&up, context.device())?.wait()?;
    let down = context.copy(&across, Device::CPU)?;
    context.record(&event)?;
    assert_eq!(event.query(), EventState::Scheduled);

    context.switch_stream(0)?;
    context.wait(&event)?;
    event.finish()?;
    assert_eq!(event.query(), EventState::Succeeded);
    assert_eq!(down.wait()?.as_slice::<u8>()?, [1, 2]);

    event.reset();
    context.record_failure(&event, "overheated")?;
    assert_fails(event.finish(), ErrorKind::Device, &["overheated"]);
    assert_fails(context.wait(&event), ErrorKind::Device, &["overheated"]);
    assert_eq!(event.query(), EventState::Failed);
    context.finish()
}

#[test]
fn a_queued_copy_sees_its_source_before_any_write_or_free() -> Result<()> {
    let (mut context, deletions) = (Context::new(delayed_device())?, Deletions::default());
    context.switch_stream(2)?;
    let mut source = deletions.tensor(&[1], vec![1.0])?;

    // As good as forgotten while the source is written and freed.
    let first = ManuallyDrop::new(context.copy(&source, context.device())?);
    source.as_mut_slice::<f32>()?[0] = 2.0;
    let second = ManuallyDrop::new(context.copy(&source, context.device())?);
    let event = Event::new()?;
    context.record(&event)?;
    drop((context, source));
    assert_eq!(
        (deletions.count(), event.query()),
        (1, EventState::Succeeded)
    );

    for (copy, expected) in [(first, 1.0), (second, 2.0)] {
        assert_eq!(
            ManuallyDrop::into_inner(copy).wait()?.to_vec::<f32>()?,
            [expected]
        );
    }
    Ok(())
}

#[test]
fn a_dropped_destination_lasts_until_its_copy_is_done() -> Result<()> {
    let (mut context, event) = (Context::new(delayed_device())?, Event::new()?);
    let source = Tensor::zeros_on(context.device(), DType::U8, &[8])?;
    let copy = context.copy(&source, Device::CPU)?;
    context.record(&event)?;
    drop(copy);
    assert_eq!(event.query(), EventState::Succeeded);

    assert_fails(
        context.copy(&source, delayed_device()),
        InvalidArgument,
        &["cannot copy"],
    );
    Ok(())
}

#[test]
fn a_cpu_context_queues_behind_its_dispatchers_tasks() -> Result<()> {
    let dispatcher = Dispatcher::options().asynchronous(true).create()?;
    let (mut context, event) = (Context::with_dispatcher(&dispatcher)?, Event::new()?);
    let (open, gate) = mpsc::channel::<()>();
    dispatcher.submit(move || _ = gate.recv())?;
    drop(dispatcher);

    let source = Tensor::from_vec(&[1], vec![9i64])?;
    let copy = context.copy(&source, Device::CPU)?;
    context.record(&event)?;
    let state = event.query();
    drop(open);
    assert_eq!(state, EventState::Scheduled);
    assert_eq!(copy.wait()?.as_slice::<i64>()?, [9]);
    Ok(())
}

#[test]
fn items_are_cloned_on_the_cpu_and_refused_elsewhere() -> Result<()> {
    #[derive(Debug)]
    struct Fragile(#[allow(dead_code)] u8);
    impl Clone for Fragile {
        fn clone(&self) -> Self {
            panic!("clone")
        }
    }
    let mut context = Context::new(Device::CPU)?;
    let (source, mut copies) = (["a", "b"].map(String::from), [String::new(), "old".into()]);
    assert_fails(
        Context::new(delayed_device())?.copy_items(&mut copies, &source),
        Unsupported,
        &["delayed"],
    );
    assert_fails(
        context.copy_items(&mut copies, &source[..1]),
        ShapeMismatch,
        &["1", "2"],
    );
    context.copy_items(&mut copies, &source)?;
    assert_eq!(copies, source);
    assert_panics(
        || context.copy_items(&mut [Fragile(0)], &[Fragile(1)]),
        "clone",
    );
    Ok(())
}
