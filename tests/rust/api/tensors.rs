use std::any::Any;
use std::ptr;
use std::sync::Arc;

use tenon::ErrorKind::{InvalidArgument, ReadOnly, ShapeMismatch, TypeMismatch, VersionMismatch};
use tenon::{CallbackOnce, DType, Device, Result, Tensor, TensorView, TensorViewMut, sys};

use crate::support::{Deletions, assert_fails, assert_panics};

#[test]
fn a_callback_runs_once_however_it_ends() {
    let deletions = Deletions::default();
    let mut consumed = deletions.deleter(());
    consumed.consume();
    consumed.consume();
    assert!(consumed.is_empty());
    drop(consumed);
    assert_eq!(deletions.count(), 1);

    let raw = deletions.deleter(()).into_raw();
    assert_eq!(deletions.count(), 1);
    // SAFETY: nothing else consumes it.
    drop(unsafe { CallbackOnce::from_raw(raw) });
    assert_eq!(deletions.count(), 2);
}

#[test]
fn vectors_boxes_and_arcs_are_adopted_in_place() -> Result<()> {
    let (vector, boxed, shared) = (
        vec![1u16, 2],
        Box::<[u16]>::from([1, 2]),
        Arc::<[u16]>::from([1, 2]),
    );
    let addresses = [vector.as_ptr(), boxed.as_ptr(), shared.as_ptr()];
    let tensors = [
        Tensor::from_vec(&[2], vector)?,
        Tensor::from_box(&[2], boxed)?,
        Tensor::from_arc(&[2], shared.clone())?,
    ];
    assert_eq!(Arc::strong_count(&shared), 2);
    for (tensor, address) in tensors.into_iter().zip(addresses) {
        assert_eq!(
            (tensor.as_ptr().cast(), tensor.as_slice()?),
            (address, &[1u16, 2][..])
        );
    }
    assert_fails(
        Tensor::from_arc(&[3], shared.clone()),
        ShapeMismatch,
        &["[3]"],
    );
    assert_eq!(Arc::strong_count(&shared), 1);
    Ok(())
}

#[test]
fn the_deleter_waits_for_the_last_holder_in_every_order() -> Result<()> {
    for order in 0..24 {
        let deletions = Deletions::default();
        let tensor = deletions.tensor(&[2], vec![1.0, 2.0])?;
        let mut holders: Vec<Box<dyn Any>> = vec![
            Box::new(tensor.share()?),
            Box::new(tensor.clone().into_dlpack(None)?),
            Box::new(tensor.clone().into_dlpack(None)?.into_tensor()?),
            Box::new(tensor),
        ];
        let mut digits = order;
        while !holders.is_empty() {
            assert_eq!(deletions.count(), 0);
            let count = holders.len();
            drop(holders.remove(digits % count));
            digits /= count;
        }
        assert_eq!(deletions.count(), 1);
    }
    Ok(())
}

#[test]
fn a_failed_adoption_calls_the_deleter_once() -> Result<()> {
    let deletions = Deletions::default();
    let good = *TensorView::new(&[1], &[0u8])?.as_raw();
    let unknown_device = sys::tn_device {
        type_: 777,
        index: 0,
    };
    let faults = [
        sys::tn_tensor_desc { rank: 9, ..good },
        sys::tn_tensor_desc { dtype: 99, ..good },
        sys::tn_tensor_desc {
            data: ptr::null_mut(),
            ..good
        },
        sys::tn_tensor_desc {
            device: unknown_device,
            ..good
        },
    ];
    for (done, memory) in faults.iter().enumerate() {
        // SAFETY: the memory is static, and only read.
        assert!(unsafe { Tensor::adopt(memory, true, deletions.deleter(())) }.is_err());
        assert_eq!(deletions.count(), done + 1);
    }
    Ok(())
}

#[test]
fn a_deleter_that_panics_resumes_in_the_drop() -> Result<()> {
    let memory = *TensorView::new(&[1], &[0u8])?.as_raw();
    // SAFETY: the memory is static, and only read.
    let tensor = unsafe { Tensor::adopt(&memory, true, CallbackOnce::new(|| panic!("deleter"))) }?;
    assert_panics(|| drop(tensor), "deleter");
    Ok(())
}

#[test]
fn only_a_sole_owner_writes() -> Result<()> {
    let source = TensorView::new(&[1], &[5f32])?;
    let mut read_only = Tensor::from_arc(&[1], Arc::from([0f32]))?;
    assert_fails(read_only.as_mut_slice::<f32>(), ReadOnly, &["read-only"]);
    assert_fails(read_only.copy_from(source), ReadOnly, &["read-only"]);
    assert_fails(read_only.resize(&[2]), ReadOnly, &["read-only"]);

    let mut tensor = Tensor::zeros(DType::F32, &[1])?;
    type Hold = fn(&Tensor) -> Box<dyn Any>;
    let holders: [Hold; 3] = [
        |tensor| Box::new(tensor.clone()),
        |tensor| Box::new(tensor.share()),
        |tensor| Box::new(tensor.clone().into_dlpack(None)),
    ];
    for hold in holders {
        let holder = hold(&tensor);
        assert_fails(tensor.as_mut_slice::<f32>(), ReadOnly, &["shared"]);
        assert_fails(tensor.copy_from(source), ReadOnly, &["shared"]);
        drop(holder);
        tensor.as_mut_slice::<f32>()?[0] += 1.0;
    }
    assert_eq!(tensor.as_slice::<f32>()?, [3.0]);
    Ok(())
}

#[test]
fn a_resize_gives_zeros_and_leaves_the_old_storage_to_its_holders() -> Result<()> {
    let deletions = Deletions::default();
    let mut tensor = deletions.tensor(&[2], vec![1.0, 2.0])?;
    let clone = tensor.clone();
    tensor.resize(&[40, 50])?;
    assert_eq!(
        (tensor.byte_len(), tensor.as_slice()?),
        (8000, &[0f32; 2000][..])
    );
    assert_eq!(
        (clone.as_slice()?, deletions.count()),
        (&[1f32, 2.0][..], 0)
    );
    drop(clone);
    assert_eq!(deletions.count(), 1);

    assert!(tensor.resize(&[usize::MAX / 4, 2]).is_err());
    assert_eq!(tensor.shape(), [40, 50]);
    Ok(())
}

#[test]
fn copies_follow_logical_order_and_check_types_and_shapes() -> Result<()> {
    let transposed = TensorView::strided(&[3, 2], &[1, 3], 0, &[0i32, 1, 2, 3, 4, 5])?;
    let mut tensor = Tensor::zeros(DType::I32, &[1])?;
    tensor.copy_from(transposed)?;
    assert_eq!(
        (tensor.shape(), tensor.as_slice()?),
        (&[3, 2][..], &[0, 3, 1, 4, 2, 5][..])
    );
    assert_eq!(transposed.to_vec::<i32>()?, [0, 3, 1, 4, 2, 5]);

    let mut reversed = [0i32; 6];
    tensor.copy_to(TensorViewMut::strided(
        &[3, 2],
        &[-2, -1],
        5,
        &mut reversed,
    )?)?;
    assert_eq!(reversed, [5, 2, 4, 1, 3, 0]);

    assert_fails(
        tensor.copy_to(TensorViewMut::new(&[6], &mut reversed)?),
        ShapeMismatch,
        &["[6]"],
    );
    assert_fails(
        tensor.copy_from(TensorView::scalar(&1u8)),
        TypeMismatch,
        &["u8", "i32"],
    );
    assert!(
        tensor
            .to_device(Device::new(777, 0))
            .unwrap_err()
            .message()
            .contains("777")
    );
    Ok(())
}

#[test]
fn a_byte_that_is_no_bool_is_never_shown_as_one() -> Result<()> {
    let mut memory = *TensorView::new(&[2], &[1u8, 2])?.as_raw();
    memory.dtype = sys::TN_BOOL;
    // SAFETY: the memory is static, and only read.
    let tensor = unsafe { Tensor::adopt(&memory, true, CallbackOnce::default()) }?;
    assert_fails(tensor.as_slice::<bool>(), InvalidArgument, &["0 or 1"]);
    assert_fails(tensor.as_array::<bool>(), InvalidArgument, &["0 or 1"]);
    Ok(())
}

#[test]
fn a_cast_checks_both_versions() -> Result<()> {
    let deletions = Deletions::default();
    let raw = deletions.tensor(&[1], vec![4.0])?.into_raw();
    // SAFETY: each pointer is null, or readable as far as its versions match. The last is ours.
    unsafe {
        let mut short = u64::MAX;
        let mut wrong_end = sys::tn_tensor {
            abi_version_end: 0,
            ..*raw
        };
        for pointer in [
            ptr::null_mut(),
            (&raw mut short).cast(),
            (&raw mut wrong_end).cast(),
        ] {
            assert_fails(Tensor::from_raw(pointer), VersionMismatch, &["ABI version"]);
        }
        assert_eq!(
            Tensor::from_address(raw.expose_provenance())?.as_slice::<f32>()?,
            [4.0]
        );
    }
    assert_eq!(deletions.count(), 1);
    Ok(())
}
