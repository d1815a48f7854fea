//! `tenon bench`.

use std::cmp::Reverse;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde_json::{Map, Value, json};
use tenon::TensorView;

use crate::output::{self, say, table};
use crate::profile::{self, Total};
use crate::{Settings, Source, inputs};

const WARM_UP: Duration = Duration::from_millis(200);
const MEASURE: Duration = Duration::from_secs(2);
const FEWEST_RUNS: usize = 5;
const MOST_RUNS: usize = 1_000_000;
const PROFILED_RUNS: usize = 5;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    source: Source,
    #[command(flatten)]
    trial: inputs::Trial,
    /// How many runs to time [default: as many as fit in two seconds]
    #[arg(long, value_name = "N")]
    runs: Option<NonZeroUsize>,
    /// Print the results as JSON
    #[arg(long)]
    json: bool,
    /// Write one run's steps as a trace for Perfetto
    #[arg(long, value_name = "TRACE.json")]
    profile: Option<PathBuf>,
}

struct Report<'a> {
    inputs: &'a [(&'a str, TensorView<'a>)],
    first_run: Duration,
    /// In ascending order.
    latencies: Vec<Duration>,
    /// The slowest first.
    operators: Vec<Total>,
}

fn milliseconds(duration: Duration) -> f64 {
    duration.as_nanos() as f64 / 1e6
}

impl Report<'_> {
    fn statistics(&self) -> [(&str, Duration); 4] {
        let count = self.latencies.len();
        let percentile = |percent: usize| self.latencies[(count * percent).div_ceil(100) - 1];
        [
            ("min", self.latencies[0]),
            ("median", percentile(50)),
            ("p90", percentile(90)),
            ("first", self.first_run),
        ]
    }

    fn to_json(&self, settings: &Settings) -> Value {
        let inputs = self.inputs.iter().map(|(name, tensor)| {
            json!({ "name": name, "type": tensor.dtype().name(), "shape": tensor.shape() })
        });
        let latency = self
            .statistics()
            .map(|(name, time)| (name.into(), milliseconds(time).into()));
        let operators = self.operators.iter().map(|total| {
            json!({
                "op_type": total.kind.op_type,
                "algorithm": total.kind.algorithm,
                "device": total.kind.device,
                "steps": total.count,
                "ms": milliseconds(total.duration),
            })
        });
        json!({
            "device": settings.device.to_string(),
            "instruction_set": tenon::instruction_set(),
            "precision": settings.precision.to_string(),
            "threads": settings.threads,
            "inputs": inputs.collect::<Value>(),
            "runs": self.latencies.len(),
            "latency_ms": Map::from_iter(latency),
            "operators": operators.collect::<Value>(),
        })
    }

    fn print(&self, settings: &Settings) -> Result<()> {
        let time = |duration| format!("{:.4} ms", milliseconds(duration));
        let Settings {
            device, precision, ..
        } = settings;
        say!(
            "Device {device} ({}), precision {precision}",
            tenon::instruction_set()
        )?;
        table(
            "Inputs",
            2,
            self.inputs
                .iter()
                .map(|(name, tensor)| [name.to_string(), tensor.to_string()]),
        )?;
        let title = format!("Latency of {} runs", self.latencies.len());
        table(
            &title,
            1,
            self.statistics()
                .map(|(name, duration)| [name.into(), time(duration)]),
        )?;
        let whole: Duration = self.operators.iter().map(|total| total.duration).sum();
        let rows = self.operators.iter().map(
            |Total {
                 kind,
                 count,
                 duration,
             }| {
                let share = duration.div_duration_f64(whole.max(Duration::from_nanos(1)));
                [
                    kind.op_type.clone(),
                    kind.algorithm.clone(),
                    kind.device.clone(),
                    format!("{count} x"),
                    time(*duration),
                    format!("{:.1}%", 100.0 * share),
                ]
            },
        );
        table("Time per operator", 3, rows)
    }
}

pub fn main(arguments: &Arguments, settings: &Settings) -> Result<()> {
    let model = arguments.source.load(settings)?;
    let inputs = arguments.trial.inputs(&model)?;
    let inputs = inputs.views()?;
    let mut runner = model.runner()?;
    let mut time_run = || -> Result<Duration> {
        let start = Instant::now();
        runner.run(inputs.iter().copied())?;
        Ok(start.elapsed())
    };
    let start = Instant::now();
    let first_run = time_run().context("the run failed (--dim and -i set its inputs)")?;
    while start.elapsed() < WARM_UP {
        time_run()?;
    }
    let start = Instant::now();
    let wants_more = |done: usize| match arguments.runs {
        Some(runs) => done < runs.get(),
        None => done < FEWEST_RUNS || (done < MOST_RUNS && start.elapsed() < MEASURE),
    };
    let mut latencies = Vec::new();
    while wants_more(latencies.len()) {
        latencies.push(time_run()?);
    }
    latencies.sort_unstable();

    // The median of a few profiled runs stands for them all.
    let profiles =
        (0..PROFILED_RUNS.min(latencies.len())).map(|_| profile::record(&mut runner, &inputs));
    let mut profiles = profiles.collect::<Result<Vec<_>>>()?;
    profiles.sort_by_cached_key(|steps| steps.iter().map(|step| step.duration).sum::<Duration>());
    let steps = &profiles[profiles.len() / 2];
    let mut operators = profile::totals(steps);
    operators.sort_by_key(|total| Reverse(total.duration));

    let report = Report {
        inputs: &inputs,
        first_run,
        latencies,
        operators,
    };
    if arguments.json {
        output::print_line(&output::ascii_json(&report.to_json(settings)))?;
    } else {
        report.print(settings)?;
    }
    match &arguments.profile {
        Some(path) => output::write_file(path, |file| {
            Ok(serde_json::to_writer(file, &profile::trace(steps))?)
        }),
        None => Ok(()),
    }
}
