//! What has happened in a run, as far as `after` and `at_most.runs` ask. It is part of the state.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::ir::policy::{Milestone, Pattern};
use crate::source::Spanned;

/// It stays empty in a run without such a policy.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Ledger {
    /// Counts starts and ends, which puts them in order.
    clock: u64,
    /// Each step's marks by its name, through calls. An item of a for_each has its own under its
    /// address, while it runs; those of the whole run are under the empty one.
    scopes: BTreeMap<String, Marks>,
    /// The starts of each policy's selected steps, by its name.
    pub(super) runs: BTreeMap<String, u64>,
    /// The steps that have started and not finished, by address.
    pub(super) open: BTreeMap<String, Open>,
    /// Whether `--skip-gates` has answered for a person.
    pub(super) has_skipped: bool,
}

type Marks = BTreeMap<String, Mark>;

/// When a step last did each thing; 0 is never.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Mark {
    starts: u64,
    started: u64,
    finished: u64,
    /// By finishing or by failing.
    ended: u64,
    /// What policies ask of its latest output, by the field as they write it.
    values: Values,
}

pub type Values = BTreeMap<String, Value>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Open {
    /// The length of its workflow's history, and its retry, which tell this start from others.
    pub start: (usize, u32),
    /// The policies that let it start.
    pub judged: Vec<String>,
}

/// `scopes` lists the items around a step from the innermost, and then the whole run.
impl Ledger {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub(super) fn has_begun(&self) -> bool {
        self.clock > 0
    }

    pub(super) fn start(&mut self, scopes: &[String], name: &str) {
        self.mark(scopes, name, |mark, now, _| {
            (mark.starts, mark.started) = (mark.starts + 1, now)
        });
    }

    /// Without `values` it has failed. What an item finishes counts for nothing outside it.
    pub(super) fn end(&mut self, scopes: &[String], name: &str, mut values: Option<Values>) {
        self.mark(scopes, name, |mark, now, is_innermost| {
            mark.ended = now;
            if let Some(values) = values.take_if(|_| is_innermost) {
                (mark.finished, mark.values) = (now, values);
            }
        });
    }

    fn mark(
        &mut self,
        scopes: &[String],
        name: &str,
        mut change: impl FnMut(&mut Mark, u64, bool),
    ) {
        self.clock += 1;
        for (at, scope) in scopes.iter().enumerate() {
            let marks = self.scopes.entry(scope.clone()).or_default();
            change(marks.entry(name.to_owned()).or_default(), self.clock, at == 0);
        }
    }

    /// Forgets the step at `address`, and all that was going on inside it.
    pub(super) fn close(&mut self, address: &str) {
        let inside = format!("{address}/")..format!("{address}0");
        self.open.remove(address);
        self.scopes.remove(address);
        self.open.extract_if(inside.clone(), |_, _| true).for_each(drop);
        self.scopes.extract_if(inside, |_, _| true).for_each(drop);
    }

    pub(super) fn starts_of(&self, name: &str) -> u64 {
        self.scopes.get("").and_then(|marks| marks.get(name)).map_or(0, |mark| mark.starts)
    }

    /// The innermost scope in which it was met, replaced or voided decides.
    pub(super) fn holds(
        &self,
        scopes: &[String],
        milestone: &Milestone,
        since: &[Spanned<Pattern>],
    ) -> bool {
        let decides = |marks: &Marks| {
            let voided = since
                .iter()
                .flat_map(|it| matching(marks, it))
                .map(|mark| mark.started)
                .max()
                .unwrap_or(0);
            let when =
                |mark: &&Mark| if milestone.value.is_some() { mark.ended } else { mark.finished };
            match matching(marks, &milestone.step)
                .max_by_key(when)
                .filter(|mark| when(mark) > voided)
            {
                Some(mark) => Some(
                    mark.finished == when(&mark)
                        && milestone.accepts(mark.values.get(&milestone.field.join("."))),
                ),
                None => (voided > 0).then_some(false),
            }
        };
        scopes.iter().find_map(|scope| decides(self.scopes.get(scope)?)).unwrap_or(false)
    }
}

fn matching<'a>(marks: &'a Marks, pattern: &'a Pattern) -> impl Iterator<Item = &'a Mark> {
    let from = marks.range(pattern.prefix().to_owned()..);
    let near = from.take_while(|(name, _)| name.starts_with(pattern.prefix()));
    near.filter(|(name, _)| pattern.matches(name)).map(|(_, mark)| mark)
}
