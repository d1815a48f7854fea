use tenon::ErrorKind::{InvalidArgument, LimitExceeded, ShapeMismatch, Unsupported};
use tenon::{Attribute, DType, Graph, Model, Result, TensorView, dims};

use crate::support::{adder_graph, assert_fails};

#[test]
fn a_value_of_another_graph_is_refused_even_after_that_is_gone() -> Result<()> {
    let foreign = Graph::new(21)?.input("x", DType::F32, dims![1])?;
    let mut graph = Graph::new(21)?;
    graph.input("x", DType::F32, dims![1])?;
    assert_fails(
        graph.node("Relu", [foreign]).add(),
        InvalidArgument,
        &["another graph"],
    );
    assert_fails(
        graph.output("y", foreign),
        InvalidArgument,
        &["another graph"],
    );
    assert_fails(graph.describe(foreign), InvalidArgument, &["another graph"]);
    Ok(())
}

#[test]
fn a_wrong_node_is_reported_when_added_and_leaves_no_trace() -> Result<()> {
    let mut graph = Graph::new(21)?;
    let a = graph.input("a", DType::F32, dims![2])?;
    let b = graph.input("b", DType::F32, dims![3])?;
    assert_fails(
        graph.node("Add", [a, b]).name("odd").add(),
        ShapeMismatch,
        &["odd", "Add"],
    );
    assert_fails(
        graph.node("Frobnicate", [a]).add(),
        Unsupported,
        &["Frobnicate"],
    );
    assert!(
        graph
            .node("Softmax", [a])
            .attribute("axis", "last")
            .add()
            .is_err()
    );
    assert_fails(
        graph.input("c", DType::F32, &vec![1.into(); 9]),
        LimitExceeded,
        &["9", "8"],
    );
    assert_fails(
        graph.input("c", DType::F32, dims![usize::MAX]),
        LimitExceeded,
        &["size"],
    );
    assert_eq!(
        (graph.list().nodes().len(), graph.list().inputs().len()),
        (0, 2)
    );
    Ok(())
}

#[test]
fn attributes_omitted_inputs_and_several_outputs_reach_the_operators() -> Result<()> {
    let mut graph = Graph::new(21)?;
    let x = graph.input("x", DType::F32, dims![2, 2])?;
    let high = graph
        .node("Constant", [None; 0])
        .attribute("value", TensorView::scalar(&3f32))
        .add()?;
    let x = graph.node("Clip", [Some(x), None, Some(high)]).add()?;
    let x = graph.node("LeakyRelu", [x]).attribute("alpha", 0.5).add()?;
    let x = graph
        .node("Transpose", [x])
        .attribute("perm", [1, 0])
        .add()?;
    let x = graph.node("Cast", [x]).attribute("to", DType::I32).add()?;
    let [top, bottom] = graph
        .node("Split", [x])
        .attribute("num_outputs", 2)
        .add_many()?;
    graph.output("top", top)?;
    graph.output("bottom", bottom)?;
    graph.verify()?;
    assert_eq!(graph.describe(top)?.to_string(), "i32[1, 2]");

    let out = graph
        .compile()?
        .run([("x", TensorView::new(&[2, 2], &[1f32, 2.0, -8.0, 9.0])?)])?;
    assert_eq!(out["top"].as_slice::<i32>()?, [1, -4]);
    assert_eq!(out["bottom"].as_slice::<i32>()?, [2, 3]);
    Ok(())
}

#[test]
fn a_listing_shows_what_was_built() -> Result<()> {
    let mut graph = Graph::options().name("listed").opset("", 21).create()?;
    let x = graph.input("x", DType::F32, dims![2, 3])?;
    let w = graph.named_constant("w", TensorView::scalar(&2f32))?;
    let scaled = graph
        .node("Mul", [x, w])
        .name("scale")
        .add_named(&["scaled"])?;
    let y = graph
        .node("Transpose", scaled)
        .attribute("perm", [1, 0])
        .add()?;
    graph.output("y", y)?;

    let nodes: Vec<_> = graph.list().nodes().collect();
    assert_eq!((&*nodes[0].name, &*nodes[0].op_type), ("scale", "Mul"));
    let weight = nodes[0].inputs[1].as_ref().unwrap();
    assert_eq!((weight.name.as_str(), weight.is_constant), ("w", true));
    assert_eq!(nodes[1].inputs[0].as_ref().unwrap().name, "scaled");
    assert!(
        matches!(&nodes[1].attributes[..], [(name, Attribute::Ints(perm))] if name == "perm" && perm[..] == [1, 0])
    );
    let (output, _) = &graph.list().outputs()[0];
    assert_eq!(format!("{} {output}", output.name), "y f32[3, 2]");
    Ok(())
}

#[test]
fn a_model_lists_its_graph() -> Result<()> {
    let model = Model::options().optimize(false).compile(&adder_graph()?)?;
    let operators: Vec<_> = model.graph().nodes().map(|node| node.op_type).collect();
    assert_eq!(operators, ["Add", "Relu"]);
    Ok(())
}

#[test]
fn a_subgraph_sees_outer_values_but_keeps_its_own() -> Result<()> {
    let mut graph = Graph::new(21)?;
    let x = graph.input("x", DType::F32, dims![1])?;
    let mut inner = None;
    let node = graph.node("Relu", [x]).subgraph("body", |body| {
        inner = Some(body.node("Neg", [x]).add()?);
        assert_eq!(body.list().nodes().len(), 1);
        body.output("negated", inner.unwrap())
    });
    drop(node);
    assert!(inner.is_some());
    assert!(graph.node("Relu", [inner]).add().is_err());
    assert_eq!(graph.list().nodes().len(), 0);
    Ok(())
}

#[test]
fn swapping_the_graph_away_inside_a_subgraph_is_an_error() -> Result<()> {
    let mut graph = Graph::new(21)?;
    let node = graph
        .node("If", [None; 0])
        .subgraph("then_branch", |branch| {
            *branch = Graph::new(21)?;
            Ok(())
        });
    assert_fails(node.add(), InvalidArgument, &["another graph"]);
    Ok(())
}
