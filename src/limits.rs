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
/// Threads that a front end starts.
pub const THREADS: usize = 1024;

/// Rows in a sheet of Excel.
pub const SHEET_ROWS: usize = 1 << 20;
/// Columns in a sheet of Excel.
pub const SHEET_COLUMNS: usize = 1 << 14;
/// Rows of a summary.
pub const SUMMARY_ROWS: usize = 100_000;

/// Rows for hashed character n-grams.
pub const SUBWORDS: usize = 1 << 20;

pub(crate) fn check_tokens(count: usize) -> Result<(), String> {
    if count > TOKENS {
        return Err(format!("this text has {count} tokens, and the limit is 10,000"));
    }
    Ok(())
}

/// Each span that crosses another costs a copy of the text, and so does each further label of a node.
pub(crate) fn check_copies(copies: usize, tokens: usize) -> Result<(), String> {
    if copies * tokens > 10 * TOKENS {
        return Err(format!(
            "crossing or repeated spans need at least {copies} copies of this text, and the limit is \
             100,000 tokens in all"
        ));
    }
    Ok(())
}
