//! A model's inputs, read from files or made up.

use std::collections::HashMap;
use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use tenon::{Dim, Model, Tensor, TensorView, ValueInfo};

use crate::array::Array;
use crate::numpy;

#[derive(clap::Args)]
pub struct Files {
    /// Inputs: FILE.npz, NAME=FILE.npy or NAME=FILE.pb. NAME= is optional if there is one input
    #[arg(short, long = "input", value_name = "[NAME=]FILE")]
    inputs: Vec<String>,
}

/// Inputs for a trial run: the given files, and made-up values for the rest.
#[derive(clap::Args)]
pub struct Trial {
    #[command(flatten)]
    files: Files,
    /// The size of a named dimension in made-up inputs [default: 1]
    #[arg(long = "dim", value_name = "NAME=N", value_parser = parse_dim)]
    dims: Vec<(String, usize)>,
}

fn parse_dim(text: &str) -> Result<(String, usize)> {
    let (name, size) = text.rsplit_once('=').context("expected NAME=N")?;
    Ok((
        name.into(),
        size.parse().context("expected a size after the =")?,
    ))
}

#[derive(Default)]
pub struct Inputs(Vec<(String, Array)>);

impl Inputs {
    pub fn views(&self) -> Result<Vec<(&str, TensorView<'_>)>> {
        self.0
            .iter()
            .map(|(name, array)| {
                Ok((
                    name.as_str(),
                    array.view().with_context(|| format!("input '{name}'"))?,
                ))
            })
            .collect()
    }

    fn get(&self, name: &str) -> Option<&Array> {
        self.0
            .iter()
            .find(|(given, _)| given == name)
            .map(|(_, array)| array)
    }
}

pub fn has_extension(path: &str, extension: &str) -> bool {
    Path::new(path)
        .extension()
        .is_some_and(|found| found.eq_ignore_ascii_case(extension))
}

fn read_single(path: &str) -> Result<Array> {
    if has_extension(path, "pb") {
        let tensor = Tensor::load_onnx(path)?;
        return Ok(Array {
            dtype: tensor.dtype(),
            shape: tensor.shape().into(),
            bytes: tensor.as_bytes()?.into(),
        });
    }
    ensure!(
        !has_extension(path, "npz"),
        "an archive names its own arrays; expected no NAME="
    );
    numpy::read_array(File::open(path)?)
}

fn read_archive(path: &str, declared: &[ValueInfo]) -> Result<Vec<(String, Array)>> {
    let mut arrays = numpy::read_archive(File::open(path)?)?;
    let escaped: HashMap<_, _> = declared
        .iter()
        .map(|input| (numpy::archive_key(&input.name), &input.name))
        .collect();
    for (key, _) in &mut arrays {
        if let Some(&name) = escaped.get(key) {
            key.clone_from(name);
        }
    }
    Ok(arrays)
}

/// Splits NAME=FILE. Both may hold an =, so the model's names are tried first. No name means an
/// archive.
fn split_argument<'a>(
    argument: &'a str,
    declared: &'a [ValueInfo],
) -> Result<(Option<&'a str>, &'a str)> {
    let named = declared
        .iter()
        .filter_map(|input| {
            Some((
                input.name.as_str(),
                argument.strip_prefix(&input.name)?.strip_prefix('=')?,
            ))
        })
        .max_by_key(|(name, _)| name.len());
    let unknown = argument
        .split_once('=')
        .filter(|_| !Path::new(argument).exists());
    Ok(match (named.or(unknown), declared) {
        (Some((name, path)), _) => (Some(name), path),
        _ if has_extension(argument, "npz") => (None, argument),
        (None, [only]) => (Some(&only.name), argument),
        _ => bail!(
            "the model has {} inputs; expected NAME={argument}",
            declared.len()
        ),
    })
}

impl Files {
    pub fn read(&self, model: &Model) -> Result<Inputs> {
        let mut inputs = Inputs::default();
        for argument in &self.inputs {
            let (name, path) = split_argument(argument, model.inputs())?;
            let arrays = match name {
                Some(name) => read_single(path).map(|array| vec![(name.into(), array)]),
                None => read_archive(path, model.inputs()),
            };
            inputs
                .0
                .extend(arrays.with_context(|| format!("cannot read {path}"))?);
        }
        Ok(inputs)
    }
}

fn named_axes(input: &ValueInfo) -> impl Iterator<Item = (usize, &str)> {
    input
        .dims
        .iter()
        .flatten()
        .enumerate()
        .filter_map(|(axis, dim)| match dim {
            Dim::Named(name) => Some((axis, name.as_str())),
            _ => None,
        })
}

impl Trial {
    /// Whether the user said anything about the inputs.
    pub fn is_specified(&self) -> bool {
        !self.dims.is_empty() || !self.files.inputs.is_empty()
    }

    /// The sizes that the given inputs and --dim set.
    fn named_sizes<'a>(&self, model: &'a Model, given: &Inputs) -> Result<HashMap<&'a str, usize>> {
        let mut names: Vec<_> = model
            .inputs()
            .iter()
            .flat_map(named_axes)
            .map(|(_, name)| name)
            .collect();
        names.sort_unstable();
        names.dedup();
        let mut sizes = HashMap::new();
        for input in model.inputs() {
            if let Some(array) = given.get(&input.name) {
                sizes.extend(
                    named_axes(input)
                        .filter_map(|(axis, name)| Some((name, *array.shape.get(axis)?))),
                );
            }
        }
        for (name, size) in &self.dims {
            let Some(known) = names.iter().find(|known| *known == name) else {
                bail!("no input has a dimension named '{name}'; the names are {names:?}");
            };
            let set = *sizes.entry(known).or_insert(*size);
            ensure!(
                set == *size,
                "the dimension '{name}' is given as both {set} and {size}"
            );
        }
        Ok(sizes)
    }

    pub fn inputs(&self, model: &Model) -> Result<Inputs> {
        let mut inputs = self.files.read(model)?;
        let sizes = self.named_sizes(model, &inputs)?;
        let mut random = fastrand::Rng::with_seed(0);
        for input in model.inputs() {
            if inputs.get(&input.name).is_some() || model.has_default(&input.name) {
                continue;
            }
            let (Some(dtype), Some(dims)) = (input.dtype, &input.dims) else {
                bail!(
                    "the input '{}' declares no rank; expected it from -i",
                    input.name
                );
            };
            let shape = dims.iter().map(|dim| match dim {
                Dim::Fixed(size) => *size,
                Dim::Named(name) => sizes.get(name.as_str()).copied().unwrap_or(1),
                Dim::Unknown => 1,
            });
            inputs.0.push((
                input.name.clone(),
                Array::made_up(dtype, shape.collect(), &mut random)?,
            ));
        }
        Ok(inputs)
    }
}
