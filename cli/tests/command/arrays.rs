//! `tenon run`, and the files that it reads and writes.

use std::fs;
use std::io::{Cursor, Write};

use tenon::{DType, dims};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use crate::support::{Folder, little_endian, tensor_proto};

const VALUES: [f32; 6] = [1.0, 2.0, 3.0, 4.0, 5.0, 6.5];
const NEGATED: &str = "y: f32[2, 3]\n  [-1.0, -2.0, -3.0, -4.0, -5.0, -6.5]\n";

/// An .npy file, as the documentation of `numpy.lib.format` lays it out.
fn npy(version: u8, descr: &str, fortran_order: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let length_bytes = if version == 1 { 2 } else { 4 };
    let header =
        format!("{{'descr': '{descr}', 'fortran_order': {fortran_order}, 'shape': {shape}, }}");
    let header = format!("{header:0$}\n", 128 - 9 - length_bytes);
    let length = &header.len().to_le_bytes()[..length_bytes];
    [
        b"\x93NUMPY",
        &[version, 0][..],
        length,
        header.as_bytes(),
        data,
    ]
    .concat()
}

fn matrix() -> Vec<u8> {
    npy(1, "<f4", "False", "(2, 3)", &little_endian(&VALUES))
}

fn npz(method: CompressionMethod, entries: &[(&str, Vec<u8>)]) -> Vec<u8> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, contents) in entries {
        archive
            .start_file(
                *name,
                SimpleFileOptions::default().compression_method(method),
            )
            .unwrap();
        archive.write_all(contents).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

fn with_negation(input: &str, output: &str) -> Folder {
    let folder = Folder::new();
    folder.model(
        "neg.onnx",
        "Neg",
        &[input],
        output,
        (DType::F32, dims!["rows", "columns"]),
    );
    folder.write("x.npy", matrix());
    folder
}

#[test]
fn every_form_of_an_array_gives_the_same() {
    let folder = with_negation("x", "y");
    let columns = [0, 3, 1, 4, 2, 5].map(|index| VALUES[index]);
    let big_endian: Vec<_> = columns
        .iter()
        .flat_map(|value| value.to_be_bytes())
        .collect();
    for (name, contents) in [
        ("v1.npy", matrix()),
        (
            "v2.npy",
            npy(2, "<f4", "False", "(2, 3)", &little_endian(&VALUES)),
        ),
        (
            "v3.npy",
            npy(3, "<f4", "True", "(2, 3)", &little_endian(&columns)),
        ),
        (
            "big=endian.npy",
            npy(1, ">f4", "True", "(2, 3)", &big_endian),
        ),
        (
            "stored.npz",
            npz(CompressionMethod::Stored, &[("x.npy", matrix())]),
        ),
        (
            "compressed.npz",
            npz(CompressionMethod::Deflated, &[("x.npy", matrix())]),
        ),
    ] {
        folder.write(name, contents);
        assert_eq!(
            folder.succeeds(&["run", "neg.onnx", "-i", name]),
            NEGATED,
            "{name}"
        );
    }
}

#[test]
fn inputs_go_by_name() {
    let folder = Folder::new();
    folder.model(
        "sub.onnx",
        "Sub",
        &["a", "a=b"],
        "y",
        (DType::F32, dims![2]),
    );
    folder.write("first.pb", tensor_proto(&[5.0, 7.0]));
    folder.write(
        "second.npy",
        npy(1, "<f4", "False", "(2,)", &little_endian(&[1.0, 2.0])),
    );
    let text = folder.succeeds(&[
        "run",
        "sub.onnx",
        "-i",
        "a=b=second.npy",
        "-i",
        "a=first.pb",
    ]);
    assert!(text.contains("[4.0, 5.0]"), "{text}");
    folder.fails(&["run", "sub.onnx", "-i", "a=first.pb"], "a=b");
    folder.fails(&["run", "sub.onnx", "-i", "typo=first.pb"], "typo");
    folder.fails(
        &["run", "sub.onnx", "-i", "first.pb"],
        "expected NAME=first.pb",
    );
}

#[test]
fn outputs_keep_their_type_and_shape() {
    let folder = Folder::new();
    let large = (1i64 << 53) + 1;
    folder.model("scalar.onnx", "Neg", &["x"], "y", (DType::I64, &[]));
    folder.write("x.npy", npy(1, ">i8", "False", "()", &large.to_be_bytes()));
    folder.succeeds(&["run", "scalar.onnx", "-i", "x.npy", "-o", "out.npz"]);
    let mut archive = ZipArchive::new(Cursor::new(folder.read("out.npz"))).unwrap();
    let y = npyz::NpyFile::new(archive.by_name("y.npy").unwrap()).unwrap();
    assert!(y.shape().is_empty());
    assert_eq!(y.into_vec::<i64>().unwrap(), [-large]);
}

#[test]
fn the_summary_counts_nans_apart() {
    let folder = with_negation("x", "y");
    let values = [f32::NAN, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0];
    folder.write(
        "x.npy",
        npy(1, "<f4", "False", "(3, 3)", &little_endian(&values)),
    );
    let text = folder.succeeds(&["run", "neg.onnx", "-i", "x.npy"]);
    assert!(
        text.ends_with("min -8.0, max -1.0, mean -4.5\n  NaN in 1 of 9 elements\n"),
        "{text}"
    );
    folder.write("x.npy", npy(1, "<f4", "True", "(0, 3)", &[]));
    assert_eq!(
        folder.succeeds(&["run", "neg.onnx", "-i", "x.npy"]),
        "y: f32[0, 3]\n  []\n"
    );
}

#[test]
fn names_cannot_lead_out_of_an_archive() {
    for (name, entry) in [
        ("dense/Softmax:0", "dense/Softmax:0.npy"),
        ("../up", "..%2Fup.npy"),
        ("/root", "%2Froot.npy"),
        ("a\\b\n%", "a%5Cb%0A%25.npy"),
    ] {
        let first = with_negation("x", name);
        first.succeeds(&["run", "neg.onnx", "-i", "x.npy", "-o", "out.npz"]);
        let archive = ZipArchive::new(Cursor::new(first.read("out.npz"))).unwrap();
        let names: Vec<_> = archive.file_names().map(Result::unwrap).collect();
        assert_eq!(names, [entry]);

        let second = with_negation(name, "y");
        second.write("in.npz", first.read("out.npz"));
        assert_eq!(
            second.succeeds(&["run", "neg.onnx", "-i", "in.npz"]),
            NEGATED.replace('-', "")
        );
    }
}

#[test]
fn bad_arrays_are_refused_and_the_old_output_stays() {
    let folder = with_negation("x", "y");
    folder.write("out.npz", "precious");
    let mut flipped = npz(CompressionMethod::Stored, &[("x.npy", matrix())]);
    let position = flipped
        .windows(4)
        .position(|bytes| bytes == 6.5f32.to_le_bytes());
    flipped[position.unwrap()] ^= 1;
    for (name, contents, cause) in [
        (
            "text.npy",
            b"1, 2, 3, 4, 5, 6".to_vec(),
            "expected a NumPy array",
        ),
        (
            "text.npz",
            b"1, 2, 3, 4, 5, 6".to_vec(),
            "expected a NumPy archive",
        ),
        ("flipped.npz", flipped, "checksum"),
        (
            "short.npy",
            npy(1, "<f4", "False", "(1000000, 1000000)", &[0; 8]),
            "shorter",
        ),
        (
            "long.npy",
            npy(1, "<f4", "False", "(1, 1)", &[0; 8]),
            "longer",
        ),
        (
            "huge.npy",
            npy(1, "<f4", "False", "(4294967296, 4294967296)", &[]),
            "too large",
        ),
        (
            "complex.npy",
            npy(1, "<c8", "False", "(1, 1)", &[0; 8]),
            "<c8",
        ),
        ("pickle.npy", npy(1, "|O", "False", "(1, 1)", &[0; 8]), "|O"),
        (
            "double.npy",
            npy(1, "<f8", "False", "(1, 1)", &[0; 8]),
            "f64",
        ),
    ] {
        folder.write(name, contents);
        folder.fails(&["run", "neg.onnx", "-i", name, "-o", "out.npz"], cause);
    }
    assert_eq!(folder.read("out.npz"), b"precious");
}

#[test]
fn a_write_that_fails_leaves_nothing() {
    let folder = with_negation("x", &"y".repeat(70_000));
    folder.write("out/old.npz", "precious");
    folder.fails(
        &["run", "neg.onnx", "-i", "x.npy", "-o", "out/old.npz"],
        "too long",
    );
    folder.fails(
        &["run", "neg.onnx", "-i", "x.npy", "-o", "out/new.npz"],
        "too long",
    );
    folder.fails(
        &["run", "neg.onnx", "-i", "x.npy", "-o", "absent/new.npz"],
        "cannot write absent",
    );
    assert_eq!(folder.read("out/old.npz"), b"precious");
    assert_eq!(fs::read_dir(folder.path("out")).unwrap().count(), 1);
}

#[cfg(unix)]
#[test]
fn replacing_a_file_keeps_its_links_and_permissions() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let folder = with_negation("x", "y");
    folder.write("real.npz", "old");
    fs::set_permissions(folder.path("real.npz"), fs::Permissions::from_mode(0o600)).unwrap();
    symlink("real.npz", folder.path("link.npz")).unwrap();
    folder.succeeds(&["run", "neg.onnx", "-i", "x.npy", "-o", "link.npz"]);
    assert!(folder.read("real.npz").starts_with(b"PK"));
    assert_eq!(
        fs::metadata(folder.path("real.npz"))
            .unwrap()
            .permissions()
            .mode()
            & 0o777,
        0o600
    );
}

#[test]
fn an_initializer_is_overridden_only_if_it_is_named() {
    use crate::support::{field, number, tensor_proto};

    let vector = field(2, field(1, number(1, 1)));
    let port = |tag, name| field(tag, [field(1, name), vector.clone()].concat());
    let graph = [
        field(1, [field(1, "w"), field(2, "y"), field(4, "Neg")].concat()),
        field(5, [tensor_proto(&[1.0]), field(8, "w")].concat()),
        port(11, "w"),
        port(12, "y"),
    ];
    let folder = Folder::new();
    let model = [field(7, graph.concat()), field(8, number(2, 17))];
    folder.write("m.onnx", model.concat());
    folder.write("w.pb", tensor_proto(&[5.0]));

    folder.fails(&["run", "m.onnx", "-i", "w=w.pb"], "name it as overridable");
    let named = ["run", "m.onnx", "--overridable", "w", "-i", "w=w.pb"];
    assert!(folder.succeeds(&named).contains("[-5"));
    assert!(folder.succeeds(&named[..4]).contains("[-1"));
    folder.succeeds(&["inspect", "m.onnx", "--overridable", "w"]);
}
