//! What the entries of a step's `tools` mean.

use super::{Ability, Provider, Server, Tools, builtin_tools_of};
use crate::source::Spanned;

/// What joins a server's name to a tool's.
pub const TOOL_SEPARATOR: &str = "__";

/// The built-in tools of the copilot program. Which of them a step can get depends on the
/// model and the system. `web_search` is absent: it comes with GitHub's server, which is not attached.
#[rustfmt::skip]
pub const BUILTIN_TOOLS: &[&str] = &[
    "bash", "read_bash", "write_bash", "stop_bash", "list_bash",
    "powershell", "read_powershell", "write_powershell", "stop_powershell", "list_powershell",
    "view", "create", "edit", "apply_patch", "str_replace_editor",
    "glob", "grep", "rg", "lsp", "semantic_code_search", "web_fetch",
    "task", "read_agent", "write_agent", "list_agents", "task_complete",
    "skill", "sql", "session_store_sql", "update_todo", "report_intent",
    "store_memory", "vote_memory", "fetch_copilot_cli_documentation",
    "ask_user", "exit_plan_mode", "context_board", "read_inbox", "send_inbox", "manage_schedule",
    "run_dynamic_workflow", "dynamic_workflows_manage", "generic_tool_search", "tool_search_tool",
];

impl Tools {
    /// Whether the list is empty, which turns a provider's built-in tools off too.
    pub fn is_none(&self) -> bool {
        self.limit().is_some_and(<[_]>::is_empty)
    }

    /// The list, if there is one.
    pub fn limit(&self) -> Option<&[Spanned<String>]> {
        let Self::Only { names, .. } = self else { return None };
        Some(names)
    }

    /// The names that copilot may take for built-in tools, under this list and a step's
    /// `builtin_tools`. `None` stands for all.
    pub fn copilot_builtins(&self, classes: Option<&[Ability]>) -> Option<Vec<&str>> {
        let of_classes = classes.map(|classes| builtin_tools_of(classes, Provider::Copilot));
        let Some(listed) = self.limit() else { return of_classes };
        // The program refuses a name with other characters, and takes `*` for all.
        let is_plain = |name: &&str| {
            let is_word = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
            is_word && !name.is_empty() && !name.contains(TOOL_SEPARATOR)
        };
        let names = listed.iter().map(|name| name.as_str()).filter(is_plain);
        Some(names.filter(|name| of_classes.as_ref().is_none_or(|it| it.contains(name))).collect())
    }

    /// Whether an entry can mean this tool. The server's own filter applies as well.
    pub fn allows(&self, server: &str, tool: &str, provider: Provider) -> bool {
        let takes_short_names = provider.capabilities().lists_builtin_tools;
        let means_it = |name: &str| {
            tool_of(name, server) == Some(tool)
                || takes_short_names && (name == server || name == tool)
        };
        self.limit().is_none_or(|names| names.iter().any(|name| means_it(name)))
    }

    /// Whether the step may call any tool of `server`, which is one of `all`.
    pub fn reaches<'s>(
        &self,
        server: &Server,
        provider: Provider,
        all: impl IntoIterator<Item = &'s Server, IntoIter: Clone>,
    ) -> bool {
        self.listed_for(server, provider, all).is_none_or(|tools| !tools.is_empty())
    }

    /// The names that the step may call on `server`, before its filter. `None` stands for all.
    ///
    /// Where built-in tools are listed too, an entry may also be a server's name or a bare tool
    /// name. A built-in tool's name means a server's tool only if that server's filter lists it.
    pub fn listed_for<'s>(
        &self,
        server: &Server,
        provider: Provider,
        all: impl IntoIterator<Item = &'s Server, IntoIter: Clone>,
    ) -> Option<Vec<&str>> {
        let (names, all) = (self.limit()?.iter().map(|name| name.as_str()), all.into_iter());
        let takes_short_names = provider.capabilities().lists_builtin_tools;
        if takes_short_names && names.clone().any(|name| name == *server.name) {
            return None;
        }
        let is_bare = |name: &str| match &server.filter {
            Some(_) => server.offers(name),
            None => {
                !name.contains(TOOL_SEPARATOR)
                    && !BUILTIN_TOOLS.contains(&name)
                    && all.clone().all(|other| *other.name != name)
            }
        };
        let tools = names.filter_map(|name| {
            tool_of(name, &server.name).or((takes_short_names && is_bare(name)).then_some(name))
        });
        Some(tools.collect())
    }
}

/// The tool that `name` stands for, if it is one of `server`'s.
pub fn tool_of<'a>(name: &'a str, server: &str) -> Option<&'a str> {
    name.strip_prefix(server)?.strip_prefix(TOOL_SEPARATOR)
}
