//! Why a run stops: a diagnostic like any other, and the class by which logs and groups name it.

use super::effect::{EffectError, EffectErrorKind};
use super::state::StoredFailure;
use crate::diagnostic::{Diagnostic, Rule, rules};
use crate::event::{DiagnosticInfo, ErrorInfo};
use crate::source::{Sources, Span};

/// Why work has not finished. A suspension is no failure, so nothing that handles failures can catch it.
#[derive(Debug)]
pub enum Halt {
    Failed(Failure),
    /// It waits for an answer that nobody can give now.
    Suspended,
}

#[derive(Clone, Debug)]
pub struct Failure {
    pub cause: Cause,
    pub diagnostic: Box<Diagnostic>,
    /// Further fields for the event that reports it.
    details: Box<ErrorInfo>,
    /// No group may absorb it in a workflow that is this many calls deep, or deeper.
    pub(super) fatal_from_depth: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    Template,
    BadValue,
    MissingData,
    NoRoute,
    Provider,
    /// A script, a server or a call.
    Execution,
    Terminated,
    StepTimeout,
    ScriptTimeout,
    WorkflowTimeout,
    Iterations,
    Budget,
    Interrupted,
    StaleCheckpoint,
}

impl Cause {
    /// The name by which workflows and readers of the log know it.
    pub fn error_type(self) -> &'static str {
        self.names().1
    }

    fn names(self) -> (&'static Rule, &'static str) {
        match self {
            Self::Template => (rules::RENDER_FAILED, "TemplateError"),
            Self::BadValue => (rules::VALUE_REFUSED, "ValidationError"),
            Self::MissingData => (rules::DATA_MISSING, "KeyError"),
            Self::NoRoute => (rules::NO_ROUTE_MATCHED, "ValueError"),
            Self::Provider => (rules::STEP_FAILED, "ProviderError"),
            Self::Execution => (rules::STEP_FAILED, "ExecutionError"),
            Self::Terminated => (rules::TERMINATED, "SubworkflowTerminatedError"),
            Self::StepTimeout => (rules::TIMED_OUT, "AgentTimeoutError"),
            Self::ScriptTimeout => (rules::TIMED_OUT, "ExecutionError"),
            Self::WorkflowTimeout => (rules::TIMED_OUT, "TimeoutError"),
            Self::Iterations => (rules::OUT_OF_ITERATIONS, "MaxIterationsError"),
            Self::Budget => (rules::OVER_BUDGET, "BudgetExceededError"),
            Self::Interrupted => (rules::INTERRUPTED, "InterruptError"),
            Self::StaleCheckpoint => (rules::CANNOT_RESUME, "CheckpointError"),
        }
    }
}

impl From<Failure> for Halt {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

impl Halt {
    pub(super) fn map_failure(self, change: impl FnOnce(Failure) -> Failure) -> Self {
        match self {
            Self::Failed(failure) => Self::Failed(change(failure)),
            Self::Suspended => Self::Suspended,
        }
    }

    /// The failure of the effect that was asked for at `span`.
    pub(super) fn of_effect(error: EffectError, span: Span) -> Self {
        use EffectErrorKind::*;
        let cause = match error.kind {
            Deferred => return Self::Suspended,
            Provider => Cause::Provider,
            BadOutput => Cause::BadValue,
            OverBudget => Cause::Budget,
            TimedOut => Cause::StepTimeout,
            Failed | ServerDown | NoProgram | NoFolder | ArgumentsTooLong => Cause::Execution,
        };
        let mut failure = Failure::new(cause, span, error.message);
        (failure.diagnostic.notes, failure.diagnostic.help) = (error.notes, error.help);
        failure.fatal_from_depth = (error.kind == ServerDown).then_some(0);
        Self::Failed(error.server.into_iter().fold(failure, |it, at| it.related(at, "this server")))
    }
}

impl Failure {
    pub(super) fn new(cause: Cause, span: Span, message: impl Into<String>) -> Self {
        let diagnostic = Box::new(Diagnostic::new(cause.names().0, span, message));
        Self { cause, diagnostic, details: Box::default(), fatal_from_depth: None }
    }

    pub(super) fn related(self, span: Span, text: impl Into<String>) -> Self {
        self.with(|diagnostic| diagnostic.related(span, text))
    }

    pub(super) fn note(self, text: impl Into<String>) -> Self {
        self.with(|diagnostic| diagnostic.note(text))
    }

    pub(super) fn help(self, text: impl Into<String>) -> Self {
        self.with(|diagnostic| diagnostic.help(text))
    }

    pub(super) fn details(self, details: ErrorInfo) -> Self {
        Self { details: Box::new(details), ..self }
    }

    /// As events report it.
    pub fn info(&self) -> ErrorInfo {
        let (error_type, message) =
            (self.cause.error_type().into(), self.diagnostic.message.clone());
        ErrorInfo { error_type, message, ..(*self.details).clone() }
    }

    /// The same, with its places in the workflow.
    pub fn full_info(&self, sources: &Sources) -> ErrorInfo {
        let diagnostic = DiagnosticInfo::new(&self.diagnostic, sources);
        ErrorInfo { diagnostic: Some(diagnostic), ..self.info() }
    }

    pub(super) fn stored(&self) -> StoredFailure {
        let Diagnostic { message, help, .. } = &*self.diagnostic;
        StoredFailure {
            error_type: self.cause.error_type().to_owned(),
            message: help
                .as_ref()
                .map_or_else(|| message.clone(), |help| format!("{message}\n\n{help}")),
            suggestion: help.clone(),
        }
    }

    fn with(mut self, change: impl FnOnce(Diagnostic) -> Diagnostic) -> Self {
        *self.diagnostic = change(*self.diagnostic);
        self
    }
}
