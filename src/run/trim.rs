//! Cutting stored outputs down to `context.max_tokens`.

use indexmap::IndexSet;
use serde_json::Value;

use super::state::Frame;
use super::workflow::{Instance, wrapped};
use crate::ir::scope::{OUTPUT, SUMMARY, View};
use crate::ir::{TrimStrategy, shape};
use crate::template::python;

const CHARACTERS_PER_TOKEN: usize = 4;
/// `truncate` leaves at least this many characters of a field.
const SHORTEST_FIELD: usize = 200;
const PREVIEW_CHARACTERS: usize = 50;
const DIGEST_CHARACTERS: usize = 500;

pub fn fit(instance: &Instance) {
    let context = &instance.workflow.context;
    let Some(limit) = context.max_tokens else { return };
    let excess = || {
        let scope = instance.reader(&instance.frame(), View::EVERYTHING).everything();
        tokens(&python::to_json(&scope.into(), None)).saturating_sub(*limit as usize)
    };
    let over = excess();
    if over == 0 {
        return;
    }
    let oldest_first: IndexSet<String> = instance.frame().history.iter().cloned().collect();
    match context.trim {
        TrimStrategy::Truncate => instance.edit(|frame| truncate(frame, &oldest_first, over)),
        TrimStrategy::Summarize => instance.edit(|frame| summarize(frame, oldest_first)),
        TrimStrategy::DropOldest => {
            for name in oldest_first {
                if instance.edit(|frame| frame.results.shift_remove(&name)).is_some()
                    && excess() == 0
                {
                    break;
                }
            }
        }
    }
}

fn truncate(frame: &mut Frame, oldest_first: &IndexSet<String>, excess: usize) {
    let mut excess = excess as isize;
    for name in oldest_first {
        if excess <= 0 {
            break;
        }
        let output = frame.results.get_mut(name).and_then(|result| result.get_mut(OUTPUT));
        for field in
            output.and_then(Value::as_object_mut).into_iter().flat_map(|map| map.values_mut())
        {
            let Value::String(text) = field else { continue };
            if tokens(text) > SHORTEST_FIELD / CHARACTERS_PER_TOKEN {
                let short =
                    start(text, SHORTEST_FIELD.max(text.chars().count() / 4)) + "... [truncated]";
                excess -= tokens(text) as isize - tokens(&short) as isize;
                *text = short;
            }
        }
    }
}

fn summarize(frame: &mut Frame, oldest_first: IndexSet<String>) {
    let dropped = oldest_first.len().saturating_sub((oldest_first.len() / 2).max(1));
    let dropped_agents: Vec<String> = oldest_first.into_iter().take(dropped).collect();
    let digests: Vec<String> = (dropped_agents.iter())
        .filter_map(|name| {
            let result = frame.results.shift_remove(name)?;
            Some(format!("{name}: {}", digest(result.get(OUTPUT).unwrap_or(&result))))
        })
        .collect();
    if !digests.is_empty() {
        let summary = start(&digests.join("; "), DIGEST_CHARACTERS);
        frame
            .results
            .insert(SUMMARY.to_owned(), wrapped(shape::Summary { summary, dropped_agents }.into()));
    }
}

fn digest(output: &Value) -> String {
    let Value::Object(fields) = output else {
        let text =
            output.as_str().map_or_else(|| python::to_json(output, None), |_| output.to_string());
        let preview = start(&text, PREVIEW_CHARACTERS);
        return if preview == text { text } else { preview + "..." };
    };
    let fields = fields.iter().map(|(name, value)| match value {
        Value::String(text) => format!("{name}={}...", start(text, PREVIEW_CHARACTERS)),
        other => format!("{name}={}", python::to_text(other)),
    });
    fields.collect::<Vec<_>>().join(" ")
}

fn tokens(text: &str) -> usize {
    text.chars().count() / CHARACTERS_PER_TOKEN
}

fn start(text: &str, characters: usize) -> String {
    text.chars().take(characters).collect()
}
