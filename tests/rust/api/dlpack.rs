use std::ptr::{self, NonNull};
use std::sync::Arc;

use tenon::ErrorKind::{InvalidArgument, ReadOnly, ShapeMismatch, VersionMismatch};
use tenon::dlpack::Managed;
use tenon::{CallbackOnce, DType, Result, Tensor, TensorView, sys};

use crate::support::{Deletions, assert_fails};

/// Another library's export of the last two of three `i16`s, with null strides.
#[repr(C)]
struct Foreign {
    managed: sys::tn_dl_managed_tensor_versioned,
    values: [i16; 3],
    axes: [i64; 2],
    _deleter: CallbackOnce,
}

fn foreign(deletions: &Deletions, change: fn(&mut Foreign)) -> Managed {
    unsafe extern "C" fn delete(managed: *mut sys::tn_dl_managed_tensor_versioned) {
        // SAFETY: it is the first field of the box made below.
        drop(unsafe { Box::from_raw(managed.cast::<Foreign>()) });
    }
    let foreign = Box::leak(Box::new(Foreign {
        managed: Default::default(),
        values: [7, 8, 9],
        axes: [2, 0],
        _deleter: deletions.deleter(()),
    }));
    foreign.managed.version = sys::tn_dl_version { major: 1, minor: 0 };
    foreign.managed.deleter = Some(delete);
    foreign.managed.dl_tensor = sys::tn_dl_tensor {
        data: foreign.values.as_mut_ptr().cast(),
        device: sys::tn_device { type_: 1, index: 0 },
        ndim: 1,
        dtype: sys::tn_dl_data_type {
            code: 0,
            bits: 16,
            lanes: 1,
        },
        shape: foreign.axes.as_mut_ptr(),
        strides: ptr::null_mut(),
        byte_offset: 2,
    };
    change(foreign);
    // SAFETY: the struct owns its memory, and is handed over whole.
    unsafe { Managed::from_raw(NonNull::from(foreign).cast()) }
}

#[test]
fn a_foreign_tensor_is_imported_and_freed_once() -> Result<()> {
    let deletions = Deletions::default();
    let mut tensor = foreign(&deletions, |_| {}).into_tensor()?;
    assert_eq!(
        (tensor.as_mut_slice()?, deletions.count()),
        (&mut [8i16, 9][..], 0)
    );
    drop(tensor);
    assert_eq!(deletions.count(), 1);

    drop(foreign(&deletions, |_| {}));
    let newer = foreign(&deletions, |foreign| foreign.managed.version.major = 2);
    assert_fails(newer.into_tensor(), VersionMismatch, &["2"]);
    let vectors = foreign(&deletions, |foreign| {
        foreign.managed.dl_tensor.dtype.lanes = 4
    });
    assert!(vectors.into_tensor().is_err());
    assert_eq!(deletions.count(), 4);
    Ok(())
}

#[test]
fn a_read_only_or_broadcast_import_cannot_be_written() -> Result<()> {
    let deletions = Deletions::default();
    let mut read_only = foreign(&deletions, |foreign| foreign.managed.flags = 1).into_tensor()?;
    assert_fails(read_only.view_mut(), ReadOnly, &[]);

    let broadcast = foreign(&deletions, |foreign| {
        foreign.managed.dl_tensor.strides = &raw mut foreign.axes[1]
    });
    let mut broadcast = broadcast.into_tensor()?;
    assert_fails(broadcast.view_mut(), InvalidArgument, &["overlap"]);
    assert_eq!(broadcast.to_vec::<i16>()?, [8, 8]);
    Ok(())
}

#[test]
fn every_type_comes_back_at_the_same_address_in_both_forms() -> Result<()> {
    for &dtype in DType::ALL {
        for shape in [&[][..], &[2, 3], &[0, 2]] {
            let tensor = Tensor::zeros(dtype, shape)?;
            let address = tensor.as_ptr();
            let back = tensor
                .into_dlpack(None)?
                .into_tensor()?
                .into_dlpack_legacy(None)?
                .into_tensor()?;
            assert_eq!(
                (back.dtype(), back.shape(), back.is_read_only()),
                (dtype, shape, false)
            );
            assert!(back.is_empty() || back.as_ptr() == address);
        }
    }
    Ok(())
}

#[test]
fn an_export_never_makes_a_second_writer() -> Result<()> {
    let shared = Tensor::zeros(DType::U8, &[1])?;
    for tensor in [shared.clone(), Tensor::from_arc(&[1], Arc::from([0u8]))?] {
        assert_fails(tensor.clone().into_dlpack_legacy(None), ReadOnly, &[]);
        assert!(tensor.into_dlpack(None)?.into_tensor()?.is_read_only());
    }
    Ok(())
}

#[test]
fn a_failed_export_frees_the_tensor_once() -> Result<()> {
    let deletions = Deletions::default();
    let tensor = deletions.tensor(&[2], vec![1.0, 2.0])?;
    assert_fails(tensor.into_dlpack(Some(&[3])), ShapeMismatch, &["3"]);
    assert_eq!(deletions.count(), 1);
    Ok(())
}

#[test]
fn a_borrowed_view_has_dlpacks_codes_and_converts_back() -> Result<()> {
    let tensor = Tensor::from_vec(&[1, 2], vec![1f64, 2.0])?;
    let view = tensor.dlpack_view()?;
    assert_eq!((view.ndim, view.dtype.code, view.dtype.bits), (2, 2, 64));
    // SAFETY: the view borrows the tensor.
    let back = unsafe { TensorView::from_dlpack(&view) }?;
    assert_eq!(back.as_slice::<f64>()?, [1.0, 2.0]);
    Ok(())
}
