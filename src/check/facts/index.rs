//! What the checker learns that an editor or `show` can use.

use super::Frame;
use crate::check::logic::Cond;
use crate::ir::Type;
use crate::source::{FileId, Span};

/// What an editor wants to know, beyond the diagnostics.
#[derive(Clone, Debug, Default)]
pub struct Query {
    /// Whether to record the type of every step and result.
    pub types: bool,
    /// Whether to record every use of a name.
    pub uses: bool,
    /// A place inside a name, a field or a string literal, for which to list what could stand there.
    pub cursor: Option<(FileId, u32)>,
    pub policies: crate::check::policy::Query,
}

/// The types that the checker worked out.
#[derive(Debug, Default)]
pub struct Inferred {
    /// One for each of the program's workflows, if asked for.
    pub workflows: Vec<Signature>,
    /// Empty unless asked for.
    pub uses: Vec<Use>,
    /// Empty unless asked for.
    pub candidates: Vec<Candidate>,
    pub policies: crate::check::policy::Judged,
}

#[derive(Debug, Default)]
pub struct Signature {
    /// For each step, the type of its `.output`, or of the whole of a group.
    pub steps: Vec<Type>,
    /// The workflow's result.
    pub result: Type,
}

/// A name or a field in a template, a condition or a dotted path, or a key of an `input_mapping`.
/// A prompt file that several steps share has one for each.
#[derive(Clone, Debug)]
pub struct Use {
    /// Only the name: in `s_output`, the `s`; in `x['key']`, the `key`.
    pub span: Span,
    /// The type of the expression up to and including it.
    pub ty: Type,
    pub presence: Presence,
    /// The span of the name of the step, input or field that it refers to.
    pub declared: Option<Span>,
}

/// Whether a value is there when its place is reached, guards included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    Always,
    Sometimes,
    Never,
}

/// A name, a field, or in a comparison an enum value, that could stand at the cursor.
#[derive(Clone, Debug)]
pub struct Candidate {
    pub text: String,
    pub ty: Type,
    pub kind: CandidateKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CandidateKind {
    Step,
    Variable,
    Field,
    Method,
    Function,
    Value,
}

/// A use whose presence waits until all routes are known.
pub struct PendingUse<'p> {
    pub span: Span,
    pub ty: Type,
    pub declared: Option<Span>,
    pub frame: Frame<'p>,
    /// When the value is undefined.
    pub missing: Cond,
}
