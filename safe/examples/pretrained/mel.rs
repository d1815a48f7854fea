//! Whisper's input, a log-mel spectrogram, as a graph.

use std::f32::consts::{LOG10_E, TAU};

use anyhow::Result;
use tenon::{DType, Graph, Model, TensorView, Value, dims};

pub const RATE: usize = 16_000;
/// The samples that Whisper hears at a time.
pub const CHUNK: usize = 30 * RATE;
const WINDOW: usize = 400;
const HOP: usize = 160;
const BINS: usize = WINDOW / 2 + 1;
const MELS: usize = 80;

/// Slaney's scale is linear up to 1 kHz, which is 15 mels, and logarithmic above.
fn hertz(mel: f32) -> f32 {
    if mel < 15.0 {
        mel * 1000.0 / 15.0
    } else {
        1000.0 * 6.4f32.powf((mel - 15.0) / 27.0)
    }
}

/// A triangle of unit area for each band, as a matrix of shape [MELS, BINS].
fn filters() -> Vec<f32> {
    let highest = 15.0 + 27.0 * (RATE as f32 / 2000.0).log(6.4);
    let edge = |index: usize| hertz(highest * index as f32 / (MELS + 1) as f32);
    let weight = |index: usize| {
        let [low, peak, high] = [0, 1, 2].map(|step| edge(index / BINS + step));
        let frequency = (index % BINS * RATE / WINDOW) as f32;
        let height = ((frequency - low) / (peak - low)).min((high - frequency) / (high - peak));
        height.max(0.0) * 2.0 / (high - low)
    };
    (0..MELS * BINS).map(weight).collect()
}

fn with_number(graph: &mut Graph, op_type: &str, x: Value, number: f32) -> Result<Value> {
    let number = graph.constant(TensorView::new(&[], &[number])?)?;
    Ok(graph.node(op_type, [x, number]).add()?)
}

/// From `samples`, of shape [1, CHUNK, 1], to `features`, of shape [1, MELS, CHUNK / HOP].
pub fn spectrogram() -> Result<Model> {
    let mut graph = Graph::new(17)?;
    let samples = graph.input("samples", DType::F32, dims![1, CHUNK, 1])?;

    // A frame is centred on each hop, but for the one at the very end.
    let pads = [0, WINDOW / 2, 0, 0, WINDOW / 2 - HOP, 0].map(|pad| pad as i64);
    let pads = graph.constant(TensorView::new(&[6], &pads)?)?;
    let padded = graph
        .node("Pad", [samples, pads])
        .attribute("mode", "reflect")
        .add()?;
    let hann: [f32; WINDOW] =
        std::array::from_fn(|i| 0.5 - 0.5 * (TAU * i as f32 / WINDOW as f32).cos());
    let hann = graph.constant(TensorView::new(&[WINDOW], &hann)?)?;
    let hop = graph.constant(TensorView::new(&[], &[HOP as i64])?)?;
    let spectrum = graph.node("STFT", [padded, hop, hann]).add()?;
    let power = graph
        .node("ReduceSumSquare", [spectrum])
        .attribute("axes", &[3i64][..])
        .attribute("keepdims", false)
        .add()?;

    let filters = graph.constant(TensorView::new(&[MELS, BINS], &filters())?)?;
    let power = graph
        .node("Transpose", [power])
        .attribute("perm", &[0i64, 2, 1][..])
        .add()?;
    let bands = graph.node("MatMul", [filters, power]).add()?;
    let bands = with_number(&mut graph, "Max", bands, 1e-10)?;
    let levels = graph.node("Log", [bands]).add()?;
    let levels = with_number(&mut graph, "Mul", levels, LOG10_E / 4.0)?;

    // Nothing is more than 80 dB, which is now 2, below the loudest.
    let loudest = graph.node("ReduceMax", [levels]).add()?;
    let floor = with_number(&mut graph, "Sub", loudest, 2.0)?;
    let levels = graph.node("Max", [levels, floor]).add()?;
    let features = with_number(&mut graph, "Add", levels, 1.0)?;
    graph.output("features", features)?;
    Ok(graph.compile()?)
}
