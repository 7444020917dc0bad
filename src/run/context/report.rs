//! The events with which any step begins and ends, and those of its effects.

use std::path::Path;

use super::StepRun;
use crate::data::Data;
use crate::event::{self, Activity, CallInfo, Compaction, EventKind, Spend};
use crate::ir::StepKind;
use crate::run::failure::Failure;

impl StepRun<'_> {
    pub fn report_start(&self) {
        let kind = &self.step.kind;
        let (address, step_type) = (self.step_ref.address(), kind.name().to_owned());
        let item = self.item.map(|item| item.value.preview(80));
        let retry = Some(self.retry).filter(|retry| *retry > 0);
        self.emit(event::StepStarted { address, step_type, round: self.round(), item, retry });
        if let Some(item) = self.item {
            self.emit(event::ForEachItemStarted { index: item.index });
        } else if self.group.is_none() && !kind.is_group() && !matches!(kind, StepKind::Model(_)) {
            self.emit(self.agent_started(None));
        }
    }

    /// A model step is announced once its directory is known.
    pub fn report_model_start(&self, working_dir: &Path) {
        let working_dir = working_dir.to_string_lossy().into_owned();
        match (self.group, self.item) {
            (None, _) => self.emit(self.agent_started(Some(working_dir))),
            (_, None) => self.emit(event::ParallelAgentStarted { working_dir }),
            _ => self.emit(event::ForEachAgentStarted {
                step_name: self.step.name.value.clone(),
                working_dir,
            }),
        }
    }

    fn agent_started(&self, working_dir: Option<String>) -> event::AgentStarted {
        let agent_type = self.step.kind.name().to_owned();
        event::AgentStarted {
            iteration: self.round(),
            agent_type,
            context_window_max: None,
            working_dir,
        }
    }

    pub fn report_completion(&self, output: &Data) {
        let (elapsed, spent) = (self.elapsed(), self.spent.get());
        let (Spend { input_tokens, output_tokens, cost_usd }, tokens) = (spent, spent.tokens());
        let model = self.model.take().unwrap_or_default();
        let (context_window_used, context_window_max) = (input_tokens, None);
        match (self.group, self.item, &self.step.kind) {
            (_, Some(_), _) => self.emit(event::ForEachItemCompleted {
                output: output.clone(),
                elapsed,
                tokens,
                cost_usd,
            }),
            (Some(_), ..) => self.emit(event::ParallelAgentCompleted {
                elapsed,
                tokens,
                cost_usd,
                model,
                context_window_used,
                context_window_max,
            }),
            (.., StepKind::Model(_)) => self.emit(event::AgentCompleted {
                elapsed,
                model,
                tokens,
                input_tokens,
                output_tokens,
                cost_usd,
                context_window_used,
                output: Some(output.clone()),
                output_keys: Some(output.keys()),
                ..Default::default()
            }),
            _ => {}
        }
        let problem = self.problem(output);
        let output = (!matches!(self.step.kind, StepKind::Script(_))).then(|| output.clone());
        self.emit(event::StepCompleted {
            elapsed,
            input_tokens,
            output_tokens,
            cost_usd,
            output,
            problem,
        });
    }

    fn problem(&self, output: &Data) -> Option<String> {
        match (&self.step.kind, output.get("exit_code")) {
            (StepKind::Script(_), Some(Data::Int(code))) if *code != 0 => {
                Some(format!("exited with {code}"))
            }
            (StepKind::Tool(_), _) if output.get("is_error") == Some(&Data::Bool(true)) => {
                Some("the tool reported an error".to_owned())
            }
            (StepKind::Terminate(_), _) if output.get("status")?.as_str()? == "failed" => {
                Some("ends the workflow as failed".to_owned())
            }
            (kind, _) if kind.is_group() => {
                let failed = output.get("errors")?.as_map()?.len();
                (failed > 0).then(|| format!("{failed} failed"))
            }
            _ => None,
        }
    }

    pub fn report_failure(&self, failure: &Failure) {
        let (elapsed, error) = (self.elapsed(), || failure.info());
        match &self.step.kind {
            StepKind::Call(_) => self.emit(event::SubworkflowFailed {
                call: self.call_info(),
                elapsed,
                error: error(),
            }),
            StepKind::Script(_) => self.emit(event::ScriptFailed { elapsed, error: error() }),
            StepKind::Set(_) => self.emit(event::SetFailed { elapsed, error: error() }),
            StepKind::Wait(_) => self.emit(event::WaitFailed { elapsed, error: error() }),
            StepKind::Tool(_) => self.emit(event::McpFailed { elapsed, error: error() }),
            _ => {}
        }
        match (self.group, self.item) {
            (None, _) => {}
            (_, None) => self.emit(event::ParallelAgentFailed { elapsed, error: error() }),
            _ => self.emit(event::ForEachItemFailed { elapsed, error: error() }),
        }
        let event::ErrorInfo { error_type, message, error, .. } = error();
        let may_go_on = self.group.is_some() || !self.step.error_routes.is_empty();
        self.emit(event::StepFailed {
            elapsed,
            error_type,
            message,
            cost_usd: self.spent.get().cost_usd,
            diagnostic: may_go_on
                .then(|| failure.full_info(&self.run().plan.sources).diagnostic)
                .flatten(),
            error,
        });
    }

    pub fn call_info(&self) -> CallInfo {
        let iteration = self.item.map_or_else(|| self.round(), |item| item.index + 1);
        CallInfo {
            parent_path: self.step_ref.path.to_vec(),
            slot_key: self.step_ref.slot(),
            iteration,
        }
    }

    pub(super) fn report_activity(&self, activity: Activity) {
        let kind: EventKind = match activity {
            Activity::Spent { model, usage, cost_usd } => {
                return self.charge(model, usage, cost_usd);
            }
            Activity::Uncounted { model } => return self.note_uncounted(&model),
            Activity::TurnStart { turn } => event::AgentTurnStart { turn }.into(),
            Activity::RequestStart { model } => event::AgentRequestStart { model }.into(),
            Activity::RequestEnd { model, finish_reason, error } => {
                event::AgentRequestComplete { model, finish_reason, error }.into()
            }
            Activity::Message(content) => event::AgentMessage { content }.into(),
            Activity::Reasoning(content) => event::AgentReasoning { content }.into(),
            Activity::ToolStart { id: call_id, tool: tool_name, arguments } => {
                event::AgentToolStart { tool_name, arguments: arguments.into(), call_id }.into()
            }
            Activity::ToolComplete { id: call_id, tool: tool_name, result, is_error } => {
                event::AgentToolComplete { tool_name, result, is_error, call_id }.into()
            }
            Activity::ToolOutputTruncated {
                tool: tool_name,
                original_chars,
                kept_chars,
                spill_path,
            } => event::AgentToolOutputTruncated {
                tool_name,
                original_chars,
                kept_chars,
                spill_path,
            }
            .into(),
            Activity::Retry { attempt, max_attempts, error, error_type, delay_seconds: delay } => {
                event::AgentRetry { attempt, max_attempts, error, error_type, delay }.into()
            }
            Activity::Refused { answer, reason } => {
                event::AgentAnswer { answer: answer.into(), refused: Some(reason) }.into()
            }
            Activity::ParseRecovery { attempt, max_attempts, reason, error } => {
                event::AgentParseRecovery { attempt, max_attempts, reason: Some(reason), error }
                    .into()
            }
            Activity::Compaction(compaction) => compaction_event(compaction),
            Activity::Notice(message) => event::Notice { message }.into(),
            Activity::Warning(message) => event::Warning { message }.into(),
        };
        self.emit(kind);
    }
}

fn compaction_event(compaction: Compaction) -> EventKind {
    match compaction {
        Compaction::Config {
            model,
            enabled,
            context_window,
            output_limit,
            trigger_tokens,
            target_tokens,
        } => event::AgentCompactionConfig {
            model,
            enabled,
            context_window,
            output_limit,
            trigger_tokens,
            target_tokens,
        }
        .into(),
        Compaction::Start { model, context_window, messages_before, tokens_before } => {
            event::AgentCompactionStart { model, context_window, messages_before, tokens_before }
                .into()
        }
        Compaction::Complete {
            model,
            strategies,
            messages_before,
            messages_after,
            tokens_before,
            tokens_after,
        } => event::AgentCompactionComplete {
            model,
            strategies,
            messages_before,
            messages_after,
            tokens_before,
            tokens_after,
        }
        .into(),
        Compaction::Skipped { model, reason } => {
            event::AgentCompactionSkipped { model, reason }.into()
        }
    }
}
