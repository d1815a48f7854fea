//! Conditional execution: masks, and the four operators that make and join them.

use std::fmt;

use crate::error::fail;
use crate::{Attribute, Dim, Graph, NodeBuilder, Result, Value, sys};

/// An execution mask. While it is off, its nodes do no work and its values are absent. A node
/// inherits the deepest of its inputs' masks.
#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
#[non_exhaustive]
pub struct Mask {
    /// Unique in the graph.
    pub id: usize,
    /// The id of the mask that it is nested in, and is off whenever that is.
    pub parent: Option<usize>,
    /// 1 for a mask with no parent.
    pub depth: usize,
}

impl Mask {
    pub(crate) fn from_raw(raw: sys::tn_mask_info) -> Option<Self> {
        (raw.id != 0).then_some(Self {
            id: raw.id,
            parent: (raw.parent != 0).then_some(raw.parent),
            depth: raw.depth as usize,
        })
    }
}

/// As in `mask 3`.
impl fmt::Display for Mask {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("mask {}", self.id))
    }
}

/// A value that turns one mask on and off.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub struct Token(Value);

impl From<Token> for Value {
    fn from(token: Token) -> Self {
        token.0
    }
}

/// How [`Graph::predicate`] turns n keys into tokens. NaN matches no key and no interval.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum PredicateMode {
    /// One token per key. Every one that matches is on.
    Case,
    /// The same, and a last token that is on if no key matches.
    CaseFallback,
    /// The keys ascend, and n + 1 tokens stand for (-∞, k0), [k0, k1) and so on.
    Piecewise,
}

/// How [`Graph::logical`] combines tokens. `Xor` is on if an odd number of them is.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[allow(missing_docs)]
pub enum LogicalMode {
    Or,
    And,
    Xor,
    Nor,
    Nand,
    Xnor,
}

/// How [`Graph::merge`] makes one tensor of the branches that are live.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum MergeMode<'a> {
    /// The live one, whose shape may differ from the others'. None or several fail the run.
    ExactOne,
    /// The same, and all branches have one shape.
    ExactOneSameShape,
    /// Their sum. If there are none, the run fails.
    Sum,
    /// Their sum, or zeros of this shape if there are none.
    SumOrZeros(&'a [usize]),
    /// Their sum, which is absent if there are none.
    SumCondOut,
}

/// These add nodes of the domain `tenon`, which the graph needs among its opsets.
impl Graph {
    /// Compares a scalar with a vector of keys whose length is fixed, and gives one token per
    /// branch. In the case modes, floats match within 1e-4.
    ///
    /// ```
    /// use tenon::{DType, Graph, MergeMode, PredicateMode, TensorView, dims};
    ///
    /// let mut graph = Graph::options().opset("", 21).opset("tenon", 1).create()?;
    /// let x = graph.input("x", DType::F32, dims![])?;
    /// let zero = graph.constant(TensorView::new(&[1], &[0f32])?)?;
    /// let signs = graph.predicate(PredicateMode::Piecewise, x, zero)?;
    /// let [negative] = graph.mark(signs[0], [x])?;
    /// let [other] = graph.mark(signs[1], [x])?;
    /// let negated = graph.node("Neg", [negative]).add()?;
    /// let root = graph.node("Sqrt", [other]).add()?;
    /// let y = graph.merge(MergeMode::ExactOne, [negated, root])?;
    /// graph.output("y", y)?;
    ///
    /// let out = graph.compile()?.run([("x", TensorView::scalar(&9f32))])?;
    /// assert_eq!(out["y"].as_slice::<f32>()?, [3.0]);
    /// # Ok::<(), tenon::Error>(())
    /// ```
    pub fn predicate(
        &mut self,
        mode: PredicateMode,
        value: Value,
        keys: Value,
    ) -> Result<Vec<Token>> {
        self.add_predicate(mode, value, keys, None)
    }

    /// Like [`predicate`](Self::predicate), but floats match within `eps`.
    pub fn predicate_within(
        &mut self,
        mode: PredicateMode,
        value: Value,
        keys: Value,
        eps: f32,
    ) -> Result<Vec<Token>> {
        self.add_predicate(mode, value, keys, Some(eps))
    }

    fn add_predicate(
        &mut self,
        mode: PredicateMode,
        value: Value,
        keys: Value,
        eps: Option<f32>,
    ) -> Result<Vec<Token>> {
        let info = self.describe(keys)?;
        let Some(&[Dim::Fixed(key_count)]) = info.dims.as_deref() else {
            fail!(
                ShapeMismatch,
                "the keys are {info}; expected a vector of fixed length"
            );
        };
        let (mode, count) = match mode {
            PredicateMode::Case => ("case", key_count),
            PredicateMode::CaseFallback => ("case_fallback", key_count + 1),
            PredicateMode::Piecewise => ("piecewise", key_count + 1),
        };
        let mut node = self.cond_node("CondPredicate", mode, [value, keys]);
        if let Some(eps) = eps {
            node = node.attribute("eps", eps);
        }
        Ok(node.add_all(count)?.into_iter().map(Token).collect())
    }

    /// Combines tokens into one. It is nested in the deepest mask that all of theirs are nested
    /// in, so `Nor` of one token is its negation.
    pub fn logical(
        &mut self,
        mode: LogicalMode,
        tokens: impl IntoIterator<Item = Token>,
    ) -> Result<Token> {
        let mode = match mode {
            LogicalMode::Or => "or",
            LogicalMode::And => "and",
            LogicalMode::Xor => "xor",
            LogicalMode::Nor => "nor",
            LogicalMode::Nand => "nand",
            LogicalMode::Xnor => "xnor",
        };
        let tokens = tokens.into_iter().map(Value::from);
        self.cond_node("CondLogical", mode, tokens).add().map(Token)
    }

    /// Passes values on, with no copy, under the token's mask.
    pub fn mark<const N: usize>(&mut self, token: Token, values: [Value; N]) -> Result<[Value; N]> {
        let inputs = [token.0].into_iter().chain(values);
        self.node("CondMark", inputs).domain("tenon").add_many()
    }

    /// Joins one value from each branch, under the deepest mask that all of theirs are nested in.
    pub fn merge(
        &mut self,
        mode: MergeMode<'_>,
        branches: impl IntoIterator<Item = Value>,
    ) -> Result<Value> {
        let name = match mode {
            MergeMode::ExactOne => "exact_one",
            MergeMode::ExactOneSameShape => "exact_one_same_shape",
            MergeMode::Sum | MergeMode::SumOrZeros(_) => "sum",
            MergeMode::SumCondOut => "sum_cond_out",
        };
        let mut node = self.cond_node("CondMerge", name, branches);
        if let MergeMode::SumOrZeros(shape) = mode {
            node = node.attribute("shape", Attribute::sizes(shape.iter().copied()));
        }
        node.add()
    }

    fn cond_node<'a>(
        &'a mut self,
        op_type: &'a str,
        mode: &'a str,
        inputs: impl IntoIterator<Item = Value>,
    ) -> NodeBuilder<'a> {
        let node = self.node(op_type, inputs);
        node.domain("tenon").attribute("mode", mode)
    }
}
