//! A talk between the user and the model after a step, when a model judges that one is needed.

use super::asker::{Asker, Consultation, schema, tolerate};
use crate::data::Data;
use crate::event::{self, QuestionKind};
use crate::ir::{Fields, ValueKind};
use crate::prompt::{Choice, Menu};
use crate::run::effect::RequestKind;
use crate::run::failure::Halt;
use crate::run::host::{Answer, Prompt};
use crate::run::state::{Turn, Work};

const FAREWELLS: [&str; 8] =
    ["done", "continue", "proceed", "go ahead", "resume", "exit", "that's all", "thats all"];

struct Dialog<'a> {
    asker: &'a Asker<'a>,
    id: String,
    /// The step's first output.
    draft: Data,
    turns: Vec<Turn>,
}

/// The step's output: after a talk a new one, and otherwise `draft`. A resumed run has `turns` already.
pub async fn offer(
    asker: &Asker<'_>,
    trigger: &str,
    draft: Data,
    turns: Vec<Turn>,
) -> Result<Data, Halt> {
    let (this, options) = (asker.this, asker.this.run().options);
    let id = format!("{}:{}:{}", this.step_ref.address(), options.run_id, this.round());
    let mut dialog = Dialog { asker, id: id.clone(), draft, turns };
    if dialog.turns.is_empty() {
        this.keep(Work::Drafted(dialog.draft.clone())).await;
        let Some(question) =
            dialog.opening_question(trigger).await?.filter(|_| !options.skip_gates)
        else {
            return Ok(dialog.draft);
        };
        this.emit(event::DialogStarted {
            dialog_id: id.clone(),
            opening_question: question.clone(),
        });
        dialog.add_turn("agent", question).await;
    }
    let is_accepted = !options.skip_gates && (dialog.turns.len() > 1 || dialog.is_accepted().await);
    if is_accepted {
        dialog.talk().await?;
    }
    let turn_count = dialog.turns.len();
    this.emit(event::DialogCompleted {
        dialog_id: id,
        turn_count,
        user_declined: !is_accepted,
        user_dismissed: is_accepted,
    });
    if turn_count < 2 {
        return Ok(dialog.draft);
    }
    let addition = format!(
        "\n\nYou have since talked with the user. Answer in the light of this:\n\n{}",
        dialog.transcript()
    );
    asker.ask("answer after dialog", &addition).await
}

impl Dialog<'_> {
    async fn opening_question(&self, trigger: &str) -> Result<Option<String>, Halt> {
        let prompt = format!(
            "Decide whether this answer calls for a talk with the user, going by the rule. \
             If so, set `trigger` to true and put the first thing to ask them in `question`.\n\n\
             <rule>\n{trigger}\n</rule>\n\n<answer>\n{:#}\n</answer>",
            self.draft.to_value()
        );
        let mut fields =
            schema(&[("trigger", ValueKind::Boolean), ("question", ValueKind::String)]);
        fields[1].1.required = false;
        let Some(verdict) = self.consult(prompt, None, Some(fields)).await? else {
            return Ok(None);
        };
        let question = verdict
            .get("question")
            .and_then(Data::as_str)
            .unwrap_or("What should change in this answer?");
        Ok((verdict.get("trigger") == Some(&Data::Bool(true))).then(|| question.to_owned()))
    }

    async fn is_accepted(&self) -> bool {
        let prompt = format!("{:#}\n\n{}", self.draft.to_value(), self.turns[0].content);
        let choices = vec![
            Choice::new("Talk it over", "talk"),
            Choice::new("Go on with this answer", Choice::SKIP),
        ];
        self.ask("offer", prompt, choices).await.is_some_and(|answer| answer.picked.index == 0)
    }

    async fn talk(&mut self) -> Result<(), Halt> {
        loop {
            let prompt = match &self.turns[..] {
                [.., last] if last.role == "user" => {
                    let Some(reply) = self.respond().await? else { return Ok(()) };
                    self.add_turn("agent", reply).await;
                    continue;
                }
                [_, .., last] => last.content.clone(),
                _ => "Write your reply, or `done` to go on.".to_owned(),
            };
            let Some(answer) = self.ask("reply", prompt, Vec::new()).await else { return Ok(()) };
            if FAREWELLS.contains(&answer.text().trim_start_matches('/').to_lowercase().as_str()) {
                return Ok(());
            }
            if !answer.text().is_empty() {
                self.add_turn("user", answer.text().to_owned()).await;
            }
        }
    }

    async fn respond(&self) -> Result<Option<String>, Halt> {
        let prompt = format!(
            "You gave this answer to a task, and are talking it over with the user before you answer again. \
             Write only your next message to them.\n\n<answer>\n{:#}\n</answer>\n\n{}",
            self.draft.to_value(),
            self.transcript()
        );
        let guidance = self.asker.step.conversation_prompt.as_ref().map(|text| {
            let text = self.asker.this.resolve(text);
            format!("Talk with the user as follows. This wins over any other rule.\n\n{text}")
        });
        let reply = self.consult(prompt, guidance, None).await?;
        Ok(reply.and_then(|reply| reply.as_str().map(str::to_owned)))
    }

    async fn consult(
        &self,
        prompt: String,
        system_prompt: Option<String>,
        output: Option<Fields>,
    ) -> Result<Option<Data>, Halt> {
        let question =
            Consultation { kind: RequestKind::Dialog, model: None, prompt, system_prompt, output };
        let answer = self.asker.consult(&format!("dialog:{}", self.turns.len()), question).await;
        answer.map(Some).or_else(|halt| {
            self.asker.this.warn(format!("the dialog ends here: {}", tolerate(halt)?));
            Ok(None)
        })
    }

    /// With nobody to ask, the dialog ends: the step has an answer without it.
    async fn ask(&self, name: &str, prompt: String, choices: Vec<Choice>) -> Option<Answer> {
        let address = self.asker.this.step_ref.address() + ":dialog";
        let prompt = Prompt {
            address,
            kind: QuestionKind::Dialog,
            menu: Menu { prompt, question: None, choices },
        };
        self.asker.ask_person(&format!("{name}:{}", self.turns.len()), &prompt).await
    }

    async fn add_turn(&mut self, role: &str, content: String) {
        let (this, turn) = (self.asker.this, Turn { role: role.to_owned(), content });
        let Turn { role, content } = turn.clone();
        this.emit(event::DialogMessage { dialog_id: self.id.clone(), role, content });
        self.turns.push(turn);
        this.keep(Work::Discussing { draft: self.draft.clone(), turns: self.turns.clone() }).await;
    }

    fn transcript(&self) -> String {
        self.turns.iter().map(|Turn { role, content }| format!("{role}: {content}\n")).collect()
    }
}
