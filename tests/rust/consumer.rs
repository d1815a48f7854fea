//! The program that `install/crates` builds outside the checkout.

use tenon::{DType, Graph, Model, TensorView, dims};

fn main() -> tenon::Result<()> {
    let mut graph = Graph::new(21)?;
    let x = graph.input("x", DType::F32, dims!["batch", 3, 224, 224])?;
    let y = graph.node("GlobalAveragePool", [x]).add()?;
    graph.output("y", y)?;
    graph.save("model.onnx")?;
    let pixels = [1.0f32, 2.0, 4.0].map(|value| vec![value; 224 * 224]).concat();

    let model = Model::options().threads(2).load("model.onnx")?;
    let x = TensorView::new(&[1, 3, 224, 224], &pixels)?;
    let out = model.run([("x", x)])?;
    let y: &[f32] = out["y"].as_slice()?;

    println!("the channels' means are {y:?}");
    assert_eq!(y.len(), 3);
    for (mean, expected) in y.iter().zip([1.0, 2.0, 4.0]) {
        assert!((mean - expected).abs() < 1e-5);
    }
    Ok(())
}
