//! Runs the `tenon` command as a user does, on files that each test makes.

mod arrays;
mod folders;
mod hub;
mod masks;
mod reports;
mod support;

use std::process::Stdio;

use support::Folder;

#[test]
fn the_demo_reads_held_out_digits() {
    for flags in [
        &[][..],
        &["--no-optimize", "--threads", "2"],
        &["--precision", "fast"],
    ] {
        let text = Folder::new().succeeds(&[&["demo"], flags].concat());
        let line = text
            .lines()
            .find(|line| line.contains("of 360 right"))
            .unwrap();
        // PyTorch's count for this model, as train.py prints it.
        assert!(line.starts_with("357 "), "{text}");
        assert!(text.contains('█'));
    }
}

#[test]
fn a_tuning_cache_is_written_and_then_used() {
    let folder = Folder::new();
    let arguments = ["demo", "--tuning-cache", "winners"];
    assert!(folder.succeeds(&arguments).contains("357 of 360 right"));
    let winners = folder.read("winners");
    folder.succeeds(&arguments);
    assert_eq!(folder.read("winners"), winners);
}

#[test]
fn wrong_usage_ends_with_2() {
    let folder = Folder::new();
    for arguments in [
        &[][..],
        &["run"],
        &["test"],
        &["demo", "--threads", "0"],
        &["demo", "--device", "abacus"],
        &["demo", "--precision", "rough"],
        &["bench", "model.onnx", "--dim", "batch"],
        &["run", "model.onnx", "-o", "model.onnx"],
    ] {
        let output = folder.command(arguments).output().unwrap();
        assert_eq!(output.status.code(), Some(2), "{arguments:?}");
    }
}

#[test]
fn a_bad_model_is_a_failure_that_names_it() {
    let folder = Folder::new();
    folder.fails(&["inspect", "absent.onnx"], "absent.onnx");
    folder.write("page.onnx", "<!DOCTYPE html><html></html>");
    folder.fails(&["inspect", "page.onnx"], "HTML");
}

#[test]
fn a_closed_pipe_changes_no_status() {
    let folder = Folder::new();
    for (arguments, status) in [(&["demo"][..], 0), (&["test", "absent"], 1)] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = folder.command(arguments);
        command
            .stdin(Stdio::null())
            .stdout(writer.try_clone().unwrap())
            .stderr(writer);
        assert_eq!(command.status().unwrap().code(), Some(status));
    }
}
