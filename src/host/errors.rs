//! The failures of providers, servers and programs, as the interpreter and its error routes know them.

use std::io;

use serde_json::json;

use crate::data::Data;
use crate::ir::error_kind;
use crate::mcp::{self, Fault};
use crate::provider::{self, FailureKind};
use crate::run::Raise;
use crate::run::effect::{EffectError, EffectErrorKind, ModelRequest};

pub fn provider_error(failure: provider::Failure, request: &ModelRequest) -> EffectError {
    let provider::Failure { kind, message, help, status } = failure;
    let (provider, model) = (request.provider.name().into(), json!(request.model).into());
    let (kind, raise) = match kind {
        FailureKind::Server(error) => return server_error(*error, None),
        FailureKind::OverBudget => (EffectErrorKind::OverBudget, None),
        FailureKind::BadOutput => {
            (EffectErrorKind::BadOutput, Some(Raise::of(error_kind::INVALID_OUTPUT, [])))
        }
        FailureKind::OutOfTime(limit) => {
            (EffectErrorKind::Provider, Some(Raise::timeout(limit.as_secs_f64())))
        }
        FailureKind::OutOfTurns(limit) => {
            let raise = Raise::of(error_kind::TURN_LIMIT, [Data::Int(limit.into())]);
            (EffectErrorKind::Provider, Some(raise))
        }
        FailureKind::Exhausted { attempts } => {
            let details = [provider, model, Data::Int(attempts.into()), message.as_str().into()];
            (EffectErrorKind::Provider, Some(Raise::of(error_kind::PROVIDER_EXHAUSTED, details)))
        }
        FailureKind::Transient { .. } => {
            let details = [provider, model, Data::Int(1), message.as_str().into()];
            (EffectErrorKind::Provider, Some(Raise::of(error_kind::PROVIDER_EXHAUSTED, details)))
        }
        FailureKind::Fatal => {
            let details = [provider, model, json!(status).into()];
            (EffectErrorKind::Provider, Some(Raise::of(error_kind::PROVIDER_REJECTED, details)))
        }
    };
    EffectError { help, raise: raise.map(Box::new), ..EffectError::new(kind, message) }
}

/// `tool` is that of an mcp step. A model step fails only if it cannot use the server at all.
pub fn server_error(error: mcp::Error, tool: Option<&str>) -> EffectError {
    let mcp::Error { message, server, span, notes, help, fault, stops_run } = error;
    let kind = match (stops_run, fault) {
        (true, _) => EffectErrorKind::ServerDown,
        (_, Fault::TimedOut(_)) => EffectErrorKind::TimedOut,
        _ => EffectErrorKind::Failed,
    };
    let raise = match (fault, tool.filter(|_| !stops_run)) {
        (Fault::Changed, _) => None,
        (Fault::Lost, _) | (_, None) => {
            Some(Raise::of(error_kind::MCP_UNAVAILABLE, [(*server).into()]))
        }
        (Fault::TimedOut(limit), _) => Some(Raise::timeout(limit.as_secs_f64())),
        (Fault::BadArgument, _) => Some(Raise::of(error_kind::RENDER_FAILED, [])),
        (Fault::Other, Some(tool)) => {
            Some(Raise::of(error_kind::MCP_CALL_FAILED, [(*server).into(), tool.into()]))
        }
    };
    let server = Some(span).filter(|span| !span.is_empty());
    EffectError { kind, message, notes, help, server, raise: raise.map(Box::new) }
}

pub fn script_error(error: io::Error) -> EffectError {
    let kind = match error.kind() {
        io::ErrorKind::NotFound => {
            return EffectError::new(EffectErrorKind::NoProgram, "command not found");
        }
        io::ErrorKind::NotADirectory => EffectErrorKind::NoFolder,
        io::ErrorKind::ArgumentListTooLong => EffectErrorKind::ArgumentsTooLong,
        io::ErrorKind::FileTooLarge => EffectErrorKind::BadOutput,
        _ => EffectErrorKind::Failed,
    };
    EffectError::new(kind, error.to_string())
}
