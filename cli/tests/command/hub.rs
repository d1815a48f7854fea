//! hf: models, from a stand-in for the Hub that each test serves on the loopback interface.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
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

/// As on the Hub, a repository's old name redirects to its new one, and that to the file's storage.
fn respond(files: &[(&str, Vec<u8>)], method: &str, route: &str) -> Vec<u8> {
    let find = |name| {
        files
            .iter()
            .find(|file| Some(file.0) == name)
            .map(|file| &file.1[..])
    };
    let (status, body) = if let Some(rest) = route.strip_prefix("/owner/renamed/") {
        (
            format!("307 Moved\r\nLocation: /owner/repo/{rest}"),
            &[][..],
        )
    } else if find(route.strip_prefix(PREFIX)).is_some() {
        let storage = route.replace(PREFIX, "/storage/");
        (
            format!("302 Found\r\nX-Repo-Commit: 0123abcd\r\nLocation: {storage}"),
            &[][..],
        )
    } else if let Some(contents) = find(route.strip_prefix("/storage/")) {
        ("200 OK".into(), contents)
    } else {
        ("404 Not Found".into(), &[][..])
    };
    let length = body.len() + usize::from(route == "/storage/cut.onnx");
    let head =
        format!("HTTP/1.1 {status}\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n");
    [head.as_bytes(), if method == "HEAD" { &[] } else { body }].concat()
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
                let words: Vec<_> = head[0].split(' ').collect();
                log.send(words[1].to_owned()).unwrap();
                (&stream)
                    .write_all(&respond(&files, words[0], words[1]))
                    .unwrap();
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
            .env_remove("HF_TOKEN")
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
    assert!(
        hub.home
            .path("cache/hub/models--owner--repo/snapshots/0123abcd/onnx/model.onnx")
            .is_file()
    );
    succeeded(hub.run("hf:owner/renamed/onnx/model.onnx"));
}

#[test]
fn a_download_that_is_cut_short_is_not_kept() {
    let hub = Hub::serve(vec![("cut.onnx", model_with_data_in("data.bin"))]);
    for _ in 0..2 {
        failed(
            hub.run("hf:owner/repo/cut.onnx"),
            "cannot download owner/repo/cut.onnx",
        );
    }
    let snapshot = hub
        .home
        .path("cache/hub/models--owner--repo/snapshots/0123abcd");
    assert_eq!(snapshot.read_dir().unwrap().count(), 0);
}

#[test]
fn missing_files_are_named() {
    let hub = Hub::serve(vec![("model.onnx", model_with_data_in("lost.bin"))]);
    failed(hub.run("hf:owner/repo"), "expected hf:OWNER/REPO/PATH");
    failed(hub.run("hf:owner/repo/other.onnx"), "404");
    failed(
        hub.run("hf:owner/repo/model.onnx"),
        "cannot download owner/repo/lost.bin",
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
    assert!(hub.requests.try_iter().all(|path| !path.contains("..")));
}
