use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::fmt::Debug;
use std::panic::{AssertUnwindSafe, catch_unwind};

use tenon::{DType, ErrorKind, Graph, Model, Result, dims};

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
