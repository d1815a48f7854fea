//! Models on the Hugging Face Hub, with their external data.

use std::collections::BTreeSet;
use std::fs;

use anyhow::{Context, Result, bail};
use prost::Message;
use tenon::{Model, ModelOptions};

/// Loads OWNER/REPO/PATH, downloading it and its external data unless they are cached.
pub fn load(name: &str, options: &ModelOptions) -> Result<Model> {
    let [owner, repository, path] = name.splitn(3, '/').collect::<Vec<_>>()[..] else {
        bail!("hf:{name} names no file; expected hf:OWNER/REPO/PATH");
    };
    let fetch = |path: &str| tenon_hub::fetch(&format!("{owner}/{repository}"), path);
    let file = fetch(path)?;
    let failure = match options.load(&file) {
        Ok(model) => return Ok(model),
        Err(failure) => failure,
    };
    let mut locations = BTreeSet::new();
    if let Ok(ModelProto { graph: Some(graph) }) = ModelProto::decode(&*fs::read(&file)?) {
        graph.collect_locations(&mut locations);
    }
    if locations.is_empty() {
        return Err(failure.into());
    }
    let folder = &path[..path.rfind('/').map_or(0, |slash| slash + 1)];
    for location in &locations {
        let location = location.trim_start_matches("./");
        fetch(&format!("{folder}{location}")).context("the model's external data")?;
    }
    // Those downloads may have moved the cache on to a newer commit.
    Ok(options.load(fetch(path)?)?)
}

// The fields of onnx.proto that lead to the names of external data files.

#[derive(Message)]
struct ModelProto {
    #[prost(message, optional, tag = "7")]
    graph: Option<GraphProto>,
}

#[derive(Message)]
struct GraphProto {
    #[prost(message, repeated, tag = "1")]
    node: Vec<NodeProto>,
    #[prost(message, repeated, tag = "5")]
    initializer: Vec<TensorProto>,
}

#[derive(Message)]
struct NodeProto {
    #[prost(message, repeated, tag = "5")]
    attribute: Vec<AttributeProto>,
}

#[derive(Message)]
struct AttributeProto {
    #[prost(message, optional, tag = "5")]
    t: Option<TensorProto>,
    #[prost(message, optional, tag = "6")]
    g: Option<GraphProto>,
}

#[derive(Message)]
struct TensorProto {
    #[prost(message, repeated, tag = "13")]
    external_data: Vec<Entry>,
}

#[derive(Message)]
struct Entry {
    #[prost(string, tag = "1")]
    key: String,
    #[prost(string, tag = "2")]
    value: String,
}

impl GraphProto {
    fn collect_locations(self, locations: &mut BTreeSet<String>) {
        let mut tensors = self.initializer;
        for attribute in self.node.into_iter().flat_map(|node| node.attribute) {
            tensors.extend(attribute.t);
            if let Some(subgraph) = attribute.g {
                subgraph.collect_locations(locations);
            }
        }
        let entries = tensors.into_iter().flat_map(|tensor| tensor.external_data);
        locations.extend(
            entries
                .filter(|entry| entry.key == "location")
                .map(|entry| entry.value),
        );
    }
}
