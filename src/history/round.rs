//! All that one execution of a step was given and gave back.

use indexmap::IndexSet;
use schemars::JsonSchema;
use serde::Serialize;

use super::model::{ModelReader, ModelRound};
use super::timeline::Collector;
use super::{StepStatus, StepSummary};
use crate::data::{Data, Map};
use crate::event::{AnswerOrigin, Event, EventKind, GatePresented, GateResolved};
use crate::run::script_output;

#[derive(Debug, Serialize, JsonSchema)]
pub struct Round {
    #[serde(flatten)]
    pub summary: StepSummary,
    #[serde(flatten)]
    pub details: Details,
    pub output: Option<Data>,
    /// Its notices and warnings.
    pub notes: Vec<String>,
}

/// By the step's type.
#[derive(Debug, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Details {
    Model(Box<ModelRound>),
    Script(Box<ScriptRound>),
    Mcp {
        server: String,
        tool: String,
        arguments: Data,
    },
    /// A gate, or a questions step.
    Questions {
        questions: Vec<Question>,
    },
    Call {
        workflow: String,
        inputs: Map,
    },
    Wait {
        duration_seconds: f64,
        reason: Option<String>,
    },
    Group {
        /// The addresses of its members or items.
        parts: Vec<String>,
    },
    /// A set or terminate step, or one that failed before it began its work.
    None {},
}

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct ScriptRound {
    /// Here and in `args`, each `${VARIABLE}` stands for its value.
    pub command: String,
    pub args: Vec<String>,
    pub working_dir: Option<String>,
    pub stdin: Option<String>,
    /// The names in the step's `env`.
    pub env: Vec<String>,
    pub stdout: Option<String>,
    pub stderr: Option<String>,
    pub exit_code: Option<i32>,
}

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Question {
    /// Its address.
    pub step: String,
    pub prompt: String,
    /// The values that answer it.
    pub options: Vec<String>,
    pub answer: Option<String>,
    /// What was written for `prompt_for`, or as free text.
    pub text: Option<String>,
    pub answered_from: Option<AnswerOrigin>,
    /// Why the answer was not taken.
    pub refused: Option<String>,
}

#[derive(Default)]
pub struct RoundReader {
    details: Option<Details>,
    model: ModelReader,
    parts: IndexSet<String>,
    output: Option<Data>,
    notes: Vec<String>,
}

impl Collector for RoundReader {
    fn on_event(&mut self, event: &Event) {
        self.model.on_event(&event.kind);
        match &event.kind {
            EventKind::StepCompleted(it) => self.output.clone_from(&it.output),
            EventKind::Notice(it) => self.notes.push(it.message.clone()),
            EventKind::Warning(it) => self.notes.push(format!("warning: {}", it.message)),
            EventKind::ScriptStarted(it) => {
                self.details = Some(Details::Script(Box::new(ScriptRound {
                    command: it.command.clone(),
                    args: it.args.clone(),
                    working_dir: it.working_dir.clone(),
                    stdin: it.stdin.clone(),
                    env: it.env.clone(),
                    ..ScriptRound::default()
                })));
            }
            EventKind::ScriptCompleted(it) => {
                self.script_ended(Some(&it.stdout), Some(&it.stderr), Some(it.exit_code));
            }
            EventKind::ScriptFailed(it) => {
                let error = &it.error;
                self.script_ended(error.stdout.as_ref(), error.stderr.as_ref(), error.exit_code);
            }
            EventKind::McpStarted(it) => {
                let (server, tool) = (it.server.clone(), it.tool.clone());
                self.details = Some(Details::Mcp { server, tool, arguments: it.arguments.clone() });
            }
            EventKind::WaitStarted(it) => {
                let (duration_seconds, reason) = (it.duration_seconds, it.reason.clone());
                self.details = Some(Details::Wait { duration_seconds, reason });
            }
            EventKind::SubworkflowStarted(it) if self.details.is_none() => {
                self.details =
                    Some(Details::Call { workflow: it.workflow.clone(), inputs: Map::new() });
            }
            EventKind::GatePresented(it) => self.show_question(it),
            EventKind::GateResolved(it) => self.answer_question(it),
            EventKind::QuestionsAnswerRejected(it) => {
                if let Some(question) = self.last_question() {
                    question.refused = Some(it.reason.clone());
                }
            }
            _ => {}
        }
    }

    fn on_child_event(&mut self, event: &Event) {
        match (&event.kind, &mut self.details) {
            (EventKind::WorkflowStarted(started), Some(Details::Call { inputs, .. })) => {
                inputs.extend(started.inputs.clone());
                for (name, digest) in started.shared_inputs.iter().flatten() {
                    let reference =
                        || format!("(the large input {digest} of an earlier call)").into();
                    inputs.entry(name.clone()).or_insert_with(reference);
                }
            }
            (EventKind::StepStarted(started), None) => {
                _ = self.parts.insert(started.address.clone())
            }
            _ => {}
        }
    }
}

impl RoundReader {
    pub fn finish(self, summary: StepSummary) -> Round {
        let details = match summary.r#type.as_str() {
            "agent" => Details::Model(Box::new(self.model.finish(&summary))),
            "parallel" | "for_each" => Details::Group { parts: Vec::from_iter(self.parts) },
            "script" => self.details.unwrap_or_else(|| Details::Script(Box::default())),
            _ => self.details.unwrap_or(Details::None {}),
        };
        let output = match &details {
            Details::Script(script) if summary.status == StepStatus::Completed => script.output(),
            _ => self.output,
        };
        Round { summary, details, output, notes: self.notes }
    }

    fn script_ended(
        &mut self,
        stdout: Option<&Data>,
        stderr: Option<&Data>,
        exit_code: Option<i32>,
    ) {
        if let Some(Details::Script(script)) = &mut self.details {
            let text = |stream: Option<&Data>| stream.map(|it| it.to_text().into_owned());
            (script.stdout, script.stderr, script.exit_code) =
                (text(stdout), text(stderr), exit_code);
        }
    }

    fn show_question(&mut self, shown: &GatePresented) {
        let none_yet = Details::Questions { questions: Vec::new() };
        let Details::Questions { questions } = self.details.get_or_insert(none_yet) else { return };
        // A resume shows the open question again.
        questions.pop_if(|last| last.answer.is_none());
        questions.push(Question {
            step: shown.address.clone(),
            prompt: shown.prompt.clone(),
            options: shown.options.clone(),
            ..Question::default()
        });
    }

    fn answer_question(&mut self, resolved: &GateResolved) {
        if let Some(question) = self.last_question() {
            question.answer = Some(resolved.selected_option.clone());
            question.text = resolved.additional_input.values().next().cloned();
            question.answered_from = resolved.answered_from;
        }
    }

    fn last_question(&mut self) -> Option<&mut Question> {
        let Some(Details::Questions { questions }) = &mut self.details else { return None };
        questions.last_mut()
    }
}

impl ScriptRound {
    /// The log has only the streams, so that it does not hold them twice.
    fn output(&self) -> Option<Data> {
        let (stdout, stderr) = (self.stdout.clone()?.into(), self.stderr.clone()?.into());
        Some(script_output(stdout, stderr, Some(self.exit_code?)).0)
    }
}
