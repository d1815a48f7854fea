//! Writes down the speech in a 16 kHz WAV file with Whisper-tiny, a line for each 30 seconds. The
//! model (150 MB) is downloaded from the Hugging Face Hub on first use.
//!
//! ```text
//! cargo run --release -p tenon-pretrained --bin transcribe -- SPEECH.wav
//! ```

mod decoding;
mod mel;

use anyhow::{Context, Result, ensure};
use hound::{SampleFormat, WavReader};
use tenon::{Model, RunOptions, Runner, Tensor, TensorView};
use tokenizers::Tokenizer;

const WHISPER: &str = "Xenova/whisper-tiny";
const MOST_TOKENS: usize = 448;

/// The mean of the channels, between -1 and 1.
fn read_wav(path: &str) -> Result<Vec<f32>> {
    let mut reader = WavReader::open(path)?;
    let spec = reader.spec();
    ensure!(
        spec.sample_rate as usize == mel::RATE,
        "it has {} samples a second; expected {}",
        spec.sample_rate,
        mel::RATE
    );
    let unit = 0.5f32.powi(i32::from(spec.bits_per_sample) - 1);
    let samples: hound::Result<Vec<f32>> = match spec.sample_format {
        SampleFormat::Float => reader.samples().collect(),
        SampleFormat::Int => reader
            .samples::<i32>()
            .map(|x| Ok(x? as f32 * unit))
            .collect(),
    };
    let mean = |frame: &[f32]| frame.iter().sum::<f32>() / frame.len() as f32;
    Ok(samples?.chunks(spec.channels.into()).map(mean).collect())
}

/// The first step after a reset also fills the cache with the keys and values of what was heard.
fn step(decoder: &mut Runner, heard: &Tensor, tokens: &[i64]) -> Result<Tensor> {
    let has_past = [decoder.length() > 0];
    let inputs = [
        ("input_ids", TensorView::new(&[1, tokens.len()], tokens)?),
        ("encoder_hidden_states", heard.view()),
        ("use_cache_branch", TensorView::new(&[1], &has_past)?),
    ];
    let mut out = decoder.run_with(inputs, RunOptions::new().outputs(&["logits"]))?;
    out.take("logits")
        .context("the decoder has no output 'logits'")
}

fn write_down(decoder: &mut Runner, tokenizer: &Tokenizer, heard: &Tensor) -> Result<()> {
    let token = |name| decoding::token(tokenizer, &format!("<|{name}|>"));
    let start = token("startoftranscript")?;

    decoder.reset();
    let languages = start + 1..token("translate")?;
    let language = decoding::best(&step(decoder, heard, &[start.into()])?, languages)?;

    // With a past, this export takes only one token at a time.
    decoder.reset();
    let prompt = [
        start,
        language,
        token("transcribe")?,
        token("notimestamps")?,
    ];
    let end = token("endoftext")?;
    decoding::stream_text(tokenizer, &prompt, end, MOST_TOKENS, |tokens| {
        step(decoder, heard, tokens)
    })
}

fn main() -> Result<()> {
    let path = std::env::args()
        .nth(1)
        .context("usage: transcribe SPEECH.wav")?;
    let samples = read_wav(&path).with_context(|| format!("cannot read {path:?}"))?;

    let tokenizer = decoding::tokenizer(WHISPER)?;
    let spectrogram = mel::spectrogram()?;
    let encoder = Model::load(tenon_hub::fetch(WHISPER, "onnx/encoder_model.onnx")?)?;
    let decoder = Model::load(tenon_hub::fetch(WHISPER, "onnx/decoder_model_merged.onnx")?)?;
    let mut decoder = decoder.runner()?;
    decoder.carry_key_values(MOST_TOKENS)?;

    for chunk in samples.chunks(mel::CHUNK) {
        let mut chunk = chunk.to_vec();
        chunk.resize(mel::CHUNK, 0.0);
        let features =
            spectrogram.run([("samples", TensorView::new(&[1, mel::CHUNK, 1], &chunk)?)])?;
        let heard = encoder.run([("input_features", features[0].view())])?;
        write_down(&mut decoder, &tokenizer, &heard[0])?;
    }
    Ok(())
}
