//! The `tenon` command.

mod array;
mod bench;
mod demo;
mod dot;
mod hub;
mod inputs;
mod inspect;
mod numpy;
mod output;
mod profile;
mod run;
mod test;

use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};
use tenon::{Device, Model, ModelOptions, Precision};

/// Inspect, run, time and test ONNX models.
#[derive(Parser)]
#[command(name = "tenon", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    settings: Settings,
}

#[derive(Subcommand)]
enum Command {
    /// Classify handwritten digits with the embedded model
    Demo,
    /// List a model's inputs, outputs, operators, placement and memory
    Inspect(inspect::Arguments),
    /// Run a model on arrays from files
    Run(run::Arguments),
    /// Measure a model's latency and its time per operator
    Bench(bench::Arguments),
    /// Check ONNX test folders, each with model.onnx and test_data_set_N/
    Test(test::Arguments),
}

#[derive(clap::Args)]
#[command(next_help_heading = "Shared options")]
struct Settings {
    /// The most threads that take part in a run [default: one per usable core]
    #[arg(long, global = true, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// Where the model runs: cpu, cuda or cuda:N
    #[arg(long, global = true, default_value = "cpu")]
    device: Device,
    /// exact is float32 arithmetic; fast keeps each product as accurate as TF32
    #[arg(long, global = true, default_value = "exact")]
    precision: Precision,
    /// Run the nodes as they are written
    #[arg(long, global = true)]
    no_optimize: bool,
    /// Time the algorithms, and remember the fastest in this file
    #[arg(long, global = true, value_name = "FILE")]
    tuning_cache: Option<PathBuf>,
    /// Let -i replace this initializer, which the model also lists as an input
    #[arg(long, global = true, value_name = "NAME")]
    overridable: Vec<String>,
}

impl Settings {
    fn options(&self) -> ModelOptions {
        let options = Model::options()
            .threads(self.threads.map_or(0, NonZeroUsize::get))
            .device(self.device)
            .precision(self.precision)
            .overridable(&self.overridable)
            .optimize(!self.no_optimize);
        match &self.tuning_cache {
            Some(path) => options.tuning_cache(path),
            None => options,
        }
    }
}

#[derive(clap::Args)]
struct Source {
    /// An ONNX file, or hf:OWNER/REPO/PATH for one on the Hugging Face Hub
    model: PathBuf,
}

impl Source {
    fn load(&self, settings: &Settings) -> Result<Model> {
        match self
            .model
            .to_str()
            .and_then(|name| name.strip_prefix("hf:"))
        {
            Some(name) => hub::load(name, &settings.options()),
            None => Ok(settings.options().load(&self.model)?),
        }
    }
}

fn main() -> ExitCode {
    let Cli { command, settings } = Cli::parse();
    let result = match command {
        Command::Demo => demo::main(&settings),
        Command::Inspect(arguments) => inspect::main(&arguments, &settings),
        Command::Run(arguments) => run::main(&arguments, &settings),
        Command::Bench(arguments) => bench::main(&arguments, &settings),
        Command::Test(arguments) => test::main(&arguments, &settings),
    };
    let Err(error) = result else {
        return ExitCode::SUCCESS;
    };
    // There is nowhere left to report that this failed too.
    let _ = writeln!(
        io::stderr(),
        "error: {}",
        output::printable(&format!("{error:#}"))
    );
    ExitCode::FAILURE
}
