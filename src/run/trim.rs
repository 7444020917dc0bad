//! Cutting stored outputs down to `context.max_tokens`.

use indexmap::IndexSet;

use super::bindings::{Bindings, Env, wrapped};
use super::state::Frame;
use crate::data::{Data, Map};
use crate::ir::scope::{OUTPUT, SUMMARY, View};
use crate::ir::{TrimStrategy, shape};

const CHARACTERS_PER_TOKEN: usize = 4;
/// `truncate` leaves at least this many characters of a field.
const SHORTEST_FIELD: usize = 200;
const PREVIEW_CHARACTERS: usize = 50;
const DIGEST_CHARACTERS: usize = 500;

/// The frame's results, trimmed, if they are over the limit.
pub fn fit(env: Env, frame: &Frame) -> Option<Map> {
    let context = &env.workflow.context;
    let limit = *context.max_tokens? as usize;
    let excess = |results: &Map| {
        let bindings = Bindings { results, ..Bindings::new(env, frame, View::EVERYTHING) };
        tokens(&bindings.everything().to_json(None)).saturating_sub(limit)
    };
    let over = Some(excess(&frame.results)).filter(|over| *over > 0)?;
    let (mut results, oldest_first) = (frame.results.clone(), frame.history.iter().collect());
    match context.trim {
        TrimStrategy::Truncate => truncate(&mut results, oldest_first, over),
        TrimStrategy::Summarize => summarize(&mut results, oldest_first),
        TrimStrategy::DropOldest => {
            for name in oldest_first {
                if results.shift_remove(name).is_some() && excess(&results) == 0 {
                    break;
                }
            }
        }
    }
    Some(results)
}

fn truncate(results: &mut Map, oldest_first: IndexSet<&String>, excess: usize) {
    let mut excess = excess as isize;
    for name in oldest_first {
        if excess <= 0 {
            break;
        }
        let output = results.get_mut(name).and_then(|result| result.map_mut().get_mut(OUTPUT));
        let fields = output.filter(|output| output.as_map().is_some()).map(Data::map_mut);
        for field in fields.into_iter().flat_map(Map::values_mut) {
            let Some(text) = field.as_str() else { continue };
            if tokens(text) > SHORTEST_FIELD / CHARACTERS_PER_TOKEN {
                let short =
                    start(text, SHORTEST_FIELD.max(text.chars().count() / 4)) + "... [truncated]";
                excess -= tokens(text) as isize - tokens(&short) as isize;
                *field = short.into();
            }
        }
    }
}

fn summarize(results: &mut Map, oldest_first: IndexSet<&String>) {
    let dropped = oldest_first.len().saturating_sub((oldest_first.len() / 2).max(1));
    let dropped_agents: Vec<String> = oldest_first.into_iter().take(dropped).cloned().collect();
    let digests: Vec<String> = (dropped_agents.iter())
        .filter_map(|name| {
            let result = results.shift_remove(name)?;
            Some(format!("{name}: {}", digest(result.get(OUTPUT).unwrap_or(&result))))
        })
        .collect();
    if !digests.is_empty() {
        let summary = start(&digests.join("; "), DIGEST_CHARACTERS);
        results
            .insert(SUMMARY.to_owned(), wrapped(shape::Summary { summary, dropped_agents }.into()));
    }
}

fn digest(output: &Data) -> String {
    let Some(fields) = output.as_map() else {
        let text =
            output.as_str().map_or_else(|| output.to_json(None), |_| output.to_value().to_string());
        let preview = start(&text, PREVIEW_CHARACTERS);
        return if preview == text { text } else { preview + "..." };
    };
    let fields = fields.iter().map(|(name, value)| match value.as_str() {
        Some(text) => format!("{name}={}...", start(text, PREVIEW_CHARACTERS)),
        None => format!("{name}={}", value.to_text()),
    });
    fields.collect::<Vec<_>>().join(" ")
}

fn tokens(text: &str) -> usize {
    text.chars().count() / CHARACTERS_PER_TOKEN
}

fn start(text: &str, characters: usize) -> String {
    text.chars().take(characters).collect()
}
