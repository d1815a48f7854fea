//! The safe crate, tested as its users call it. It is one program, so that it links once.

mod graphs;
mod loading;
mod runs;
mod support;
mod views;
