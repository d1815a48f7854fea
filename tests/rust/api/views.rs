use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tenon::ErrorKind::{InvalidArgument, ShapeMismatch, TypeMismatch};
use tenon::{DType, Result, TensorView, TensorViewMut};

use crate::support::assert_fails;

#[test]
fn the_shape_must_fit_the_data() {
    assert_fails(
        TensorView::new(&[2, 3], &[0f32; 5]),
        ShapeMismatch,
        &["[2, 3]", "6", "5"],
    );
    assert_fails(
        TensorView::from_bytes(DType::F16, &[3], &[0; 7]),
        ShapeMismatch,
        &["6", "7"],
    );
    assert_fails(
        TensorView::strided(&[2], &[], 0, &[0u8; 2]),
        ShapeMismatch,
        &["strides"],
    );
    assert!(TensorView::new(&[1; 9], &[0u8]).is_err());
    // Products that wrap around to the data's length.
    assert!(TensorView::new::<u8>(&[1 << 32, 1 << 32], &[]).is_err());
    assert!(TensorView::new(&[usize::MAX, usize::MAX], &[0u8]).is_err());
    assert!(TensorView::strided(&[5], &[1 << 62], 0, &[0u8]).is_err());
}

#[test]
fn empty_and_scalar_views_give_slices() -> Result<()> {
    assert_eq!(TensorView::new::<f64>(&[3, 0], &[])?.as_slice::<f64>()?, []);
    assert_eq!(
        TensorView::from_bytes(DType::I64, &[0], &[])?.as_slice::<i64>()?,
        []
    );
    assert_eq!(TensorView::scalar(&7i16).as_slice::<i16>()?, [7]);
    Ok(())
}

#[test]
fn a_slice_needs_the_right_type_layout_and_alignment() -> Result<()> {
    let words = [0u32; 4];
    let view = TensorView::new(&[4], &words)?;
    assert_fails(view.as_slice::<f32>(), TypeMismatch, &["u32", "f32"]);

    let transposed = TensorView::strided(&[2, 2], &[1, 2], 0, &words)?;
    assert_fails(
        transposed.as_slice::<u32>(),
        InvalidArgument,
        &["contiguous"],
    );
    assert_fails(transposed.as_bytes(), InvalidArgument, &["contiguous"]);

    let unaligned = TensorView::from_bytes(DType::U32, &[2], &view.as_bytes()?[1..9])?;
    assert_fails(unaligned.as_slice::<u32>(), InvalidArgument, &["aligned"]);
    assert_fails(
        TensorView::from_bytes(DType::Bool, &[2], &[1, 2]),
        InvalidArgument,
        &["0 or 1"],
    );
    Ok(())
}

/// The position of each index, in row-major order.
fn positions(axes: &[(usize, isize)], offset: usize) -> Vec<isize> {
    axes.iter()
        .fold(vec![offset as isize], |starts, &(size, stride)| {
            let steps = |start| (0..size as isize).map(move |index| start + index * stride);
            starts.into_iter().flat_map(steps).collect()
        })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn strided_views_agree_with_a_walk_over_their_elements(
        axes in prop::collection::vec((0..4usize, -6..7isize), 0..4),
        offset in 0..16usize,
    ) {
        let (shape, strides): (Vec<_>, Vec<_>) = axes.iter().copied().unzip();
        let mut data: Vec<i64> = (0..14).collect();
        let mut reached = positions(&axes, offset);

        let view = TensorView::strided(&shape, &strides, offset, &data);
        prop_assert_eq!(view.is_ok(), reached.iter().all(|position| (0..14).contains(position)));
        if let Ok(view) = view {
            let adjacent = reached.windows(2).all(|pair| pair[1] == pair[0] + 1);
            let expected = adjacent.then(|| reached.iter().map(|&at| at as i64).collect::<Vec<_>>());
            prop_assert_eq!(view.as_slice::<i64>().ok(), expected.as_deref());
        }
        if TensorViewMut::strided(&shape, &strides, offset, &mut data).is_ok() {
            reached.sort();
            prop_assert!(reached.windows(2).all(|pair| pair[0] != pair[1]));
        }
    }
}
