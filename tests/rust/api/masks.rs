//! Conditional execution. The expected values come from the same logic in plain Rust.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use tenon::{
    CustomOps, DType, ErrorKind, Graph, LogicalMode, MergeMode, Model, Operands, Operator,
    OperatorNode, Output, Outputs, PredicateMode, Result, RunOptions, Tensor, TensorView,
    TensorViewMut, Token, Value, dims,
};

use crate::support::assert_fails;

const X: [f32; 2] = [1.0, -2.0];

fn new_graph(operators: &CustomOps) -> Result<(Graph, Value)> {
    let options = Graph::options().opset("", 21).opset("tenon", 1);
    let mut graph = options.opset("test", 1).custom_ops(operators).create()?;
    let x = graph.input("x", DType::F32, dims![2])?;
    Ok((graph, x))
}

/// Adds a bool input, and gives the tokens for true and for false.
fn switch(graph: &mut Graph, name: &str, under: Option<Token>) -> Result<[Token; 2]> {
    let mut flag = graph.input(name, DType::Bool, dims![])?;
    if let Some(token) = under {
        [flag] = graph.mark(token, [flag])?;
    }
    let keys = graph.constant(TensorView::new(&[1], &[true])?)?;
    let tokens = graph.predicate(PredicateMode::CaseFallback, flag, keys)?;
    Ok([tokens[0], tokens[1]])
}

fn branch(graph: &mut Graph, token: Token, op_type: &str, x: Value) -> Result<Value> {
    let [marked] = graph.mark(token, [x])?;
    graph.node(op_type, [marked]).add()
}

/// `x`, and the switches `a` to `d`.
fn inputs(flags: &[bool]) -> Vec<(&'static str, TensorView<'_>)> {
    let flags = flags.iter().map(TensorView::scalar);
    let x = ("x", TensorView::new(&[2], &X).unwrap());
    let switches = ["a", "b", "c", "d"].into_iter().zip(flags);
    switches.chain([x]).collect()
}

fn values(outputs: &Outputs, name: &str) -> Result<Option<Vec<f32>>> {
    outputs.try_get(name)?.map(Tensor::to_vec).transpose()
}

/// `negated` if `a` is true, `positive` if it is false, and `always`.
fn either() -> Result<Graph> {
    let (mut graph, x) = new_graph(&CustomOps::new()?)?;
    let [on, off] = switch(&mut graph, "a", None)?;
    let negated = branch(&mut graph, on, "Neg", x)?;
    let positive = branch(&mut graph, off, "Relu", x)?;
    let always = graph.node("Abs", [x]).add()?;
    graph.output("negated", negated)?;
    graph.output("positive", positive)?;
    graph.output("always", always)?;
    Ok(graph)
}

#[test]
fn every_kind_of_run_reports_absent_outputs() -> Result<()> {
    let model = either()?.compile()?;
    let mut runner = model.runner()?;
    for flag in [true, false, true] {
        let flags = [flag];
        let owned = inputs(&flags).into_iter();
        let owned = owned.map(|(name, view)| (name, view.to_tensor(view.device()).unwrap()));
        for outputs in [
            model.run(inputs(&flags))?,
            runner.run(inputs(&flags))?,
            pollster::block_on(model.run_async(owned))?,
        ] {
            assert_eq!(values(&outputs, "negated")?, flag.then(|| vec![-1.0, 2.0]));
            assert_eq!(
                values(&outputs, "positive")?,
                (!flag).then(|| vec![1.0, 0.0])
            );
            assert_eq!(outputs[2].as_slice::<f32>()?, [1.0, 2.0]);
            assert_eq!((outputs.len(), outputs.iter().count()), (3, 2));
        }
    }
    Ok(())
}

#[test]
fn an_absent_output_is_not_a_wrong_name() -> Result<()> {
    let mut outputs = either()?.compile()?.run(inputs(&[false]))?;
    assert_fails(
        outputs.try_get("typo"),
        ErrorKind::InvalidArgument,
        &["typo", "negated"],
    );
    let by_name = catch_unwind(AssertUnwindSafe(|| outputs["negated"].len()));
    let by_position = catch_unwind(AssertUnwindSafe(|| outputs[0].len()));
    for result in [by_name, by_position] {
        let message = result.unwrap_err().downcast::<String>().unwrap();
        assert!(message.contains("\"negated\" is absent"), "{message}");
    }
    assert!(outputs.get("negated").is_none() && outputs.take("negated").is_none());
    assert_eq!(outputs.into_tensors().count(), 2);
    Ok(())
}

#[test]
fn a_run_into_buffers_says_which_it_wrote() -> Result<()> {
    let model = either()?.compile()?;
    let run = |flag, options| -> Result<_> {
        let (mut positive, mut negated) = ([7f32; 2], [7f32; 2]);
        let buffers = [
            ("positive", TensorViewMut::new(&[2], &mut positive)?),
            ("negated", TensorViewMut::new(&[2], &mut negated)?),
        ];
        model.run_into_with(inputs(&[flag]), buffers, options)?;
        Ok([positive, negated])
    };
    let (mut first, mut second, mut short) = ([true, false], [false, true], [false]);
    let buffers = run(true, RunOptions::new().written(&mut first))?;
    assert_eq!(buffers, [[7.0, 7.0], [-1.0, 2.0]]);
    let buffers = run(false, RunOptions::new().written(&mut second))?;
    assert_eq!(buffers, [[1.0, 0.0], [7.0, 7.0]]);
    let kind = ErrorKind::InvalidArgument;
    assert_fails(
        run(true, RunOptions::new()),
        kind,
        &["'positive' is absent"],
    );
    assert_fails(
        run(true, RunOptions::new().written(&mut short)),
        kind,
        &["1 flags", "2"],
    );
    assert_eq!((first, second), ([false, true], [true, false]));
    Ok(())
}

#[test]
fn listings_show_masks() -> Result<()> {
    let (mut graph, x) = new_graph(&CustomOps::new()?)?;
    let [outer, _] = switch(&mut graph, "a", None)?;
    let [inner, _] = switch(&mut graph, "b", Some(outer))?;
    let y = branch(&mut graph, inner, "Neg", x)?;
    graph.output("y", y)?;
    let outer = graph.describe(outer.into())?.mask.unwrap();
    let inner = graph.describe(y)?.mask.unwrap();
    assert_eq!((outer.parent, outer.depth), (None, 1));
    assert_eq!((inner.parent, inner.depth), (Some(outer.id), 2));
    assert_eq!(graph.describe(x)?.mask, None);

    let model = graph.compile()?;
    for listing in [graph.list(), model.graph()] {
        let negation = listing.nodes().find(|node| node.op_type == "Neg").unwrap();
        assert_eq!(negation.mask.map(|mask| mask.depth), Some(2));
        assert_eq!(listing.outputs()[0].1.mask, negation.mask);
        assert_eq!(listing.nodes().next().unwrap().mask, None);
    }
    Ok(())
}

#[test]
fn predicates_turn_on_the_branches_that_match() -> Result<()> {
    use PredicateMode::{Case, CaseFallback, Piecewise};
    for (mode, eps, value, expected) in [
        (Case, None, 1.00005, &[true, false][..]),
        (Case, None, 1.5, &[false, false]),
        (Case, Some(0.5), 1.5, &[true, true]),
        (CaseFallback, None, 2.0, &[false, true, false]),
        (CaseFallback, None, f32::NAN, &[false, false, true]),
        (Piecewise, None, 0.0, &[true, false, false]),
        (Piecewise, None, 1.0, &[false, true, false]),
        (Piecewise, None, 2.0, &[false, false, true]),
        (Piecewise, None, f32::NAN, &[false, false, false]),
    ] {
        let mut graph = Graph::options().opset("tenon", 1).create()?;
        let x = graph.input("x", DType::F32, dims![])?;
        let keys = graph.constant(TensorView::new(&[2], &[1f32, 2.0])?)?;
        let tokens = match eps {
            Some(eps) => graph.predicate_within(mode, x, keys, eps)?,
            None => graph.predicate(mode, x, keys)?,
        };
        for (index, token) in tokens.into_iter().enumerate() {
            let [marked] = graph.mark(token, [x])?;
            graph.output(&format!("y{index}"), marked)?;
        }
        let outputs = graph.compile()?.run([("x", TensorView::scalar(&value))])?;
        let present: Vec<_> = outputs.entries().map(|(_, y)| y.is_some()).collect();
        assert_eq!(present, expected, "{mode:?} of {value}");
    }
    Ok(())
}

/// Compiles `y = join(x, the true tokens of a and b)`.
fn joined(join: impl FnOnce(&mut Graph, Value, [Token; 2]) -> Result<Value>) -> Result<Model> {
    let (mut graph, x) = new_graph(&CustomOps::new()?)?;
    let tokens = [
        switch(&mut graph, "a", None)?[0],
        switch(&mut graph, "b", None)?[0],
    ];
    let y = join(&mut graph, x, tokens)?;
    graph.output("y", y)?;
    graph.compile()
}

#[test]
fn logical_modes_follow_their_truth_tables() -> Result<()> {
    for (mode, by_count) in [
        (LogicalMode::Or, [false, true, true]),
        (LogicalMode::And, [false, false, true]),
        (LogicalMode::Xor, [false, true, false]),
        (LogicalMode::Nor, [true, false, false]),
        (LogicalMode::Nand, [true, true, false]),
        (LogicalMode::Xnor, [true, false, true]),
    ] {
        let model = joined(|graph, x, tokens| {
            let token = graph.logical(mode, tokens)?;
            branch(graph, token, "Neg", x)
        })?;
        for (a, b) in [(false, false), (true, false), (false, true), (true, true)] {
            let on = model.run(inputs(&[a, b]))?.try_get("y")?.is_some();
            assert_eq!(
                on,
                by_count[usize::from(a) + usize::from(b)],
                "{mode:?} of {a}, {b}"
            );
        }
    }
    Ok(())
}

#[test]
fn merges_take_the_live_branches() -> Result<()> {
    let merged = |mode, flags: [bool; 2]| {
        let model = joined(|graph, x, [a, b]| {
            let branches = [branch(graph, a, "Neg", x)?, branch(graph, b, "Abs", x)?];
            graph.merge(mode, branches)
        })?;
        values(&model.run(inputs(&flags))?, "y")
    };
    let kind = ErrorKind::InvalidArgument;
    for mode in [MergeMode::ExactOne, MergeMode::ExactOneSameShape] {
        assert_eq!(merged(mode, [true, false])?, Some(vec![-1.0, 2.0]));
        assert_fails(
            merged(mode, [true; 2]),
            kind,
            &["2 of the 2 branches are live"],
        );
        assert_fails(
            merged(mode, [false; 2]),
            kind,
            &["0 of the 2 branches are live"],
        );
    }
    for mode in [
        MergeMode::Sum,
        MergeMode::SumOrZeros(&[3]),
        MergeMode::SumCondOut,
    ] {
        assert_eq!(merged(mode, [true; 2])?, Some(vec![0.0, 4.0]));
        assert_eq!(merged(mode, [false, true])?, Some(vec![1.0, 2.0]));
    }
    assert_fails(
        merged(MergeMode::Sum, [false; 2]),
        kind,
        &["no branch is live"],
    );
    assert_eq!(
        merged(MergeMode::SumOrZeros(&[3]), [false; 2])?,
        Some(vec![0.0; 3])
    );
    assert_eq!(merged(MergeMode::SumCondOut, [false; 2])?, None);
    Ok(())
}

#[test]
fn wrong_nodes_are_refused_when_they_are_added() -> Result<()> {
    let (mut graph, x) = new_graph(&CustomOps::new()?)?;
    let [on, off] = switch(&mut graph, "a", None)?;
    let branches = [graph.mark(on, [x])?[0], graph.mark(off, [x])?[0]];
    let sum = graph.node("Add", branches).add();
    assert_fails(sum, ErrorKind::InvalidModel, &["Add", "unrelated masks"]);
    let keys = graph.input("keys", DType::F32, dims!["n"])?;
    let tokens = graph.predicate(PredicateMode::Case, x, keys);
    assert_fails(
        tokens,
        ErrorKind::ShapeMismatch,
        &["f32[n]", "fixed length"],
    );
    Ok(())
}

const DEPTH: usize = 4;

/// Adds 10 to the power of its attribute `level`, and counts its runs at each level.
struct Count(Arc<[AtomicUsize; DEPTH]>);

impl Operator for Count {
    const DOMAIN: &str = "test";
    const NAME: &str = "Count";

    fn run(
        &self,
        node: &OperatorNode<'_>,
        x: &Operands<TensorView<'_>>,
        y: &mut [Output<'_>],
    ) -> Result<()> {
        let level: i64 = node.attribute("level")?.unwrap();
        self.0[level as usize].fetch_add(1, Ordering::Relaxed);
        let x = x[0].as_slice::<f32>()?;
        for (y, x) in y[0].as_mut_slice::<f32>()?.iter_mut().zip(x) {
            *y = x + 10f32.powi(level as i32);
        }
        Ok(())
    }
}

/// `if switch { nest(count(x)) } else { x }`, with each count as an output too.
fn nest(graph: &mut Graph, x: Value, level: usize, under: Option<Token>) -> Result<Value> {
    let Some(name) = ["a", "b", "c", "d"].get(level) else {
        return Ok(x);
    };
    let [on, off] = switch(graph, name, under)?;
    let ([taken], [skipped]) = (graph.mark(on, [x])?, graph.mark(off, [x])?);
    let node = graph.node(Count::NAME, [taken]).domain(Count::DOMAIN);
    let counted = node.attribute("level", level as i64).add()?;
    graph.output(&format!("level{level}"), counted)?;
    let inner = nest(graph, counted, level + 1, Some(on))?;
    graph.merge(MergeMode::ExactOne, [inner, skipped])
}

#[test]
fn threads_flip_masks_nested_four_deep() -> Result<()> {
    const THREADS: usize = 4;
    const ROUNDS: usize = 8;
    let counts = Arc::<[AtomicUsize; DEPTH]>::default();
    let operators = CustomOps::new()?;
    operators.add(Count(counts.clone()))?;
    let (mut graph, x) = new_graph(&operators)?;
    let y = nest(&mut graph, x, 0, None)?;
    graph.output("y", y)?;
    let model = graph.compile()?;

    let check = |setting: usize| -> Result<()> {
        let flags: [bool; DEPTH] = std::array::from_fn(|level| setting >> level & 1 == 1);
        let reached = flags.iter().take_while(|&&flag| flag).count();
        let after = |levels: usize| {
            X.map(|x| x + [0.0, 1.0, 11.0, 111.0, 1111.0][levels])
                .to_vec()
        };
        let outputs = model.run(inputs(&flags))?;
        assert_eq!(values(&outputs, "y")?, Some(after(reached)));
        for level in 0..DEPTH {
            let expected = (level < reached).then(|| after(level + 1));
            assert_eq!(values(&outputs, &format!("level{level}"))?, expected);
        }
        Ok(())
    };
    std::thread::scope(|scope| {
        // Each odd step visits all settings, in an order of its own.
        for step in (1..2 * THREADS).step_by(2) {
            scope.spawn(move || (0..ROUNDS << DEPTH).for_each(|run| check(run * step).unwrap()));
        }
    });
    let counts = counts.each_ref().map(|count| count.load(Ordering::Relaxed));
    assert_eq!(
        counts,
        [8, 4, 2, 1].map(|settings| settings * ROUNDS * THREADS)
    );
    Ok(())
}
