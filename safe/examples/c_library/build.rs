//! Writes `rank.h`, and compiles `main.c` against it for the test to link.

use std::env;
use std::path::Path;

fn main() {
    println!("cargo::rerun-if-changed=lib.rs");
    println!("cargo::rerun-if-changed=main.c");
    let [out, include, lib] =
        ["OUT_DIR", "DEP_TENON_INCLUDE", "DEP_TENON_LIB"].map(|name| env::var(name).unwrap());

    let mut config = cbindgen::Config::default();
    config.enumeration.rename_variants = cbindgen::RenameRule::QualifiedScreamingSnakeCase;
    cbindgen::Builder::new()
        .with_config(config)
        .with_src("lib.rs")
        .with_language(cbindgen::Language::C)
        .with_include_guard("RANK_H")
        .with_no_includes()
        .with_include("tenon.h")
        .generate()
        .unwrap()
        .write_to_file(Path::new(&out).join("rank.h"));

    let mut build = cc::Build::new();
    build
        .includes([&out, &include])
        .file("main.c")
        .warnings_into_errors(true);
    let objects = build.compile_intermediates();
    println!(
        "cargo::rustc-env=HOST_COMPILER={}",
        build.get_compiler().path().display()
    );
    println!("cargo::rustc-env=HOST_OBJECT={}", objects[0].display());
    println!("cargo::rustc-env=TENON_LIBRARY={lib}/libtenon.a");
}
