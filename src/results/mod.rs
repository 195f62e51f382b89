//! Writing predictions as JSON lines or as a table, and summing them up by target.
//! `docs/predicting.md` describes both.

mod dates;
mod json;
mod record;
mod score;
mod sheet;
mod summary;
mod table;
mod writer;

pub use dates::{DateOrder, Period};
pub use json::write_json;
pub use record::{Layout, Record, offsets};
pub use score::{NetScore, Polarities};
pub use sheet::{Cell, ResultFormat};
pub use summary::{Grouping, MentionCounter, Mentions, TargetMentions, TargetSummary};
pub use table::table;
pub use writer::ResultWriter;
