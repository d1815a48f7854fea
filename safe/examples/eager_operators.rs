//! Single operators with no graph: a convolution's algorithms, and gradient descent on its filter.

use tenon::eager::{Conv, ConvBackwardFilter};
use tenon::{DType, Handle, Result, Tensor};

const EDGE_FILTER: [f32; 9] = [1.0, 0.0, -1.0, 2.0, 0.0, -2.0, 1.0, 0.0, -1.0];

fn main() -> Result<()> {
    let handle = Handle::new()?;
    let pixels = (0..32 * 32).map(|index| ((index * index) as f32).sin());
    let x = Tensor::from_vec(&[1, 1, 32, 32], pixels.collect())?;
    let edges = Tensor::from_vec(&[1, 1, 3, 3], EDGE_FILTER.to_vec())?;

    let mut conv = Conv::new().pads([1; 4]).build(&handle)?;
    let mut call = conv.call(&x, &edges);
    println!(
        "On this {} CPU, Conv gives {} by:",
        handle.vendor(),
        call.deduce()?[0]
    );
    for algorithm in call.algorithms(&[])? {
        println!(
            "  {}, with {} bytes of workspace",
            algorithm.name, algorithm.workspace_bytes
        );
    }
    let target = call.run()?;

    // Recovers the filter from its input and its output.
    let mut subtract = handle.operator("Sub").build()?;
    let mut gradient = ConvBackwardFilter::new().pads([1; 4]).build(&handle)?;
    let mut w = Tensor::zeros(DType::F32, edges.shape())?;
    let mut y = Tensor::zeros(DType::F32, target.shape())?;
    for _ in 0..100 {
        conv.call(&x, &w).run_into([y.view_mut()?])?;
        let error = subtract.run([&y, &target])?;
        let dw = gradient.run(&x, &error, w.shape())?;
        for (w, dw) in w
            .as_mut_slice::<f32>()?
            .iter_mut()
            .zip(dw.as_slice::<f32>()?)
        {
            *w -= dw / x.len() as f32;
        }
    }
    println!("The filter was  {EDGE_FILTER:.2?}");
    println!("Descent gives   {:.2?}", w.as_slice::<f32>()?);
    Ok(())
}
