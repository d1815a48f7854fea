//! A graph that runs one of three branches by a signal's level, and has an output that may be
//! absent.

use tenon::{
    DType, Graph, LogicalMode, MergeMode, PredicateMode, Result, RunOptions, TensorView, dims,
};

fn main() -> Result<()> {
    let mut graph = Graph::options().opset("", 21).opset("tenon", 1).create()?;
    let x = graph.input("x", DType::F32, dims!["length"])?;
    let magnitudes = graph.node("Abs", [x]).add()?;
    let peak = graph.node("ReduceMax", [magnitudes]).add()?;

    let limits = graph.constant(TensorView::new(&[2], &[0.1f32, 1.0])?)?;
    let levels = graph.predicate(PredicateMode::Piecewise, peak, limits)?;
    // Whatever reads a marked value inherits its mask.
    let [quiet] = graph.mark(levels[0], [x])?;
    let [normal] = graph.mark(levels[1], [x])?;
    let [loud] = graph.mark(levels[2], [x])?;
    let raised = graph.node("Div", [quiet, peak]).add()?;
    let limited = graph.node("Tanh", [loud]).add()?;
    let y = graph.merge(MergeMode::ExactOne, [raised, normal, limited])?;
    graph.output("y", y)?;

    let unusual = graph.logical(LogicalMode::Nor, [levels[1]])?;
    let [unusual_peak] = graph.mark(unusual, [peak])?;
    graph.output("unusual_peak", unusual_peak)?;

    let model = graph.compile()?;
    for signal in [[0.01f32, -0.02], [0.5, -0.25], [3.0, -0.5]] {
        let mut steps = Vec::new();
        let options = RunOptions::new().profile(|step| steps.push(step.op_type.to_string()));
        let out = model.run_with([("x", TensorView::new(&[2], &signal)?)], options)?;
        println!(
            "{signal:?} becomes {:?} through {steps:?}",
            out["y"].as_slice::<f32>()?
        );
        if let Some(peak) = out.try_get("unusual_peak")? {
            println!("  its peak of {} is unusual", peak.as_slice::<f32>()?[0]);
        }
    }
    Ok(())
}
