//! hf: models, from a stand-in for the Hub that each test serves on the loopback interface.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Output;
use std::sync::mpsc::{self, Receiver};
use std::thread;

use crate::support::{Folder, failed, field, little_endian, number, succeeded};

const PREFIX: &str = "/owner/repo/resolve/main/";

struct Hub {
    home: Folder,
    endpoint: String,
    requests: Receiver<String>,
}

fn respond(mut stream: &TcpStream, file: Option<(usize, &[u8])>, first_byte: bool) {
    let Some((etag, contents)) = file else {
        let head = "HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\nConnection: close\r\n\r\n";
        return stream.write_all(head.as_bytes()).unwrap();
    };
    let body = if first_byte { &contents[..1] } else { contents };
    let head = format!(
        "HTTP/1.1 206 Partial Content\r\nX-Repo-Commit: 0123abcd\r\nETag: \"{etag}\"\r\n\
         Content-Range: bytes 0-{}/{}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n",
        body.len() - 1,
        contents.len(),
        body.len()
    );
    stream.write_all(&[head.as_bytes(), body].concat()).unwrap();
}

impl Hub {
    fn serve(files: Vec<(&'static str, Vec<u8>)>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let endpoint = format!("http://{}", listener.local_addr().unwrap());
        let (log, requests) = mpsc::channel();
        thread::spawn(move || {
            for stream in listener.incoming().map(Result::unwrap) {
                let lines = BufReader::new(&stream).lines().map(Result::unwrap);
                let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
                let path = head[0].split(' ').nth(1).unwrap();
                log.send(path.to_owned()).unwrap();
                let index = files
                    .iter()
                    .position(|(name, _)| path.strip_prefix(PREFIX) == Some(name));
                let first_byte = head.iter().any(|line| line.ends_with("bytes=0-0"));
                respond(
                    &stream,
                    index.map(|index| (index, &files[index].1[..])),
                    first_byte,
                );
            }
        });
        Self {
            home: Folder::new(),
            endpoint,
            requests,
        }
    }

    fn run(&self, model: &str) -> Output {
        let mut command = self.home.command(&["run", model]);
        for proxy in ["ALL_PROXY", "HTTPS_PROXY", "HTTP_PROXY"] {
            command.env_remove(proxy).env_remove(proxy.to_lowercase());
        }
        command
            .env("HF_ENDPOINT", &self.endpoint)
            .env("HF_HOME", self.home.path("cache"));
        command.output().unwrap()
    }
}

/// y = Neg(w), where w has two float32 elements in another file.
fn model_with_data_in(location: &str) -> Vec<u8> {
    let entry = [field(1, "location"), field(2, location)].concat();
    let weight = [
        number(1, 2),
        number(2, 1),
        field(8, "w"),
        field(13, entry),
        number(14, 1),
    ];
    let node = [field(1, "w"), field(2, "y"), field(4, "Neg")];
    let graph = [
        field(1, node.concat()),
        field(5, weight.concat()),
        field(12, field(1, "y")),
    ];
    [
        number(1, 8),
        field(7, graph.concat()),
        field(8, number(2, 17)),
    ]
    .concat()
}

#[test]
fn a_model_and_its_data_are_downloaded_once() {
    let hub = Hub::serve(vec![
        ("onnx/model.onnx", model_with_data_in("weights/part.bin")),
        ("onnx/weights/part.bin", little_endian(&[1.5, -2.0])),
    ]);
    for cached in [false, true] {
        assert_eq!(
            succeeded(hub.run("hf:owner/repo/onnx/model.onnx")),
            "y: f32[2]\n  [-1.5, 2.0]\n"
        );
        assert_eq!(hub.requests.try_iter().count() == 0, cached);
    }
    assert!(hub.home.path("cache/hub/models--owner--repo").is_dir());
}

#[test]
fn missing_files_are_named() {
    let hub = Hub::serve(vec![("model.onnx", model_with_data_in("lost.bin"))]);
    failed(hub.run("hf:owner/repo"), "expected hf:OWNER/REPO/PATH");
    failed(hub.run("hf:owner/repo/other.onnx"), "404");
    failed(
        hub.run("hf:owner/repo/model.onnx"),
        "cannot download lost.bin",
    );
}

#[test]
fn paths_stay_inside_the_repository() {
    let hub = Hub::serve(vec![("model.onnx", model_with_data_in("../outside.bin"))]);
    failed(
        hub.run("hf:owner/repo/../model.onnx"),
        "inside the repository",
    );
    failed(hub.run("hf:owner/repo/model.onnx"), "inside the repository");
    assert!(
        hub.requests
            .try_iter()
            .all(|path| path == format!("{PREFIX}model.onnx"))
    );
}
