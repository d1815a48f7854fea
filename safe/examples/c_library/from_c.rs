//! Links `main.c` to Tenon's static library and to the operator's shared one, and runs it.

use std::env::{self, consts};
use std::path::Path;
use std::process::Command;

#[test]
fn a_c_program_runs_the_operator() {
    // Cargo puts the shared library beside the test.
    let name = format!("{}tenon_rank{}", consts::DLL_PREFIX, consts::DLL_SUFFIX);
    let library = env::current_exe().unwrap().with_file_name(name);
    let program = Path::new(env!("OUT_DIR")).join("rank");
    let linked = Command::new(env!("HOST_COMPILER"))
        .args([env!("HOST_OBJECT"), env!("TENON_LIBRARY")])
        .arg(library)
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
