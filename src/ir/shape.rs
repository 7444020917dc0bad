//! The shapes of built-in values. The interpreter fills these structs, and the checker reads their types.

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::{Map, Value};

use super::{
    Gate, Member, Object, Provider, Question, QuestionList, Questions, StepKind, ToolCall, Type,
};
use crate::source::Spanned;

/// The key of a raw model reply, on every provider.
pub const RAW_REPLY: &str = "result";

/// The fields that every script's output has.
pub const SCRIPT_STREAMS: [&str; 3] = ["stdout", "stderr", "exit_code"];

/// The keys of a tool's structured content that never become fields of the step's output.
pub const UNMERGED_KEYS: [&str; 5] = ["content", "structured", "is_error", "outputs", "errors"];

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

        impl From<$name> for crate::data::Data {
            fn from(shape: $name) -> Self {
                Value::from(shape).into()
            }
        }
    )*};
}

macro_rules! words {
    ($($(#[$doc:meta])* $name:ident { $($variant:ident = $word:literal,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, serde::Deserialize, schemars::JsonSchema)]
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
    /// `conductor`
    ConductorInfo { retry_attempt: usize, }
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

impl StepKind {
    /// The type of a step's `.output`, or of a whole group, as far as the step alone tells it.
    /// The checker refines what depends on templates, other steps or the lock file.
    pub fn output_type(&self) -> Type {
        match self {
            Self::Model(model) => match &model.output {
                Some(fields) => Object::of_fields(fields).into(),
                None => {
                    let keys = raw_reply_keys(model.provider.name);
                    Object::closed(keys.map(|key| (key, Type::String))).into()
                }
            },
            Self::Script(script) => {
                let mut object = refined::<ScriptOutput>([]);
                let declared = script.output.iter().map(|fields| Object::of_fields(fields).members);
                object.members.extend(declared.flatten());
                Type::from(object).opened()
            }
            Self::Set(set) => set.output.as_ref().map_or(Type::Unknown, |fields| {
                Object { rest: Some(Type::Unknown), ..Object::of_fields(fields) }.into()
            }),
            Self::Wait(_) => WaitOutput::ty(),
            Self::Gate(gate) => gate_type(gate),
            Self::Questions(questions) => questions_type(questions),
            Self::Call(_) => Type::map(Type::Unknown),
            Self::Tool(call) => call.output_type(None),
            Self::Terminate(_) => TerminateOutput::ty(),
            Self::Parallel(_) => ParallelResult::ty(),
            Self::ForEach(_) => ForEachResult::ty(),
        }
    }
}

impl ToolCall {
    /// `structured` is the type that the lock gives the tool's structured content.
    pub fn output_type(&self, structured: Option<Type>) -> Type {
        let mut output =
            refined::<ToolOutput>(structured.clone().map(|ty| ("structured", ty.nullable())));
        if self.merges_structured {
            let locked = structured.as_ref().and_then(Type::as_object);
            output.rest = locked.map_or(Some(Type::Unknown), |object| object.rest.clone());
            let declared = self.output.as_ref().map(Object::of_fields);
            let members = locked.into_iter().chain(&declared).flat_map(|it| it.members.clone());
            output.members.extend(members.filter(|(name, _)| !UNMERGED_KEYS.contains(&&**name)));
        }
        output.into()
    }
}

/// A member that is declared where its name is written.
pub fn member(name: &Spanned<String>, ty: Type, required: bool) -> (String, Member) {
    (
        name.value.clone(),
        Member { ty, required, declared: (!name.span.is_empty()).then_some(name.span) },
    )
}

/// A built-in shape, with sharper types for some of its members.
pub fn refined<S: Shape>(sharper: impl IntoIterator<Item = (&'static str, Type)>) -> Object {
    let mut object = S::ty().as_object().cloned().unwrap_or_default();
    sharper.into_iter().for_each(|(name, ty)| object.members[name].ty = ty);
    object
}

fn gate_type(gate: &Gate) -> Type {
    let values = gate
        .options
        .iter()
        .map(|option| option.value.literal().map_or(Type::String, Type::literal));
    let fields = gate
        .options
        .iter()
        .rev()
        .filter_map(|option| Some(member(option.prompt_for.as_ref()?, Type::String, false)));
    let mut answers = Object { members: fields.collect(), rest: None };
    answers.members.reverse();
    refined::<GateOutput>([("selected", Type::union(values)), ("additional_input", answers.into())])
        .into()
}

fn questions_type(questions: &Questions) -> Type {
    let can_abort = questions.abort.is_some();
    let outcomes = QuestionsOutcome::ty();
    let outcomes =
        outcomes.variants().iter().filter(|it| can_abort || **it != Type::literal("aborted"));
    let outcome = ("outcome", Type::union(outcomes.cloned()));
    let QuestionList::Written(written) = &questions.list else {
        return refined::<QuestionsOutput>([outcome]).into();
    };
    // A skipped question has no entry, unless a default stands in for its answer.
    let can_skip = questions.allow_skip || questions.allow_skip_all;
    let answer = |question: &Question| {
        let is_answered = question.required || question.default.is_some() || !can_skip;
        member(&question.id, answer_type(question), is_answered && !can_abort)
    };
    let answers = Object { members: written.iter().map(answer).collect(), rest: None };
    refined::<QuestionsOutput>([outcome, ("answers", answers.into())]).into()
}

fn answer_type(question: &Question) -> Type {
    let choices = question.choices.iter().map(|choice| (!choice.gap).then_some(&choice.text));
    let words = choices.chain(question.default.iter().map(|default| Some(&default.0)));
    let ty = |word: Option<&String>| {
        word.filter(|word| !word.contains('{'))
            .map_or(Type::String, |word| Type::literal(word.as_str()))
    };
    if question.allow_free_text { Type::String } else { Type::union(words.map(ty)) }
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
