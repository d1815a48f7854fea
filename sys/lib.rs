//! The Tenon inference runtime's C library, and raw bindings to it. The headers in `c/include`
//! document each item. The crate `tenon` is the safe interface.
//!
//! The committed bindings are for 64-bit targets, and check their own layouts as they compile. The
//! feature `bindgen` generates them afresh for the target.

#![cfg_attr(not(test), no_std)]
#![allow(non_camel_case_types, non_snake_case, non_upper_case_globals)]
#![allow(clippy::undocumented_unsafe_blocks)]

#[cfg(feature = "bindgen")]
include!(concat!(env!("OUT_DIR"), "/bindings.rs"));
#[cfg(not(feature = "bindgen"))]
include!("bindings.rs");

#[cfg(all(test, feature = "bindgen"))]
#[test]
fn committed_bindings_match_the_headers() {
    let generated = include_str!(concat!(env!("OUT_DIR"), "/bindings.rs"));
    let committed = concat!(env!("CARGO_MANIFEST_DIR"), "/sys/bindings.rs");
    if std::env::var_os("TENON_UPDATE_BINDINGS").is_some() {
        std::fs::write(committed, generated).unwrap();
    }
    assert!(
        std::fs::read_to_string(committed).unwrap() == generated,
        "sys/bindings.rs is stale: run this test again with TENON_UPDATE_BINDINGS=1"
    );
}
