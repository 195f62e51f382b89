//! Sizes past which input is refused.

/// Tokens in one text.
pub const TOKENS: usize = 10_000;
/// Bytes in one record of a file.
pub const RECORD_BYTES: usize = 1 << 20;
/// Units in an up or a down vector.
pub const DIMENSIONS: usize = 1024;
/// Classes in one model.
pub const CLASSES: usize = 256;
/// Members in one model.
pub const MEMBERS: usize = 64;
