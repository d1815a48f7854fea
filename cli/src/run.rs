//! `tenon run`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use tenon::TensorView;

use crate::array::{self, Number};
use crate::output::{self, say};
use crate::{Settings, Source, inputs, numpy};

const SHOWN_VALUES: usize = 8;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    source: Source,
    #[command(flatten)]
    files: inputs::Files,
    /// Write the outputs there [default: print a summary]
    #[arg(short, long, value_name = "OUT.npz", value_parser = parse_archive_path)]
    output: Option<PathBuf>,
}

fn parse_archive_path(path: &str) -> Result<PathBuf> {
    ensure!(
        inputs::has_extension(path, "npz"),
        "expected a name that ends in .npz"
    );
    Ok(path.into())
}

fn summarize(name: &str, tensor: TensorView<'_>) -> Result<()> {
    let numbers = array::numbers(tensor)?;
    let shown: Vec<_> = numbers
        .clone()
        .take(SHOWN_VALUES)
        .map(|number| number.to_string())
        .collect();
    say!("{name}: {}", *tensor)?;
    if tensor.len() <= SHOWN_VALUES {
        return say!("  [{}]", shown.join(", "));
    }
    say!("  [{}, ...]", shown.join(", "))?;
    let valid = numbers.filter(|number| !number.to_f64().is_nan());
    let count = valid.clone().count();
    let min = valid.clone().reduce(|a, b| if b < a { b } else { a });
    let max = valid.clone().reduce(|a, b| if b > a { b } else { a });
    if let (Some(min), Some(max)) = (min, max) {
        let mean = valid.map(Number::to_f64).sum::<f64>() / count as f64;
        say!("  min {min}, max {max}, mean {:?}", mean as f32)?;
    }
    if count < tensor.len() {
        say!(
            "  NaN in {} of {} elements",
            tensor.len() - count,
            tensor.len()
        )?;
    }
    Ok(())
}

pub fn main(arguments: &Arguments, settings: &Settings) -> Result<()> {
    let model = arguments.source.load(settings)?;
    let outputs = model.run(arguments.files.read(&model)?.views()?)?;
    for (name, _) in outputs.entries().filter(|(_, tensor)| tensor.is_none()) {
        say!("{name}: absent, since its mask is off")?;
    }
    let mut tensors = outputs.iter().map(|(name, tensor)| (name, tensor.view()));
    match &arguments.output {
        Some(path) => output::write_file(path, |file| numpy::write_archive(file, tensors)),
        None => tensors.try_for_each(|(name, tensor)| summarize(name, tensor)),
    }
}
