use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output};

use tenon::{DType, Dim, Graph};

/// A temporary working directory for the command.
pub struct Folder(tempfile::TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    /// Writes a model of one node, whose inputs all have this type and shape.
    pub fn model(
        &self,
        path: &str,
        op_type: &str,
        inputs: &[&str],
        output: &str,
        (dtype, dims): (DType, &[Dim]),
    ) {
        let mut graph = Graph::new(21).unwrap();
        let inputs: Vec<_> = inputs
            .iter()
            .map(|name| graph.input(name, dtype, dims).unwrap())
            .collect();
        let result = graph.node(op_type, inputs).add().unwrap();
        graph.output(output, result).unwrap();
        self.write(path, graph.to_bytes().unwrap());
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_tenon"));
        command.args(arguments).current_dir(self.0.path());
        command
    }

    pub fn succeeds(&self, arguments: &[&str]) -> String {
        succeeded(self.command(arguments).output().unwrap())
    }

    pub fn fails(&self, arguments: &[&str], cause: &str) {
        failed(self.command(arguments).output().unwrap(), cause);
    }
}

/// Gives the standard output.
pub fn succeeded(output: Output) -> String {
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

pub fn failed(output: Output, cause: &str) {
    assert_eq!(output.status.code(), Some(1), "{output:?}");
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(text.contains(cause), "expected {cause:?} in {text}");
}

pub fn little_endian(values: &[f32]) -> Vec<u8> {
    values
        .iter()
        .flat_map(|value| value.to_le_bytes())
        .collect()
}

/// A protobuf field that holds bytes, text or a message.
pub fn field(tag: u32, contents: impl AsRef<[u8]>) -> Vec<u8> {
    let mut bytes = Vec::new();
    prost::encoding::bytes::encode(tag, &contents.as_ref().to_vec(), &mut bytes);
    bytes
}

/// A protobuf field that holds an integer.
pub fn number(tag: u32, value: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    prost::encoding::uint64::encode(tag, &value, &mut bytes);
    bytes
}

/// ONNX's TensorProto for a float32 vector.
pub fn tensor_proto(values: &[f32]) -> Vec<u8> {
    [
        number(1, values.len() as u64),
        number(2, 1),
        field(9, little_endian(values)),
    ]
    .concat()
}
