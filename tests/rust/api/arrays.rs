use half::{bf16, f16};
use ndarray::{Array2, array, s};
use tenon::{DType, Graph, Result, Tensor, TensorView, dims};

use crate::support::adder;

#[test]
fn strided_arrays_go_in_and_out_of_a_run() -> Result<()> {
    let a = array![[1f32, 2.0, 3.0], [4.0, 5.0, 6.0], [7.0, 8.0, 9.0]];
    let (left, right) = (
        a.slice(s![..;-1, ..;2]),
        a.slice(s![..2, ..]).reversed_axes(),
    );
    let inputs = [("a", left.try_into()?), ("b", right.try_into()?)];
    let (model, expected) = (adder()?, &left + &right);
    assert_eq!(
        model.run(inputs)?["sum"].as_array::<f32>()?,
        expected.view().into_dyn()
    );

    let mut sum = Array2::<f32>::zeros((2, 3));
    model.run_into(
        inputs,
        [("sum", sum.view_mut().reversed_axes().try_into()?)],
    )?;
    assert_eq!(sum.t(), expected);
    Ok(())
}

#[test]
fn an_owned_array_is_adopted_with_its_strides() -> Result<()> {
    let array = array![[1i8, 2, 3], [4, 5, 6]].slice_move(s![..;-1, 1..]);
    let address = array.as_ptr();
    let tensor = Tensor::try_from(array)?;
    assert_eq!(tensor.to_vec::<i8>()?, [5, 6, 2, 3]);
    assert_eq!(tensor.as_array::<i8>()?, array![[5, 6], [2, 3]].into_dyn());
    assert_eq!(tensor.as_array::<i8>()?.as_ptr(), address);
    assert_eq!(
        Tensor::zeros(DType::I8, &[0, 3])?.as_array::<i8>()?.shape(),
        [0, 3]
    );
    Ok(())
}

#[test]
fn half_types_are_elements() -> Result<()> {
    let mut graph = Graph::new(21)?;
    let x = graph.input("x", DType::F16, dims![2])?;
    let y = graph.node("Cast", [x]).attribute("to", DType::BF16).add()?;
    graph.output("y", y)?;
    let values = [1.5, -256.0];
    let out = graph
        .compile()?
        .run([("x", TensorView::new(&[2], &values.map(f16::from_f32))?)])?;
    assert_eq!(out["y"].as_slice::<bf16>()?, values.map(bf16::from_f32));
    Ok(())
}
