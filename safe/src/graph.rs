use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::error::fail;
use crate::ffi::{self, Strings};
use crate::{
    CustomOps, DType, Dim, GraphRef, MAX_RANK, Model, NodeBuilder, Result, Tensor, TensorView,
    ValueInfo, panic, sys,
};

/// A graph that is being built. A call that fails leaves it as it was.
///
/// ```
/// use tenon::{DType, Graph, TensorView, dims};
///
/// let mut graph = Graph::new(21)?;
/// let x = graph.input("x", DType::F32, dims!["batch", 2])?;
/// let scale = graph.constant(TensorView::new(&[2], &[1.0f32, -4.0])?)?;
/// let scaled = graph.node("Mul", [x, scale]).add()?;
/// let y = graph.node("LeakyRelu", [scaled]).attribute("alpha", 0.5).add()?;
/// graph.output("y", y)?;
///
/// let out = graph.compile()?.run([("x", TensorView::new(&[1, 2], &[3.0f32, 3.0])?)])?;
/// assert_eq!(out["y"].as_slice::<f32>()?, [3.0, -6.0]);
/// # Ok::<(), tenon::Error>(())
/// ```
#[derive(Debug)]
pub struct Graph {
    pub(crate) root: *mut sys::tn_graph,
    /// The subgraphs that are being built, innermost last. The root owns them.
    pub(crate) open: Vec<*mut sys::tn_graph>,
    id: u64,
}

// SAFETY: a graph may be used by any one thread at a time.
unsafe impl Send for Graph {}

/// An input, a constant or a node's output. Using it in another graph is an error.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub struct Value {
    raw: *mut sys::tn_value,
    graph: u64,
}

// SAFETY: only the graph that owns the pointer follows it.
unsafe impl Send for Value {}
// SAFETY: as above.
unsafe impl Sync for Value {}

/// How to make a [`Graph`].
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct GraphOptions {
    name: Option<String>,
    opsets: Vec<(String, i64)>,
    custom_ops: Option<CustomOps>,
}

impl GraphOptions {
    /// Names the graph.
    pub fn name(mut self, name: &str) -> Self {
        self.name = Some(name.into());
        self
    }

    /// Sets the version of a domain that the nodes use. ONNX's own is `""`.
    pub fn opset(mut self, domain: &str, version: i64) -> Self {
        self.opsets.push((domain.into(), version));
        self
    }

    /// The custom operators that the nodes may use. Their domains need an opset too.
    pub fn custom_ops(mut self, operators: &CustomOps) -> Self {
        self.custom_ops = Some(operators.clone());
        self
    }

    /// Makes an empty graph.
    pub fn create(&self) -> Result<Graph> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);

        let mut strings = Strings::default();
        let opsets = self.opsets.iter().map(|&(ref domain, version)| {
            let domain = strings.add(domain)?;
            Ok(sys::tn_opset { domain, version })
        });
        let opsets = opsets.collect::<Result<Vec<_>>>()?;
        let options = sys::tn_graph_options {
            size: size_of::<sys::tn_graph_options>(),
            name: strings.add_optional(self.name.as_deref())?,
            opsets: opsets.as_ptr(),
            opset_count: opsets.len(),
            custom_ops: CustomOps::raw(self.custom_ops.as_ref()),
        };
        Ok(Graph {
            // SAFETY: all that the options point to outlives the call.
            root: ffi::create(|graph| unsafe { sys::tn_graph_create(&options, graph) })?,
            open: Vec::new(),
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
        })
    }
}

impl Graph {
    /// An empty graph for that version of ONNX's own operators.
    pub fn new(opset: i64) -> Result<Self> {
        Self::options().opset("", opset).create()
    }

    /// Starts a graph with a name, other domains or custom operators.
    pub fn options() -> GraphOptions {
        GraphOptions::default()
    }

    /// Adds an input. [`dims!`](crate::dims) writes its axes.
    pub fn input(&mut self, name: &str, dtype: DType, dims: &[Dim]) -> Result<Value> {
        if dims.len() > MAX_RANK {
            let rank = dims.len();
            fail!(
                LimitExceeded,
                "input {name:?} has rank {rank}, but the limit is {MAX_RANK}"
            );
        }
        let mut strings = Strings::default();
        let mut info = sys::tn_value_info {
            name: strings.add(name)?,
            dtype: dtype.raw(),
            rank: dims.len() as i32,
            dims: Default::default(),
        };
        for (raw, dim) in info.dims.iter_mut().zip(dims) {
            raw.size = sys::TN_UNKNOWN.into();
            match dim {
                Dim::Fixed(size) => match i64::try_from(*size) {
                    Ok(size) => raw.size = size,
                    Err(_) => fail!(LimitExceeded, "input {name:?} has an axis of size {size}"),
                },
                Dim::Named(name) => raw.name = strings.add(name)?,
                Dim::Unknown => {}
            }
        }
        // SAFETY: the graph is alive, and copies the names.
        let raw =
            ffi::create(|value| unsafe { sys::tn_graph_add_input(self.scope(), &info, value) })?;
        Ok(self.wrap(raw))
    }

    /// Adds a copy of `contents` as a constant.
    pub fn constant(&mut self, contents: TensorView<'_>) -> Result<Value> {
        self.add_constant(None, contents)
    }

    /// Like [`constant`](Self::constant), with a name.
    pub fn named_constant(&mut self, name: &str, contents: TensorView<'_>) -> Result<Value> {
        self.add_constant(Some(name), contents)
    }

    fn add_constant(&mut self, name: Option<&str>, contents: TensorView<'_>) -> Result<Value> {
        let mut strings = Strings::default();
        let name = strings.add_optional(name)?;
        // SAFETY: the graph is alive, and copies the name and the contents.
        let raw = ffi::create(|value| unsafe {
            sys::tn_graph_add_constant(self.scope(), name, contents.as_raw(), value)
        })?;
        Ok(self.wrap(raw))
    }

    /// Starts a node. The inputs are `Value`s, or `Option<Value>`s where `None` omits one.
    pub fn node<'a>(
        &'a mut self,
        op_type: &'a str,
        inputs: impl IntoIterator<Item: Into<Option<Value>>>,
    ) -> NodeBuilder<'a> {
        NodeBuilder::new(self, op_type, inputs.into_iter().map(Into::into).collect())
    }

    /// Makes `value` the next output.
    pub fn output(&mut self, name: &str, value: Value) -> Result<()> {
        let (name, value) = (ffi::c_string(name)?, self.unwrap(value)?);
        // SAFETY: the graph is alive and owns the value.
        ffi::check(unsafe { sys::tn_graph_add_output(self.scope(), name.as_ptr(), value) })
    }

    /// The name, type and shape of a value, as far as they are known.
    pub fn describe(&self, value: Value) -> Result<ValueInfo> {
        // SAFETY: the graph is alive and owns the value.
        Ok(unsafe { ValueInfo::of_value(self.unwrap(value)?) })
    }

    /// Checks the whole graph.
    pub fn verify(&self) -> Result<()> {
        // SAFETY: the graph is alive.
        ffi::check(unsafe { sys::tn_graph_verify(self.root) })
    }

    /// The graph's inputs, outputs and nodes.
    pub fn list(&self) -> GraphRef<'_> {
        // SAFETY: the borrow keeps the graph alive and unchanged.
        unsafe { GraphRef::from_raw(self.scope()) }
    }

    /// The graph as the bytes of an ONNX file.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        // SAFETY: the graph is alive.
        let bytes = ffi::create(|bytes| unsafe { sys::tn_graph_serialize(self.root, bytes) })?;
        Ok(Tensor(bytes).as_bytes()?.to_vec())
    }

    /// Writes the graph as an ONNX file, whole or not at all. If that would reach 2 GiB, the
    /// weights go into a new file beside it, such as `model.onnx.data`.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = ffi::c_path(path.as_ref())?;
        // SAFETY: the graph is alive, and the path is valid for the call.
        ffi::check(unsafe { sys::tn_graph_save(self.root, path.as_ptr()) })
    }

    /// Compiles with the default options. [`ModelOptions::compile`](crate::ModelOptions::compile)
    /// takes others.
    pub fn compile(&self) -> Result<Model> {
        Model::options().compile(self)
    }

    /// The graph or subgraph that additions go to.
    pub(crate) fn scope(&self) -> *mut sys::tn_graph {
        self.open.last().copied().unwrap_or(self.root)
    }

    pub(crate) fn id(&self) -> u64 {
        self.id
    }

    pub(crate) fn wrap(&self, raw: *mut sys::tn_value) -> Value {
        Value {
            raw,
            graph: self.id,
        }
    }

    /// Ids are never reused, so a value whose graph is gone fails here too.
    pub(crate) fn unwrap(&self, value: Value) -> Result<*mut sys::tn_value> {
        if value.graph != self.id {
            fail!(InvalidArgument, "the value belongs to another graph");
        }
        Ok(value.raw)
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        // SAFETY: this is the graph's only owner.
        unsafe { sys::tn_graph_release(self.root) };
        panic::resume();
    }
}
