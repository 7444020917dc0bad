//! Reports each request's tokens when it ends, so that a budget can stop a tool loop.

use std::collections::HashSet;

use serde_json::Value;

use crate::catalogue::{self, Tokens};
use crate::event::{Activity, Usage};
use crate::ir::{Cost, Provider};
use crate::provider::vendor::text;

const API_KEYS: [&str; 4] =
    ["input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"];
const RESULT_KEYS: [&str; 4] =
    ["inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens"];

/// Input, output, cache reads and cache writes.
type Counts = [u64; 4];

/// The stream shows the main agent's requests in full, and only the input of a subagent's.
/// The result has the program's own totals, and what they add is reported then.
pub struct Meter<'a> {
    report: &'a dyn Fn(Activity),
    /// The main agent's request under way, with its model.
    open: Option<(String, Counts)>,
    subagent_messages: HashSet<String>,
    /// What has been reported since the last result, and its price in the catalogue.
    reported: Counts,
    reported_usd: f64,
}

impl<'a> Meter<'a> {
    pub fn new(report: &'a dyn Fn(Activity)) -> Self {
        let (open, subagent_messages, reported, reported_usd) = Default::default();
        Self { report, open, subagent_messages, reported, reported_usd }
    }

    pub fn start(&mut self, message: &Value) {
        self.flush();
        self.open = Some((text(&message["model"]).into(), counts(&message["usage"], API_KEYS)));
    }

    /// `usage` has the final figure of each count that has changed.
    pub fn end(&mut self, usage: &Value) {
        if let Some((_, so_far)) = &mut self.open {
            let last = counts(usage, API_KEYS);
            *so_far = std::array::from_fn(|kind| so_far[kind].max(last[kind]));
        }
        self.flush();
    }

    /// A message arrives once for each of its blocks.
    pub fn subagent(&mut self, message: &Value) {
        if self.subagent_messages.insert(text(&message["id"]).into()) {
            self.add(text(&message["model"]), counts(&message["usage"], API_KEYS));
        }
    }

    /// The result's other figures add up over a resumed conversation, so they would count twice.
    pub fn settle(&mut self, result: &Value, model: &str) {
        self.flush();
        match result["model_usage_since_last_result"].as_object() {
            Some(models) => models.iter().for_each(|(model, total)| {
                self.add_rest(model, counts(total, RESULT_KEYS), total["costUSD"].as_f64());
            }),
            None => self.add_rest(model, counts(&result["usage"], API_KEYS), None),
        }
        (self.reported, self.reported_usd) = Default::default();
    }

    fn flush(&mut self) {
        if let Some((model, counts)) = self.open.take() {
            self.add(&model, counts);
        }
    }

    fn add(&mut self, model: &str, counts: Counts) {
        if counts == Counts::default() {
            return (self.report)(Activity::Uncounted { model: model.into() });
        }
        let [input, output, cache_read, cache_write] = counts;
        let undeclared = Cost { show_summary: false, pricing: Default::default() };
        let price = catalogue::price(&undeclared, Provider::ClaudeAgentSdk, model);
        let tokens = Tokens { input, output, cache_read, cache_write };
        self.reported_usd += price.map_or(0.0, |price| price.cost(tokens));
        self.reported =
            std::array::from_fn(|kind| self.reported[kind].saturating_add(counts[kind]));
        self.spent(model, counts, None);
    }

    /// Reports the part of a total that has not been reported. The stream and the result may
    /// spell a model differently, so what was reported is one pool.
    fn add_rest(&mut self, model: &str, mut total: Counts, total_usd: Option<f64>) {
        for (count, reported) in total.iter_mut().zip(&mut self.reported) {
            let covered = (*count).min(*reported);
            (*count, *reported) = (*count - covered, *reported - covered);
        }
        let rest_usd = total_usd.map(|usd| {
            let covered = usd.min(self.reported_usd);
            self.reported_usd -= covered;
            usd - covered
        });
        // Less than this is a rounding error.
        if total != Counts::default() || rest_usd.is_some_and(|usd| usd > 1e-9) {
            self.spent(model, total, rest_usd);
        }
    }

    fn spent(&self, model: &str, counts: Counts, cost_usd: Option<f64>) {
        let [input, output, cache_read, cache_write] = counts;
        let usage = Usage { input, output, cache_read, cache_write };
        (self.report)(Activity::Spent { model: model.into(), usage, cost_usd });
    }
}

/// A request that was cancelled has cost its input.
impl Drop for Meter<'_> {
    fn drop(&mut self) {
        self.flush();
    }
}

fn counts(usage: &Value, keys: [&str; 4]) -> Counts {
    keys.map(|key| usage[key].as_u64().unwrap_or(0))
}
