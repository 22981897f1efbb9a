//! Every allocation passes through the crate that names the allocator. The command's own crate is not optimised, and this one is.

/// A large state is millions of short strings, each of which glibc's allocator rounds up to 32 bytes.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;
