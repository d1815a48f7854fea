//! Classifies a JPEG or PNG file with ResNet-50 (timm/resnet50.a1_in1k). FOLDER holds the model and
//! the class names, and by default is where the export writes them.
//!
//! ```text
//! python bench/export.py resnet50
//! cargo run --release -p tenon-pretrained --bin classify -- IMAGE [FOLDER]
//! ```

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};
use image::imageops::FilterType;
use image::{DynamicImage, ImageDecoder, ImageReader};
use tenon::{Model, TensorView};

// The preprocessing that timm publishes with these weights.
const SIZE: u32 = 224;
const CROP_FRACTION: f32 = 0.95;
const MEAN: [f32; 3] = [0.485, 0.456, 0.406];
const DEVIATION: [f32; 3] = [0.229, 0.224, 0.225];

/// The centre of the image, as normalized rows of RGB pixels.
fn read_pixels(path: &Path) -> Result<Vec<f32>> {
    let mut decoder = ImageReader::open(path)?
        .with_guessed_format()?
        .into_decoder()?;
    let orientation = decoder.orientation()?;
    let mut image = DynamicImage::from_decoder(decoder)?;
    image.apply_orientation(orientation);

    let side = (SIZE as f32 / CROP_FRACTION) as u32;
    let margin = (side - SIZE).div_ceil(2);
    let image = image
        .resize_to_fill(side, side, FilterType::CatmullRom)
        .crop_imm(margin, margin, SIZE, SIZE);
    let mut pixels = image.into_rgb32f().into_raw();
    for (index, value) in pixels.iter_mut().enumerate() {
        *value = (*value - MEAN[index % 3]) / DEVIATION[index % 3];
    }
    Ok(pixels)
}

fn main() -> Result<()> {
    let mut arguments = env::args_os().skip(1).map(PathBuf::from);
    let image = arguments.next().context("usage: classify IMAGE [FOLDER]")?;
    let folder = arguments.next().unwrap_or_else(|| ".cache/models".into());

    let pixels = read_pixels(&image).with_context(|| format!("cannot read {}", image.display()))?;
    let advice = || {
        format!(
            "run `python bench/export.py resnet50 --folder {}`",
            folder.display()
        )
    };
    let model = Model::load(folder.join("resnet50.onnx")).with_context(advice)?;
    let names = fs::read_to_string(folder.join("imagenet_classes.txt")).with_context(advice)?;

    // The model wants channels first. Strides present the pixels that way with no copy.
    let size = SIZE as usize;
    let x = TensorView::strided(
        &[1, 3, size, size],
        &[0, 1, 3 * size as isize, 3],
        0,
        &pixels,
    )?;
    let out = model.run([("input", x)])?;
    let logits: &[f32] = out["logits"].as_slice()?;

    let mut ranking: Vec<_> = logits.iter().zip(names.lines()).collect();
    ranking.sort_by(|a, b| b.0.total_cmp(a.0));
    let odds = |logit: &f32| (logit - ranking[0].0).exp();
    let total: f32 = logits.iter().map(odds).sum();
    for (logit, name) in ranking.iter().take(5) {
        println!("{:5.1}%  {name}", 100.0 * odds(logit) / total);
    }
    Ok(())
}
