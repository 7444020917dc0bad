//! A run's question, put to the person behind the client. The model never sees the form.

use rmcp::RoleServer;
use rmcp::model::{ElicitRequest, ElicitResult, ElicitationAction, JsonObject};
use rmcp::service::RequestContext;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::diagnostic::wording::or_list;
use crate::event::{OpenQuestion, QuestionKind};
use crate::host::answers::Reply;
use crate::host::record::Record;
use crate::host::run_folder::RunFolder;
use crate::web::{Answer, Refusal, control};

/// One round of one question.
#[derive(Serialize, Deserialize)]
pub struct Asked {
    address: String,
    prompt_id: Option<String>,
}

pub fn is_offered(context: &RequestContext<RoleServer>) -> bool {
    // A client that names no mode has forms.
    let offered = context.client_capabilities().and_then(|it| it.elicitation);
    offered.is_some_and(|modes| modes.form.is_some() || modes.url.is_none())
}

/// For the first question that waits, if it can be answered from here.
pub fn request(record: &Record) -> Option<(Asked, ElicitRequest)> {
    let question = record
        .open_questions()
        .first()
        .filter(|_| record.port.is_some() || record.is_put_aside())?;
    let message = format!("{}: {}\n\n{}", record.name, question.step, question.prompt.trim_end());
    let params = json!({"mode": "form", "message": message, "requestedSchema": form(question)});
    let request = ElicitRequest::new(serde_json::from_value(params).ok()?);
    let prompt_id = record.prompt_ids.get(&question.step).cloned();
    Some((Asked { address: question.step.clone(), prompt_id }, request))
}

fn form(question: &OpenQuestion) -> Value {
    let (options, mut fields) = (&question.option_details, JsonObject::new());
    let labels: Vec<_> = options.iter().map(|option| &option.label).collect();
    let (required, field) = match question.kind {
        QuestionKind::IterationLimit => {
            ("choice", json!({"type": "integer", "title": "More iterations", "minimum": 0}))
        }
        _ if options.is_empty() => ("text", json!({"type": "string", "title": "Answer"})),
        _ => (
            "choice",
            json!({"type": "string", "title": "Answer", "enum": question.options, "enumNames": labels}),
        ),
    };
    fields.insert(required.into(), field);
    let with_text = || options.iter().filter(|option| option.prompt_for.is_some());
    if let Some(first) = with_text().next() {
        let title = if with_text().all(|it| it.prompt_for == first.prompt_for) {
            first.prompt_for.as_deref()
        } else {
            None
        };
        let description = format!("Only with {}", or_list(with_text().map(|option| &option.label)));
        let text =
            json!({"type": "string", "title": title.unwrap_or("Text"), "description": description});
        fields.insert("text".into(), text);
    }
    json!({"type": "object", "properties": fields, "required": [required]})
}

impl Asked {
    /// `None` once it has been answered, from anywhere.
    pub fn question<'r>(&self, record: &'r Record) -> Option<&'r OpenQuestion> {
        let question = record.open_questions().iter().find(|it| it.step == self.address);
        question.filter(|_| record.prompt_ids.get(&self.address) == self.prompt_id.as_ref())
    }

    /// Gives the run what the person chose. False if they chose nothing, and the question still waits.
    pub async fn deliver(
        &self,
        folder: &RunFolder,
        result: Option<ElicitResult>,
    ) -> Result<bool, Refusal> {
        let record = control::read(folder)?;
        let accepted =
            result.filter(|it| it.action == ElicitationAction::Accept).and_then(|it| it.content);
        let (question, content) = match (self.question(&record), accepted) {
            (Some(question), Some(content)) => (question, content),
            (None, Some(_)) => return Err(Refusal::answered(&self.address)),
            (question, None) => return Ok(question.is_none()),
        };
        let field = |name: &str| match &content[name] {
            Value::Null => None,
            Value::String(text) => Some(text.clone()),
            other => Some(other.to_string()),
        };
        let (value, options) = (field("choice"), &question.option_details);
        let takes_text =
            options.iter().all(|it| Some(&it.value) != value.as_ref() || it.prompt_for.is_some());
        let reply = Reply { text: field("text").filter(|_| takes_text), value };
        let answer = Answer::from_command(self.address.clone(), reply, self.prompt_id.clone());
        control::answer(folder, answer, None).await.map(|_| true)
    }
}
