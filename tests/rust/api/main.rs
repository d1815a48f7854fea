//! The safe crate, tested as its users call it. It is one program, so that it links once.

mod arrays;
mod contexts;
mod custom_ops;
mod delayed_device;
mod dispatchers;
mod dlpack;
mod eager;
mod eager_builders;
mod futures;
mod graphs;
mod loading;
mod masks;
mod runs;
mod state;
mod support;
mod tensors;
mod views;
