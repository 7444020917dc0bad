//! The grammar of a workflow, and a reader that finds every mistake in one pass.
//!
//! The same types give the loader, the JSON Schema and the editor's completion. The reader takes any
//! `Deserialize` type; one whose fields are [`Required`], [`Optional`] or [`Nullable`] gets spans, and
//! survives mistakes in them.

mod grammar;
mod keys;
mod read;
mod schema;
mod value;

pub use grammar::*;
pub use read::Reader;
pub use schema::{environment_schema, schema, schema_of};
pub use value::*;
