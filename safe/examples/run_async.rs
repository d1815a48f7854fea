//! Serves several requests at once from one model. Any executor will do: this uses `pollster`.

use std::time::Duration;

use tenon::{Cancellation, DType, ErrorKind, Graph, Model, Result, RunOptions, Tensor, dims};

/// The length of a vector.
fn norm_model() -> Result<Model> {
    let mut graph = Graph::new(21)?;
    let x = graph.input("x", DType::F32, dims!["length"])?;
    let norm = graph.node("ReduceL2", [x]).add()?;
    graph.output("norm", norm)?;
    graph.compile()
}

async fn serve(model: Model) -> Result<()> {
    let shutdown = Cancellation::new()?;
    let start = |values: Vec<f32>| {
        // The tensor adopts the vector, and the run owns the tensor.
        let x = Tensor::from_vec(&[values.len()], values)?;
        let options = RunOptions::new()
            .cancellation(&shutdown)
            .timeout(Duration::from_secs(10));
        Ok(model.run_async_with([("x", x)], options))
    };

    // Runs begin at once, so these proceed together.
    let requests = [start(vec![3.0, 4.0])?, start(vec![1.0; 1_000_000])?];
    for request in requests {
        println!(
            "the norm is {}",
            request.await?["norm"].as_slice::<f32>()?[0]
        );
    }

    shutdown.cancel();
    match start(vec![1.0])?.await {
        Err(error) if error.kind() == ErrorKind::Cancelled => println!("after shutdown: {error}"),
        other => drop(other?),
    }
    Ok(())
}

fn main() -> Result<()> {
    pollster::block_on(serve(norm_model()?))
}
