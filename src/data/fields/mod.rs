//! From the named fields of a record to an example. A table's row, a sheet's row and a JSON object
//! all come here as the same list of names and values.

mod choose;
mod locate;
mod marks;
mod roles;
mod schema;
mod span_list;
mod values;

pub use locate::SpanFields;
pub use roles::{Role, same_name};
pub use schema::Schema;
pub use span_list::read_span;
pub use values::{Fields, cell_text, get, is_wordy, scalar};
