//! Streams SmolLM2-135M-Instruct's answer to a question. `docs/decoding.md` says how to make the
//! model's file; its tokenizer is downloaded from the Hugging Face Hub on first use.
//!
//! ```text
//! cargo run --release -p tenon-pretrained --bin generate -- MODEL.onnx [QUESTION]
//! ```

mod decoding;

use anyhow::{Context, Error, Result};
use tenon::{Model, TensorView};
use tokenizers::EncodeOptions;

const SAMPLE: &str = "What is a mortise and tenon joint?";
const MOST_TOKENS: usize = 1024;

fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1);
    let path = arguments
        .next()
        .context("usage: generate MODEL.onnx [QUESTION]")?;
    let question = arguments.next().unwrap_or_else(|| SAMPLE.into());

    let tokenizer = decoding::tokenizer("HuggingFaceTB/SmolLM2-135M-Instruct")?;
    let chat = format!("<|im_start|>user\n{question}<|im_end|>\n<|im_start|>assistant\n");
    let prompt = tokenizer.encode(chat.as_str(), &EncodeOptions::default());
    let prompt = prompt.wait().map_err(Error::from_boxed)?;
    let end = decoding::token(&tokenizer, "<|im_end|>")?;

    let model = Model::load(path)?;
    let takes_positions = model.inputs().iter().any(|x| x.name == "position_ids");
    let mut runner = model.runner()?;
    runner.carry_key_values(MOST_TOKENS)?;

    decoding::stream_text(&tokenizer, prompt[0].ids(), end, MOST_TOKENS, |tokens| {
        let (past, total) = (runner.length(), runner.length() + tokens.len());
        let mask = vec![1i64; total];
        let positions: Vec<i64> = (past as i64..total as i64).collect();
        let mut inputs = vec![
            ("input_ids", TensorView::new(&[1, tokens.len()], tokens)?),
            ("attention_mask", TensorView::new(&[1, total], &mask)?),
        ];
        if takes_positions {
            inputs.push((
                "position_ids",
                TensorView::new(&[1, tokens.len()], &positions)?,
            ));
        }
        runner
            .run(inputs)?
            .take("logits")
            .context("the model has no output 'logits'")
    })
}
