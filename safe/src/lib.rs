//! A neural-network inference runtime.

/// The instruction set that CPU kernels use: `portable`, `avx2`, `avx512` or `neon`.
pub fn instruction_set() -> &'static str {
    // SAFETY: the library returns a string literal.
    let name = unsafe { std::ffi::CStr::from_ptr(tenon_sys::tn_instruction_set()) };
    name.to_str().unwrap_or_default()
}
