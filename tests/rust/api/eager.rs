//! The handle and its operators. Expected values are worked out by hand or in plain Rust.

use tenon::eager::{Conv, ConvBackwardData, Gemm, LocalShare, MatMul};
use tenon::{
    Context, DType, Descriptor, Device, Dispatcher, ErrorKind, Handle, Result, Tensor, TensorView,
    TensorViewMut,
};

use crate::support::{assert_fails, sample};

const X: [usize; 4] = [2, 16, 10, 10];
const W: [usize; 4] = [16, 16, 3, 3];

#[track_caller]
fn assert_close(actual: &Tensor, expected: &Tensor) {
    assert_eq!(actual.shape(), expected.shape());
    let expected = expected.to_vec::<f32>().unwrap();
    for (actual, expected) in actual.to_vec::<f32>().unwrap().iter().zip(expected) {
        assert!(
            (actual - expected).abs() < 1e-3,
            "{actual} is not {expected}"
        );
    }
}

#[test]
fn every_algorithm_can_be_pinned_and_agrees_with_the_naive_handle() -> Result<()> {
    let (x, w) = (sample(&X), sample(&W));
    let builder = Conv::new().pads([1; 4]);
    let mut reference = builder.build(&Handle::naive()?)?;
    assert!(reference.call(&x, &w).choice(&[])?.naive);
    let expected = reference.run(&x, &w)?;

    let mut conv = builder.build(&Handle::new()?)?;
    let default = conv.call(&x, &w).choice(&[])?;
    let algorithms = conv.call(&x, &w).algorithms(&[])?;
    assert!(!default.naive && default.reproducible && algorithms.contains(&default));
    for algorithm in algorithms {
        conv.pin(algorithm.name)?;
        assert_eq!(conv.call(&x, &w).choice(&[])?, algorithm);
        assert_close(&conv.run(&x, &w)?, &expected);
    }
    conv.pin("depthwise")?;
    let words = ["'depthwise' cannot be used", default.name];
    assert_fails(conv.run(&x, &w), ErrorKind::InvalidArgument, &words);
    conv.pin(None)?;
    assert_eq!(conv.call(&x, &w).choice(&[])?, default);
    Ok(())
}

#[test]
fn the_workspace_is_checked_and_can_be_limited() -> Result<()> {
    let (x, w) = (sample(&X), sample(&W));
    let mut conv = Conv::new().build(&Handle::new()?)?;
    let expected = conv.run(&x, &w)?;
    let mut y = Tensor::zeros(DType::F32, expected.shape())?;
    let mut call = conv.call(&x, &w);
    let bytes = call.choice(&[*y])?.workspace_bytes;
    let mut room = vec![0xffu8; 2 * bytes];

    let kind = ErrorKind::InvalidArgument;
    let short = TensorViewMut::new(&[bytes - 1], &mut room[1..bytes])?;
    assert_fails(
        call.execute([y.view_mut()?], short),
        kind,
        &[&format!("needs {bytes}")],
    );
    let sparse = TensorViewMut::strided(&[bytes], &[2], 0, &mut room)?;
    assert_fails(call.execute([y.view_mut()?], sparse), kind, &["contiguous"]);
    call.execute(
        [y.view_mut()?],
        TensorViewMut::new(&[bytes], &mut room[1..=bytes])?,
    )?;
    assert_close(&y, &expected);
    assert!(room[0] == 0xff && room[bytes + 1..].iter().all(|&byte| byte == 0xff));

    conv.limit_workspace(16)?;
    assert_fails(conv.run(&x, &w), ErrorKind::LimitExceeded, &["16 bytes"]);
    conv.limit_workspace(bytes)?;
    assert_close(&conv.run(&x, &w)?, &expected);
    Ok(())
}

#[test]
fn mismatches_name_their_cause() -> Result<()> {
    let handle = Handle::new()?;
    let (x, w) = (sample(&X), sample(&W));
    let shape = ErrorKind::ShapeMismatch;
    assert_fails(
        Conv::new().group(3).build(&handle)?.run(&x, &w),
        shape,
        &["Conv", "group"],
    );
    let mut product = MatMul::new().build(&handle)?;
    assert_fails(
        product.run(&sample(&[2, 3]), &sample(&[4, 2])),
        shape,
        &["[2, 3]", "[4, 2]"],
    );
    let filters = sample(&[1, 3, 3, 16, 1, 1, 2]);
    assert_fails(
        LocalShare::new().build(&handle)?.run(&x, &filters),
        shape,
        &["tiles"],
    );

    let a = sample(&[2, 2]);
    let mut y = Tensor::zeros(DType::F32, &[2, 3])?;
    let mut call = product.call(&a, &a);
    assert_fails(
        call.run_into([y.view_mut()?]),
        shape,
        &["output 0", "f32[2, 2]"],
    );
    let kind = ErrorKind::InvalidArgument;
    assert_fails(call.run_into([]), kind, &["0 outputs", "expected 1"]);
    assert_fails(call.choice(&[*y, *y]), kind, &["2 outputs"]);
    assert_fails(
        handle.operator("Relu").outputs(0).build(),
        kind,
        &["0 outputs"],
    );
    assert_fails(
        handle.operator("Nope").build(),
        ErrorKind::Unsupported,
        &["Nope"],
    );
    assert_fails(
        handle.operator("NonZero").build(),
        ErrorKind::Unsupported,
        &["in a graph"],
    );
    Ok(())
}

#[test]
fn a_layout_serves_to_deduce_but_not_to_run() -> Result<()> {
    let mut conv = Conv::new().strides([2, 1]).build(&Handle::new()?)?;
    // The tensor is gone, so its descriptor dangles.
    let w = *sample(&W);
    let mut call = conv.call(Descriptor::layout(DType::F32, &X)?, w);
    assert_eq!(call.deduce()?[0].to_string(), "f32[2, 16, 4, 8]");
    assert!(!call.choice(&[])?.naive);
    assert_fails(call.run(), ErrorKind::InvalidArgument, &["input 0"]);
    Ok(())
}

#[test]
fn outputs_follow_their_inputs_from_call_to_call() -> Result<()> {
    let handle = Handle::new()?;
    let mut gradient = ConvBackwardData::new().strides([2, 2]).build(&handle)?;
    let (w, dy) = (sample(&[1, 1, 1, 1]), sample(&[1, 1, 2, 2]));
    for size in [3, 4, 4, 3] {
        let shape = [1, 1, size, size];
        assert_eq!(gradient.run(&w, &dy, &shape)?.shape(), shape);
    }

    let mut conv = Conv::new().build(&handle)?;
    let w = sample(&W);
    for batch in [1, 3, 0, 1] {
        let x = sample(&[batch, 16, 5, 5]);
        let mut call = conv.call(&x, &w);
        let (layout, plain) = (call.deduce()?[0], call.run()?);
        let mut permuted = call.deduced_strides().run()?;
        assert!(plain.is_contiguous() && plain.shape() == [batch, 16, 3, 3]);
        assert!(batch == 0 || permuted.strides() == layout.strides());
        assert_close(&permuted, &plain);
        permuted.view_mut()?;
    }
    Ok(())
}

#[test]
fn operators_by_name_take_any_operands() -> Result<()> {
    let handle = Handle::new()?;
    let x = TensorView::new(&[1, 1, 4], &[1f32, 5.0, 4.0, 2.0])?;
    let clipped =
        handle
            .operator("Clip")
            .build()?
            .run([Some(x), None, Some(TensorView::scalar(&3f32))])?;
    assert_eq!(clipped.as_slice::<f32>()?, [1.0, 3.0, 3.0, 2.0]);

    let pool = handle.operator("MaxPool").attribute("kernel_shape", [2]);
    let mut pool = pool.opset(12).outputs(2).build()?;
    let outputs = pool.call([x]).run_all()?;
    assert_eq!(outputs[0].as_slice::<f32>()?, [5.0, 5.0, 4.0]);
    assert_eq!(outputs[1].as_slice::<i64>()?, [1, 1, 2]);
    assert_fails(pool.run([x]), ErrorKind::InvalidArgument, &["run_all"]);
    Ok(())
}

#[test]
fn operators_outlive_their_handle_and_share_it_between_threads() -> Result<()> {
    let dispatcher = Dispatcher::options().asynchronous(true).create()?;
    let handle = Handle::options()
        .threads(2)
        .create_on(&Context::with_dispatcher(&dispatcher)?)?;
    assert_eq!(handle.device(), Device::CPU);
    assert!(["amd", "intel", "arm", "other"].contains(&handle.vendor()));
    let operators = [1.0, 2.0, 3.0].map(|alpha| (alpha, Gemm::new().alpha(alpha).build(&handle)));
    drop((handle, dispatcher));
    let threads = operators.map(|(alpha, operator)| {
        std::thread::spawn(move || -> Result<()> {
            let mut operator = operator?;
            for size in 1..40 {
                let ones = TensorView::strided(&[size, size], &[0, 0], 0, &[1f32])?;
                let y = operator.run(ones, ones)?;
                assert_eq!(y.as_slice::<f32>()?, vec![alpha * size as f32; size * size]);
            }
            Ok(())
        })
    });
    threads
        .into_iter()
        .try_for_each(|thread| thread.join().unwrap())
}

#[test]
fn tuning_rebuilds_a_damaged_cache() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("winners");
    let (x, w) = (sample(&X), sample(&W));
    let expected = Conv::new().build(&Handle::naive()?)?.run(&x, &w)?;
    let tune = || -> Result<_> {
        let handle = Handle::options().tuning_cache(&path).create()?;
        assert_close(&Conv::new().build(&handle)?.run(&x, &w)?, &expected);
        Ok(std::fs::read(&path).unwrap())
    };
    let winners = tune()?;
    assert_eq!(tune()?, winners);
    std::fs::write(&path, &winners[..winners.len() - 1]).unwrap();
    assert_eq!(tune()?.len(), winners.len());
    Ok(())
}

#[test]
fn relayout_copies_in_logical_order() -> Result<()> {
    let handle = Handle::new()?;
    let mut copy = [0i16; 6];
    let transposed = TensorView::strided(&[3, 2], &[1, 3], 0, &[1i16, 2, 3, 4, 5, 6])?;
    handle.relayout(TensorViewMut::new(&[2, 3], &mut copy)?, transposed)?;
    assert_eq!(copy, [1, 4, 2, 5, 3, 6]);
    let short = handle.relayout(TensorViewMut::new(&[5], &mut copy[..5])?, transposed);
    assert_fails(short, ErrorKind::ShapeMismatch, &["element count"]);
    Ok(())
}

#[test]
fn images_are_padded_to_the_pitch_alignment() -> Result<()> {
    let handle = Handle::new()?;
    let before = handle.pitch_alignment();
    assert_fails(
        handle.exchange_pitch_alignment(24),
        ErrorKind::InvalidArgument,
        &["power of two"],
    );
    assert_eq!(
        (
            handle.exchange_pitch_alignment(16)?,
            handle.pitch_alignment()
        ),
        (before, 16)
    );

    let values: Vec<u8> = (1..=12).collect();
    let tensor = TensorView::new(&[1, 4, 1, 3], &values)?;
    let image = handle.to_image(tensor)?;
    assert_eq!(image.shape(), [1, 1, 16]);
    assert_eq!(
        image.as_slice::<u8>()?,
        [1, 4, 7, 10, 2, 5, 8, 11, 3, 6, 9, 12, 0, 0, 0, 0]
    );
    let mut back = Tensor::zeros(DType::U8, tensor.shape())?;
    handle.read_image(back.view_mut()?, image.view())?;
    assert_eq!(back.as_slice::<u8>()?, values);
    let odd = handle.image_layout(&sample(&[1, 3, 2, 2]));
    assert_fails(odd, ErrorKind::ShapeMismatch, &["divisible by 4"]);
    Ok(())
}
