use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::fmt::Debug;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use tenon::{
    CallbackOnce, CustomOps, DType, ErrorKind, Graph, Model, Operands, Operator, OperatorNode,
    Output, Result, Tensor, TensorView, TensorViewMut, dims,
};

/// `sum = a + b` and `positive = max(sum, 0)`, over rows of two floats.
pub fn adder_graph() -> Result<Graph> {
    let mut graph = Graph::new(21)?;
    let a = graph.input("a", DType::F32, dims!["rows", 2])?;
    let b = graph.input("b", DType::F32, dims!["rows", 2])?;
    let sum = graph.node("Add", [a, b]).name("adder").add()?;
    let positive = graph.node("Relu", [sum]).add()?;
    graph.output("sum", sum)?;
    graph.output("positive", positive)?;
    Ok(graph)
}

pub fn adder() -> Result<Model> {
    adder_graph()?.compile()
}

/// Floats between -1 and 1 that follow no pattern.
pub fn sample(shape: &[usize]) -> Tensor {
    let count: usize = shape.iter().product();
    let values = (1..=count).map(|index| ((index * index + count) as f32).sin());
    Tensor::from_vec(shape, values.collect()).unwrap()
}

/// The result is an error of that kind, whose message has each of `words`.
#[track_caller]
pub fn assert_fails<T: Debug>(result: Result<T>, kind: ErrorKind, words: &[&str]) {
    let error = result.unwrap_err();
    assert_eq!(error.kind(), kind, "{error}");
    for word in words {
        assert!(error.message().contains(word), "no {word:?} in: {error}");
    }
}

/// The call panics with that literal.
#[track_caller]
pub fn assert_panics<T: Debug>(call: impl FnOnce() -> T, message: &str) {
    let payload = catch_unwind(AssertUnwindSafe(call)).unwrap_err();
    assert_eq!(payload.downcast_ref::<&str>(), Some(&message));
}

thread_local! {
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
}

/// How many times Rust code on this thread has allocated.
pub fn allocations() -> usize {
    ALLOCATIONS.get()
}

struct CountingAllocator;

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

// SAFETY: it passes every call on to the system's allocator.
unsafe impl GlobalAlloc for CountingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, data: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(data, layout) }
    }
}

/// Counts the calls of deleters.
#[derive(Clone, Default)]
pub struct Deletions(Arc<AtomicUsize>);

impl Deletions {
    pub fn count(&self) -> usize {
        self.0.load(Ordering::SeqCst)
    }

    /// Drops `value`, and counts that.
    pub fn deleter(&self, value: impl Send + 'static) -> CallbackOnce {
        let count = self.0.clone();
        CallbackOnce::new(move || {
            drop(value);
            count.fetch_add(1, Ordering::SeqCst);
        })
    }

    /// A writable tensor whose deleter is counted.
    pub fn tensor(&self, shape: &[usize], mut values: Vec<f32>) -> Result<Tensor> {
        let memory = *TensorViewMut::new(shape, &mut values)?.as_raw();
        // SAFETY: the deleter owns the vector, whose elements stay in place.
        unsafe { Tensor::adopt(&memory, false, self.deleter(values)) }
    }
}

/// A chain of nodes from `x` to `y`, all with one custom operator.
pub fn custom_graph<O: Operator>(operator: O, nodes: usize) -> Result<Graph> {
    let operators = CustomOps::new()?;
    operators.add(operator)?;
    let mut graph = Graph::options()
        .opset("", 21)
        .opset(O::DOMAIN, 1)
        .custom_ops(&operators)
        .create()?;
    let mut value = graph.input("x", DType::F32, dims!["n"])?;
    for _ in 0..nodes {
        value = graph
            .node(O::NAME, [value])
            .domain(O::DOMAIN)
            .name("mine")
            .add()?;
    }
    graph.output("y", value)?;
    Ok(graph)
}

/// An operator whose `run` is a closure. `DYNAMIC` says whether that sets the output's shape.
pub struct Closure<F, const DYNAMIC: bool>(pub F);

impl<F, const DYNAMIC: bool> Operator for Closure<F, DYNAMIC>
where
    F: Fn(&[f32], &mut Output<'_>) -> Result<()> + Send + Sync + 'static,
{
    const DOMAIN: &str = "test";
    const NAME: &str = "Closure";
    const SHAPES_AT_RUN_TIME: bool = DYNAMIC;

    fn run(
        &self,
        _: &OperatorNode<'_>,
        x: &Operands<TensorView<'_>>,
        y: &mut [Output<'_>],
    ) -> Result<()> {
        self.0(x[0].as_slice()?, &mut y[0])
    }
}

pub fn closure_model<const DYNAMIC: bool>(
    run: impl Fn(&[f32], &mut Output<'_>) -> Result<()> + Send + Sync + 'static,
) -> Result<Model> {
    custom_graph(Closure::<_, DYNAMIC>(run), 1)?.compile()
}
