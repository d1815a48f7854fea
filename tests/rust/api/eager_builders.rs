//! Each typed builder passes its attributes and inputs on. Expected values are worked out by hand.

use tenon::eager::*;
use tenon::{Element, Result, Tensor, TensorView};

use crate::support::sample;

/// One sample of one channel, with one row.
fn row<T: Element>(values: &[T]) -> TensorView<'_> {
    TensorView::new(&[1, 1, 1, values.len()], values).unwrap()
}

fn vector<T: Element>(values: &[T]) -> TensorView<'_> {
    TensorView::new(&[values.len()], values).unwrap()
}

fn floats(result: Result<Tensor>) -> Vec<f32> {
    result.unwrap().as_slice().unwrap().to_vec()
}

fn dot(a: &Tensor, b: &Tensor) -> Result<f64> {
    assert_eq!(a.shape(), b.shape());
    let pairs = a.as_slice::<f32>()?.iter().zip(b.as_slice::<f32>()?);
    Ok(pairs.map(|(&a, &b)| f64::from(a) * f64::from(b)).sum())
}

#[test]
fn windows() -> Result<()> {
    let handle = Handle::new()?;
    let (x, w) = (row(&[1f32, 2.0, 3.0, 4.0]), row(&[1f32, 10.0]));
    for (conv, expected) in [
        (Conv::new(), &[21.0, 32.0, 43.0][..]),
        (Conv::new().strides([9, 9]).strides([1, 2]), &[21.0, 43.0]),
        (Conv::new().dilations([1, 2]), &[31.0, 42.0]),
        (Conv::new().pads([0, 0, 0, 1]), &[21.0, 32.0, 43.0, 4.0]),
        (
            Conv::new().auto_pad(AutoPad::SameUpper),
            &[21.0, 32.0, 43.0, 4.0],
        ),
        (
            Conv::new().auto_pad(AutoPad::SameLower),
            &[10.0, 21.0, 32.0, 43.0],
        ),
        (Conv::new().auto_pad(AutoPad::Valid), &[21.0, 32.0, 43.0]),
    ] {
        assert_eq!(floats(conv.build(&handle)?.run(x, w)), expected, "{conv:?}");
    }
    let mut conv = Conv::new().build(&handle)?;
    assert_eq!(
        floats(conv.call(x, w).bias(vector(&[1f32])).run()),
        [22.0, 33.0, 44.0]
    );
    Ok(())
}

#[test]
fn biased_convolutions() -> Result<()> {
    let handle = Handle::new()?;
    let (x, w) = (row(&[-2f32, 1.0]), row(&[1f32]));
    for (activation, expected) in [
        (Activation::Identity, [-2.0, 1.0]),
        (Activation::Relu, [0.0, 1.0]),
        (Activation::Sigmoid, [0.119_203, 0.731_059]),
        (Activation::HardSwish, [-1.0 / 3.0, 2.0 / 3.0]),
    ] {
        let y = floats(
            ConvBias::new()
                .activation(activation)
                .build(&handle)?
                .run(x, w),
        );
        assert!(
            y.iter().zip(expected).all(|(y, e)| (y - e).abs() < 1e-5),
            "{activation:?}: {y:?}"
        );
    }
    let mut flipped = ConvBias::new().flip(true).build(&handle)?;
    let y = flipped.call(x, row(&[1f32, 10.0])).z(row(&[100f32])).run();
    assert_eq!(floats(y), [81.0]);

    // ((3·x + 2) · 0.5 · 4 + 8·z) / 4 is 4.5 and 151, which round to even and saturate.
    let scales = ConvBias::new()
        .x_scale(0.5)
        .w_scale(4.0)
        .z_scale(8.0)
        .y_scale(4.0);
    let mut conv = scales.build(&handle)?;
    let call = conv.call(row(&[1i8, 100]), row(&[3i8]));
    let y = call.z(row(&[1i8, 0])).bias(vector(&[2i32])).run()?;
    assert_eq!(y.as_slice::<i8>()?, [4, 127]);

    let x = TensorView::new(&[2, 1, 1, 1], &[1f32, 2.0])?;
    let w = TensorView::new(&[2, 1, 1, 1, 1], &[10f32, 100.0])?;
    let mut batch = BatchConvBias::new().build(&handle)?;
    assert_eq!(
        floats(batch.call(x, w).bias(vector(&[0.5f32])).z(x).run()),
        [11.5, 202.5]
    );
    Ok(())
}

/// Σ y·dy = Σ x·dx = Σ w·dw, since y is linear in x and in w.
#[test]
fn gradients_are_adjoint() -> Result<()> {
    let handle = Handle::new()?;
    let x = sample(&[2, 4, 9, 9]);
    macro_rules! check {
        ($forward:ident, $data:ident, $filter:ident, $w:expr, $($settings:tt)+) => {
            let w = sample(&$w);
            let y = $forward::new()$($settings)+.build(&handle)?.run(&x, &w)?;
            let dx = $data::new()$($settings)+.build(&handle)?.run(&w, &y, x.shape())?;
            let dw = $filter::new()$($settings)+.build(&handle)?.run(&x, &y, w.shape())?;
            for product in [dot(&x, &dx)?, dot(&w, &dw)?] {
                assert!((product / dot(&y, &y)? - 1.0).abs() < 1e-5);
            }
        };
    }
    check!(ConvBias, ConvBackwardData, ConvBackwardFilter, [6, 2, 3, 3], .group(2).flip(true));
    check!(
        LocalShare, LocalShareBackwardData, LocalShareBackwardFilter,
        [2, 2, 2, 2, 3, 3, 3], .strides([2, 2])
    );
    Ok(())
}

#[test]
fn products() -> Result<()> {
    let handle = Handle::new()?;
    let a = TensorView::new(&[2, 2], &[1f32, 2.0, 3.0, 4.0])?;
    assert_eq!(
        floats(MatMul::new().build(&handle)?.run(a, a)),
        [7.0, 10.0, 15.0, 22.0]
    );
    let mut gemm = Gemm::new().transpose_a(true).build(&handle)?;
    assert_eq!(floats(gemm.run(a, a)), [10.0, 14.0, 14.0, 20.0]);
    let mut gemm = Gemm::new()
        .transpose_b(true)
        .alpha(2.0)
        .beta(-1.0)
        .build(&handle)?;
    assert_eq!(floats(gemm.call(a, a).c(a).run()), [9.0, 20.0, 19.0, 46.0]);
    Ok(())
}

#[test]
fn pooling() -> Result<()> {
    let handle = Handle::new()?;
    let (x, dy) = (row(&[2f32, 4.0, 6.0]), row(&[10f32, 20.0]));
    let mut max = MaxPool::new([1, 2])
        .strides([1, 2])
        .ceil_mode(true)
        .build(&handle)?;
    assert_eq!(floats(max.run(x)), [4.0, 6.0]);
    let mean = AveragePool::new([1, 2]).pads([0, 1, 0, 0]);
    assert_eq!(floats(mean.build(&handle)?.run(x)), [2.0, 3.0, 5.0]);
    assert_eq!(
        floats(mean.count_include_pad(true).build(&handle)?.run(x)),
        [1.0, 3.0, 5.0]
    );
    assert_eq!(
        floats(MaxPoolBackward::new([1, 2]).build(&handle)?.run(x, dy)),
        [0.0, 10.0, 20.0]
    );
    let mut gradient = AveragePoolBackward::new([1, 2]).build(&handle)?;
    assert_eq!(floats(gradient.run(x, dy)), [5.0, 15.0, 10.0]);
    Ok(())
}
