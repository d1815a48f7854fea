#!/bin/sh
# Builds and runs a crate outside the checkout that depends on `tenon` by git URL. It gets the last
# commit, not the working tree.
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
crate=$(mktemp -d)
trap 'rm -rf "$crate"' EXIT

cd "$crate"
cargo init --quiet --vcs none --name consumer
cargo add --quiet tenon --git "file://$root" --rev "$(git -C "$root" rev-parse HEAD)"
cp "$root/tests/rust/consumer.rs" src/main.rs
cargo run --quiet
