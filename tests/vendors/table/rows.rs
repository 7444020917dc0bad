//! For each row of the table: a setting that asks for the feature, and how its effect shows.

use std::fs;

use serde_json::{Value, json};

use super::Seen;
use super::capability::{Capabilities, Effort, Provider, SkillSupport, Support};
use super::scenes::Scene;
use crate::rig::{files_under, merge, stdio, tool};
use crate::support::model::Request;
use crate::support::server::Listening;
use Support::{Honoured, Ignored, Refused};

pub struct Row {
    pub name: &'static str,
    pub support: Support,
    pub setting: Value,
    /// Absent if there is only `check` to ask.
    pub scene: Option<Scene>,
    pub took_effect: Box<dyn Fn(&Seen) -> bool>,
}

pub fn of(provider: Provider, remote: &Listening) -> Vec<Row> {
    // Without `..`, so that a new row of the table must be added here.
    let &Capabilities {
        stdio_servers,
        remote_servers,
        server_filter,
        server_timeout,
        step_tools,
        tool_output,
        caps_only_by_spilling,
        temperature,
        max_temperature,
        max_tokens,
        request_timeout,
        context_tier,
        idle_recovery,
        settings_dir,
        max_effort,
        working_dir,
        session_key,
        retry,
        dialog,
        plugins,
        skills,
        recovery_attempts,
        default_model,
        reply_alias,
        // These are no settings of a step, and have tests of their own.
        runs: _,
        is_api: _,
        reports_cost: _,
        lists_builtin_tools: _,
        settings: _,
        base_url_needs_key: _,
        default_session_seconds: _,
        tool_output_variable: _,
        sandbox: _,
        vendor: _,
        continues_rerun: _,
        routing_tier: _,
    } = provider.capabilities();
    let over = |kind| json!({"type": kind, "url": remote.url(kind)});
    let local = server("local", "echo,cwd,big", json!({}));
    let mut listed = server("pair", "yes,no", json!({}));
    merge(&mut listed, step(json!({"tools": ["pair__yes"]})));
    let two_steps = json!({
        "step": {"session_key": "chat"},
        "then": [{"name": "again", "prompt": "Sure?", "session_key": "chat"}],
    });
    // Some default models take no temperature.
    let warm = json!({"runtime": {"temperature": 0.25}, "step": {"model": "plain"}});
    let once = |policy: Value| if retry == Honoured { policy } else { json!({}) };
    let mut strict = once(json!({"retry": {"max_attempts": 1}}));
    merge(&mut strict, json!({"output": {"score": {"type": "number"}}}));
    let highest = max_effort.unwrap_or(Effort::Low);
    let too_high = [Effort::Low, Effort::Medium, Effort::High, Effort::Xhigh, Effort::Max]
        .into_iter()
        .find(|&effort| Some(effort) > max_effort);
    let effort = |level: Effort| step(json!({"reasoning": {"effort": level}}));
    let mut with_settings = step(json!({"settings_dir": "inside"}));
    if settings_dir == Honoured {
        with_settings["runtime"] = json!({"provider": {"setting_sources": ["project"]}});
    }
    let allowed = |yes| if yes { Honoured } else { Refused };

    let mut rows = vec![
        row("stdio_servers", stdio_servers, local).shown(|seen| seen.got("echo:stdio")),
        row("remote_servers", remote_servers, servers(json!({"web": over("http")})))
            .shown(|seen| seen.got("echo:http")),
        row("remote_servers, sse", remote_servers, servers(json!({"old": over("sse")})))
            .shown(|seen| seen.got("echo:sse")),
        row("server_filter", server_filter, server("pair", "yes,no", json!({"tools": ["yes"]})))
            .shown(Seen::offers_only_yes),
        row("server_timeout", server_timeout, server("tardy", "hang", json!({"timeout": 3000})))
            .shown_in(Scene::Stuck, |seen| {
                seen.called("tardy__hang") || seen.outcome.stderr.contains("timed out")
            }),
        row("step_tools", step_tools, listed).shown_in(Scene::Listed, Seen::offers_only_yes),
        row("tool_output", tool_output, runtime(json!({"tool_output": {"max_chars": 1000}})))
            .shown(Seen::capped),
        row("temperature", temperature, warm)
            .shown_in(Scene::Overloaded, |seen| seen.first().body["temperature"] == 0.25),
        row("max_temperature", temperature, runtime(json!({"temperature": max_temperature}))),
        row(
            "max_temperature + 0.1",
            Refused,
            runtime(json!({"temperature": max_temperature + 0.1})),
        ),
        row("max_tokens", max_tokens, runtime(json!({"max_tokens": 777})))
            .shown_in(Scene::Nonsense, Seen::sent_max_tokens),
        row("request_timeout", request_timeout, runtime(json!({"timeout": 1})))
            .shown_in(Scene::Slow, |seen| seen.outcome.code != 0),
        row("context_tier", context_tier, step(json!({"context_tier": "long_context"})))
            .shown(Seen::recorded_long_context),
        // The rig's `base_url` rules a tier out even on copilot.
        row("routing_tier", Refused, step(json!({"model": "auto", "auto_tier": "balance"}))),
        row("idle_recovery", idle_recovery, runtime(json!({"idle_timeout_seconds": 600}))),
        row("settings_dir", settings_dir, with_settings),
        row("max_effort", allowed(max_effort.is_some()), thinking_model(provider, effort(highest)))
            .shown(move |seen| seen.sent_effort(highest)),
        row("working_dir", working_dir, step(json!({"working_dir": "inside"})))
            .shown(|seen| seen.got("/project/inside")),
        row("session_key", session_key, two_steps)
            .shown_in(Scene::TwoSteps, |seen| seen.sent("Forty-two.")),
        row("retry", retry, step(json!({"retry": {"max_attempts": 2, "delay_seconds": 0}})))
            .shown_in(Scene::Overloaded, |seen| seen.outcome.stderr.contains("after 2 attempts")),
        row("dialog", dialog, step(json!({"dialog": {"trigger_prompt": "When in doubt."}})))
            .shown(|seen| seen.sent("When in doubt.")),
        row("plugins", plugins, runtime(json!({"plugins": ["./ballads"]})))
            .shown(|seen| seen.sent("All about ballads.")),
        row("skills", allowed(skills != SkillSupport::None), skill()).shown(move |seen| {
            let injected = seen.first().mentions("Rhyme in couplets.");
            injected == (skills == SkillSupport::Injected)
                && seen.sent("Rhyme in couplets.")
                && !seen.sent("All about prose.")
        }),
        row("recovery_attempts", Honoured, step(strict)).shown_in(Scene::Nonsense, move |seen| {
            let recoveries = seen.rig.events("agent_parse_recovery", "attempt");
            seen.outcome.code == 1 && recoveries.len() == recovery_attempts as usize
        }),
        row("default_model", Honoured, json!({})).shown_in(Scene::Nonsense, move |seen| {
            seen.first().body["model"] == default_model.unwrap_or_default()
        }),
        row("reply_alias", Honoured, json!({})).shown(move |seen| {
            let keys = ["result"].into_iter().chain(reply_alias);
            let answer = Value::from_iter(keys.map(|key| (key, "Forty-two.")));
            seen.outcome.code == 0 && seen.outcome.json()["answer"] == answer
        }),
    ];
    if tool_output == Honoured {
        let mut unspilled = server("local", "big", json!({}));
        merge(
            &mut unspilled,
            runtime(json!({"tool_output": {"max_chars": 1000, "spill_to_file": false}})),
        );
        let support = if caps_only_by_spilling { Ignored } else { Honoured };
        rows.push(
            row("caps_only_by_spilling", support, unspilled)
                .shown_in(Scene::Unspilled, Seen::capped),
        );
    }
    rows.extend(too_high.map(|level| row("above max_effort", Refused, effort(level))));
    rows
}

fn row(name: &'static str, support: Support, setting: Value) -> Row {
    Row { name, support, setting, scene: None, took_effect: Box::new(|_| false) }
}

impl Row {
    pub fn runs(&self, provider: Provider) -> bool {
        provider != Provider::Aca
    }

    fn shown(self, took_effect: impl Fn(&Seen) -> bool + 'static) -> Self {
        self.shown_in(Scene::Tools, took_effect)
    }

    fn shown_in(self, scene: Scene, took_effect: impl Fn(&Seen) -> bool + 'static) -> Self {
        Self { scene: Some(scene), took_effect: Box::new(took_effect), ..self }
    }
}

fn runtime(settings: Value) -> Value {
    json!({"runtime": settings})
}

fn step(settings: Value) -> Value {
    json!({"step": settings})
}

fn servers(servers: Value) -> Value {
    runtime(json!({"mcp_servers": servers}))
}

fn server(name: &str, tools: &str, settings: Value) -> Value {
    let mut server = stdio(&["--tools", tools]);
    merge(&mut server, settings);
    servers(json!({name: server}))
}

fn skill() -> Value {
    step(json!({"skills": ["./kit/skills/poetry"]}))
}

fn thinking_model(provider: Provider, mut setting: Value) -> Value {
    let model = if provider == Provider::Claude { "claude-opus-4-7" } else { "thinker" };
    setting["step"]["model"] = model.into();
    setting
}

impl Seen {
    fn first(&self) -> Request {
        let first = self.rig.model.requests().into_iter().next();
        first.unwrap_or_else(|| panic!("{} asked nothing\n{}", self.provider, self.outcome.stderr))
    }

    fn sent(&self, text: &str) -> bool {
        self.rig.model.requests().iter().any(|request| request.mentions(text))
    }

    fn got(&self, text: &str) -> bool {
        let requests = self.rig.model.requests();
        requests.iter().flat_map(Request::tool_results).any(|result| result.contains(text))
    }

    fn called(&self, tool: &str) -> bool {
        self.rig.events("agent_tool_complete", "tool_name").contains(&tool.into())
    }

    fn capped(&self) -> bool {
        self.called("local__big") && !self.got("<END>")
    }

    fn offers_only_yes(&self) -> bool {
        let offered =
            |name| self.first().tools().contains(&tool(self.provider.name(), "pair", name));
        offered("yes") && !offered("no")
    }

    fn sent_max_tokens(&self) -> bool {
        ["max_tokens", "max_completion_tokens", "max_output_tokens"]
            .iter()
            .any(|key| self.first().body[key] == 777)
    }

    fn sent_effort(&self, effort: Effort) -> bool {
        let body = self.first().body;
        [&body["reasoning_effort"], &body["output_config"]["effort"]]
            .contains(&&json!(effort.name()))
    }

    /// Only GitHub's own API is sent the tier, so the proof is the program's record of the session.
    fn recorded_long_context(&self) -> bool {
        let files = files_under(&self.rig.project.home().join(".copilot/session-state"));
        let mut records = files.iter().filter_map(|file| fs::read_to_string(file).ok());
        records.any(|record| record.contains(r#""contextTier":"long_context""#))
    }
}
