#!/bin/sh
# Runs the Rust tests with the C library under AddressSanitizer and UBSan, on the stable toolchain.
# Rust's own code is not instrumented, but its heap is the sanitizer's, so leaks, double frees and
# C's use of memory that Rust has freed are all caught. Arguments go to `cargo test`.
set -eu
cd "$(dirname "$0")/.."

sanitize=-fsanitize=address,undefined
export CFLAGS="$sanitize -fno-sanitize-recover=all -fno-omit-frame-pointer -O1 -g1 ${CFLAGS:-}"
export RUSTFLAGS="-C link-arg=$sanitize -C default-linker-libraries=yes"

# Naming the target keeps RUSTFLAGS from the build scripts, and this build apart from the usual one.
exec cargo test --target "$(rustc --print host-tuple)" -p tenon-tests --test api "$@"
