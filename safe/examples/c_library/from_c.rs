//! Links `main.c` to Tenon's static library and to the operator's shared one, and runs it.

use std::env::consts;
use std::path::Path;
use std::process::Command;

/// Cargo names the place of a shared library only in the messages of a build.
fn build_library() -> String {
    let output = Command::new(env!("CARGO"))
        .args(["build", "--lib", "--message-format=json"])
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    let name = format!("tenon_rank{}", consts::DLL_SUFFIX);
    let messages = String::from_utf8(output.stdout).unwrap();
    let path = messages.split('"').find(|text| text.ends_with(&name));
    path.unwrap().into()
}

#[test]
fn a_c_program_runs_the_operator() {
    let program = Path::new(env!("OUT_DIR")).join("rank");
    let linked = Command::new(env!("HOST_COMPILER"))
        .args([env!("HOST_OBJECT"), env!("TENON_LIBRARY")])
        .arg(build_library())
        .args(["-pthread", "-lm", "-o"])
        .arg(&program)
        .status();
    assert!(linked.unwrap().success());

    let output = Command::new(program).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let text = String::from_utf8(output.stdout).unwrap();
    let (refusal, ranks) = text.split_once('\n').unwrap();
    assert!(
        refusal.starts_with("refused") && refusal.ends_with("NaN has no rank"),
        "{refusal}"
    );
    assert_eq!(ranks, "0.5 ranks 2\n9 ranks 0\n-1 ranks 3\n2 ranks 1\n");
}
