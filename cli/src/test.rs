//! `tenon test`.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use tenon::{Model, Tensor};

use crate::Settings;
use crate::array::{self, Number};
use crate::output::say;

#[derive(clap::Args)]
pub struct Arguments {
    #[arg(value_name = "DIR", required = true)]
    folders: Vec<PathBuf>,
    /// A float may differ by ATOL + RTOL * |expected|
    #[arg(long, default_value = "1e-3", value_parser = parse_tolerance)]
    rtol: f64,
    /// See --rtol
    #[arg(long, default_value = "1e-7", value_parser = parse_tolerance)]
    atol: f64,
}

fn parse_tolerance(text: &str) -> Result<f64> {
    let tolerance: f64 = text.parse()?;
    ensure!(tolerance >= 0.0, "expected 0 or more");
    Ok(tolerance)
}

/// The paths PREFIX0SUFFIX, PREFIX1SUFFIX and so on, in the order of their numbers.
fn numbered(folder: &Path, prefix: &str, suffix: &str) -> Result<Vec<PathBuf>> {
    let number = |path: &Path| -> Option<u64> {
        path.file_name()?
            .to_str()?
            .strip_prefix(prefix)?
            .strip_suffix(suffix)?
            .parse()
            .ok()
    };
    let mut paths = Vec::new();
    for entry in fs::read_dir(folder)? {
        paths.push(entry?.path());
    }
    paths.retain(|path| number(path).is_some());
    paths.sort_by_key(|path| number(path));
    Ok(paths)
}

/// The tensors of the files ROLE_0.pb, ROLE_1.pb and so on. A file that is missing gives `None`.
fn load_tensors(folder: &Path, role: &str, count: usize) -> Result<Vec<Option<Tensor>>> {
    let found = numbered(folder, &format!("{role}_"), ".pb")?;
    let paths: Vec<_> = (0..count)
        .map(|index| folder.join(format!("{role}_{index}.pb")))
        .collect();
    ensure!(
        found.iter().all(|path| paths.contains(path)),
        "found {} files {role}_N.pb; expected {count}, numbered from 0",
        found.len()
    );
    let load = |path| found.contains(path).then(|| Tensor::load_onnx(path));
    paths
        .iter()
        .map(|path| Ok(load(path).transpose()?))
        .collect()
}

impl Arguments {
    fn compare(&self, actual: &Tensor, expected: &Tensor) -> Result<()> {
        ensure!(
            actual.dtype() == expected.dtype() && actual.shape() == expected.shape(),
            "it is {}; expected {}",
            **actual,
            **expected
        );
        let agree = |actual, expected| match (actual, expected) {
            (Number::Float(a), Number::Float(e)) if e.is_nan() => a.is_nan(),
            (Number::Float(a), Number::Float(e)) if e.is_finite() => {
                (a - e).abs() <= self.atol + self.rtol * e.abs()
            }
            _ => actual == expected,
        };
        let pairs = array::numbers(actual.view())?.zip(array::numbers(expected.view())?);
        let mut wrong = pairs
            .enumerate()
            .filter(|&(_, (actual, expected))| !agree(actual, expected));
        if let Some((index, (found, wanted))) = wrong.next() {
            bail!(
                "{} of {} elements differ; element {index} is {found}, expected {wanted}",
                1 + wrong.count(),
                actual.len()
            );
        }
        Ok(())
    }

    fn check_data_set(&self, model: &Model, folder: &Path) -> Result<()> {
        let inputs = load_tensors(folder, "input", model.inputs().len())?;
        let expected = load_tensors(folder, "output", model.outputs().len())?;
        let mut given = Vec::new();
        for (index, (input, tensor)) in model.inputs().iter().zip(&inputs).enumerate() {
            ensure!(
                tensor.is_some() || model.has_default(&input.name),
                "expected a file input_{index}.pb"
            );
            given.extend(tensor.as_ref().map(|x| (input.name.as_str(), x.view())));
        }
        let outputs = model.run(given)?;
        for (index, ((name, actual), expected)) in outputs.entries().zip(&expected).enumerate() {
            match (actual, expected) {
                (Some(actual), Some(expected)) => self
                    .compare(actual, expected)
                    .with_context(|| format!("output '{name}'"))?,
                (Some(_), None) => bail!("output '{name}': expected a file output_{index}.pb"),
                (None, Some(expected)) => {
                    bail!("output '{name}': it is absent; expected {}", **expected)
                }
                (None, None) => {}
            }
        }
        Ok(())
    }

    fn check(&self, folder: &Path, settings: &Settings) -> Result<()> {
        let model = settings.options().load(folder.join("model.onnx"))?;
        let data_sets = numbered(folder, "test_data_set_", "")?;
        ensure!(!data_sets.is_empty(), "expected a folder test_data_set_0");
        for data_set in &data_sets {
            let name = data_set.file_name().unwrap_or_default();
            self.check_data_set(&model, data_set)
                .with_context(|| name.display().to_string())?;
        }
        Ok(())
    }
}

pub fn main(arguments: &Arguments, settings: &Settings) -> Result<()> {
    let mut failed = 0;
    for folder in &arguments.folders {
        match arguments.check(folder, settings) {
            Ok(()) => say!("ok    {}", folder.display())?,
            Err(error) => {
                failed += 1;
                say!("FAIL  {}: {error:#}", folder.display())?;
            }
        }
    }
    let count = arguments.folders.len();
    ensure!(failed == 0, "{failed} of {count} failed");
    say!("{count} of {count} passed")
}
