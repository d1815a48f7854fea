//! A graph in Graphviz's DOT language.

use std::collections::HashMap;
use std::io::{Result, Write};

use tenon::{GraphRef, ValueInfo};

use crate::output::printable;

/// A quoted label with one line per item. Names appear only in labels, never as identifiers.
fn label<T: AsRef<str>>(lines: impl IntoIterator<Item = T>) -> String {
    const LONGEST_LINE: usize = 120;
    let escape = |line: T| {
        let mut line = printable(line.as_ref());
        if let Some((cut, _)) = line.char_indices().nth(LONGEST_LINE) {
            line.replace_range(cut.., "...");
        }
        // Graphviz also expands HTML entities in plain labels.
        line.replace('\\', r"\\")
            .replace('"', "\\\"")
            .replace('&', "&amp;")
    };
    format!(
        "\"{}\"",
        lines
            .into_iter()
            .map(escape)
            .collect::<Vec<_>>()
            .join(r"\n")
    )
}

fn write_port(file: &mut impl Write, id: &str, port: &ValueInfo) -> Result<()> {
    writeln!(
        file,
        "  {id} [shape=ellipse, label={}];",
        label([&port.name, &port.to_string()])
    )
}

pub fn write(file: &mut impl Write, graph: GraphRef<'_>) -> Result<()> {
    writeln!(file, "digraph model {{")?;
    writeln!(file, "  node [shape=box, fontname=Helvetica];")?;
    writeln!(file, "  edge [fontname=Helvetica, fontsize=10];")?;
    let mut producers = HashMap::new();
    let mut uses = Vec::new();
    for (index, input) in graph.inputs().into_iter().enumerate() {
        let id = format!("input{index}");
        write_port(file, &id, &input)?;
        producers.insert(input.name, id);
    }
    for (index, node) in graph.nodes().enumerate() {
        let id = format!("node{index}");
        let (weights, variables): (Vec<_>, _) = node
            .inputs
            .into_iter()
            .flatten()
            .partition(|input| input.is_constant);
        let mut lines = vec![node.op_type.into_owned(), node.name.into_owned()];
        lines.retain(|line| !line.is_empty());
        lines.extend(weights.iter().map(ValueInfo::to_string));
        lines.extend(node.mask.map(|mask| mask.to_string()));
        let style = node.mask.map_or("", |_| ", style=dashed");
        writeln!(file, "  {id} [label={}{style}];", label(lines))?;
        uses.extend(variables.into_iter().map(|value| (value, id.clone())));
        producers.extend(
            node.outputs
                .into_iter()
                .flatten()
                .map(|value| (value.name, id.clone())),
        );
    }
    for (index, (port, value)) in graph.outputs().into_iter().enumerate() {
        let id = format!("output{index}");
        write_port(file, &id, &port)?;
        uses.push((value, id));
    }
    for (value, user) in uses {
        if let Some(producer) = producers.get(&value.name) {
            let mut lines = vec![value.to_string()];
            lines.extend(value.mask.map(|mask| mask.to_string()));
            writeln!(file, "  {producer} -> {user} [label={}];", label(lines))?;
        }
    }
    writeln!(file, "}}")
}
