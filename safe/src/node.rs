use std::ptr;

use crate::error::fail;
use crate::ffi::{self, Strings};
use crate::{Attribute, Graph, Result, Value, sys};

/// A node that [`Graph::node`] started. Its errors are reported when it is added.
#[derive(Debug)]
#[must_use = "the node is not in the graph until it is added"]
pub struct NodeBuilder<'a> {
    graph: &'a mut Graph,
    op_type: &'a str,
    domain: &'a str,
    name: Option<&'a str>,
    inputs: Vec<Option<Value>>,
    attributes: Vec<(&'a str, Attribute<'a>)>,
    subgraphs: Vec<(&'a str, Result<Subgraph>)>,
}

#[derive(Debug)]
struct Subgraph {
    raw: *mut sys::tn_graph,
    /// A closure can swap the whole graph for another, which does not own `raw`.
    owner: u64,
}

impl<'a> NodeBuilder<'a> {
    pub(crate) fn new(graph: &'a mut Graph, op_type: &'a str, inputs: Vec<Option<Value>>) -> Self {
        Self {
            graph,
            op_type,
            domain: "",
            name: None,
            inputs,
            attributes: Vec::new(),
            subgraphs: Vec::new(),
        }
    }

    /// Takes the operator from a domain other than ONNX's own.
    pub fn domain(mut self, domain: &'a str) -> Self {
        self.domain = domain;
        self
    }

    /// Names the node, for errors and profiles.
    pub fn name(mut self, name: &'a str) -> Self {
        self.name = Some(name);
        self
    }

    /// Sets an attribute, as in `.attribute("pads", [1, 1, 1, 1])`.
    pub fn attribute(mut self, name: &'a str, value: impl Into<Attribute<'a>>) -> Self {
        self.attributes.push((name, value.into()));
        self
    }

    /// Sets an attribute that is a graph. What `build` adds goes to that subgraph, whose nodes may
    /// use the values of the graphs around it.
    pub fn subgraph(mut self, name: &'a str, build: impl FnOnce(&mut Graph) -> Result<()>) -> Self {
        let subgraph = self.build_subgraph(name, build);
        self.subgraphs.push((name, subgraph));
        self
    }

    fn build_subgraph(
        &mut self,
        name: &str,
        build: impl FnOnce(&mut Graph) -> Result<()>,
    ) -> Result<Subgraph> {
        let (name, owner) = (ffi::c_string(name)?, self.graph.id());
        // SAFETY: the parent is alive, and copies the name.
        let raw = ffi::create(|subgraph| unsafe {
            sys::tn_graph_create_subgraph(self.graph.scope(), name.as_ptr(), subgraph)
        })?;
        self.graph.open.push(raw);
        let built = build(self.graph);
        self.graph.open.pop();
        built.map(|()| Subgraph { raw, owner })
    }

    /// Checks the node as far as types and shapes are known, and adds it with one output.
    #[allow(clippy::should_implement_trait)]
    pub fn add(self) -> Result<Value> {
        self.add_many().map(|[value]| value)
    }

    /// Adds the node with several outputs: `let [values, indices] = node.add_many()?`.
    pub fn add_many<const N: usize>(self) -> Result<[Value; N]> {
        let values = self.add_all(N)?;
        Ok(std::array::from_fn(|index| values[index]))
    }

    /// Adds the node with `count` outputs.
    pub fn add_all(self, count: usize) -> Result<Vec<Value>> {
        Ok(self.finish(None, count)?.into_iter().flatten().collect())
    }

    /// Adds the node with outputs of these names. An empty name omits an optional output.
    pub fn add_named(self, names: &[&str]) -> Result<Vec<Option<Value>>> {
        self.finish(Some(names), names.len())
    }

    fn finish(self, names: Option<&[&str]>, output_count: usize) -> Result<Vec<Option<Value>>> {
        let graph = self.graph;
        let (mut strings, mut lists) = (Strings::default(), Vec::new());
        let mut attributes = Vec::new();
        for (name, attribute) in &self.attributes {
            attributes.push(attribute.to_raw(name, &mut strings, &mut lists)?);
        }
        for (name, subgraph) in self.subgraphs {
            let subgraph = subgraph?;
            if subgraph.owner != graph.id() {
                fail!(
                    InvalidArgument,
                    "subgraph {name:?} belongs to another graph"
                );
            }
            let mut raw = sys::tn_attribute::default();
            (raw.name, raw.type_) = (strings.add(name)?, sys::TN_ATTRIBUTE_GRAPH);
            raw.value.graph = subgraph.raw;
            attributes.push(raw);
        }
        let inputs = self.inputs.iter();
        let inputs =
            inputs.map(|input| input.map_or(Ok(ptr::null_mut()), |value| graph.unwrap(value)));
        let inputs = inputs.collect::<Result<Vec<_>>>()?;
        let output_names = names.into_iter().flatten().map(|name| strings.add(name));
        let output_names = output_names.collect::<Result<Vec<_>>>()?;

        let node = sys::tn_node_info {
            domain: strings.add(self.domain)?,
            op_type: strings.add(self.op_type)?,
            name: strings.add_optional(self.name)?,
            inputs: inputs.as_ptr(),
            input_count: inputs.len(),
            attributes: attributes.as_ptr(),
            attribute_count: attributes.len(),
            output_names: names.map_or(ptr::null(), |_| output_names.as_ptr()),
            output_count,
        };
        let mut outputs = vec![ptr::null_mut(); output_count];
        // SAFETY: the graph owns the inputs and subgraphs, all else that the node points to
        // outlives the call, and there is room for every output.
        ffi::check(unsafe { sys::tn_graph_add_node(graph.scope(), &node, outputs.as_mut_ptr()) })?;
        let wrap = |raw: *mut sys::tn_value| (!raw.is_null()).then(|| graph.wrap(raw));
        Ok(outputs.into_iter().map(wrap).collect())
    }
}
