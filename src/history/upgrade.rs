//! Adds the `step_` events to a log of the first release, from those that it had for each kind of step.

use std::collections::{HashMap, VecDeque};

use super::OpenSteps;
use crate::data::Data;
use crate::event::{self, ErrorInfo, Event, EventKind, StepCompleted, StepRef};

#[derive(Default)]
pub struct Upgrade {
    /// Whether the process that wrote this part of the log sent them itself.
    is_current: bool,
    open: OpenSteps<()>,
    /// The group of each parallel member, by address. Most of a member's events did not name it.
    groups: HashMap<String, String>,
    /// How often each group has begun, by address.
    rounds: HashMap<String, usize>,
    /// The last output of each member, which came in an event before its end.
    outputs: HashMap<String, Data>,
}

impl Upgrade {
    /// Appends the event, with any that belong before or after it.
    pub fn translate(&mut self, mut event: Event, out: &mut VecDeque<Event>) {
        match &event.kind {
            // A later release may have resumed the run.
            EventKind::WorkflowStarted(_) if event.step.path.is_empty() => *self = Self::default(),
            EventKind::StepStarted(_) => self.is_current = true,
            _ => {}
        }
        if self.is_current {
            return out.push_back(event);
        }
        let address = event.step.address();
        if let Some(group) = self.groups.get(&address) {
            event.step.group = Some(group.clone());
        }
        let (time, step) = (event.time, event.step.clone());
        let added = |kind| Event { time, step: step.clone(), kind };
        let before = self.start(&event, &address);
        let after = [self.end(&event, &address), route(&event.kind)];
        out.extend(before.map(added));
        out.push_back(event);
        out.extend(after.into_iter().flatten().map(added));
    }

    fn start(&mut self, Event { step, kind, .. }: &Event, address: &str) -> Option<EventKind> {
        let step_type = match kind {
            EventKind::AgentStarted(it) => &it.agent_type,
            EventKind::ParallelStarted(_) => "parallel",
            EventKind::ForEachStarted(_) => "for_each",
            EventKind::ScriptStarted(_) => "script",
            EventKind::SetStarted(_) => "set",
            EventKind::WaitStarted(_) => "wait",
            EventKind::McpStarted(_) => "mcp",
            EventKind::SubworkflowStarted(_) => "workflow",
            EventKind::ParallelAgentStarted(_) | EventKind::ForEachAgentStarted(_) => "agent",
            _ => return None,
        };
        if self.open.get(address).is_some() {
            return None;
        }
        if let EventKind::ParallelStarted(it) = kind {
            let member = |name: &String| StepRef { name: name.clone(), ..step.clone() }.address();
            self.groups.extend(it.agents.iter().map(|name| (member(name), step.name.clone())));
        }
        let round = match (kind, step.parent_address()) {
            (EventKind::AgentStarted(it), _) => it.iteration,
            (_, Some(group)) if step.is_in_group() => self.rounds.get(&group).copied().unwrap_or(1),
            _ => *self.rounds.entry(address.to_owned()).and_modify(|it| *it += 1).or_insert(1),
        };
        self.open.start(step, ());
        let (address, step_type) = (address.to_owned(), step_type.to_owned());
        Some(event::StepStarted { address, step_type, round, item: None, retry: None }.into())
    }

    fn end(&mut self, Event { step, kind, .. }: &Event, address: &str) -> Option<EventKind> {
        self.open.get(address)?;
        let end = match (step.is_in_group(), kind) {
            (true, EventKind::ParallelAgentCompleted(it)) => {
                let output = self.outputs.remove(address);
                StepCompleted { output, ..spent(it.tokens, it.cost_usd) }.into()
            }
            (true, EventKind::ForEachItemCompleted(it)) => {
                self.outputs.remove(address);
                StepCompleted { output: Some(it.output.clone()), ..spent(it.tokens, it.cost_usd) }
                    .into()
            }
            (true, EventKind::ParallelAgentFailed(it)) => failed(&it.error),
            (true, EventKind::ForEachItemFailed(it)) => failed(&it.error),
            (true, _) => {
                self.outputs.extend(completion(kind)?.output.map(|it| (address.to_owned(), it)));
                return None;
            }
            (false, EventKind::SubworkflowFailed(it)) => failed(&it.error),
            (false, EventKind::WorkflowFailed(it)) if it.error.stopped_by_user != Some(true) => {
                failed(&it.error)
            }
            (false, _) => completion(kind)?.into(),
        };
        self.open.end_inside(address);
        self.open.end(address);
        if step.group.as_ref() == Some(&step.name) && step.item_key.is_none() {
            self.groups.retain(|member, group| *group != step.name || !is_beside(member, step));
        }
        Some(end)
    }
}

/// Whether `address` is in the same workflow as `step`.
fn is_beside(address: &str, step: &StepRef) -> bool {
    address.rsplit_once('/').map_or("", |(path, _)| path) == step.path.join("/")
}

fn completion(kind: &EventKind) -> Option<StepCompleted> {
    let output = match kind {
        EventKind::AgentCompleted(it) => {
            return Some(StepCompleted {
                output: it.output.clone(),
                ..spent(it.tokens, it.cost_usd)
            });
        }
        EventKind::ScriptCompleted(it) => {
            let problem = (it.exit_code != 0).then(|| format!("exited with {}", it.exit_code));
            return Some(StepCompleted { problem, ..StepCompleted::default() });
        }
        EventKind::SetCompleted(it) => {
            Some(Data::parse(&it.value_repr).unwrap_or_else(|_| it.value_repr.as_str().into()))
        }
        EventKind::SubworkflowCompleted(it) => Some(it.output.clone()),
        EventKind::GateResolved(it) if it.prompt_id.is_none() => None,
        EventKind::AgentFailed(_)
        | EventKind::WaitCompleted(_)
        | EventKind::McpCompleted(_)
        | EventKind::QuestionsCompleted(_)
        | EventKind::ParallelCompleted(_)
        | EventKind::ForEachCompleted(_) => None,
        _ => return None,
    };
    Some(StepCompleted { output, ..StepCompleted::default() })
}

/// Not all of its events told input from output, and only their sum is shown.
fn spent(tokens: u64, cost_usd: Option<f64>) -> StepCompleted {
    StepCompleted { input_tokens: tokens, cost_usd, ..StepCompleted::default() }
}

fn failed(error: &ErrorInfo) -> EventKind {
    let (error_type, message) = (error.error_type.clone(), error.message.clone());
    event::StepFailed { error_type, message, ..Default::default() }.into()
}

fn route(kind: &EventKind) -> Option<EventKind> {
    let (to, condition) = match kind {
        EventKind::RouteTaken(it) => (&it.to_agent, None),
        EventKind::GateResolved(it) if it.prompt_id.is_none() => {
            (&it.route, Some(format!("selection == '{}'", it.selected_option)))
        }
        _ => return None,
    };
    Some(event::StepRouted { to: to.clone(), exit: None, condition, error_kind: None }.into())
}
