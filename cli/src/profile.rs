//! The steps of profiled runs, by operator and as a trace.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};
use tenon::{Descriptor, RunOptions, Runner, TensorView};

pub struct Step {
    node: String,
    kind: Kind,
    inputs: Vec<Option<Descriptor>>,
    outputs: Vec<Option<Descriptor>>,
    start: Duration,
    pub duration: Duration,
}

/// What ran, how and where.
#[derive(Clone, Eq, Ord, PartialEq, PartialOrd)]
pub struct Kind {
    pub op_type: String,
    pub algorithm: String,
    pub device: String,
}

/// The steps of one kind.
pub struct Total {
    pub kind: Kind,
    pub count: usize,
    pub duration: Duration,
}

/// Runs once and lists the steps.
pub fn record(runner: &mut Runner, inputs: &[(&str, TensorView<'_>)]) -> Result<Vec<Step>> {
    let mut steps = Vec::new();
    let options = RunOptions::new().profile(|step| {
        let keep = |tensors: &[Option<&Descriptor>]| {
            tensors.iter().map(|tensor| tensor.copied()).collect()
        };
        steps.push(Step {
            node: step.node.to_string(),
            kind: Kind {
                op_type: step.op_type.to_string(),
                algorithm: step.algorithm.to_string(),
                device: step.device.to_string(),
            },
            inputs: keep(&step.inputs),
            outputs: keep(&step.outputs),
            start: step.start,
            duration: step.duration,
        });
    });
    runner.run_with(inputs.iter().copied(), options)?;
    Ok(steps)
}

/// Sorted by operator.
pub fn totals(steps: &[Step]) -> Vec<Total> {
    let mut totals = BTreeMap::new();
    for step in steps {
        let total = totals.entry(&step.kind).or_insert_with(|| Total {
            kind: step.kind.clone(),
            count: 0,
            duration: Duration::ZERO,
        });
        total.count += 1;
        total.duration += step.duration;
    }
    totals.into_values().collect()
}

/// In Chrome's trace event format, which Perfetto opens.
pub fn trace(steps: &[Step]) -> Value {
    let microseconds = |duration: Duration| duration.as_nanos() as f64 / 1e3;
    let shapes = |tensors: &[Option<Descriptor>]| -> Vec<_> {
        tensors
            .iter()
            .map(|tensor| tensor.map(|tensor| tensor.to_string()))
            .collect()
    };
    let events = steps.iter().map(|step| {
        json!({
            "name": step.kind.op_type,
            "ph": "X",
            "pid": 1,
            "tid": 1,
            "ts": microseconds(step.start),
            "dur": microseconds(step.duration),
            "args": {
                "node": step.node,
                "algorithm": step.kind.algorithm,
                "device": step.kind.device,
                "inputs": shapes(&step.inputs),
                "outputs": shapes(&step.outputs),
            },
        })
    });
    json!({ "traceEvents": events.collect::<Value>() })
}
