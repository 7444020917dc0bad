//! What a server has refused of the fields that we add to a request.

use super::endpoint::Refusal;

/// Each is a field to leave out, or to send in its other form.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Quirk {
    NoResponses,
    NeedsResponses,
    NoStreamOptions,
    NoToolChoice,
    NoResponseFormat,
    NoTopLevelCache,
    NoCache,
    NoEncryptedReasoning,
    OtherTokenLimitKey,
    /// One halving of a `max_tokens` that we chose. It can be there more than once.
    HalfTokenLimit,
    AdaptiveThinking,
    /// The model takes no tools, so not `final_result` either.
    NoAnswerTool,
}

/// The words by which a refusal points at each quirk, in the order that they are tried.
const SIGNS: [(Quirk, &[&str]); 11] = [
    (Quirk::NeedsResponses, &["/responses", "responses api"]),
    (Quirk::NoStreamOptions, &["stream_options", "include_usage"]),
    (Quirk::NoToolChoice, &["tool_choice", "tool choice", "toolchoice"]),
    (Quirk::NoResponseFormat, &["response_format", "json_schema", "text.format", "grammar"]),
    (Quirk::NoTopLevelCache, &["cache_control"]),
    (Quirk::NoCache, &["cache_control"]),
    (Quirk::NoEncryptedReasoning, &["param: include", "encrypted content is not supported"]),
    (Quirk::OtherTokenLimitKey, &["max_tokens", "max_completion_tokens"]),
    (Quirk::HalfTokenLimit, &["max_tokens"]),
    (Quirk::AdaptiveThinking, &["adaptive"]),
    (
        Quirk::NoAnswerTool,
        &["support tool", "tool choice", "tool use", "tool calling", "function calling"],
    ),
];

#[derive(Clone, Default)]
pub struct Quirks(Vec<Quirk>);

impl Quirks {
    pub fn has(&self, quirk: Quirk) -> bool {
        self.0.contains(&quirk)
    }

    pub fn count(&self, quirk: Quirk) -> usize {
        self.0.iter().filter(|known| **known == quirk).count()
    }

    pub fn with(&self, quirk: Quirk) -> Self {
        Self(self.0.iter().copied().chain([quirk]).collect())
    }

    /// Adds what another step has learnt.
    pub fn merge(&mut self, other: &Self) {
        for &quirk in &other.0 {
            if self.count(quirk) < other.count(quirk) {
                self.0.push(quirk);
            }
        }
    }
}

/// The quirks that could explain a refusal.
pub fn suspects(refusal: &Refusal) -> Vec<Quirk> {
    match refusal.status {
        404 if refusal.mentions(&["only supported in v1/responses"]) => vec![Quirk::NeedsResponses],
        404 | 405 | 501 => vec![Quirk::NoResponses],
        // The prompt might fit beside a shorter reply.
        _ if refusal.is_overflow() => {
            Vec::from_iter(refusal.mentions(&["max_tokens"]).then_some(Quirk::HalfTokenLimit))
        }
        400 | 422 => {
            let named = SIGNS.iter().filter(|(_, words)| refusal.mentions(words));
            named.map(|(quirk, _)| *quirk).collect()
        }
        _ => Vec::new(),
    }
}
