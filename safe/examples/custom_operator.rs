//! Two custom operators in one graph: one whose output is shaped like its input, and one whose
//! output's size depends on the data.

use tenon::{
    CustomOps, DType, Graph, Operands, Operator, OperatorNode, Output, Result, Tensor, TensorView,
    dims,
};

/// Rounds to the nearest multiple of the attribute `step`.
struct Snap;

impl Operator for Snap {
    const DOMAIN: &str = "example";
    const NAME: &str = "Snap";

    fn run(
        &self,
        node: &OperatorNode,
        inputs: &Operands<TensorView>,
        outputs: &mut [Output],
    ) -> Result<()> {
        let step: f32 = node.attribute("step")?.unwrap_or(1.0);
        let x: &[f32] = inputs[0].as_slice()?;
        for (y, x) in outputs[0].as_mut_slice()?.iter_mut().zip(x) {
            *y = (x / step).round() * step;
        }
        Ok(())
    }
}

/// Drops each element that equals the one before it.
struct Deduplicate;

impl Operator for Deduplicate {
    const DOMAIN: &str = "example";
    const NAME: &str = "Deduplicate";
    const SHAPES_AT_RUN_TIME: bool = true;

    fn run(
        &self,
        _: &OperatorNode,
        inputs: &Operands<TensorView>,
        outputs: &mut [Output],
    ) -> Result<()> {
        let mut values: Vec<f32> = inputs[0].to_vec()?;
        values.dedup();
        outputs[0].adopt(Tensor::from_vec(&[values.len()], values)?)
    }
}

fn main() -> Result<()> {
    let operators = CustomOps::new()?;
    operators.add(Snap)?;
    operators.add(Deduplicate)?;

    // For an ONNX file, `Model::options().custom_ops(&operators)` takes the same set.
    let mut graph = Graph::options()
        .opset("", 21)
        .opset("example", 1)
        .custom_ops(&operators)
        .create()?;
    let x = graph.input("x", DType::F32, dims!["length"])?;
    let snapped = graph
        .node("Snap", [x])
        .domain("example")
        .attribute("step", 0.5)
        .add()?;
    let levels = graph
        .node("Deduplicate", [snapped])
        .domain("example")
        .add()?;
    graph.output("levels", levels)?;

    let signal = [0.1f32, 0.2, 0.4, 0.6, 0.9, 1.1, 0.7];
    let out = graph
        .compile()?
        .run([("x", TensorView::new(&[signal.len()], &signal)?)])?;
    println!("{signal:?} visits {:?}", out["levels"].as_slice::<f32>()?);
    Ok(())
}
