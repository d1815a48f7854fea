//! Greedy decoding, for the examples that write text.

use std::io::{self, Write};
use std::ops::Range;

use anyhow::{Context, Error, Result};
use tenon::Tensor;
use tokenizers::{DecodeOptions, Tokenizer};

/// The tokenizer of a repository on the Hugging Face Hub.
pub fn tokenizer(repository: &str) -> Result<Tokenizer> {
    let path = tenon_hub::fetch(repository, "tokenizer.json")?;
    tokenizers::from_file(path).map_err(Error::from_boxed)
}

pub fn token(tokenizer: &Tokenizer, text: &str) -> Result<u32> {
    let id = tokenizer.token_to_id(text);
    id.with_context(|| format!("the tokenizer has no {text}"))
}

/// The likeliest of `candidates` to follow, from logits of shape [1, tokens, vocabulary].
pub fn best(logits: &Tensor, candidates: Range<u32>) -> Result<u32> {
    let mut rows = logits.as_slice::<f32>()?.chunks(logits.shape()[2]);
    let scored = (0..).zip(rows.next_back().context("there are no logits")?);
    let best = scored
        .filter(|(id, _)| candidates.contains(id))
        .max_by(|a, b| a.1.total_cmp(b.1));
    Ok(best.context("no token is a candidate")?.0)
}

/// Prints the text after a prompt as it comes, until the token `end` or `limit` tokens in all.
/// `step` appends tokens to the model's cache, and gives their logits.
pub fn stream_text(
    tokenizer: &Tokenizer,
    prompt: &[u32],
    end: u32,
    limit: usize,
    mut step: impl FnMut(&[i64]) -> Result<Tensor>,
) -> Result<()> {
    let mut stream = tokenizer.decode_stream(Vec::new(), DecodeOptions::default());
    let mut out = io::stdout();
    let mut logits = step(&prompt.iter().map(|&id| id.into()).collect::<Vec<_>>())?;
    for _ in prompt.len()..limit {
        let next = best(&logits, 0..u32::MAX)?;
        if next == end {
            break;
        }
        if let Some(text) = stream.step(&[next]).map_err(Error::from_boxed)? {
            // A model's text must not steer the terminal.
            let text = text.replace(|c: char| c.is_control() && !"\n\t".contains(c), "\u{FFFD}");
            write!(out, "{text}")?;
            out.flush()?;
        }
        logits = step(&[next.into()])?;
    }
    Ok(writeln!(out)?)
}
