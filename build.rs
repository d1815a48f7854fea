//! Compiles the C library as `c/build.txt` describes it.
//!
//! The build scripts of dependents can read `DEP_TENON_INCLUDE` (the public headers' folder) and
//! `DEP_TENON_LIB` (the folder of the static library).

use std::env;
use std::fs;
use std::path::{Path, PathBuf};

/// The `key = words` lines of `c/build.txt`.
struct Settings(String);

impl Settings {
    fn find(&self, key: &str) -> Option<Vec<&str>> {
        self.0.lines().find_map(|line| {
            let words = line.strip_prefix(key)?.strip_prefix(" = ")?;
            Some(words.split_whitespace().collect())
        })
    }

    fn get(&self, key: &str) -> Vec<&str> {
        self.find(key)
            .unwrap_or_else(|| panic!("c/build.txt has no key `{key}`"))
    }
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|error| panic!("{name}: {error}"))
}

/// The C files directly in these folders of `c/src`, in a reproducible order.
fn sources(folders: &[&str]) -> Vec<PathBuf> {
    let mut files: Vec<PathBuf> = folders
        .iter()
        .flat_map(|folder| fs::read_dir(Path::new("c/src").join(folder)))
        .flatten()
        .map(|entry| entry.expect("c/src is readable").path())
        .filter(|path| path.extension().is_some_and(|extension| extension == "c"))
        .collect();
    files.sort();
    files
}

/// Finds the folder of each header that the CUDA back end needs.
fn cuda_include_flags(settings: &Settings) -> Vec<String> {
    let variables = settings.get("cuda_variables");
    let named = variables.iter().filter_map(|name| {
        println!("cargo::rerun-if-env-changed={name}");
        env::var_os(name).map(PathBuf::from)
    });
    let roots = named.chain(settings.get("cuda_roots").into_iter().map(PathBuf::from));
    let suffixes = settings.get("cuda_suffixes");
    let folders: Vec<PathBuf> = roots
        .flat_map(|root| suffixes.iter().map(move |suffix| root.join(suffix)))
        .collect();
    let flag = |header: &str| {
        let Some(folder) = folders.iter().find(|folder| folder.join(header).is_file()) else {
            panic!(
                "the feature `cuda` needs {header}: set one of {variables:?} to the folder that has include/{header}"
            )
        };
        format!("-isystem{}", folder.display())
    };
    settings.get("cuda_headers").into_iter().map(flag).collect()
}

/// The instruction sets to compile, and those that `TENON_WIDEST_ISA` leaves out.
fn instruction_sets(settings: &Settings) -> (Vec<&str>, Vec<&str>) {
    let mut isas = settings
        .find(&format!("isas_{}", variable("CARGO_CFG_TARGET_ARCH")))
        .unwrap_or_else(|| settings.get("isas_other"));
    println!("cargo::rerun-if-env-changed=TENON_WIDEST_ISA");
    let widest = env::var("TENON_WIDEST_ISA").unwrap_or_default();
    let left_out = match isas.iter().position(|isa| *isa == widest) {
        Some(last) => isas.split_off(last + 1),
        None if widest.is_empty() => Vec::new(),
        None => panic!("TENON_WIDEST_ISA is '{widest}'; expected one of {isas:?}"),
    };
    (isas, left_out)
}

fn main() {
    for input in ["c/build.txt", "c/include", "c/src"] {
        println!("cargo::rerun-if-changed={input}");
    }
    let out = PathBuf::from(variable("OUT_DIR"));
    let include = Path::new(&variable("CARGO_MANIFEST_DIR")).join("c/include");
    let settings = Settings(fs::read_to_string("c/build.txt").expect("c/build.txt is readable"));
    let (isas, left_out) = instruction_sets(&settings);
    let without: Vec<String> = left_out
        .iter()
        .map(|isa| format!("-DTN_WITHOUT_{isa}").to_uppercase())
        .collect();
    let mut flags = [settings.get("flags"), settings.get("warnings")].concat();
    flags.extend(without.iter().map(String::as_str));

    let compiler = cc::Build::new().get_compiler();
    assert!(
        !compiler.is_like_msvc(),
        "Tenon needs GCC or Clang; on Windows, use the target x86_64-pc-windows-gnu"
    );
    if env::var_os("CARGO_CFG_WINDOWS").is_some() && compiler.is_like_gnu() {
        flags.extend(settings.get("mingw_gcc_flags"));
    }

    // Optimized in every profile, since people develop with `cargo run`. CFLAGS come after these.
    let mut library = cc::Build::new();
    library
        .includes(["c/include", "c/src"])
        .opt_level(3)
        .debug(false)
        .flags(&flags);

    let mut objects: Vec<PathBuf> = isas
        .iter()
        .flat_map(|isa| {
            library
                .clone()
                .out_dir(out.join(isa))
                .define("TN_ISA_NAME", *isa)
                .flags(settings.get(&format!("flags_{isa}")))
                .files(sources(&settings.get("isa_folder")))
                .compile_intermediates()
        })
        .collect();
    if cfg!(feature = "cuda") {
        objects.extend(
            library
                .flags(settings.get("cuda_flags"))
                .clone()
                .flags(cuda_include_flags(&settings))
                .files(sources(&settings.get("cuda_folders")))
                .compile_intermediates(),
        );
        println!("cargo::rustc-link-lib=dl");
    }
    library
        .files(sources(&settings.get("folders")))
        .objects(objects)
        .compile("tenon");
    if env::var_os("CARGO_CFG_UNIX").is_some() {
        println!("cargo::rustc-link-lib=m");
    } else {
        println!("cargo::rustc-link-lib=advapi32");
    }

    println!("cargo::metadata=include={}", include.display());
    println!("cargo::metadata=lib={}", out.display());
    println!("cargo::metadata=flags={}", flags.join(" "));
    println!("cargo::metadata=isas={}", isas.join(" "));

    #[cfg(feature = "bindgen")]
    generate_bindings(&out.join("bindings.rs"));
}

#[cfg(feature = "bindgen")]
fn generate_bindings(path: &Path) {
    bindgen::builder()
        .header("c/include/tenon.h")
        .allowlist_item("(tn|TN)_.*")
        .use_core()
        .derive_default(true)
        .generate_comments(false)
        .generate_cstr(true)
        .merge_extern_blocks(true)
        .prepend_enum_name(false)
        .translate_enum_integer_types(true)
        .formatter(bindgen::Formatter::Prettyplease)
        .generate()
        .expect("the headers parse")
        .write_to_file(path)
        .expect("OUT_DIR is writable");
}
