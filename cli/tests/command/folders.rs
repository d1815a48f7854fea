//! `tenon test`.

use tenon::{DType, dims};

use crate::support::{Folder, tensor_proto};

const INPUT: [f32; 3] = [1000.0, f32::NAN, f32::INFINITY];

fn with_case(expected: &[f32]) -> Folder {
    let folder = Folder::new();
    folder.model(
        "case/model.onnx",
        "Neg",
        &["x"],
        "y",
        (DType::F32, dims![3]),
    );
    for (set, outputs) in [(0, &INPUT.map(|x| -x)[..]), (1, expected)] {
        folder.write(
            &format!("case/test_data_set_{set}/input_0.pb"),
            tensor_proto(&INPUT),
        );
        folder.write(
            &format!("case/test_data_set_{set}/output_0.pb"),
            tensor_proto(outputs),
        );
    }
    folder
}

#[test]
fn close_outputs_pass() {
    let folder = with_case(&[-1000.5, f32::NAN, f32::NEG_INFINITY]);
    assert_eq!(
        folder.succeeds(&["test", "case"]),
        "ok    case\n1 of 1 passed\n"
    );
    folder.fails(
        &["test", "case", "--rtol", "1e-4"],
        "element 0 is -1000.0, expected -1000.5",
    );
    folder.fails(&["test", "absent", "case"], "1 of 2 failed");
}

#[test]
fn any_difference_fails() {
    for (expected, cause) in [
        (
            &[-1002.0, f32::NAN, f32::NEG_INFINITY][..],
            "test_data_set_1: output 'y': 1 of 3",
        ),
        (&[-1000.0, 0.0, f32::NEG_INFINITY], "element 1"),
        (&[f32::NAN, f32::NAN, f32::NEG_INFINITY], "element 0"),
        (&[-1000.0, f32::NAN, f32::INFINITY], "element 2"),
        (&[-1000.0], "it is f32[3]; expected f32[1]"),
    ] {
        with_case(expected).fails(&["test", "case"], cause);
    }
}

#[test]
fn a_folder_that_checks_nothing_fails() {
    let folder = Folder::new();
    folder.model(
        "case/model.onnx",
        "Neg",
        &["x"],
        "y",
        (DType::F32, dims![3]),
    );
    folder.fails(&["test", "case"], "test_data_set_0");
    folder.write("case/test_data_set_0/input_0.pb", tensor_proto(&INPUT));
    folder.fails(&["test", "case"], "expected a file output_0.pb");
}
