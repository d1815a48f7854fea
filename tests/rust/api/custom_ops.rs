use std::ops::RangeInclusive;

use tenon::ErrorKind::{InvalidArgument, OperatorFailed, ReadOnly, TypeMismatch, Unsupported};
use tenon::{
    CallbackOnce, CustomOps, DType, Error, Graph, Model, Operands, Operator, OperatorNode, Output,
    Result, Tensor, TensorView, TensorViewMut, dims,
};

use crate::support::{Deletions, assert_fails, closure_model};

fn run(model: &Model, values: &[f32]) -> Result<Tensor> {
    let mut out = model.run([("x", TensorView::new(&[values.len()], values)?)])?;
    Ok(out.take("y").unwrap())
}

/// Gives `x * scale + offset`, and the number of elements as an `i64` scalar.
struct Affine {
    _deleter: CallbackOnce,
}

impl Operator for Affine {
    const DOMAIN: &str = "test";
    const NAME: &str = "Affine";
    const INPUTS: RangeInclusive<usize> = 1..=2;
    const OUTPUTS: usize = 2;

    fn infer_types(&self, node: &OperatorNode<'_>, inputs: &Operands<DType>) -> Result<Vec<DType>> {
        node.attribute::<f32>("scale")?;
        if inputs.iter().any(|&dtype| dtype != DType::F32) {
            return Err(Error::new(TypeMismatch, "only f32 will do"));
        }
        Ok(vec![DType::F32, DType::I64])
    }

    fn infer_shapes(
        &self,
        _: &OperatorNode<'_>,
        inputs: &Operands<&[usize]>,
    ) -> Result<Vec<Vec<usize>>> {
        Ok(vec![inputs[0].to_vec(), vec![]])
    }

    fn run(
        &self,
        node: &OperatorNode<'_>,
        inputs: &Operands<TensorView<'_>>,
        outputs: &mut [Output<'_>],
    ) -> Result<()> {
        let scale = node.attribute("scale")?.unwrap_or(1f32);
        let offset = inputs
            .get(1)
            .map_or(Ok(&[0f32][..]), TensorView::as_slice)?[0];
        for (y, x) in outputs[0]
            .as_mut_slice::<f32>()?
            .iter_mut()
            .zip(inputs[0].as_slice::<f32>()?)
        {
            *y = x * scale + offset;
        }
        outputs[1].as_mut_slice()?[0] = inputs[0].len() as i64;
        Ok(())
    }
}

fn affine(deletions: &Deletions) -> Result<(CustomOps, Graph)> {
    let operators = CustomOps::new()?;
    operators.add(Affine {
        _deleter: deletions.deleter(()),
    })?;
    let graph = Graph::options()
        .opset("", 21)
        .opset("test", 1)
        .custom_ops(&operators)
        .create()?;
    Ok((operators, graph))
}

#[test]
fn an_operator_works_in_graphs_and_files_and_is_dropped_with_its_last_user() -> Result<()> {
    let deletions = Deletions::default();
    let (operators, mut graph) = affine(&deletions)?;
    let x = graph.input("x", DType::F32, dims!["n"])?;
    let offset = graph.constant(TensorView::scalar(&0.5f32))?;
    let x = graph
        .node("Affine", [x])
        .domain("test")
        .attribute("scale", 3.0)
        .add()?;
    let [y, count] = graph
        .node("Affine", [x, offset])
        .domain("test")
        .add_many()?;
    graph.output("y", y)?;
    graph.output("count", count)?;

    let file = graph.to_bytes()?;
    assert_fails(Model::load_memory(&file), Unsupported, &["Affine"]);
    let models = [
        graph.compile()?,
        Model::options().custom_ops(&operators).load_memory(&file)?,
    ];
    assert_fails(
        operators.add(Affine {
            _deleter: deletions.deleter(()),
        }),
        InvalidArgument,
        &["Affine"],
    );
    drop((operators, graph));

    for model in models {
        assert_eq!(deletions.count(), 1);
        let out = model.run([("x", TensorView::new(&[2], &[1f32, -2.0])?)])?;
        assert_eq!(
            (out["y"].as_slice()?, out["count"].as_slice()?),
            (&[3.5f32, -5.5][..], &[2i64][..])
        );
    }
    assert_eq!(deletions.count(), 2);
    Ok(())
}

#[test]
fn inference_errors_surface_when_the_node_is_added() -> Result<()> {
    let (_, mut graph) = affine(&Deletions::default())?;
    let bytes = graph.input("bytes", DType::U8, dims![1])?;
    let floats = graph.input("floats", DType::F32, dims![1])?;
    assert_fails(
        graph.node("Affine", [bytes]).domain("test").add(),
        TypeMismatch,
        &["only f32"],
    );
    let node = graph
        .node("Affine", [floats])
        .domain("test")
        .attribute("scale", 2);
    assert_fails(node.add(), TypeMismatch, &["scale", "f32"]);
    Ok(())
}

#[test]
fn errors_and_panics_fail_the_run_and_the_model_stays_usable() -> Result<()> {
    let model = closure_model::<false>(|x, y| match x.len() {
        1 => Err(Error::new(InvalidArgument, "one\0 is too few")),
        2 => panic!("{} is worse", x.len()),
        3 => y.resize(&[7]),
        _ => y.as_mut_slice().map(|y| y.copy_from_slice(x)),
    })?;
    assert_fails(
        run(&model, &[0.0; 1]),
        OperatorFailed,
        &["mine", "is too few"],
    );
    assert_fails(
        run(&model, &[0.0; 2]),
        OperatorFailed,
        &["mine", "panicked: 2 is worse"],
    );
    assert_fails(run(&model, &[0.0; 3]), OperatorFailed, &["[7]", "[3]"]);
    assert_eq!(run(&model, &[5.0; 4])?.as_slice::<f32>()?, [5.0; 4]);
    Ok(())
}

#[test]
fn an_operator_gets_slices_whatever_the_callers_layouts() -> Result<()> {
    let model = closure_model::<false>(|x, y| y.as_mut_slice().map(|y| y.copy_from_slice(x)))?;
    let reversed = TensorView::strided(&[2], &[-1], 1, &[1f32, 2.0])?;
    let mut bytes = Box::new([0u8; 9]);
    let unaligned = TensorViewMut::from_bytes(DType::F32, &[2], &mut bytes[1..])?;
    model.run_into([("x", reversed)], [("y", unaligned)])?;
    let unaligned = TensorView::from_bytes(DType::F32, &[2], &bytes[1..])?;
    assert_eq!(
        model.run([("x", unaligned)])?["y"].as_slice::<f32>()?,
        [2.0, 1.0]
    );
    Ok(())
}

#[test]
fn what_an_operator_does_not_write_is_zero() -> Result<()> {
    let model = closure_model::<true>(|x, y| {
        y.resize(&[64])?;
        y.as_mut_slice()?.fill(1f32);
        if x.is_empty() {
            Ok(())
        } else {
            y.resize(&[64])
        }
    })?;
    assert_eq!(run(&model, &[])?.as_slice::<f32>()?, [1.0; 64]);
    assert_eq!(run(&model, &[0.0])?.as_slice::<f32>()?, [0.0; 64]);
    Ok(())
}

#[test]
fn an_adopted_output_is_freed_once_on_success_and_failure() -> Result<()> {
    let deletions = Deletions::default();
    let counter = deletions.clone();
    let model = closure_model::<true>(move |x, y| {
        let positive: Vec<f32> = x.iter().copied().filter(|&value| value > 0.0).collect();
        y.adopt(counter.tensor(&[positive.len()], positive)?)?;
        assert!(!y.is_empty(), "nothing is positive");
        Ok(())
    })?;
    assert_fails(
        run(&model, &[-1.0]),
        OperatorFailed,
        &["nothing is positive"],
    );
    assert_eq!(deletions.count(), 1);

    let y = run(&model, &[1.0, -2.0, 3.0])?;
    drop(model);
    assert_eq!(y.as_slice::<f32>()?, [1.0, 3.0]);
    drop(y);
    assert_eq!(deletions.count(), 2);
    Ok(())
}

#[test]
fn nobody_writes_a_tensor_that_the_operator_keeps() -> Result<()> {
    let kept = Tensor::from_vec(&[1], vec![1f32])?;
    let original = kept.clone();
    let model = closure_model::<true>(move |_, y| {
        y.adopt(kept.clone())?;
        assert_fails(y.as_mut_slice::<f32>(), ReadOnly, &[]);
        Ok(())
    })?;
    for _ in 0..2 {
        let mut y = run(&model, &[])?;
        assert_eq!(y.as_slice::<f32>()?, [1.0]);
        if let Ok(copy) = y.as_mut_slice::<f32>() {
            copy[0] = 2.0;
        }
    }
    assert_eq!(original.as_slice::<f32>()?, [1.0]);
    Ok(())
}
