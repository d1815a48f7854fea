//! One test for each program in `tests/c`. It links the library that Cargo has built, and runs
//! under each instruction set that the CPU has.

use std::fs;
use std::path::Path;
use std::process::Command;

include!(concat!(env!("OUT_DIR"), "/c_suites.rs"));

fn succeed(command: &mut Command) {
    let output = command.output().unwrap();
    assert!(
        output.status.success(),
        "{command:?}: {}\n{}{}",
        output.status,
        String::from_utf8_lossy(&output.stdout),
        String::from_utf8_lossy(&output.stderr),
    );
}

fn run_suite(name: &str) {
    let folder = Path::new(env!("OUT_DIR")).join("suites").join(name);
    fs::create_dir_all(&folder).unwrap();
    let program = folder.join(name);
    succeed(
        Command::new(COMPILER)
            .args(FLAGS)
            .arg(format!("c/{name}.c"))
            .args(OBJECTS)
            .args(["-pthread", "-lm", "-o"])
            .arg(&program),
    );
    // The sets are listed from the plainest up, so the CPU has all that precede its best.
    for set in INSTRUCTION_SETS.split(' ') {
        succeed(
            Command::new(&program)
                .current_dir(&folder)
                .env("TENON_ISA", set),
        );
        if set == tenon::instruction_set() {
            break;
        }
    }
}
