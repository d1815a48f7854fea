//! `tenon inspect` and `tenon bench`.

use serde_json::{Value, json};
use tenon::{DType, Graph, TensorView, dims};

use crate::support::{Folder, tensor_proto};

fn with_sum() -> Folder {
    let folder = Folder::new();
    folder.model(
        "add.onnx",
        "Add",
        &["a", "b"],
        "sum",
        (DType::F32, dims!["batch"]),
    );
    folder
}

#[test]
fn inspect_lists_the_model_and_one_run() {
    let text = with_sum().succeeds(&["inspect", "add.onnx", "--dim", "batch=5"]);
    let listing = "Inputs\n  a  f32[batch]\n  b  f32[batch]\nOutputs\n  sum  f32[";
    assert!(text.starts_with(listing), "{text}");
    for part in [
        "Operators\n  Add  1\n",
        "run on (f32[5], f32[5])\n  Add",
        "cpu  1\n",
        "working",
    ] {
        assert!(text.contains(part), "expected {part:?} in {text}");
    }
}

#[test]
fn inspect_lists_a_model_that_refuses_made_up_inputs() {
    let folder = Folder::new();
    let mut graph = Graph::new(21).unwrap();
    let x = graph.input("x", DType::F32, dims!["n"]).unwrap();
    let shape = graph
        .constant(TensorView::new(&[2], &[2i64, 2]).unwrap())
        .unwrap();
    let y = graph.node("Reshape", [x, shape]).add().unwrap();
    graph.output("y", y).unwrap();
    graph.save(folder.path("square.onnx")).unwrap();
    assert!(
        folder
            .succeeds(&["inspect", "square.onnx"])
            .contains("Steps are unknown")
    );
    assert!(
        folder
            .succeeds(&["inspect", "square.onnx", "--dim", "n=4"])
            .contains("Steps of a run")
    );
    folder.fails(
        &["inspect", "square.onnx", "--dim", "n=3"],
        "cannot reshape",
    );
}

#[test]
fn bench_reports_json_and_a_trace() {
    let folder = with_sum();
    folder.write("a.pb", tensor_proto(&[1.0; 7]));
    let text = folder.succeeds(&[
        "bench",
        "add.onnx",
        "-i",
        "a=a.pb",
        "--runs",
        "9",
        "--json",
        "--profile",
        "trace.json",
    ]);
    let report: Value = serde_json::from_str(&text).unwrap();
    assert_eq!(report["runs"], 9);
    assert_eq!(
        report["inputs"][1],
        json!({ "name": "b", "type": "f32", "shape": [7] })
    );
    assert_eq!(report["operators"][0]["op_type"], "Add");
    let latency = |name: &str| report["latency_ms"][name].as_f64().unwrap();
    assert!(latency("min") <= latency("median") && latency("median") <= latency("p90"));
    let trace: Value = serde_json::from_slice(&folder.read("trace.json")).unwrap();
    assert_eq!(trace["traceEvents"][0]["name"], "Add");
    assert_eq!(
        trace["traceEvents"][0]["args"]["outputs"],
        json!(["f32[7]"])
    );

    assert!(
        folder
            .succeeds(&["bench", "add.onnx", "--runs", "1"])
            .contains("Time per operator\n  Add")
    );
    folder.fails(&["bench", "add.onnx", "--dim", "bacth=2"], "[\"batch\"]");
    folder.fails(
        &["bench", "add.onnx", "-i", "a=a.pb", "--dim", "batch=2"],
        "both 7 and 2",
    );
    folder.fails(
        &[
            "bench",
            "add.onnx",
            "--dim",
            &format!("batch={}", usize::MAX),
        ],
        "too large",
    );
}

#[test]
fn names_stay_text() {
    let name = "x\"]; a -> b \\N &lt; \u{1b}[2J\u{9b}\u{202e}\n";
    let folder = Folder::new();
    folder.model("odd.onnx", "Neg", &[name], "y", (DType::F32, dims![name]));

    let listing = folder.succeeds(&["inspect", "odd.onnx", "--dot", "odd.dot"]);
    let bench = folder.succeeds(&["bench", "odd.onnx", "--runs", "1"]);
    let json = folder.succeeds(&["bench", "odd.onnx", "--runs", "1", "--json"]);
    let error = String::from_utf8(
        folder
            .command(&["run", "odd.onnx"])
            .output()
            .unwrap()
            .stderr,
    )
    .unwrap();
    for text in [&listing, &bench, &error] {
        assert!(text.contains(r"\u{1b}[2J\u{9b}\u{202e}\n"), "{text}");
    }
    for text in [&listing, &bench, &error, &json] {
        assert!(!text.contains(['\u{1b}', '\u{9b}', '\u{202e}']), "{text}");
    }
    assert_eq!(
        serde_json::from_str::<Value>(&json).unwrap()["inputs"][0]["name"],
        name
    );

    let dot = String::from_utf8(folder.read("odd.dot")).unwrap();
    assert!(
        dot.contains(r#"label="x\"]; a -> b \\N &amp;lt; \\u{1b}"#),
        "{dot}"
    );
    assert!(
        dot.contains("\n  input0 -> node0 ") && dot.contains("\n  node0 -> output0 "),
        "{dot}"
    );
}
