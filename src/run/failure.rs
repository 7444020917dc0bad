//! Why a run stops: a diagnostic like any other, and the class by which logs and groups name it.

use super::effect::{EffectError, EffectErrorKind};
use super::error::{Raise, error_value};
use super::state::StoredFailure;
use crate::data::Data;
use crate::diagnostic::{Diagnostic, Rule, rules};
use crate::event::{DiagnosticInfo, ErrorInfo, RaisedError};
use crate::ir::scope::{ERROR, OUTPUT};
use crate::ir::{Step, error_kind};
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
    routing: Routing,
}

/// Which error routes may take a failure.
#[derive(Clone, Debug)]
enum Routing {
    /// Those of the step that failed, which still has `output` if it got that far.
    Step { error: Box<RaisedError>, output: Option<Data> },
    /// It is no step's failure but the workflow's, so only those of a caller.
    Caller,
    /// None, at any depth: a limit that the user set, or a run that must not go on.
    Never,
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
    Policy,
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
            Self::Policy => (rules::POLICY_BROKEN, "PolicyError"),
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
            Failed | ServerDown | Host | NoProgram | NoFolder | ArgumentsTooLong => {
                Cause::Execution
            }
        };
        let mut failure = Failure::new(cause, span, error.message);
        (failure.diagnostic.notes, failure.diagnostic.help) = (error.notes, error.help);
        failure.fatal_from_depth = matches!(error.kind, ServerDown | Host).then_some(0);
        let failure = error.raise.into_iter().fold(failure, |it, raise| it.raising(*raise));
        Self::Failed(error.server.into_iter().fold(failure, |it, at| it.related(at, "this server")))
    }
}

impl Failure {
    pub(super) fn new(cause: Cause, span: Span, message: impl Into<String>) -> Self {
        let diagnostic = Box::new(Diagnostic::new(cause.names().0, span, message));
        let (details, routing) = (Box::default(), Routing::Never);
        let failure = Self { cause, diagnostic, details, fatal_from_depth: None, routing };
        match cause {
            Cause::Template | Cause::BadValue | Cause::MissingData => {
                failure.raising(Raise::of(error_kind::RENDER_FAILED, []))
            }
            Cause::NoRoute => Self { routing: Routing::Caller, ..failure },
            _ => failure,
        }
    }

    /// Lets error routes take it, with its own message.
    pub(super) fn raising(self, raise: Raise) -> Self {
        let error = raise.with_message(self.diagnostic.message.clone());
        self.raising_error(error)
    }

    pub(super) fn raising_error(self, error: RaisedError) -> Self {
        Self { routing: Routing::Step { error: Box::new(error), output: None }, ..self }
    }

    /// Sets what the step has in spite of the failure: its `output`, or the whole of a group.
    pub(super) fn leaving(mut self, left: Data) -> Self {
        if let Routing::Step { output, .. } = &mut self.routing {
            *output = Some(left);
        }
        self
    }

    /// It arose outside any step's own work, as in a route.
    pub(super) fn of_workflow(self) -> Self {
        if self.error().is_some() { Self { routing: Routing::Caller, ..self } } else { self }
    }

    /// The failure of a called workflow, as that of the step that called it.
    pub(super) fn in_caller(self) -> Self {
        match self.routing {
            Routing::Step { error, .. } => {
                Self { routing: Routing::Step { error, output: None }, ..self }
            }
            Routing::Caller => self.raising(Raise::of(error_kind::SUBWORKFLOW_FAILED, [])),
            Routing::Never => self,
        }
    }

    /// Notes that it has come out of the step of this name.
    pub(super) fn through(mut self, name: &str) -> Self {
        if let Routing::Step { error, .. } = &mut self.routing {
            error.path.insert(0, name.to_owned());
        }
        self
    }

    /// Keeps it from error routes, as when a failure beside it was one that they may not take.
    pub(super) fn past_routes(self) -> Self {
        if self.error().is_some() { Self { routing: Routing::Never, ..self } } else { self }
    }

    /// What the error routes of its step would see, if they may take it.
    pub fn error(&self) -> Option<&RaisedError> {
        if let Routing::Step { error, .. } = &self.routing { Some(error) } else { None }
    }

    /// What templates see of `step` once a route has taken this failure of it.
    pub(super) fn result(&self, step: &Step) -> Data {
        let Routing::Step { error, output } = &self.routing else { return Data::Null };
        let result = match output.clone() {
            Some(output) if !step.kind.is_group() => Data::Null.with(OUTPUT, output),
            group => group.unwrap_or_default(),
        };
        result.with(ERROR, error_value(error))
    }

    /// As the terminal shows a failure that has ended the run.
    pub fn into_diagnostic(self) -> Diagnostic {
        let note = self.error().map(|error| format!("no route took this `{}` error", error.kind));
        note.into_iter().fold(*self.diagnostic, Diagnostic::note)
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
        ErrorInfo { error_type, message, error: self.error().cloned(), ..(*self.details).clone() }
    }

    /// The same, with its places in the workflow.
    pub fn full_info(&self, sources: &Sources) -> ErrorInfo {
        let diagnostic = DiagnosticInfo::new(&self.diagnostic, sources);
        ErrorInfo { diagnostic: Some(diagnostic), ..self.info() }
    }

    pub(super) fn stored(&self, is_unabsorbed: bool) -> StoredFailure {
        let Diagnostic { message, help, .. } = &*self.diagnostic;
        StoredFailure {
            error_type: self.cause.error_type().to_owned(),
            message: help
                .as_ref()
                .map_or_else(|| message.clone(), |help| format!("{message}\n\n{help}")),
            suggestion: help.clone(),
            is_unabsorbed,
        }
    }

    fn with(mut self, change: impl FnOnce(Diagnostic) -> Diagnostic) -> Self {
        *self.diagnostic = change(*self.diagnostic);
        self
    }
}
