//! One execution of a model step: its attempts, its validator and its dialog.

use schemars::JsonSchema;
use serde::Serialize;

use super::StepSummary;
use crate::data::Data;
use crate::event::{
    AgentPromptRendered, AgentRetry, AgentToolComplete, AgentValidationFailed, EventKind, Spend,
};
use crate::ir::Provider;

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct ModelRound {
    pub provider: Option<Provider>,
    pub model: Option<String>,
    pub system_prompt: Option<String>,
    /// As it was sent: with instructions, skills and guidance.
    pub prompt: Option<String>,
    pub working_dir: Option<String>,
    /// One for each try at an answer: the first, each request for a better one, and each retry.
    pub attempts: Vec<Attempt>,
    pub validator: Option<Validator>,
    pub dialog: Option<Dialog>,
}

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Attempt {
    /// Text or an object. Null if the model gave none.
    pub answer: Option<Data>,
    /// Why the answer was not taken, or why there was none.
    pub refused: Option<String>,
    pub tool_calls: Vec<ToolCall>,
    #[serde(flatten)]
    pub usage: Spend,
    /// If it was not the round's, as after a validator's objection.
    pub prompt: Option<String>,
    pub reasoning: Vec<String>,
    /// What the model said beside its answer.
    pub messages: Vec<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct ToolCall {
    pub name: String,
    pub arguments: Data,
    /// Null if the tool has not answered.
    pub result: Option<String>,
    pub is_error: bool,
    #[serde(skip)]
    id: Option<String>,
}

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Validator {
    pub model: Option<String>,
    /// Their first 200 characters.
    pub criteria: String,
    /// Null if it gave no verdict.
    pub passed: Option<bool>,
    pub issues: Vec<String>,
    #[serde(flatten)]
    pub usage: Spend,
}

/// Its usage includes the request that decided whether to have one.
#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Dialog {
    pub messages: Vec<DialogTurn>,
    #[serde(flatten)]
    pub usage: Spend,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct DialogTurn {
    pub role: String,
    pub content: String,
}

#[derive(Default)]
pub struct ModelReader {
    round: ModelRound,
    phase: Phase,
    /// The prompt now in use, if it is not the round's.
    later_prompt: Option<String>,
}

/// What the model's requests are for at present.
#[derive(Clone, Copy, Default, PartialEq)]
enum Phase {
    /// The last attempt is under way.
    Attempting,
    /// It is over, and the next request begins another. Its usage and tool calls may still arrive.
    Refused,
    Validating,
    /// The step has an answer, so any request is for its dialog.
    #[default]
    Answered,
}

impl ModelReader {
    pub fn on_event(&mut self, kind: &EventKind) {
        match kind {
            EventKind::AgentStarted(it) => self.round.working_dir.clone_from(&it.working_dir),
            EventKind::ParallelAgentStarted(it) => {
                self.round.working_dir = Some(it.working_dir.clone())
            }
            EventKind::ForEachAgentStarted(it) => {
                self.round.working_dir = Some(it.working_dir.clone())
            }
            EventKind::AgentPromptRendered(it) => self.ask(it),
            EventKind::AgentUsage(it) => {
                if self.is_answering() {
                    self.round.model.get_or_insert_with(|| it.model.clone());
                }
                let usage = self.usage();
                *usage = *usage + it.into();
            }
            EventKind::AgentValidatorStart(it) => {
                self.take_last_message();
                let (model, criteria) = (it.model.clone(), it.criteria_preview.clone());
                self.round.validator = Some(Validator { model, criteria, ..Validator::default() });
                self.phase = Phase::Validating;
            }
            EventKind::AgentValidatorComplete(it) => {
                let validator = self.round.validator.get_or_insert_default();
                (validator.passed, validator.issues) =
                    ((!it.errored).then_some(it.passed), it.issues.clone());
                let (input_tokens, output_tokens) = (it.input_tokens, it.output_tokens);
                validator.usage = Spend { input_tokens, output_tokens, cost_usd: it.cost_usd };
                self.phase = Phase::Answered;
            }
            EventKind::AgentValidationFailed(it) => self.turn_down(it),
            EventKind::DialogMessage(it) => {
                let turn = DialogTurn { role: it.role.clone(), content: it.content.clone() };
                self.round.dialog.get_or_insert_default().messages.push(turn);
            }
            EventKind::StepCompleted(_) => self.take_last_message(),
            _ if self.is_answering() => self.on_attempt_event(kind),
            _ => {}
        }
    }

    pub fn finish(mut self, step: &StepSummary) -> ModelRound {
        if let Some(error) = &step.error {
            self.refuse_if_open(error.clone());
        }
        self.round
    }

    fn on_attempt_event(&mut self, kind: &EventKind) {
        match kind {
            EventKind::AgentTurnStart(_) | EventKind::AgentRequestStart(_) => {
                self.begin_unless_open()
            }
            EventKind::AgentMessage(it) => self.attempt().messages.push(it.content.clone()),
            EventKind::AgentReasoning(it) => self.attempt().reasoning.push(it.content.clone()),
            EventKind::AgentToolStart(it) => self.attempt().tool_calls.push(ToolCall {
                name: it.tool_name.clone(),
                arguments: it.arguments.clone(),
                result: None,
                is_error: false,
                id: it.call_id.clone(),
            }),
            EventKind::AgentToolComplete(it) => self.complete_call(it),
            EventKind::AgentAnswer(it) => {
                self.begin_unless_open();
                let attempt = self.attempt();
                attempt.messages.pop_if(|last| Some(last.as_str()) == it.answer.as_str());
                attempt.answer = Some(it.answer.clone()).filter(|answer| *answer != Data::Null);
                attempt.refused.clone_from(&it.refused);
                self.phase = if it.refused.is_some() { Phase::Refused } else { Phase::Answered };
            }
            EventKind::AgentParseRecovery(it) => {
                self.take_last_message();
                self.attempt().refused.get_or_insert_with(|| it.error.clone());
                self.phase = Phase::Refused;
            }
            EventKind::AgentRetry(it) => self.retry(it),
            _ => {}
        }
    }

    fn ask(&mut self, sent: &AgentPromptRendered) {
        self.take_last_message();
        if self.round.prompt.is_some() {
            self.later_prompt = Some(sent.rendered_prompt.clone());
        } else {
            self.round.prompt = Some(sent.rendered_prompt.clone());
            self.round.system_prompt.clone_from(&sent.system_prompt);
            (self.round.provider, self.round.model) = (sent.provider, sent.model.clone());
        }
        self.begin_unless_open();
    }

    fn retry(&mut self, retry: &AgentRetry) {
        // A vendor's program announces no request that fails. A refused answer has its attempt already.
        if retry.error_type != "ValidationError" {
            self.begin_unless_open();
        }
        self.refuse_if_open(retry.error.clone());
        self.begin_unless_open();
    }

    fn turn_down(&mut self, verdict: &AgentValidationFailed) {
        if verdict.rerun_errored == Some(true) {
            self.refuse_if_open("the request failed, so the earlier answer stands".to_owned());
            self.phase = Phase::Answered;
        } else if let Some(attempt) = self.round.attempts.last_mut().filter(|_| verdict.will_retry)
        {
            attempt.refused = Some(format!("the validator objects: {}", verdict.issues.join("; ")));
        }
    }

    fn complete_call(&mut self, result: &AgentToolComplete) {
        let mut calls = self.round.attempts.iter_mut().flat_map(|attempt| &mut attempt.tool_calls);
        let is_answered = |call: &&mut ToolCall| {
            call.result.is_none() && call.id == result.call_id && call.name == result.tool_name
        };
        if let Some(call) = calls.find(is_answered) {
            (call.result, call.is_error) = (Some(result.result.clone()), result.is_error);
        }
    }

    fn is_answering(&self) -> bool {
        matches!(self.phase, Phase::Attempting | Phase::Refused)
    }

    fn begin_unless_open(&mut self) {
        if std::mem::replace(&mut self.phase, Phase::Attempting) != Phase::Attempting {
            self.round
                .attempts
                .push(Attempt { prompt: self.later_prompt.clone(), ..Attempt::default() });
        }
    }

    fn refuse_if_open(&mut self, reason: String) {
        if self.phase == Phase::Attempting {
            self.attempt().refused = Some(reason);
            self.phase = Phase::Refused;
        }
    }

    /// The first release did not report answers, so there an attempt ends with its last message.
    fn take_last_message(&mut self) {
        if self.phase == Phase::Attempting {
            let attempt = self.attempt();
            attempt.answer = attempt.messages.pop().map(Data::from);
            self.phase = Phase::Answered;
        }
    }

    fn attempt(&mut self) -> &mut Attempt {
        self.round.attempts.last_mut().expect("answering begins with an attempt")
    }

    fn usage(&mut self) -> &mut Spend {
        match self.phase {
            Phase::Attempting | Phase::Refused => &mut self.attempt().usage,
            Phase::Validating => &mut self.round.validator.get_or_insert_default().usage,
            Phase::Answered => &mut self.round.dialog.get_or_insert_default().usage,
        }
    }
}
