//! How a run stands, as every tool tells it.

use rmcp::model::{CallToolResult, JsonObject};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::cli::status::respond_command;
use crate::event::{OpenQuestion, QuestionKind};
use crate::history::StoredRun;
use crate::host::record::Status;
use crate::host::run_folder::RunFolder;
use crate::ir::Type;

#[derive(Serialize, JsonSchema)]
pub struct Report {
    run_id: String,
    status: RunStatus,
    /// The workflow's result.
    #[serde(skip_serializing_if = "Option::is_none")]
    output: Option<JsonObject>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// The questions that wait for a person.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    waiting: Vec<Question>,
    /// What to do now.
    #[serde(skip_serializing_if = "Option::is_none")]
    next: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum RunStatus {
    Running,
    #[serde(alias = "waiting")]
    AtGate,
    Completed,
    Failed,
    Stopped,
    Killed,
}

#[derive(Serialize, JsonSchema)]
struct Question {
    step: String,
    #[schemars(with = "String")]
    kind: QuestionKind,
    prompt: String,
    options: Vec<String>,
}

const STATUSES: [(Status, RunStatus); 6] = [
    (Status::Running, RunStatus::Running),
    (Status::Waiting, RunStatus::AtGate),
    (Status::Completed, RunStatus::Completed),
    (Status::Failed, RunStatus::Failed),
    (Status::Stopped, RunStatus::Stopped),
    (Status::Killed, RunStatus::Killed),
];

impl Report {
    pub async fn read(folder: &RunFolder) -> Result<Self, String> {
        let record = crate::web::control::read(folder).map_err(|refusal| refusal.message)?;
        let (id, waiting) = (&record.run_id, record.open_questions());
        let next = match record.status {
            Status::Running => Some("Call `conductor_await_run` to wait for it.".to_owned()),
            Status::Waiting => Some(format!(
                "Only the user may answer. Show them what waits, and the command for it:\n{}\nThen call `conductor_await_run`.",
                waiting.iter().map(|it| respond_command(id, it)).collect::<Vec<_>>().join("\n"),
            )),
            _ => record
                .is_interrupted()
                .then(|| format!("The user can go on with it: conductor resume {id}")),
        };
        let (output, error) = match record.status {
            Status::Completed | Status::Failed => ending(folder).await?,
            Status::Killed => (None, Some("its process ended before the run did".to_owned())),
            _ => (None, None),
        };
        let waiting = waiting.iter().cloned().map(Question::from).collect();
        Ok(Self { run_id: id.clone(), status: record.status.into(), output, error, waiting, next })
    }

    /// A client drops a whole result that breaks its tool's schema. That of a failed run may, or of an edited workflow.
    pub fn typed(mut self, result: &Type) -> Self {
        if self.output.take_if(|output| !result.admits(&json!(output))).is_some() {
            self.next = Some("Call `conductor_run_status` for its output.".into());
        }
        self
    }
}

/// The output and the error, from a log that may be long.
async fn ending(folder: &RunFolder) -> Result<(Option<JsonObject>, Option<String>), String> {
    let Some(run) = StoredRun::of(folder) else { return Ok((None, None)) };
    let detail = tokio::task::spawn_blocking(move || run.detail()).await;
    let detail = detail.map_err(|error| error.to_string())?.map_err(|error| error.to_string())?;
    let output = detail.output.map(|output| output.to_value());
    Ok((if let Some(Value::Object(fields)) = output { Some(fields) } else { None }, detail.error))
}

impl From<Report> for CallToolResult {
    fn from(report: Report) -> Self {
        match report.status {
            RunStatus::Failed | RunStatus::Killed => Self::structured_error(json!(report)),
            _ => Self::structured(json!(report)),
        }
    }
}

impl From<OpenQuestion> for Question {
    fn from(OpenQuestion { step, kind, prompt, options, .. }: OpenQuestion) -> Self {
        Self { step, kind, prompt, options }
    }
}

impl From<Status> for RunStatus {
    fn from(status: Status) -> Self {
        STATUSES.iter().find(|pair| pair.0 == status).map_or(Self::Running, |pair| pair.1)
    }
}

impl From<RunStatus> for Status {
    fn from(status: RunStatus) -> Self {
        STATUSES.iter().find(|pair| pair.1 == status).map_or(Self::Running, |pair| pair.0)
    }
}
