//! What the program sends about a session, and the hooks that it is waiting on.

use std::collections::HashMap;
use std::time::Duration;

use serde_json::Value;
use tokio::sync::mpsc::{self, UnboundedReceiver};
use tokio::time::timeout;

use super::rpc::{Hook, HookSource, Incoming};
use crate::provider::vendor::text;

/// After this much silence, no event is taken to be still on its way.
const EVENT_LAG: Duration = Duration::from_secs(3);

/// Dropping it denies the hooks that it holds, and those that come later.
pub struct Inbox {
    incoming: UnboundedReceiver<Incoming>,
    /// Whether a hook waits for its `hook.start` event. A subagent's hooks overtake its events,
    /// from which its cost and its calls are counted.
    keeps_order: bool,
    early: Vec<Hook>,
    due: Vec<Hook>,
    /// From `hook.start` to `hook.end`, by their id. One pair covers a whole batch of calls.
    started: HashMap<String, HookSource>,
}

pub enum Delivery {
    Event(Value),
    /// The program waits on hooks, and every event before them has been delivered.
    HooksDue,
    Silence,
    Closed,
}

/// One that is closed.
impl Default for Inbox {
    fn default() -> Self {
        Self::new(mpsc::unbounded_channel().1, false)
    }
}

impl Inbox {
    pub fn new(incoming: UnboundedReceiver<Incoming>, keeps_order: bool) -> Self {
        let (early, due, started) = Default::default();
        Self { incoming, keeps_order, early, due, started }
    }

    /// After [`Delivery::HooksDue`], nothing else is delivered until they are allowed.
    pub async fn next(&mut self, patience: Duration) -> Delivery {
        while self.due.is_empty() {
            let patience = if self.early.is_empty() { patience } else { EVENT_LAG };
            match timeout(patience, self.incoming.recv()).await {
                Ok(Some(Incoming::Event(event))) => {
                    self.follow_hooks(&event);
                    return Delivery::Event(event);
                }
                Ok(Some(Incoming::Hook(hook))) => self.hold(hook),
                Ok(None) => return Delivery::Closed,
                Err(_) if self.early.is_empty() => return Delivery::Silence,
                Err(_) => self.due.append(&mut self.early),
            }
        }
        Delivery::HooksDue
    }

    pub fn allow_due_hooks(&mut self) {
        self.due.drain(..).for_each(Hook::allow);
    }

    /// Denies the hooks once the program says that it has aborted the session, and no sooner: it
    /// would pass a denial on to the model in a new request. Nor later, as its abort waits for them.
    pub async fn deny_hooks_after_abort(&mut self) {
        while let Some(incoming) = self.incoming.recv().await {
            match incoming {
                Incoming::Hook(hook) => self.due.push(hook),
                Incoming::Event(event)
                    if event["type"] == "abort" && event["agentId"].is_null() =>
                {
                    self.incoming.close();
                }
                Incoming::Event(_) => {}
            }
        }
        self.early.clear();
        self.due.clear();
    }

    fn hold(&mut self, hook: Hook) {
        if self.keeps_order && self.started.values().all(|source| *source != hook.source) {
            self.early.push(hook);
        } else {
            self.due.push(hook);
        }
    }

    fn follow_hooks(&mut self, event: &Value) {
        let id = text(&event["data"]["hookInvocationId"]);
        if event["type"] == "hook.end" {
            self.started.remove(id);
        } else if event["type"] == "hook.start"
            && let Some(source) = HookSource::of(&event["data"])
        {
            self.due.extend(self.early.extract_if(.., |hook| hook.source == source));
            self.started.insert(id.to_owned(), source);
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use serde_json::json;
    use tokio::sync::mpsc::UnboundedSender;

    use super::*;

    /// The program's end of an inbox.
    struct Program {
        sent: UnboundedSender<Incoming>,
        outgoing: UnboundedSender<Value>,
        answers: UnboundedReceiver<Value>,
    }

    fn connected() -> (Program, Inbox) {
        let ((sent, incoming), (outgoing, answers)) =
            (mpsc::unbounded_channel(), mpsc::unbounded_channel());
        (Program { sent, outgoing, answers }, Inbox::new(incoming, true))
    }

    fn before_a_call_by(agent: &str) -> Value {
        json!({"hookInvocationId": agent, "hookType": "preToolUse", "input": {"sessionId": agent}})
    }

    impl Program {
        fn event(&self, kind: &str, data: Value) {
            let _ = self.sent.send(Incoming::Event(json!({"type": kind, "data": data})));
        }

        fn hook(&self, agent: &str) {
            let source = HookSource::of(&before_a_call_by(agent)).unwrap();
            let hook = Hook::new(source, json!(agent), &self.outgoing);
            let _ = self.sent.send(Incoming::Hook(hook));
        }

        fn answered(&mut self) -> Vec<Value> {
            std::iter::from_fn(|| self.answers.try_recv().ok()).map(|it| it["id"].clone()).collect()
        }
    }

    fn allow_all_that_is_due(inbox: &mut Inbox) {
        while inbox.next(Duration::MAX).now_or_never().is_some() {
            inbox.allow_due_hooks();
        }
    }

    #[tokio::test]
    async fn a_hook_waits_for_the_start_of_its_own_agent_and_batch() {
        let (mut program, mut inbox) = connected();
        program.event("hook.start", before_a_call_by("main"));
        program.hook("helper");
        program.hook("main");
        program.hook("main");
        program.event("hook.end", before_a_call_by("main"));
        program.hook("main");

        allow_all_that_is_due(&mut inbox);
        assert_eq!(program.answered(), ["main", "main"]);

        program.event("hook.start", before_a_call_by("helper"));
        allow_all_that_is_due(&mut inbox);
        assert_eq!(program.answered(), ["helper"]);
    }

    #[tokio::test]
    async fn no_hook_is_denied_before_the_abort() {
        let (mut program, mut inbox) = connected();
        program.hook("held");
        allow_all_that_is_due(&mut inbox);
        program.hook("queued");

        assert!(inbox.deny_hooks_after_abort().now_or_never().is_none());
        assert!(program.answered().is_empty());

        program.event("abort", json!({}));
        inbox.deny_hooks_after_abort().await;
        program.hook("late");
        assert_eq!(program.answered(), ["held", "queued", "late"]);
    }
}
