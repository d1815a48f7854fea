//! The fixed costs of tensors and runs: `cargo bench -p tenon-bench`. Each includes freeing what it
//! made.

use std::hint::black_box;
use std::sync::Arc;

use criterion::{Criterion, criterion_group, criterion_main};
use tenon::{DType, Graph, Model, Result, Tensor, TensorView, TensorViewMut, dims};

const WIDTH: usize = 8;

fn tensors(criterion: &mut Criterion) {
    for count in [1, 1 << 24] {
        let data: Arc<[f32]> = vec![0.0; count].into();
        let adopt = || Tensor::from_arc(&[count], data.clone()).unwrap();
        criterion.bench_function(&format!("adopt/{count}"), |bencher| bencher.iter(adopt));

        let tensor = adopt();
        criterion.bench_function(&format!("export/{count}"), |bencher| {
            bencher.iter(|| tensor.clone().into_dlpack(None).unwrap());
        });
    }
}

/// A dense layer and a gate. It is compiled as written, so that all five nodes run.
fn five_nodes() -> Result<Model> {
    let weights: Vec<f32> = (0..WIDTH * WIDTH)
        .map(|index| (index as f32).sin())
        .collect();
    let mut graph = Graph::new(21)?;
    let x = graph.input("x", DType::F32, dims![1, WIDTH])?;
    let bias = graph.constant(TensorView::new(&[WIDTH], &weights[..WIDTH])?)?;
    let weights = graph.constant(TensorView::new(&[WIDTH, WIDTH], &weights)?)?;
    let y = graph.node("MatMul", [x, weights]).add()?;
    let y = graph.node("Add", [y, bias]).add()?;
    let y = graph.node("Relu", [y]).add()?;
    let y = graph.node("Mul", [y, x]).add()?;
    let y = graph.node("Sigmoid", [y]).add()?;
    graph.output("y", y)?;
    Model::options().optimize(false).compile(&graph)
}

fn runs(criterion: &mut Criterion) {
    let model = five_nodes().unwrap();
    let (x, mut y) = ([0.5f32; WIDTH], [0f32; WIDTH]);
    let inputs = || [("x", TensorView::new(&[1, WIDTH], black_box(&x)).unwrap())];
    criterion.bench_function("five_nodes/run", |bencher| {
        bencher.iter(|| model.run(inputs()).unwrap()["y"].as_slice::<f32>().unwrap()[0]);
    });
    criterion.bench_function("five_nodes/run_into", |bencher| {
        bencher.iter(|| {
            let y = TensorViewMut::new(&[1, WIDTH], &mut y).unwrap();
            model.run_into(inputs(), [("y", y)]).unwrap();
        });
    });
}

criterion_group!(benches, tensors, runs);
criterion_main!(benches);
