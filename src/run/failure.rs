//! Why a run stops: a diagnostic like any other, and the class by which logs and groups name it.

use serde_json::{Map, Value};

use super::state::Fault;
use crate::diagnostic::{Diagnostic, Rule, rules};
use crate::mcp;
use crate::provider::{self, FailureKind};
use crate::source::Span;

#[derive(Clone, Debug)]
pub struct Failure {
    pub cause: Cause,
    pub diagnostic: Box<Diagnostic>,
    /// Further fields for the event that reports it.
    pub(super) details: Map<String, Value>,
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
    Unanswered,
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
            Self::Unanswered => (rules::UNANSWERED, "HumanGateError"),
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

impl Failure {
    pub(super) fn new(cause: Cause, span: Span, message: impl Into<String>) -> Self {
        let diagnostic = Box::new(Diagnostic::new(cause.names().0, span, message));
        Self { cause, diagnostic, details: Map::new() }
    }

    pub(super) fn of_provider(failure: provider::Failure, step: Span) -> Self {
        let cause = match failure.kind {
            FailureKind::Server(error) => return Self::of_server(*error, step),
            FailureKind::BadOutput => Cause::BadValue,
            FailureKind::OverBudget => Cause::Budget,
            FailureKind::Fatal | FailureKind::Transient { .. } => Cause::Provider,
        };
        let mut this = Self::new(cause, step, failure.message);
        this.diagnostic.help = failure.help;
        this
    }

    pub(super) fn of_server(error: mcp::Error, step: Span) -> Self {
        let cause = if error.timed_out { Cause::StepTimeout } else { Cause::Execution };
        let mut this = Self::new(cause, step, error.message);
        if !error.span.is_empty() {
            this = this.related(error.span, "this server");
        }
        this.diagnostic.notes = error.notes;
        this.diagnostic.help = error.help;
        this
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

    pub(super) fn detail(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.details.insert(name.to_owned(), value.into());
        self
    }

    pub(super) fn fault(&self) -> Fault {
        let Diagnostic { message, help, .. } = &*self.diagnostic;
        Fault {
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
