use tenon::ErrorKind::{InvalidArgument, LimitExceeded};
use tenon::{DType, Graph, Result, Runner, State, TensorView, dims};

use crate::support::{adder, assert_fails};

/// Appends `x` to a cache, and gives a copy of the whole as `y`.
fn appender() -> Result<Runner> {
    let mut graph = Graph::new(21)?;
    let past = graph.input("past_key_values.0", DType::F32, dims!["past", 2])?;
    let x = graph.input("x", DType::F32, dims!["new", 2])?;
    let present = graph.node("Concat", [past, x]).attribute("axis", 0).add()?;
    let y = graph.node("Abs", [present]).add()?;
    graph.output("present.0", present)?;
    graph.output("y", y)?;
    graph.compile()?.runner()
}

fn append(runner: &mut Runner, x: &[f32]) -> Result<Vec<f32>> {
    let out = runner.run([("x", TensorView::new(&[x.len() / 2, 2], x)?)])?;
    assert_eq!(out.len(), 1);
    Ok(out["y"].as_slice()?.to_vec())
}

#[test]
fn a_cache_grows_to_its_limit_and_can_be_cut() -> Result<()> {
    let mut runner = appender()?;
    runner.carry_key_values(3)?;
    assert_eq!(append(&mut runner, &[1., 2., 3., 4.])?, [1., 2., 3., 4.]);
    let too_many = append(&mut runner, &[0.; 4]);
    assert_fails(too_many, LimitExceeded, &["grow to 4", "limit of 3"]);
    assert_eq!(runner.length(), 2);
    assert_fails(runner.truncate(3), InvalidArgument, &["its length, 2"]);
    runner.truncate(1)?;
    assert_eq!(append(&mut runner, &[5., 6.])?, [1., 2., 5., 6.]);
    runner.reset();
    assert_eq!(append(&mut runner, &[7., 8.])?, [7., 8.]);
    Ok(())
}

#[test]
fn a_state_can_be_read_and_set() -> Result<()> {
    let mut runner = adder()?.runner()?;
    runner.carry("sum", "a", State::Replaced)?;
    runner.set_state("a", TensorView::new(&[1, 2], &[10f32, 20.])?)?;
    for _ in 0..3 {
        runner.run([("b", TensorView::new(&[1, 2], &[1f32, 2.])?)])?;
    }
    assert_eq!(runner.state("a")?.as_slice::<f32>()?, [13., 26.]);
    assert_fails(runner.state("b"), InvalidArgument, &["not carried"]);
    Ok(())
}
