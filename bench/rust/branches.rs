//! What conditional execution costs: `cargo bench -p tenon-bench --bench branches`. A graph with
//! one of eight equal branches on runs beside that branch alone, on one thread.

use std::hint::black_box;

use criterion::{Criterion, criterion_group, criterion_main};
use tenon::{
    DType, Graph, MergeMode, Model, PredicateMode, Result, TensorView, TensorViewMut, Value, dims,
};

const BRANCHES: usize = 8;
const LAYERS: usize = 4;
/// The rows and the width of a branch's dense layers.
const SIZES: [(&str, [usize; 2]); 3] =
    [("tiny", [1, 16]), ("small", [8, 64]), ("large", [128, 512])];

/// Each branch has weights of its own, so that no rewrite joins two.
fn branch(graph: &mut Graph, mut x: Value, width: usize, seed: usize) -> Result<Value> {
    for layer in 0..LAYERS {
        let weight = |index| ((index + seed * LAYERS + layer) as f32).sin() / (width as f32).sqrt();
        let weights: Vec<f32> = (0..width * width).map(weight).collect();
        let weights = graph.constant(TensorView::new(&[width, width], &weights)?)?;
        x = graph.node("MatMul", [x, weights]).add()?;
        x = graph.node("Relu", [x]).add()?;
    }
    Ok(x)
}

fn model([rows, width]: [usize; 2], conditional: bool) -> Result<Model> {
    let mut graph = Graph::options().opset("", 21).opset("tenon", 1).create()?;
    let x = graph.input("x", DType::F32, dims![rows, width])?;
    let y = if conditional {
        let choice = graph.input("choice", DType::I64, dims![])?;
        let keys: Vec<i64> = (0..).take(BRANCHES).collect();
        let keys = graph.constant(TensorView::new(&[BRANCHES], &keys)?)?;
        let mut results = Vec::new();
        for token in graph.predicate(PredicateMode::Case, choice, keys)? {
            let [marked] = graph.mark(token, [x])?;
            results.push(branch(&mut graph, marked, width, results.len())?);
        }
        graph.merge(MergeMode::ExactOne, results)?
    } else {
        branch(&mut graph, x, width, 0)?
    };
    graph.output("y", y)?;
    Model::options().threads(1).compile(&graph)
}

fn branches(criterion: &mut Criterion) {
    for (size, shape) in SIZES {
        let x = vec![0.5f32; shape.iter().product()];
        let mut y = x.clone();
        let x = TensorView::new(&shape, &x).unwrap();
        let mut y = TensorViewMut::new(&shape, &mut y).unwrap();
        // With a step, each run takes another branch, whose weights may have left the cache.
        for (name, conditional, step) in [
            ("alone", false, 0),
            ("one_of_eight", true, 0),
            ("each_in_turn", true, 1),
        ] {
            let model = model(shape, conditional).unwrap();
            let mut choice = 0i64;
            criterion.bench_function(&format!("{size}/{name}"), |bencher| {
                bencher.iter(|| {
                    choice = (choice + step) % BRANCHES as i64;
                    let selector = conditional.then(|| ("choice", TensorView::scalar(&choice)));
                    let inputs = [("x", black_box(x))].into_iter().chain(selector);
                    model.run_into(inputs, [("y", y.reborrow())]).unwrap();
                });
            });
        }
    }
}

criterion_group!(benches, branches);
criterion_main!(benches);
