//! Compiles `c/support`, and writes what `rust/c_suites.rs` needs to build each program in `c`.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

fn sources(folder: &str) -> Vec<PathBuf> {
    let mut files: Vec<PathBuf> = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().is_some_and(|extension| extension == "c"))
        .collect();
    files.sort();
    files
}

fn main() {
    println!("cargo::rerun-if-changed=c");
    let [out, include, lib, flags, isas] = [
        "OUT_DIR",
        "DEP_TENON_INCLUDE",
        "DEP_TENON_LIB",
        "DEP_TENON_FLAGS",
        "DEP_TENON_ISAS",
    ]
    .map(|name| env::var(name).unwrap());

    let mut build = cc::Build::new();
    build
        .includes([&include, "../c/src", "c"])
        .flags(flags.split(' '))
        .opt_level(1)
        .debug(false)
        .cargo_metadata(false);
    let support = build.files(sources("c/support")).compile_intermediates();
    let library = Path::new(&lib).join("libtenon.a");
    let compiler = build.get_compiler().to_command();

    let mut code = format!(
        "const COMPILER: &str = {:?};\n\
         const FLAGS: &[&str] = &{:?};\n\
         const OBJECTS: &[&str] = &{:?};\n\
         const INSTRUCTION_SETS: &str = {isas:?};\n",
        compiler.get_program(),
        compiler.get_args().collect::<Vec<_>>(),
        [support, vec![library]].concat(),
    );
    for source in sources("c") {
        let name = source.file_stem().unwrap().to_str().unwrap();
        writeln!(code, "#[test] fn c_{name}() {{ run_suite({name:?}) }}").unwrap();
    }
    fs::write(Path::new(&out).join("c_suites.rs"), code).unwrap();
}
