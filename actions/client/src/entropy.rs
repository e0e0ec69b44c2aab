//! The schema checker seeds its hash maps at random. Without WASI, the call is the only source.

/// `getrandom` links to this name where it is built with its `custom` backend.
#[expect(
    unsafe_code,
    reason = "getrandom has no other way to be given a source"
)]
#[unsafe(no_mangle)]
unsafe extern "Rust" fn __getrandom_v03_custom(
    bytes: *mut u8,
    length: usize,
) -> Result<(), getrandom::Error> {
    for index in 0..length {
        // SAFETY: getrandom passes a buffer of that length, which may be written.
        unsafe {
            bytes
                .add(index)
                .write(chamberlain_sdk::call::random() as u8)
        };
    }
    Ok(())
}
