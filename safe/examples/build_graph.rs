//! Builds a small classifier in code, lists it and runs it. Given a path, it also saves it as ONNX.
//!
//! ```text
//! cargo run --example build_graph -- [FILE.onnx]
//! ```

use tenon::{DType, Graph, Result, TensorView, dims};

fn main() -> Result<()> {
    // Each row of weights scores one side of the plane: right, up, left, down.
    let weights = [1.0f32, 0.0, 0.0, 1.0, -1.0, 0.0, 0.0, -1.0];

    let mut graph = Graph::new(21)?;
    let points = graph.input("points", DType::F32, dims!["batch", 2])?;
    let weights = graph.constant(TensorView::new(&[4, 2], &weights)?)?;
    let scores = graph
        .node("Gemm", [points, weights])
        .attribute("transB", true)
        .add()?;
    let sides = graph
        .node("Softmax", [scores])
        .attribute("axis", -1)
        .add()?;
    graph.output("sides", sides)?;

    for node in graph.list().nodes() {
        for output in node.outputs.iter().flatten() {
            println!("{} gives {output}", node.op_type);
        }
    }
    if let Some(path) = std::env::args_os().nth(1) {
        graph.save(path)?;
    }

    let points = [3.0f32, 0.5, -0.2, -2.0];
    let out = graph
        .compile()?
        .run([("points", TensorView::new(&[2, 2], &points)?)])?;
    for (point, sides) in points
        .chunks(2)
        .zip(out["sides"].as_slice::<f32>()?.chunks(4))
    {
        println!("{point:?} is right, up, left, down with probability {sides:.2?}");
    }
    Ok(())
}
