//! The safe crate on a GPU. These need one, so they run only with `--include-ignored`.

use std::thread;

use tenon::{DType, Device, Graph, Model, Result, Tensor, TensorView, dims};

const GPU: Device = Device::cuda(0);

/// `y = max(x . [[1, 2], [3, -4]], 0)`, whose products are exact.
fn model() -> Result<Model> {
    let mut graph = Graph::new(21)?;
    let x = graph.input("x", DType::F32, dims!["rows", 2])?;
    let w = graph.constant(TensorView::new(&[2, 2], &[1.0f32, 2.0, 3.0, -4.0])?)?;
    let product = graph.node("MatMul", [x, w]).add()?;
    let y = graph.node("Relu", [product]).add()?;
    graph.output("y", y)?;
    Model::options().device(GPU).compile(&graph)
}

#[test]
#[ignore = "needs a GPU"]
fn host_inputs_give_host_outputs_on_any_thread() -> Result<()> {
    let model = model()?;
    let run = |first: u8| -> Result<()> {
        for value in (first..first + 10).map(f32::from) {
            let out = model.run([("x", TensorView::new(&[1, 2], &[value, 0.0])?)])?;
            assert_eq!(out["y"].as_slice::<f32>()?, [value, 2.0 * value]);
        }
        Ok(())
    };
    thread::scope(|scope| {
        let threads = [0, 10, 20].map(|first| scope.spawn(move || run(first)));
        threads
            .into_iter()
            .try_for_each(|thread| thread.join().unwrap())
    })
}

#[test]
#[ignore = "needs a GPU"]
fn tensors_stay_on_the_gpu_and_outlive_the_model() -> Result<()> {
    let x = Tensor::from_vec(&[2, 2], vec![1.0f32, 1.0, 2.0, -1.0])?.to_device(GPU)?;
    let y = model()?.run([("x", x.view())])?.take("y").unwrap();
    assert_eq!(y.device(), GPU);
    assert!(y.as_slice::<f32>().is_err());
    assert_eq!(y.to_vec::<f32>()?, [4.0, 0.0, 0.0, 8.0]);
    Ok(())
}
