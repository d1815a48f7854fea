use std::fs;

use tenon::ErrorKind::{InvalidArgument, InvalidModel, Io};
use tenon::{DType, Device, Dim, ErrorKind, Model, Precision, Result, Tensor, TensorView};

use crate::support::{adder_graph, assert_fails};

#[test]
fn a_model_does_not_depend_on_its_file_or_bytes() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("modèle.onnx");
    adder_graph()?.save(&path)?;
    let bytes = adder_graph()?.to_bytes()?;
    assert_eq!(fs::read(&path).unwrap(), bytes);

    let models = [Model::load(&path)?, Model::load_memory(&bytes)?];
    fs::write(&path, "").unwrap();
    drop(bytes);
    for model in models {
        let input = &model.inputs()[1];
        assert_eq!((input.name.as_str(), input.dtype), ("b", Some(DType::F32)));
        assert_eq!(
            input.dims,
            Some(vec![Dim::Named("rows".into()), Dim::Fixed(2)])
        );
        assert_eq!(input.to_string(), "f32[rows, 2]");

        let x = TensorView::new(&[1, 2], &[1.0f32, -1.0])?;
        assert_eq!(
            model.run([("a", x), ("b", x)])?["positive"].as_slice::<f32>()?,
            [2.0, 0.0]
        );
    }
    Ok(())
}

#[test]
fn bad_files_are_errors() -> Result<()> {
    let bytes = adder_graph()?.to_bytes()?;
    assert_fails(Model::load("absent.onnx"), Io, &["absent.onnx"]);
    assert_fails(Model::load("a\0b"), InvalidArgument, &["NUL"]);
    assert_fails(Model::load_memory(&[]), InvalidModel, &[]);
    assert_fails(
        Model::load_memory(&bytes[..bytes.len() / 2]),
        InvalidModel,
        &[],
    );
    assert_fails(
        Model::load_memory(b"<!DOCTYPE html><html></html>"),
        InvalidModel,
        &["HTML"],
    );
    Ok(())
}

#[test]
fn a_tensor_proto_file_loads() -> Result<()> {
    let file = tempfile::NamedTempFile::new().unwrap();
    // Field 1 (dims) is 2, field 2 (data_type) is INT16, and field 9 (raw_data) has 4 bytes.
    fs::write(&file, [0x08, 2, 0x10, 5, 0x4a, 4, 1, 0, 0xff, 0xff]).unwrap();
    let tensor = Tensor::load_onnx(&file)?;
    assert_eq!(
        (tensor.shape(), tensor.as_slice()?),
        (&[2][..], &[1i16, -1][..])
    );
    Ok(())
}

#[test]
fn devices_and_precisions_parse_and_print() -> Result<()> {
    assert_eq!("cuda:1".parse(), Ok(Device::cuda(1)));
    assert_eq!("fast".parse(), Ok(Precision::Fast));
    for text in ["cpu", "cuda:1"] {
        assert_eq!(text.parse::<Device>()?.to_string(), text);
    }
    assert!(
        "abacus"
            .parse::<Device>()
            .unwrap_err()
            .message()
            .contains("abacus")
    );
    assert_fails(
        "rough".parse::<Precision>(),
        InvalidArgument,
        &["rough", "exact"],
    );
    Ok(())
}

#[test]
fn a_gpu_that_is_not_there_is_an_error() -> Result<()> {
    let model = Model::options()
        .device(Device::cuda(9999))
        .compile(&adder_graph()?);
    assert_fails(model, ErrorKind::Device, &[]);
    Ok(())
}
