//! The built-in kinds of error. The interpreter, the checker, the editor and the manual all ask here.

use super::{Object, Step, StepKind, Type};

#[derive(Debug, PartialEq)]
pub struct ErrorKind {
    pub name: &'static str,
    /// The `type` of each kind of step that raises it.
    pub raised_by: &'static [&'static str],
    /// When it is raised, as a sentence.
    pub meaning: &'static str,
    /// The keys of its `details`.
    pub details: &'static [&'static str],
}

macro_rules! kinds {
    ($(#[doc = $meaning:literal] $id:ident = $name:literal, $raised_by:expr, $details:expr;)*) => {
        $(
            #[doc = $meaning]
            pub const $id: &ErrorKind = &ErrorKind {
                name: $name,
                raised_by: &$raised_by,
                meaning: $meaning.trim_ascii(),
                details: &$details,
            };
        )*
        pub const ALL: &[&ErrorKind] = &[$($id),*];
    };
}

kinds! {
    /// The step passed `timeout_seconds`, `max_session_seconds` or `timeout`, or a called workflow its `limits.timeout_seconds`.
    TIMEOUT = "step.timeout", ["agent", "script", "mcp", "workflow"], ["seconds"];
    /// The result does not fit `output` or `output_type`, after any corrections.
    INVALID_OUTPUT = "step.invalid_output", ["agent", "script", "mcp", "set"], [];
    /// One of the step's own templates, `input` entries or its `source` failed, or gave a value that cannot be used.
    RENDER_FAILED = "step.render_failed",
        ["agent", "script", "set", "wait", "human_gate", "questions", "workflow", "mcp", "parallel", "for_each"], [];
    /// A failure that may pass, such as an overload, outlasted the step's attempts.
    PROVIDER_EXHAUSTED = "provider.exhausted", ["agent"], ["provider", "model", "attempts", "last_error"];
    /// Any other failure of the provider: a 400 or a 401, a refusal, a full context window.
    PROVIDER_REJECTED = "provider.rejected", ["agent"], ["provider", "model", "status"];
    /// The model had not answered within `max_agent_iterations`.
    TURN_LIMIT = "provider.turn_limit", ["agent"], ["limit"];
    /// The command could not be started, as when it or its folder is missing.
    NOT_STARTED = "script.not_started", ["script"], ["command"];
    /// The exit code is not 0, and there is no error file. Raised only if a route names it.
    EXIT = "script.exit", ["script"], ["exit_code"];
    /// The error file is empty, malformed, over 1 MiB, or of a reserved kind.
    BAD_ERROR_FILE = "internal.script_error_transport", ["script"], ["error"];
    /// An MCP server cannot start, or is lost.
    MCP_UNAVAILABLE = "mcp.unavailable", ["agent", "mcp"], ["server"];
    /// The call ended in a protocol error, such as an unknown tool.
    MCP_CALL_FAILED = "mcp.call_failed", ["mcp"], ["server", "tool"];
    /// The tool's result has `is_error`. Raised only if a route names it.
    MCP_TOOL_ERROR = "mcp.tool_error", ["mcp"], ["server", "tool"];
    /// The called workflow ended in a terminate step with `status: failed`, whose reason is the message.
    TERMINATED = "subworkflow.terminated", ["workflow"], ["output"];
    /// The called workflow failed outside its steps: in a route, or in its final `output`.
    SUBWORKFLOW_FAILED = "subworkflow.failed", ["workflow"], [];
    /// Members or items failed, and `failure_mode` fails the group for it.
    GROUP_FAILED = "group.failed", ["parallel", "for_each"], ["errors"];
}

/// The first parts of kinds that no script may raise.
const RESERVED: [&str; 8] =
    ["internal", "provider", "subworkflow", "retry", "step", "script", "mcp", "group"];

pub fn named(name: &str) -> Option<&'static ErrorKind> {
    ALL.iter().copied().find(|kind| kind.name == name)
}

/// Whether it is two or more lower-case words, joined by dots.
pub fn is_well_formed(kind: &str) -> bool {
    let is_word = |word: &str| {
        word.starts_with(|first: char| first.is_ascii_lowercase())
            && word.chars().all(|it| matches!(it, 'a'..='z' | '0'..='9' | '_'))
    };
    kind.contains('.') && kind.split('.').all(is_word)
}

pub fn is_reserved(kind: &str) -> bool {
    kind.split_once('.').is_some_and(|(first, _)| RESERVED.contains(&first))
}

impl ErrorKind {
    /// Whether it is data, and no failure, unless one of the step's routes names it.
    pub fn is_opt_in(&self) -> bool {
        self == EXIT || self == MCP_TOOL_ERROR
    }
}

impl Step {
    /// Whether one of its error routes names the kind, which turns on those that are opt-in.
    pub fn names_error(&self, kind: &ErrorKind) -> bool {
        self.error_routes.iter().any(|route| route.names(kind.name))
    }
}

impl StepKind {
    /// The built-in kinds that a step of this kind raises itself, opt-in ones included.
    pub fn builtin_errors(&self) -> impl Iterator<Item = &'static ErrorKind> {
        ALL.iter().copied().filter(|kind| kind.raised_by.contains(&self.name()))
    }
}

/// The type of `error`, given that of its `kind`.
pub fn error_type(kind: Type) -> Type {
    let (details, path) = (Type::map(Type::Unknown), Type::list(Type::String));
    Object::closed([
        ("kind", kind),
        ("message", Type::String),
        ("details", details),
        ("path", path),
    ])
    .into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manual_lists_every_kind() {
        let quoted =
            |words: &[&str]| Vec::from_iter(words.iter().map(|it| format!("`{it}`"))).join(", ");
        let mut table =
            "| Kind | Raised by | When | `details` |\n| --- | --- | --- | --- |\n".to_owned();
        for ErrorKind { name, raised_by, meaning, details } in ALL {
            assert!(is_well_formed(name) && is_reserved(name));
            let by = if *name == RENDER_FAILED.name {
                "All but `terminate`".into()
            } else {
                quoted(raised_by)
            };
            let when = meaning.trim_end_matches('.');
            table += &format!("| `{name}` | {by} | {when} | {} |\n", quoted(details));
        }
        crate::generated::assert_section_current("docs/errors.md", "kinds", &table);
    }
}
