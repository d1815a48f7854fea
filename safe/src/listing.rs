use std::borrow::Cow;
use std::marker::PhantomData;
use std::ptr;

use crate::{Attribute, Mask, ValueInfo, ffi, sys};

/// A graph to list: one being built, a subgraph, or a model's after rewriting.
///
/// ```compile_fail,E0505
/// # fn list(model: tenon::Model) {
/// let graph = model.graph();
/// drop(model);
/// graph.nodes();
/// # }
/// ```
#[derive(Clone, Copy, Debug)]
pub struct GraphRef<'a>(*const sys::tn_graph, PhantomData<&'a sys::tn_graph>);

/// One node of a listed graph.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Node<'a> {
    /// Its name, which may be empty.
    pub name: Cow<'a, str>,
    /// The operator's domain. ONNX's own is empty.
    pub domain: Cow<'a, str>,
    /// The operator.
    pub op_type: Cow<'a, str>,
    /// An omitted input is `None`.
    pub inputs: Vec<Option<ValueInfo>>,
    /// An omitted output is `None`.
    pub outputs: Vec<Option<ValueInfo>>,
    /// Each attribute's name and value.
    pub attributes: Vec<(Cow<'a, str>, Attribute<'a>)>,
    /// While this is off, the node does no work.
    pub mask: Option<Mask>,
}

impl<'a> GraphRef<'a> {
    /// # Safety
    /// `raw` is a graph that lives unchanged for `'a`.
    pub(crate) unsafe fn from_raw(raw: *const sys::tn_graph) -> Self {
        Self(raw, PhantomData)
    }

    /// The graph's inputs, in order.
    pub fn inputs(self) -> Vec<ValueInfo> {
        // SAFETY: the graph is alive, and each index is in range.
        unsafe {
            let describe = |index| {
                let mut info = sys::tn_value_info::default();
                expect_listed(sys::tn_graph_input(self.0, index, &mut info));
                ValueInfo::from_raw(&info)
            };
            (0..sys::tn_graph_input_count(self.0))
                .map(describe)
                .collect()
        }
    }

    /// The graph's outputs in order, each with the value that it gives, whose name may differ.
    pub fn outputs(self) -> Vec<(ValueInfo, ValueInfo)> {
        // SAFETY: the graph is alive, and each index is in range.
        unsafe {
            let describe = |index| {
                let (mut info, mut value) = (sys::tn_value_info::default(), ptr::null_mut());
                expect_listed(sys::tn_graph_output(self.0, index, &mut info, &mut value));
                (ValueInfo::from_raw(&info), ValueInfo::of_value(value))
            };
            (0..sys::tn_graph_output_count(self.0))
                .map(describe)
                .collect()
        }
    }

    /// The nodes, in an order in which they can run.
    pub fn nodes(self) -> impl ExactSizeIterator<Item = Node<'a>> {
        // SAFETY: the graph is alive.
        let count = unsafe { sys::tn_graph_node_count(self.0) };
        (0..count).map(move |index| self.node(index))
    }

    fn node(self, index: usize) -> Node<'a> {
        let (mut info, mut outputs) = (sys::tn_node_info::default(), ptr::null());
        let mut mask = sys::tn_mask_info::default();
        // SAFETY: the graph owns all that the listing points to, and lives unchanged for 'a.
        unsafe {
            expect_listed(sys::tn_graph_node(self.0, index, &mut info, &mut outputs));
            expect_listed(sys::tn_graph_node_mask(self.0, index, &mut mask));
            let values = |values: *const *mut sys::tn_value, count| {
                let values = ffi::list(values, count).iter();
                values
                    .map(|&value| (!value.is_null()).then(|| ValueInfo::of_value(value)))
                    .collect()
            };
            let attributes = ffi::list(info.attributes, info.attribute_count).iter();
            Node {
                name: ffi::text(info.name),
                domain: ffi::text(info.domain),
                op_type: ffi::text(info.op_type),
                inputs: values(info.inputs, info.input_count),
                outputs: values(outputs, info.output_count),
                attributes: attributes.map(|raw| Attribute::from_raw(raw)).collect(),
                mask: Mask::from_raw(mask),
            }
        }
    }
}

fn expect_listed(status: sys::tn_status) {
    ffi::check(status).expect("listing fails only past the end");
}
