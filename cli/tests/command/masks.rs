//! Models whose outputs may be absent.

use tenon::{DType, Graph, PredicateMode, Result, TensorView, dims};

use crate::support::{Folder, tensor_proto};

/// A test folder whose model gives `negated` if x < 0, and else `root`. Its x is 9.
fn with_branches() -> Result<Folder> {
    let mut graph = Graph::options().opset("", 21).opset("tenon", 1).create()?;
    let x = graph.input("x", DType::F32, dims![1])?;
    let zero = graph.constant(TensorView::new(&[1], &[0f32])?)?;
    let tokens = graph.predicate(PredicateMode::Piecewise, x, zero)?;
    for (token, (op_type, name)) in tokens
        .into_iter()
        .zip([("Neg", "negated"), ("Sqrt", "root")])
    {
        let marked = graph.mark(token, [x])?;
        let y = graph.node(op_type, marked).add()?;
        graph.output(name, y)?;
    }
    let folder = Folder::new();
    folder.write(MODEL, graph.to_bytes()?);
    folder.write(INPUT, tensor_proto(&[9.0]));
    Ok(folder)
}

const MODEL: &str = "case/model.onnx";
const INPUT: &str = "case/test_data_set_0/input_0.pb";

#[test]
fn run_reports_an_absent_output() -> Result<()> {
    let folder = with_branches()?;
    let absent = "negated: absent, since its mask is off\n";
    let summary = folder.succeeds(&["run", MODEL, "-i", INPUT]);
    assert_eq!(summary, format!("{absent}root: f32[1]\n  [3.0]\n"));
    assert_eq!(
        folder.succeeds(&["run", MODEL, "-i", INPUT, "-o", "out.npz"]),
        absent
    );
    let archive = String::from_utf8_lossy(&folder.read("out.npz")).into_owned();
    assert!(archive.contains("root.npy") && !archive.contains("negated"));
    Ok(())
}

#[test]
fn test_expects_an_output_with_no_file_to_be_absent() -> Result<()> {
    let folder = with_branches()?;
    folder.fails(
        &["test", "case"],
        "output 'root': expected a file output_1.pb",
    );
    folder.write("case/test_data_set_0/output_1.pb", tensor_proto(&[3.0]));
    folder.succeeds(&["test", "case"]);
    folder.write("case/test_data_set_0/output_0.pb", tensor_proto(&[3.0]));
    folder.fails(
        &["test", "case"],
        "output 'negated': it is absent; expected f32[1]",
    );
    Ok(())
}

#[test]
fn inspect_shows_masks_and_bench_the_steps_that_ran() -> Result<()> {
    let folder = with_branches()?;
    let text = folder.succeeds(&["inspect", MODEL, "--dot", "graph.dot"]);
    let masks = "Masks\n  id  within  outputs  nodes\n  1           negated ";
    assert!(text.contains(masks), "{text}");
    let dot = String::from_utf8(folder.read("graph.dot")).unwrap();
    let root = dot.lines().find(|line| line.contains("label=\"Sqrt"));
    assert!(root.unwrap().ends_with("mask 2\", style=dashed];"), "{dot}");

    let text = folder.succeeds(&["bench", MODEL, "-i", INPUT, "--runs", "2"]);
    assert!(text.contains("Sqrt") && !text.contains("Neg"), "{text}");
    Ok(())
}
