//! The runs in which rows show their effects, as the model plays them.

use std::time::Duration;

use serde_json::json;

use super::capability::{Provider, Support};
use crate::rig::tool;
use crate::support::model::{Model, Reply, Request};

#[derive(Clone, Copy, PartialEq)]
pub enum Scene {
    /// The model tries every tool that it is offered, and answers.
    Tools,
    /// The same, for settings that would get in the way of the others.
    Listed,
    Unspilled,
    Stuck,
    /// It answers twice.
    TwoSteps,
    /// Its answers never fit.
    Nonsense,
    Overloaded,
    Slow,
}

impl Scene {
    pub const ALL: [Self; 8] = [
        Self::Tools,
        Self::Listed,
        Self::Unspilled,
        Self::Stuck,
        Self::TwoSteps,
        Self::Nonsense,
        Self::Overloaded,
        Self::Slow,
    ];

    pub fn model(self, provider: Provider) -> Model {
        let times_out = provider.capabilities().request_timeout == Support::Honoured;
        Model::answering(move |request| match self {
            Self::Tools | Self::Listed | Self::Unspilled | Self::Stuck => {
                next_call(provider, request)
            }
            Self::TwoSteps | Self::Nonsense => Reply::text("Forty-two."),
            Self::Overloaded => Reply::error(429, "overloaded").header("retry-after", "0"),
            // Neither outcome can turn on how busy the machine is.
            Self::Slow if times_out => Reply::hang(),
            Self::Slow => Reply::text("Forty-two.").after(Duration::from_secs(2)),
        })
    }
}

fn next_call(provider: Provider, request: &Request) -> Reply {
    let mcp = |server, name| tool(provider.name(), server, name);
    let calls = [
        (mcp("local", "echo"), json!({"text": "stdio"})),
        (mcp("local", "cwd"), json!({})),
        (mcp("local", "big"), json!({"size": 3000})),
        (mcp("web", "echo"), json!({"text": "http"})),
        (mcp("old", "echo"), json!({"text": "sse"})),
        (mcp("tardy", "hang"), json!({})),
        ("skill".into(), json!({"skill": "poetry"})),
        ("Skill".into(), json!({"skill": "kit:poetry"})),
    ];
    let offered = request.tools();
    let mut calls = calls.into_iter().filter(|(name, _)| offered.contains(name));
    match calls.nth(request.tool_results().len()) {
        Some((name, arguments)) => Reply::call(&name, arguments),
        None => Reply::text("Forty-two."),
    }
}
