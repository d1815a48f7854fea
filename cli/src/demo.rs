//! `tenon demo`. demo/train.py makes the model and sets aside the digits.

use std::io::Cursor;
use std::time::Instant;

use anyhow::{Result, bail};

use crate::output::say;
use crate::{Settings, numpy};

const MODEL: &[u8] = include_bytes!("../demo/digits.onnx");
const HELD_OUT: &[u8] = include_bytes!("../demo/held_out.npz");

const SIDE: usize = 8;
const CLASSES: usize = 10;
const SHOWN: usize = 8;
const PER_ROW: usize = 4;

struct Sample<'a> {
    /// Ink from 0 to 16.
    pixels: &'a [u8],
    label: usize,
    prediction: usize,
    probability: f32,
}

impl<'a> Sample<'a> {
    fn new(pixels: &'a [u8], label: u8, probabilities: &[f32]) -> Self {
        let best = (0..CLASSES).max_by(|&a, &b| probabilities[a].total_cmp(&probabilities[b]));
        let prediction = best.expect("there are classes");
        Self {
            pixels,
            label: label.into(),
            prediction,
            probability: probabilities[prediction],
        }
    }

    fn is_right(&self) -> bool {
        self.prediction == self.label
    }

    fn line(&self, row: usize) -> String {
        const SHADES: [&str; 5] = ["  ", "░░", "▒▒", "▓▓", "██"];
        let pixels = &self.pixels[row * SIDE..][..SIDE];
        pixels
            .iter()
            .map(|&ink| SHADES[(usize::from(ink) + 1) / 4])
            .collect()
    }

    fn caption(&self) -> String {
        let verdict = if self.is_right() {
            String::new()
        } else {
            format!(", not {}", self.label)
        };
        format!(
            "{} ({:.0}%){verdict}",
            self.prediction,
            100.0 * self.probability
        )
    }
}

fn print_across(samples: &[Sample<'_>], cell: impl Fn(&Sample<'_>) -> String) -> Result<()> {
    let cells: String = samples
        .iter()
        .map(|sample| format!("  {:^1$}", cell(sample), 2 * SIDE))
        .collect();
    say!("{}", cells.trim_end())
}

pub fn main(settings: &Settings) -> Result<()> {
    let model = settings.options().load_memory(MODEL)?;
    let [(_, images), (_, labels)] = &numpy::read_archive(Cursor::new(HELD_OUT))?[..] else {
        bail!("expected images and labels in the embedded archive");
    };
    let start = Instant::now();
    let outputs = model.run([("images", images.view()?)])?;
    let elapsed = start.elapsed();
    let probabilities = outputs["probabilities"].as_slice::<f32>()?.chunks(CLASSES);
    let samples: Vec<_> = (images
        .bytes
        .chunks(SIDE * SIDE)
        .zip(&labels.bytes)
        .zip(probabilities))
    .map(|((pixels, &label), probabilities)| Sample::new(pixels, label, probabilities))
    .collect();

    say!(
        "A {} KB convolutional network reads digits that it was not trained on.",
        MODEL.len().div_ceil(1000)
    )?;
    for group in samples[..SHOWN].chunks(PER_ROW) {
        say!("")?;
        for row in 0..SIDE {
            print_across(group, |sample| sample.line(row))?;
        }
        print_across(group, |sample| sample.caption())?;
    }
    let (right, count) = (
        samples.iter().filter(|sample| sample.is_right()).count(),
        samples.len(),
    );
    say!("")?;
    say!(
        "{right} of {count} right ({:.1}%), in {elapsed:.1?} on {}.",
        100.0 * right as f64 / count as f64,
        settings.device
    )?;
    say!("The digits are E. Alpaydin and C. Kaynak's, from the UCI Machine Learning Repository.")
}
