//! What a model takes at its endpoint, and so the format and the options of each request.

use serde_json::Value;

use super::Api;
use super::quirks::{Quirk, Quirks};
use super::tools::{FINAL_RESULT, Tool};
use super::transcript::Transcript;
use super::wire::{CacheMarker, Payload, Wire};
use crate::catalogue::{self, ModelInfo, Thinking, TokenLimit, Vendor};
use crate::diagnostic::wording::or_list;
use crate::ir::{Effort, Provider, WireApi};
use crate::provider::{Failure, Request};

/// For a model that the catalogue lacks.
const DEFAULT_WINDOW: u32 = 128_000;
const DEFAULT_MAX_TOKENS: u32 = 16_384;

/// A `max_tokens` of our choosing is never lowered past this.
const LEAST_MAX_TOKENS: u32 = 1024;

/// Tokens kept for the answer, beyond those for thinking.
const ANSWER_TOKENS: u32 = 4096;

/// The longest side of an image that Anthropic takes, in pixels.
const ANTHROPIC_IMAGE_SIDE: usize = 8000;

/// What a request asks, before the model and the server are taken into account.
#[derive(Clone, Copy)]
pub struct Query<'a> {
    pub system_prompt: Option<&'a str>,
    pub transcript: &'a Transcript,
    /// The servers' tools.
    pub tools: &'a [Tool],
    /// `final_result`, in a step with `output`.
    pub answer: Option<&'a Tool>,
    /// Whether an answer has been sent back.
    pub correcting: bool,
}

#[derive(Clone)]
pub struct Profile<'a> {
    api: &'a Api,
    pub model: &'a str,
    info: Option<&'static ModelInfo>,
    effort: Option<Effort>,
    /// Whether the step starts with any tool, `final_result` included.
    has_tools: bool,
    pub quirks: Quirks,
}

impl<'a> Profile<'a> {
    pub fn new(api: &'a Api, request: &Request<'a>, has_tools: bool) -> Result<Self, Failure> {
        let default = || api.setup.runtime.provider_model(api.provider);
        let model = request.model.or_else(default).unwrap_or_default();
        let info = catalogue::find_behind_gateway(api.provider, model);
        let quirks = api.quirks.borrow().get(model).cloned().unwrap_or_default();
        let profile = Self { api, model, info, effort: request.effort, has_tools, quirks };
        profile.check_effort()?;
        let written = api.setup.runtime.temperature.as_ref();
        // 1 is what the model uses anyway.
        if written.is_some_and(|written| written.value != 1.0) && !profile.takes_temperature() {
            let warning = format!("`temperature` is left out: `{model}` takes none here");
            api.warn_once(request, warning);
        }
        Ok(profile)
    }

    fn check_effort(&self) -> Result<(), Failure> {
        let (Some(effort), Some(info), model) = (self.effort, self.info, self.model) else {
            return Ok(());
        };
        if info.efforts.is_empty() {
            Err(Failure::fatal(format!("`{model}` has no reasoning effort to set"))
                .help("choose a `model` that reasons, or leave the effort out"))
        } else if !info.efforts.contains(&effort) {
            let offered = or_list(info.efforts.iter().map(|effort| effort.name()));
            Err(Failure::fatal(format!("`{model}` lacks the reasoning effort `{}`", effort.name()))
                .help(format!("it takes {offered}")))
        } else {
            Ok(())
        }
    }

    pub fn wire(&self) -> Wire {
        let written = self.api.setup.mapping(self.api.provider).and_then(|it| it.wire_api);
        match (self.api.provider, written) {
            (Provider::Claude, _) => Wire::Messages,
            (_, Some(WireApi::Completions)) => Wire::Completions,
            (_, Some(WireApi::Responses)) => Wire::Responses,
            _ if self.quirks.has(Quirk::NeedsResponses) => Wire::Responses,
            _ if self.quirks.has(Quirk::NoResponses) && !self.api.endpoint.is_vendor() => {
                Wire::Completions
            }
            _ => openai_wire(self.info, self.effort, self.has_tools, self.api.endpoint.is_vendor()),
        }
    }

    pub fn payload<'q>(&'q self, query: &Query<'q>) -> Payload<'q> {
        let lacks = |quirk| !self.quirks.has(quirk);
        let answer_tool = query.answer.filter(|_| self.answers_by_tool(query));
        let answer_schema = query.answer.filter(|_| answer_tool.is_none());
        let answer_schema = answer_schema.map(|tool| &tool.parameters);
        let force_tool = answer_tool.is_some() && self.takes_forced_tool();
        let how_to_answer = match (answer_schema, answer_tool) {
            (Some(schema), _) => Some(schema_instruction(schema)),
            (None, Some(_)) if !force_tool => {
                Some(format!("Give your final answer by calling the `{FINAL_RESULT}` tool."))
            }
            _ => None,
        };
        let system =
            Vec::from_iter(query.system_prompt.into_iter().chain(how_to_answer.as_deref()));
        let temperature = self.api.setup.runtime.temperature.as_ref();
        Payload {
            model: self.model,
            system_prompt: (!system.is_empty()).then(|| system.join("\n\n")),
            transcript: query.transcript,
            tools: query.tools.iter().chain(answer_tool).collect(),
            force_tool,
            response_schema: answer_schema.filter(|_| lacks(Quirk::NoResponseFormat)),
            max_tokens: self.max_tokens(query.transcript),
            max_tokens_key: self.max_tokens_key(),
            temperature: temperature.filter(|_| self.takes_temperature()).map(|it| it.value),
            effort: self.effort,
            thinking_budget: self.thinking_budget(),
            cache: self.cache_marker(query),
            stream_usage: lacks(Quirk::NoStreamOptions),
            encrypted_reasoning: self.info.is_none_or(|info| info.thinks(self.effort))
                && lacks(Quirk::NoEncryptedReasoning),
        }
    }

    /// Whether a structured answer is asked for through `final_result`. Otherwise it is asked for as
    /// text, which local servers can hold to a schema, but only in a step without tools.
    pub fn answers_by_tool(&self, query: &Query) -> bool {
        let corrects_by_schema = query.correcting
            && self.wire() == Wire::Completions
            && !self.quirks.has(Quirk::NoResponseFormat);
        let prefers_text = corrects_by_schema || self.quirks.has(Quirk::NoAnswerTool);
        !prefers_text || !query.tools.is_empty()
    }

    pub fn is_from(&self, vendor: Vendor) -> bool {
        self.info.is_some_and(|info| info.vendor == vendor)
    }

    /// Whether requests are held to Anthropic's rules, here or behind a gateway.
    pub fn reaches_anthropic(&self) -> bool {
        self.wire() == Wire::Messages || self.is_from(Vendor::Anthropic)
    }

    /// Whether the model takes an image whose longer side has this many pixels.
    pub fn takes_image(&self, side: usize) -> bool {
        self.info.is_none_or(|info| info.images)
            && (side <= ANTHROPIC_IMAGE_SIDE || !self.reaches_anthropic())
    }

    pub fn window(&self) -> u32 {
        self.info.and_then(|info| info.window).unwrap_or(DEFAULT_WINDOW)
    }

    /// The part of the window that is kept free for a reply.
    pub fn reply_tokens(&self) -> u32 {
        let usual = DEFAULT_MAX_TOKENS.min(self.max_output().unwrap_or(u32::MAX));
        self.written_max_tokens().unwrap_or(usual).max(self.thinking_room())
    }

    pub fn written_max_tokens(&self) -> Option<u32> {
        self.api.setup.runtime.max_tokens.as_ref().map(|written| written.value)
    }

    fn max_output(&self) -> Option<u32> {
        self.info?.max_output
    }

    /// Only the Messages API needs a limit. Elsewhere the server's own is the model's.
    fn max_tokens(&self, transcript: &Transcript) -> Option<u32> {
        if self.wire() != Wire::Messages {
            return self.written_max_tokens();
        }
        let chosen = || {
            let mut most = self.max_output().unwrap_or(DEFAULT_MAX_TOKENS);
            if let Some(window) = self.info.and_then(|info| info.window) {
                // The size of the newest message is an estimate, hence the margin.
                let input = u32::try_from(transcript.tokens() * 5 / 4).unwrap_or(u32::MAX);
                most = most.min(window.saturating_sub(input));
            }
            let halvings = self.quirks.count(Quirk::HalfTokenLimit).min(31);
            (most >> halvings).max(LEAST_MAX_TOKENS)
        };
        Some(self.written_max_tokens().unwrap_or_else(chosen).max(self.thinking_room()))
    }

    /// OpenAI's reasoning models refuse the old name, and Ollama ignores the new one.
    fn max_tokens_key(&self) -> &'static str {
        let usual = self.info.map_or(TokenLimit::MaxTokens, |info| info.token_limit);
        let limit = match (usual, self.quirks.has(Quirk::OtherTokenLimitKey)) {
            (usual, false) => usual,
            (TokenLimit::MaxTokens, true) => TokenLimit::MaxCompletionTokens,
            (TokenLimit::MaxCompletionTokens, true) => TokenLimit::MaxTokens,
        };
        limit.key()
    }

    /// The tokens that Claude may think for at the step's effort.
    fn thinking_tokens(&self) -> Option<u32> {
        let tokens = match self.effort.filter(|_| self.wire() == Wire::Messages)? {
            Effort::Low => 2048,
            Effort::Medium => 8192,
            Effort::High => 16384,
            Effort::Xhigh => 32768,
            Effort::Max => 59904,
        };
        Some(
            self.max_output().map_or(tokens, |most| tokens.min(most.saturating_sub(ANSWER_TOKENS))),
        )
    }

    /// The least `max_tokens` that leaves room to think and then to answer.
    fn thinking_room(&self) -> u32 {
        self.thinking_tokens().map_or(0, |tokens| tokens + ANSWER_TOKENS)
    }

    fn thinking_budget(&self) -> Option<u32> {
        let adaptive = self.info.is_some_and(|info| info.thinking == Thinking::Adaptive)
            || self.quirks.has(Quirk::AdaptiveThinking);
        self.thinking_tokens().filter(|_| !adaptive)
    }

    fn takes_temperature(&self) -> bool {
        let otherwise = self.thinking_tokens().is_none();
        self.info.map_or(otherwise, |info| info.takes_temperature(self.effort))
    }

    fn takes_forced_tool(&self) -> bool {
        // Claude cannot be forced while it thinks, and the newest cannot be forced at all.
        let takes = self.info.map_or(self.wire() != Wire::Messages, |info| {
            info.forced_tool_choice && !(self.reaches_anthropic() && info.thinks(self.effort))
        });
        takes && !self.quirks.has(Quirk::NoToolChoice)
    }

    /// OpenAI caches unasked. Anthropic charges more for what it caches, so it is asked to only
    /// when the conversation can grow.
    fn cache_marker(&self, query: &Query) -> Option<CacheMarker> {
        let grows = !query.tools.is_empty() || !query.transcript.entries.is_empty();
        if !grows || !self.reaches_anthropic() || self.quirks.has(Quirk::NoCache) {
            None
        } else if self.quirks.has(Quirk::NoTopLevelCache) {
            Some(CacheMarker::LastBlock)
        } else {
            Some(CacheMarker::TopLevel)
        }
    }
}

/// Responses at OpenAI, and anywhere for a request that Chat Completions would refuse.
fn openai_wire(
    info: Option<&ModelInfo>,
    effort: Option<Effort>,
    has_tools: bool,
    at_openai: bool,
) -> Wire {
    let responses = info.map_or(at_openai, |info| match info.wire {
        catalogue::Wire::Messages | catalogue::Wire::Completions => false,
        catalogue::Wire::Responses => true,
        catalogue::Wire::ResponsesForTools if has_tools && info.thinks(effort) => true,
        catalogue::Wire::ResponsesForTools | catalogue::Wire::Both => {
            at_openai || effort == Some(Effort::Max)
        }
    });
    if responses { Wire::Responses } else { Wire::Completions }
}

pub fn schema_instruction(schema: &Value) -> String {
    format!("Reply with one JSON object that fits this JSON Schema, and no other text:\n{schema}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn openais_own_endpoint_gets_responses() {
        for model in ["gpt-4o", "gpt-5.6-terra", "newer-than-the-catalogue"] {
            let info = catalogue::find(Provider::Openai, model);
            assert_eq!(openai_wire(info, None, false, true), Wire::Responses, "{model}");
            assert_eq!(openai_wire(info, None, false, false), Wire::Completions, "{model}");
        }
    }
}
