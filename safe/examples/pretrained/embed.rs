//! Ranks sentences by how near they are in meaning to the first, with all-MiniLM-L6-v2. The model
//! (90 MB) is downloaded from the Hugging Face Hub on first use.
//!
//! ```text
//! cargo run --release -p tenon-pretrained --bin embed -- [QUERY SENTENCE...]
//! ```

use anyhow::{Error, Result, ensure};
use tenon::{Model, TensorView};
use tokenizers::{EncodeOptions, PaddingParams, Tokenizer};

const SAMPLE: [&str; 5] = [
    "How do I keep bread from going stale?",
    "The train to the coast leaves at noon.",
    "Wrap the loaf in cloth and store it somewhere cool.",
    "Rust checks lifetimes at compile time.",
    "Sourdough needs a long, slow rise.",
];

/// One vector of unit length per sentence: the mean of its tokens' states.
fn embed(model: &Model, tokenizer: &Tokenizer, sentences: &[&str]) -> Result<Vec<Vec<f32>>> {
    let padding = PaddingParams::default();
    let pad = i64::from(padding.pad_id);
    let encodings = tokenizer.encode(sentences, &EncodeOptions::default().with_padding(padding));
    let encodings = encodings.wait().map_err(Error::from_boxed)?;

    let shape = [encodings.len(), encodings[0].len()];
    let ids = encodings.iter().flat_map(|encoding| encoding.ids());
    let ids: Vec<i64> = ids.map(|&id| id.into()).collect();
    let mask: Vec<i64> = ids.iter().map(|&id| (id != pad).into()).collect();
    let out = model.run([
        ("input_ids", TensorView::new(&shape, &ids)?),
        ("attention_mask", TensorView::new(&shape, &mask)?),
        (
            "token_type_ids",
            TensorView::new(&shape, &vec![0i64; ids.len()])?,
        ),
    ])?;

    let states = &out["last_hidden_state"];
    let (length, width) = (states.shape()[1], states.shape()[2]);
    let mut vectors = vec![vec![0.0; width]; sentences.len()];
    for (token, state) in states.as_slice::<f32>()?.chunks(width).enumerate() {
        for (sum, value) in vectors[token / length].iter_mut().zip(state) {
            *sum += value * mask[token] as f32;
        }
    }
    for vector in &mut vectors {
        let norm = dot(vector, vector).sqrt();
        vector.iter_mut().for_each(|value| *value /= norm);
    }
    Ok(vectors)
}

fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let mut sentences: Vec<&str> = arguments.iter().map(String::as_str).collect();
    if sentences.is_empty() {
        sentences.extend(SAMPLE);
    }
    ensure!(sentences.len() > 1, "usage: embed [QUERY SENTENCE...]");

    let fetch = |path| tenon_hub::fetch("Xenova/all-MiniLM-L6-v2", path);
    let tokenizer = tokenizers::from_file(fetch("tokenizer.json")?);
    let tokenizer = tokenizer.map_err(Error::from_boxed)?;
    let model = Model::load(fetch("onnx/model.onnx")?)?;

    let vectors = embed(&model, &tokenizer, &sentences)?;
    let similarities = vectors.iter().map(|vector| dot(vector, &vectors[0]));
    let mut ranking: Vec<_> = similarities.zip(&sentences).skip(1).collect();
    ranking.sort_by(|a, b| b.0.total_cmp(&a.0));
    println!("{}", sentences[0]);
    for (similarity, sentence) in ranking {
        println!("{similarity:7.3}  {sentence}");
    }
    Ok(())
}
