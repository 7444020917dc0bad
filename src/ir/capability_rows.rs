//! The capability table in words, as hover and the manual show it.

use super::Support::{self, Honoured, Ignored, Refused};
use super::{Capabilities, SkillSupport};

type Cell = fn(&Capabilities) -> String;

pub const CAPABILITY_ROWS: &[(&str, Cell)] = &[
    ("stdio servers", |can| cell(can.stdio_servers)),
    ("http and sse servers, OAuth", |can| cell(can.remote_servers)),
    ("A server's `tools`", |can| cell(can.server_filter)),
    ("A server's `timeout`", |can| cell(can.server_timeout)),
    ("A step's `tools`", |can| cell(can.step_tools)),
    ("`tool_output`", |can| match cell(can.tool_output) {
        _ if can.caps_only_by_spilling => "with `spill_to_file`".into(),
        plain => plain,
    }),
    ("`temperature`", |can| match can.temperature {
        Honoured => format!("up to {}", can.max_temperature),
        other => cell(other),
    }),
    ("`max_tokens`", |can| cell(can.max_tokens)),
    ("`runtime.timeout`", |can| cell(can.request_timeout)),
    ("`context_tier`", |can| cell(can.context_tier)),
    ("`fusion_tier`, `auto_tier`", |can| cell(can.routing_tier)),
    ("`idle_timeout_seconds`", |can| cell(can.idle_recovery)),
    ("Reasoning effort", |can| {
        can.max_effort.map_or(cell(Refused), |most| format!("up to `{}`", most.name()))
    }),
    ("`working_dir`", |can| cell(can.working_dir)),
    ("`settings_dir`", |can| cell(can.settings_dir)),
    ("`session_key`", |can| cell(can.session_key)),
    ("`retry`", |can| cell(can.retry)),
    ("`dialog`", |can| cell(can.dialog)),
    ("A validator's rerun", |can| {
        if can.continues_rerun { "continues" } else { "starts again" }.into()
    }),
    ("`skills`", |can| match can.skills {
        SkillSupport::Native => cell(Honoured),
        SkillSupport::InPlugins => "from plugins".into(),
        SkillSupport::Injected => "in the prompt".into(),
        SkillSupport::None => cell(Refused),
    }),
    ("`plugins`", |can| cell(can.plugins)),
    ("Repairs of a structured answer", |can| can.recovery_attempts.to_string()),
    ("Default model", |can| can.default_model.map_or("its own".into(), |name| format!("`{name}`"))),
];

fn cell(support: Support) -> String {
    match support {
        Honoured => "yes",
        Ignored => "ignored",
        Refused => "refused",
    }
    .to_owned()
}
