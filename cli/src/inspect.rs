//! `tenon inspect`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use indicatif::HumanBytes;
use tenon::{GraphRef, Mask, Model, ValueInfo};

use crate::output::{self, say, table};
use crate::{Settings, Source, dot, inputs, profile};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    source: Source,
    #[command(flatten)]
    trial: inputs::Trial,
    /// Write the graph for Graphviz to draw
    #[arg(long, value_name = "FILE")]
    dot: Option<PathBuf>,
}

fn list_values(title: &str, values: &[ValueInfo]) -> Result<()> {
    table(
        title,
        2,
        values
            .iter()
            .map(|value| [value.name.clone(), value.to_string()]),
    )
}

fn list_operators(model: &Model) -> Result<()> {
    let mut counts = BTreeMap::<_, usize>::new();
    for node in model.graph().nodes() {
        *counts.entry(node.op_type).or_default() += 1;
    }
    table(
        "Operators",
        1,
        counts
            .iter()
            .map(|(op_type, count)| [op_type.to_string(), count.to_string()]),
    )
}

/// Lists each mask with its parent, the number of its nodes, and the outputs that it makes absent.
fn list_masks(graph: GraphRef<'_>) -> Result<()> {
    let mut masks = BTreeMap::<Mask, (usize, Vec<String>)>::new();
    for node in graph.nodes() {
        if let Some(mask) = node.mask {
            masks.entry(mask).or_default().0 += 1;
        }
        for mask in node.outputs.iter().flatten().filter_map(|value| value.mask) {
            masks.entry(mask).or_default();
        }
    }
    for (port, value) in graph.outputs() {
        if let Some(mask) = value.mask {
            masks.entry(mask).or_default().1.push(port.name);
        }
    }
    if masks.is_empty() {
        return Ok(());
    }
    let header = ["id", "within", "outputs", "nodes"].map(String::from);
    let rows = masks.into_iter().map(|(mask, (nodes, outputs))| {
        let parent = mask.parent.map(|id| id.to_string()).unwrap_or_default();
        [
            mask.id.to_string(),
            parent,
            outputs.join(", "),
            nodes.to_string(),
        ]
    });
    table("Masks", 3, [header].into_iter().chain(rows))
}

/// Runs the model once, lists where its steps ran, and gives the working memory in bytes.
fn list_placement(model: &Model, trial: &inputs::Trial) -> Result<usize> {
    let inputs = trial.inputs(model)?;
    let inputs = inputs.views()?;
    let mut runner = model.runner()?;
    let steps = profile::record(&mut runner, &inputs)?;
    let shapes: Vec<_> = inputs
        .iter()
        .map(|(_, tensor)| tensor.to_string())
        .collect();
    let rows = profile::totals(&steps)
        .into_iter()
        .map(|profile::Total { kind, count, .. }| {
            [kind.op_type, kind.algorithm, kind.device, count.to_string()]
        });
    table(
        &format!("Steps of a run on ({})", shapes.join(", ")),
        3,
        rows,
    )?;
    Ok(runner.working_bytes())
}

pub fn main(arguments: &Arguments, settings: &Settings) -> Result<()> {
    let model = arguments.source.load(settings)?;
    list_values("Inputs", model.inputs())?;
    list_values("Outputs", model.outputs())?;
    list_operators(&model)?;
    list_masks(model.graph())?;
    if let Some(path) = &arguments.dot {
        output::write_file(path, |file| Ok(dot::write(file, model.graph())?))?;
    }
    let size = |bytes: usize| HumanBytes(bytes as u64).to_string();
    let working = match list_placement(&model, &arguments.trial) {
        Ok(bytes) => size(bytes),
        Err(error) if arguments.trial.is_specified() => return Err(error),
        // A sound model may refuse inputs that nobody chose.
        Err(error) => {
            say!("Steps are unknown until --dim or -i gives inputs that the model takes")?;
            say!("  {error:#}")?;
            "unknown".into()
        }
    };
    table(
        "Memory",
        1,
        [
            ["weights".into(), size(model.weight_bytes())],
            ["working".into(), working],
        ],
    )
}
