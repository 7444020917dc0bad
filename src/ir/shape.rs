//! The shapes of built-in values. The interpreter fills these structs, and the checker reads their types.

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::{Map, Value};

use super::{Object, Provider, Type};

/// The key of a raw model reply, on every provider.
pub const RAW_REPLY: &str = "result";

/// A value whose type is known.
pub trait Shape {
    fn ty() -> Type;
}

macro_rules! shapes {
    ($($(#[$doc:meta])* $name:ident { $($(#[$field_doc:meta])* $field:ident: $ty:ty,)* })*) => {$(
        $(#[$doc])*
        #[derive(Debug, Serialize)]
        pub struct $name {
            $($(#[$field_doc])* pub $field: $ty,)*
        }

        impl Shape for $name {
            fn ty() -> Type {
                Object::closed([$((stringify!($field).trim_start_matches("r#"), <$ty>::ty())),*]).into()
            }
        }

        impl From<$name> for Value {
            fn from(shape: $name) -> Value {
                serde_json::json!(shape)
            }
        }
    )*};
}

macro_rules! words {
    ($($(#[$doc:meta])* $name:ident { $($variant:ident = $word:literal,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, serde::Deserialize)]
        pub enum $name {
            $(#[serde(rename = $word)] $variant,)*
        }

        impl Shape for $name {
            fn ty() -> Type {
                Type::union([$(Type::literal($word)),*])
            }
        }
    )*};
}

shapes! {
    /// `workflow`
    WorkflowInfo { input: Map<String, Value>, name: String, dir: String, file: String, }
    /// `context`
    ContextInfo { iteration: usize, history: Vec<String>, }
    /// `_context_summary.output`
    Summary { summary: String, dropped_agents: Vec<String>, }
    /// The keys of a JSON object on stdout are merged over these.
    ScriptOutput { stdout: String, stderr: String, exit_code: i32, }
    WaitOutput { waited_seconds: f64, }
    GateOutput { selected: String, additional_input: IndexMap<String, String>, }
    QuestionsOutput {
        answers: IndexMap<String, String>,
        items: Vec<AnsweredQuestion>,
        transcript: String,
        answered_count: usize,
        skipped_count: usize,
        answered_any: bool,
        outcome: QuestionsOutcome,
    }
    AnsweredQuestion { id: String, question: String, answer: Option<String>, source: AnswerSource, skipped: bool, }
    ToolOutput {
        is_error: bool,
        /// The MCP content blocks, such as `{type: "text", text: …}`.
        content: Vec<Map<String, Value>>,
        /// Null if the tool gave none.
        structured: Value,
    }
    TerminateOutput { status: String, reason: String, terminated_by: String, }
    ParallelResult { r#type: String, outputs: Map<String, Value>, errors: IndexMap<String, MemberError>, }
    MemberError { agent_name: String, exception_type: String, message: String, suggestion: Option<String>, }
    ForEachResult {
        r#type: String,
        /// A list, or with `key_by` a map.
        outputs: Value,
        errors: IndexMap<String, ItemError>,
        count: usize,
    }
    ItemError { item_key: String, exception_type: String, message: String, suggestion: Option<String>, }
}

words! {
    QuestionsOutcome { Completed = "completed", SkippedRemaining = "skipped_remaining", Aborted = "aborted", }
    AnswerSource { Choice = "choice", FreeText = "free_text", Default = "default", Skipped = "skipped", }
}

/// The keys under which a model step without a schema holds its reply.
pub fn raw_reply_keys(provider: Provider) -> impl Iterator<Item = &'static str> {
    std::iter::once(RAW_REPLY).chain(provider.capabilities().reply_alias)
}

macro_rules! plain_shapes {
    ($($rust:ty => $ty:expr,)*) => {$(
        impl Shape for $rust {
            fn ty() -> Type {
                $ty
            }
        }
    )*};
}

plain_shapes! {
    String => Type::String,
    bool => Type::Bool,
    usize => Type::COUNT,
    i32 => Type::INTEGER,
    f64 => Type::NUMBER,
    Value => Type::Unknown,
    Map<String, Value> => Type::map(Type::Unknown),
}

impl<T: Shape> Shape for Option<T> {
    fn ty() -> Type {
        T::ty().nullable()
    }
}

impl<T: Shape> Shape for Vec<T> {
    fn ty() -> Type {
        Type::list(T::ty())
    }
}

impl<T: Shape> Shape for IndexMap<String, T> {
    fn ty() -> Type {
        Type::map(T::ty())
    }
}
