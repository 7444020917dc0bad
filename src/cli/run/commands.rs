//! Carrying out what the server asks of a run in progress.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::time::Duration;

use futures::future::join;
use tokio::sync::Notify;

use super::answering::{RunPrompter, settle};
use super::serving::Serving;
use crate::run::state::Address;
use crate::run::{Host, Run, Trigger};
use crate::web::{Action, Command, Refusal};

const POLL: Duration = Duration::from_millis(5);

pub struct Commands<'a> {
    pub serving: &'a Serving,
    pub prompter: &'a RunPrompter,
    pub run: &'a Run<'a>,
    pub host: Host<'a>,
    pub stop: &'a Notify,
}

impl Commands<'_> {
    /// Runs `work`, and meanwhile the commands that come.
    pub async fn during<T>(&self, work: impl Future<Output = T>) -> T {
        let outcome = tokio::select! {
            biased;
            outcome = work => outcome,
            (never, ()) = join(self.serve(), self.report_start()) => match never {},
        };
        self.prompter.confirm_answers();
        if self.prompter.given.is_empty() {
            self.serving.report_start();
        }
        outcome
    }

    async fn report_start(&self) {
        while !self.prompter.given.is_empty() {
            tokio::time::sleep(POLL).await;
        }
        settle().await;
        self.serving.report_start();
    }

    async fn serve(&self) -> Infallible {
        // A resumed run first comes to the questions that were open.
        settle().await;
        loop {
            let Command { action, responder } = self.serving.next_command().await;
            let result = match action {
                Action::Answer(answer) => {
                    self.prompter.answer(&answer, responder);
                    settle().await;
                    self.prompter.confirm_answers();
                    continue;
                }
                Action::Guide(text) => {
                    self.guide(&text);
                    Ok(())
                }
                Action::Stop { close } => {
                    self.serving.is_closing.update(|earlier| earlier || close);
                    self.stop.notify_one();
                    let _ = responder.send(Ok(()));
                    // Later commands are for the stopped run.
                    return std::future::pending().await;
                }
                Action::Resume => Err(Refusal::conflict("the run is still going")),
            };
            let _ = responder.send(result);
        }
    }

    /// It is saved before it is acknowledged, so that it survives a kill.
    fn guide(&self, text: &str) {
        self.run.add_guidance(text, "guide");
        let everything = BTreeSet::from([Address::new()]);
        if let Some(store) = self.host.store
            && let Err(error) = store.save(&self.run.state(), &everything, Trigger::Progress)
        {
            self.prompter.progress.warn(&error.message);
        }
        self.host.events.flush();
    }
}
