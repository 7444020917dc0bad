//! Who answers a run's questions: the command that resumed it, or else the first of the terminal and the server.

use std::cell::{Cell, RefCell};
use std::future::pending;
use std::rc::Rc;

use futures::future::LocalBoxFuture;
use indexmap::IndexMap;
use tokio::sync::{Mutex, oneshot};
use tokio::task::yield_now;

use super::progress::Progress;
use super::prompt;
use crate::cli::status::respond_command;
use crate::event::{AnswerOrigin, OpenQuestion, QuestionKind, Texts};
use crate::host::answers::{self, GivenAnswers};
use crate::host::record::Recorder;
use crate::host::{Mask, digest_of};
use crate::mcp;
use crate::prompt::{Menu, Picked};
use crate::run::effect::EffectId;
use crate::run::{Answer, Prompt, Prompter};
use crate::web::{self, Refusal, Responder};

/// Turns of the event loop in which the run gets to all that it can do without waiting.
const SETTLING_TURNS: usize = 16;

pub struct RunPrompter {
    pub given: GivenAnswers,
    pub progress: Rc<Progress>,
    pub recorder: Rc<Recorder>,
    /// With a server, a question waits even when the input has ended.
    pub is_served: Cell<bool>,
    /// Whether a question was left unanswered only so that a given answer could be reached.
    pub has_given_way: Cell<bool>,
    /// The questions of a run that is being stopped stay in its record, so that `--answer` can answer them.
    pub is_stopping: Cell<bool>,
    mask: Mask,
    skip_gates: bool,
    has_input_ended: Cell<bool>,
    /// By address.
    open: RefCell<IndexMap<String, Open>>,
    unconfirmed: RefCell<Vec<Responder>>,
    /// All that one MCP server asks has the same address.
    elicitation: Mutex<()>,
}

struct Open {
    id: String,
    prompt: Prompt,
    shown: OpenQuestion,
    inbox: oneshot::Sender<(Answer, Responder)>,
}

/// Closes a question, also when its step is cancelled.
struct Closer<'a>(&'a RunPrompter, String);

impl RunPrompter {
    pub fn new(
        given: GivenAnswers,
        progress: Progress,
        recorder: Recorder,
        mask: Mask,
        skip_gates: bool,
    ) -> Self {
        Self {
            given,
            progress: progress.into(),
            recorder: recorder.into(),
            is_served: false.into(),
            has_given_way: false.into(),
            is_stopping: false.into(),
            mask,
            skip_gates,
            // A gate that a policy keeps from being skipped waits, as if nobody could be asked.
            has_input_ended: skip_gates.into(),
            open: RefCell::default(),
            unconfirmed: RefCell::default(),
            elicitation: Mutex::default(),
        }
    }

    /// Hands an answer to its question. `responder` hears of it at [`Self::confirm_answers`].
    pub fn answer(&self, remote: &web::Answer, responder: Responder) {
        match self.check(remote) {
            Ok((address, answer)) => {
                let open = self.open.borrow_mut().shift_remove(&address);
                let _ = open.map(|open| open.inbox.send((answer, responder)));
            }
            Err(refusal) => _ = responder.send(Err(refusal)),
        }
    }

    /// Call it once the run has saved what follows from the answers that it took.
    pub fn confirm_answers(&self) {
        self.unconfirmed.take().into_iter().for_each(|responder| _ = responder.send(Ok(())));
    }

    fn check(&self, remote: &web::Answer) -> Result<(String, Answer), Refusal> {
        let open = self.open.borrow();
        let shown: Vec<_> = open.values().map(|it| it.shown.clone()).collect();
        let address = answers::find(&remote.agent_name, &shown).map_err(Refusal::conflict)?;
        let Open { id, prompt, .. } = &open[address];
        if remote.prompt_id.as_ref().is_some_and(|meant| meant != id) {
            return Err(Refusal::answered(address));
        }
        let origin = match remote.source {
            Some(AnswerOrigin::Command) => AnswerOrigin::Command,
            _ => AnswerOrigin::Page,
        };
        let invalid = |problem: String| Refusal::invalid(self.mask.secrets().redact(&problem));
        Ok((address.to_owned(), remote.reply().to(prompt, origin).map_err(invalid)?))
    }

    async fn ask_person(&self, id: String, prompt: &Prompt) -> Option<Answer> {
        let mut shown = prompt.describe();
        shown.replace_texts(&|text| self.mask.secrets().mask(text));
        let address = shown.step.clone();
        self.recorder.edit(|record| _ = record.prompt_ids.insert(address.clone(), id.clone()));
        if self.has_input_ended.get() && !self.is_served.get() || self.gives_way(prompt).await {
            return None;
        }
        let (inbox, remote) = oneshot::channel();
        let open = Open { id, prompt: prompt.clone(), shown: shown.clone(), inbox };
        self.open.borrow_mut().insert(address.clone(), open);
        self.recorder.open_question(shown.clone());
        let _closer = Closer(self, address.clone());

        let terminal = async {
            let answer = self.ask_terminal(prompt).await;
            if answer.is_none() && self.is_served.get() {
                let command = respond_command(self.recorder.run_id(), &shown);
                self.progress.say(&format!("`{address}` waits for the page, or for: {command}\n"));
                pending::<()>().await;
            }
            answer
        };
        // Both are polled on this thread, so exactly one of them wins.
        let answer = tokio::select! {
            biased;
            Ok((answer, responder)) = remote => {
                self.unconfirmed.borrow_mut().push(responder);
                answer
            }
            answer = terminal => answer?,
        };
        self.recorder.edit(|record| _ = record.prompt_ids.remove(&address));
        match answer.origin {
            AnswerOrigin::Page => {
                self.progress.say(&format!("`{address}` was answered on the page\n"))
            }
            AnswerOrigin::Command => {
                self.progress.say(&format!("`{address}` was answered by a command\n"))
            }
            _ => {}
        }
        Some(answer)
    }

    /// A question that waits for the server keeps its place in a group's window. That must not
    /// keep the run from the item whose answer it was resumed with.
    async fn gives_way(&self, prompt: &Prompt) -> bool {
        if !self.is_served.get() || !can_wait(prompt) || self.given.is_empty() {
            return false;
        }
        settle().await;
        let gives_way = !self.given.is_empty();
        self.has_given_way.update(|earlier| earlier || gives_way);
        gives_way
    }

    async fn ask_terminal(&self, prompt: &Prompt) -> Option<Answer> {
        let _turn = self.progress.pause().await;
        // A run that is put aside shows its questions then, with the commands that answer them.
        let is_put_aside = !self.is_served.get() && can_wait(prompt) && prompt::has_input_ended();
        let is_futile = self.has_input_ended.get() || is_put_aside;
        let answer = if is_futile { None } else { ask_terminal(prompt).await };
        self.has_input_ended.set(answer.is_none());
        answer
    }
}

/// Whether the run can be put aside with it.
fn can_wait(prompt: &Prompt) -> bool {
    !matches!(prompt.kind, QuestionKind::Dialog | QuestionKind::Elicitation)
}

/// `None` is the end of the input.
pub async fn ask_terminal(Prompt { address, kind, menu }: &Prompt) -> Option<Answer> {
    let origin = AnswerOrigin::Terminal;
    Some(match &menu.choices[..] {
        [] if *kind == QuestionKind::Dialog => {
            Answer::line(prompt::turn(&menu.prompt).await?, origin)
        }
        [] => Answer::line(prompt::reply(&menu.prompt).await?, origin),
        _ => Answer { picked: prompt::choose(address, menu).await?, origin },
    })
}

/// Lets the run go on until it waits for something outside the process.
pub async fn settle() {
    for _ in 0..SETTLING_TURNS {
        yield_now().await;
    }
}

impl Drop for Closer<'_> {
    fn drop(&mut self) {
        let Self(prompter, address) = self;
        prompter.open.borrow_mut().shift_remove(address.as_str());
        if !prompter.is_stopping.get() {
            prompter.recorder.close_question(address);
        }
    }
}

impl Prompter for RunPrompter {
    fn ask<'a>(&'a self, id: EffectId, prompt: &'a Prompt) -> LocalBoxFuture<'a, Option<Answer>> {
        Box::pin(async move {
            if let Some(answer) = self.given.take(&id, prompt) {
                return Some(answer);
            }
            let asked = (&prompt.address, &id.rounds, &id.name, prompt.kind, &prompt.menu.prompt);
            let asked = self.mask.secrets().redact(&format!("{asked:?}"));
            self.ask_person(digest_of(asked), prompt).await
        })
    }
}

impl mcp::User for RunPrompter {
    fn tell(&self, text: &str) {
        self.progress.say(&format!("{text}\n"));
    }

    fn warn(&self, text: &str) {
        self.progress.warn(text);
    }

    fn ask<'a>(&'a self, server: &'a str, menu: &'a Menu) -> LocalBoxFuture<'a, Option<Picked>> {
        Box::pin(async move {
            if self.skip_gates {
                return None;
            }
            let prompt = Prompt {
                address: format!("mcp:{server}"),
                kind: QuestionKind::Elicitation,
                menu: menu.clone(),
            };
            let _turn = self.elicitation.lock().await;
            let id = uuid::Uuid::new_v4().simple().to_string();
            self.ask_person(id, &prompt).await.map(|answer| answer.picked)
        })
    }

    fn secret(&self, value: &str, shown: &str) {
        self.mask.add(value, shown);
    }
}
