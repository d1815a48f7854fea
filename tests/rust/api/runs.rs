use std::thread;
use std::time::Instant;

use tenon::ErrorKind::{Cancelled, DeadlineExceeded, InvalidArgument, ShapeMismatch, TypeMismatch};
use tenon::{
    Cancellation, DType, Graph, Model, Result, RunOptions, TensorView, TensorViewMut, dims,
};

use crate::support::{adder, adder_graph, allocations, assert_fails, assert_panics};

const A: [f32; 4] = [1.0, -2.0, 3.0, -4.0];
const B: [f32; 4] = [10.0, 1.0, -20.0, 5.0];
const SUM: [f32; 4] = [11.0, -1.0, -17.0, 1.0];
const POSITIVE: [f32; 4] = [11.0, 0.0, 0.0, 1.0];

fn inputs() -> [(&'static str, TensorView<'static>); 2] {
    [("a", &A), ("b", &B)].map(|(name, data)| (name, TensorView::new(&[2, 2], data).unwrap()))
}

#[test]
fn outputs_are_found_by_name_and_outlive_the_model() -> Result<()> {
    let [a, b] = inputs();
    let mut out = adder()?.run([b, a])?;
    assert_eq!(
        out.iter().map(|(name, _)| name).collect::<Vec<_>>(),
        ["sum", "positive"]
    );
    assert_eq!(out["positive"].as_slice::<f32>()?, POSITIVE);
    assert!(out.get("other").is_none());
    let sum = out.take("sum").unwrap();
    drop(out);
    assert_eq!((sum.shape(), sum.as_slice()?), (&[2, 2][..], &SUM[..]));
    Ok(())
}

#[test]
fn a_run_gives_the_outputs_asked_for() -> Result<()> {
    let out = adder()?.run_with(inputs(), RunOptions::new().outputs(&["positive"]))?;
    assert_eq!(out.len(), 1);
    assert_eq!(out["positive"].as_slice::<f32>()?, POSITIVE);
    Ok(())
}

#[test]
fn bad_inputs_are_explained_and_the_model_stays_usable() -> Result<()> {
    let model = adder()?;
    let [a, b] = inputs();
    let cases: [(&[_], _, &[_]); 8] = [
        (&[a], InvalidArgument, &["b"]),
        (&[a, ("bee", b.1)], InvalidArgument, &["bee"]),
        (&[a, ("b\0", b.1)], InvalidArgument, &["NUL"]),
        (&[a, b, a], InvalidArgument, &["a"]),
        (
            &[a, ("b", TensorView::new(&[2, 2], &[0i64; 4])?)],
            TypeMismatch,
            &["i64", "f32"],
        ),
        (
            &[a, ("b", TensorView::new(&[4], &B)?)],
            ShapeMismatch,
            &["[4]"],
        ),
        (
            &[a, ("b", TensorView::new(&[1, 4], &B)?)],
            ShapeMismatch,
            &["[1, 4]"],
        ),
        (
            &[a, ("b", TensorView::new(&[3, 2], &[0f32; 6])?)],
            ShapeMismatch,
            &["3"],
        ),
    ];
    for (bad, kind, words) in cases {
        assert_fails(model.run(bad.iter().copied()), kind, words);
        assert_eq!(model.run(inputs())?["sum"].as_slice::<f32>()?, SUM);
    }
    let unknown = model.run_with(inputs(), RunOptions::new().outputs(&["total"]));
    assert_fails(unknown, InvalidArgument, &["total", "sum", "positive"]);
    Ok(())
}

#[test]
fn strided_and_unaligned_inputs_are_read_in_logical_order() -> Result<()> {
    let bytes = [&[0], TensorView::new(&[4], &B)?.as_bytes()?].concat();
    let out = adder()?.run([
        ("a", TensorView::strided(&[2, 2], &[0, -2], 2, &A)?),
        (
            "b",
            TensorView::from_bytes(DType::F32, &[2, 2], &bytes[1..])?,
        ),
    ])?;
    assert_eq!(out["sum"].as_slice::<f32>()?, [13.0, 2.0, -17.0, 6.0]);
    Ok(())
}

#[test]
fn run_into_fills_buffers_that_fit() -> Result<()> {
    let model = adder()?;
    let (mut sum, mut spaced) = ([0f32; 4], [9f32; 8]);
    model.run_into(
        inputs(),
        [
            (
                "positive",
                TensorViewMut::strided(&[2, 2], &[2, 4], 1, &mut spaced)?,
            ),
            ("sum", TensorViewMut::new(&[2, 2], &mut sum)?),
        ],
    )?;
    assert_eq!(sum, SUM);
    assert_eq!(spaced, [9.0, 11.0, 9.0, 0.0, 9.0, 0.0, 9.0, 1.0]);

    let run = |name, buffer: TensorViewMut<'_>| model.run_into(inputs(), [(name, buffer)]);
    assert_fails(
        run("sum", TensorViewMut::new(&[1, 2], &mut [0f32; 2])?),
        ShapeMismatch,
        &["sum"],
    );
    assert_fails(
        run("sum", TensorViewMut::new(&[2, 2], &mut [0u8; 4])?),
        TypeMismatch,
        &["sum"],
    );
    assert_fails(
        run("total", TensorViewMut::new(&[2, 2], &mut sum)?),
        InvalidArgument,
        &["total"],
    );
    Ok(())
}

#[test]
fn an_output_that_is_an_input_is_a_copy() -> Result<()> {
    let mut graph = Graph::new(21)?;
    let x = graph.input("x", DType::I32, dims![2])?;
    let y = graph.node("Identity", [x]).add()?;
    graph.output("y", y)?;
    let mut data = vec![1, 2];
    let out = graph
        .compile()?
        .run([("x", TensorView::new(&[2], &data)?)])?;
    data.fill(0);
    drop(data);
    assert_eq!(out["y"].as_slice::<i32>()?, [1, 2]);
    Ok(())
}

#[test]
fn many_inputs_and_outputs_keep_their_names() -> Result<()> {
    let names: Vec<_> = (0..9)
        .map(|index| [format!("x{index}"), format!("y{index}")])
        .collect();
    let values: Vec<i64> = (0..9).collect();
    let mut graph = Graph::new(21)?;
    for [input, output] in &names {
        let x = graph.input(input, DType::I64, dims![])?;
        let y = graph.node("Neg", [x]).add()?;
        graph.output(output, y)?;
    }
    let inputs = names.iter().zip(&values).rev();
    let inputs = inputs.map(|([input, _], value)| (input.as_str(), TensorView::scalar(value)));
    let out = graph.compile()?.run(inputs)?;
    for ([_, output], value) in names.iter().zip(values) {
        assert_eq!(out[output.as_str()].as_slice::<i64>()?, [-value]);
    }
    Ok(())
}

#[test]
fn threads_share_one_model_over_changing_shapes() -> Result<()> {
    let model = Model::options().threads(2).compile(&adder_graph()?)?;
    let work = move |seed: usize| -> Result<()> {
        for run in 0..200 {
            let rows = (seed * 31 + run * 7) % 41;
            let a: Vec<f32> = (0..2 * rows).map(|index| (index + seed) as f32).collect();
            let view = TensorView::new(&[rows, 2], &a)?;
            let out = model.run([("a", view), ("b", view)])?;
            let expected: Vec<f32> = a.iter().map(|value| 2.0 * value).collect();
            assert_eq!(out["positive"].shape(), [rows, 2]);
            assert_eq!(out["positive"].as_slice::<f32>()?, expected);
        }
        Ok(())
    };
    let threads = [0, 1, 2, 3].map(|seed| {
        let work = work.clone();
        thread::spawn(move || work(seed))
    });
    drop(work);
    threads
        .into_iter()
        .try_for_each(|thread| thread.join().unwrap())
}

#[test]
fn a_runner_outlives_its_model_and_runs_allocate_nothing_in_rust() -> Result<()> {
    let mut runner = adder()?.runner()?;
    let model = runner.model().clone();
    let mut sum = [0f32; 4];

    let before = allocations();
    let outs = [runner.run(inputs())?, model.run(inputs())?];
    runner.run_into(inputs(), [("sum", TensorViewMut::new(&[2, 2], &mut sum)?)])?;
    assert_eq!(allocations(), before);

    assert_eq!(sum, SUM);
    for out in outs {
        assert_eq!(out["sum"].as_slice::<f32>()?, SUM);
    }
    Ok(())
}

#[test]
fn cancellation_and_deadlines_stop_a_run() -> Result<()> {
    let (model, flag) = (adder()?, Cancellation::new()?);
    let run = |options| model.run_with(inputs(), options);
    run(RunOptions::new()
        .cancellation(&flag)
        .timeout(std::time::Duration::MAX))?;
    flag.clone().cancel();
    assert_fails(run(RunOptions::new().cancellation(&flag)), Cancelled, &[]);
    assert_fails(
        run(RunOptions::new().deadline(Instant::now())),
        DeadlineExceeded,
        &[],
    );
    assert_eq!(run(RunOptions::new())?["sum"].as_slice::<f32>()?, SUM);
    Ok(())
}

#[test]
fn the_profiler_sees_each_step_and_its_panic_resumes() -> Result<()> {
    let model = Model::options().optimize(false).compile(&adder_graph()?)?;
    let mut steps = Vec::new();
    let options = RunOptions::new().profile(|step| {
        steps.push(format!("{} {}", step.op_type, step.outputs[0].unwrap()));
    });
    model.run_with(inputs(), options)?;
    assert_eq!(steps, ["Add f32[2, 2]", "Relu f32[2, 2]"]);

    let options = RunOptions::new().profile(|_| panic!("profiler"));
    assert_panics(|| model.run_with(inputs(), options), "profiler");
    assert_eq!(model.run(inputs())?["sum"].as_slice::<f32>()?, SUM);
    Ok(())
}
