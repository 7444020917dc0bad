//! A talk between the user and the model after a step, when a model judges that one is needed.

use serde_json::{Value, json};

use super::cut;
use super::model::{Asker, schema};
use crate::event::Event;
use crate::ir::ValueKind;
use crate::provider::Answer;
use crate::run::{Choice, Failure, Menu, Purpose};

const OUTPUT_CHARACTERS: usize = 8000;
const FAREWELLS: [&str; 8] =
    ["done", "continue", "proceed", "go ahead", "resume", "exit", "that's all", "thats all"];

/// The step's output: after a talk a new one, and otherwise the first.
pub async fn offer(asker: &Asker<'_>, trigger: &str, output: Value) -> Result<Value, Failure> {
    let task = asker.task;
    let shown = cut(&format!("{output:#}"), OUTPUT_CHARACTERS).into_owned();
    let question = opening_question(asker, trigger, &shown).await;
    let Some(question) = question.filter(|_| !task.run().options.skip_gates) else {
        return Ok(output);
    };
    let id = format!("{}:{}:{}", task.site.label(), task.run().options.run_id, task.round());
    task.record("dialog_started", json!({"dialog_id": id, "opening_question": question}));
    let mut talk = Talk { asker, id, shown, turns: Vec::new() };
    let accepted = talk.hold(question).await;
    task.record("dialog_completed", json!({
        "dialog_id": talk.id, "turn_count": talk.turns.len(), "user_declined": !accepted, "user_dismissed": accepted,
    }));
    if talk.turns.len() < 2 {
        return Ok(output);
    }
    asker
        .ask(&format!(
            "\n\nYou have since talked with the user. Answer in the light of this:\n\n{}",
            talk.transcript()
        ))
        .await
}

async fn opening_question(asker: &Asker<'_>, trigger: &str, output: &str) -> Option<String> {
    let prompt = format!(
        "Decide whether this answer calls for a talk with the user, going by the rule. \
         If so, set `trigger` to true and put the first thing to ask them in `question`.\n\n\
         <rule>\n{trigger}\n</rule>\n\n<answer>\n{output}\n</answer>"
    );
    let mut fields = schema(&[("trigger", ValueKind::Boolean), ("question", ValueKind::String)]);
    fields[1].1.required = false;
    let Ok(Answer::Object(verdict)) =
        asker.consult(Purpose::Dialog, None, &prompt, Some(&fields)).await
    else {
        return None;
    };
    let question = verdict
        .get("question")
        .and_then(Value::as_str)
        .unwrap_or("What should change in this answer?");
    (verdict.get("trigger")? == true).then(|| question.to_owned())
}

struct Talk<'a> {
    asker: &'a Asker<'a>,
    id: String,
    /// The step's first output.
    shown: String,
    turns: Vec<(&'static str, String)>,
}

impl Talk<'_> {
    /// Whether the user took part.
    async fn hold(&mut self, question: String) -> bool {
        let task = self.asker.task;
        let person = task.run().around.person;
        let menu = Menu {
            prompt: format!("{}\n\n{question}", self.shown),
            question: None,
            choices: vec![
                Choice::new("Talk it over", "talk"),
                Choice::new("Go on with this answer", Choice::SKIP),
            ],
        };
        self.say("agent", question);
        if person.choose(&task.site, &menu).await.is_none_or(|picked| picked.index != 0) {
            return false;
        }
        let mut prompt = "Write your reply, or `done` to go on.".to_owned();
        while let Some(line) = person.reply(&task.site, &prompt).await {
            if FAREWELLS.contains(&line.trim_start_matches('/').to_lowercase().as_str()) {
                break;
            }
            if !line.is_empty() {
                self.say("user", line);
                let Some(reply) = self.respond().await else { break };
                prompt.clone_from(&reply);
                self.say("agent", reply);
            }
        }
        true
    }

    async fn respond(&self) -> Option<String> {
        let prompt = format!(
            "You gave this answer to a task, and are talking it over with the user before you answer again. \
             Write only your next message to them.\n\n<answer>\n{}\n</answer>\n\n{}",
            self.shown,
            self.transcript()
        );
        match self.asker.consult(Purpose::Dialog, None, &prompt, None).await {
            Ok(Answer::Text(reply)) => Some(reply),
            Ok(Answer::Object(_)) => None,
            Err(failure) => {
                self.asker.task.tell(&Event::Warning(&format!(
                    "the talk ends here: {}",
                    failure.diagnostic.message
                )));
                None
            }
        }
    }

    fn say(&mut self, role: &'static str, content: String) {
        self.asker.task.record(
            "dialog_message",
            json!({"dialog_id": self.id, "role": role, "content": content}),
        );
        self.turns.push((role, content));
    }

    fn transcript(&self) -> String {
        self.turns.iter().map(|(role, content)| format!("{role}: {content}\n")).collect()
    }
}
