//! Tool names, against the servers, their filters and the lock file.

use rustc_hash::FxHashSet;

use crate::diagnostic::wording::closest;
use crate::diagnostic::{Diagnostic, Fix, Rule, rules};
use crate::ir::{
    BUILTIN_TOOLS, Model, Program, Server, StepKind, Support, TOOL_SEPARATOR, ToolCall, Tools,
    tool_of,
};
use crate::source::{Sources, Span, Spanned};

/// Names that workflows have used for what a built-in tool does.
const LABELS: &[(&str, &[&str])] = &[
    ("web_fetch", &["web_search", "websearch", "web", "fetch", "fetch_url", "browser"]),
    ("view", &["read", "read_file", "file_read", "file_reader"]),
    ("bash", &["shell", "terminal", "execute", "code_exec", "code_execution", "run_command"]),
    ("grep", &["search", "search_files", "code_search"]),
];

pub fn check(program: &Program, sources: &Sources, out: &mut Vec<Diagnostic>) {
    let mut pass = Pass { program, sources, out };
    program.runtime.servers.iter().for_each(|server| pass.server(server));
    let mut lists_seen = FxHashSet::default();
    for (_, step) in program.steps() {
        match &step.kind {
            StepKind::Tool(call) => pass.call(call),
            StepKind::Model(model) if !step.gaps.provider => {
                let provider = model.provider.name;
                // A list that the provider refuses or ignores has been reported as a whole.
                let heeded = provider.capabilities().step_tools == Support::Honoured;
                if let Tools::Only { names, inherited } = &model.tools
                    && heeded
                    && names.first().is_some_and(|first| lists_seen.insert((first.span, provider)))
                {
                    pass.list(names, *inherited, model);
                }
            }
            _ => {}
        }
    }
}

struct Pass<'a> {
    program: &'a Program,
    sources: &'a Sources,
    out: &'a mut Vec<Diagnostic>,
}

impl<'a> Pass<'a> {
    fn server(&mut self, server: &Server) {
        let name = &*server.name;
        if self.program.lock.as_ref().is_some_and(|lock| !lock.servers.contains_key(name)) {
            let message = format!("the lock file does not know the server `{name}`");
            let found = Diagnostic::new(rules::STALE_LOCK, server.name.span, message);
            self.out
                .push(found.label("its tools go unchecked").help("run `conductor mcp lock` again"));
        }
        for entry in
            server.filter.iter().flat_map(|filter| filter.iter()).filter(|entry| is_fixed(entry))
        {
            let is_locked = self.locked(server).any(|tool| tool == **entry);
            match tool_of(entry, name).filter(|_| !is_locked) {
                Some(tool) => {
                    let span = self.part(entry, entry);
                    let message = format!(
                        "a server's `tools` names its tools without `{name}{TOOL_SEPARATOR}`"
                    );
                    let found = Diagnostic::new(rules::UNAVAILABLE_TOOL, span, message)
                        .label("this matches no tool");
                    self.out.push(found.fix(Fix::suggested(span, tool)));
                }
                None => self.out.extend(self.not_in_lock(server, entry, entry)),
            }
        }
    }

    fn call(&mut self, call: &ToolCall) {
        let (server, tool) = (self.program.runtime.server(*call.server), &call.tool);
        if is_fixed(tool) {
            let hidden = || self.hidden(rules::FILTERED_TOOL_CALL, server, tool, tool);
            self.out.extend(self.not_in_lock(server, tool, tool).or_else(hidden));
        }
    }

    /// A model step's `tools`, which is not empty.
    fn list(&mut self, names: &Spanned<Vec<Spanned<String>>>, inherited: bool, model: &Model) {
        let fixed = names.iter().filter(|name| is_fixed(name));
        let mut found: Vec<_> = fixed.filter_map(|name| self.unmatched(name, model)).collect();
        if model.provider.name.capabilities().lists_builtin_tools
            && found.len() == names.len()
            && !found.iter().any(Diagnostic::is_error)
        {
            found = vec![matches_nothing(names.span, inherited, found)];
        }
        self.out.append(&mut found);
    }

    /// Why an entry of a model step's `tools` matches no tool, if that is certain.
    fn unmatched(&self, name: &Spanned<String>, model: &Model) -> Option<Diagnostic> {
        let servers = &self.program.runtime.servers;
        let mut owners =
            servers.iter().filter_map(|server| Some((server, tool_of(name, &server.name)?)));
        let owner =
            owners.clone().find(|(server, tool)| server.offers(tool)).or_else(|| owners.next());
        match owner {
            _ if name.contains('*') => Some(
                Diagnostic::new(
                    rules::UNAVAILABLE_TOOL,
                    self.part(name, name),
                    "a step's `tools` takes no patterns",
                )
                .label("this matches no tool")
                .help("name each tool, or leave out `tools` to allow them all"),
            ),
            Some((server, tool)) => (self.not_in_lock(server, name, tool))
                .or_else(|| self.hidden(rules::UNAVAILABLE_TOOL, server, name, tool)),
            // A plugin that is not at hand may bring the server.
            None if self.program.runtime.server_gap || model.lacks_plugins() => None,
            None => match name.split_once(TOOL_SEPARATOR) {
                Some((server, _)) => Some(self.unknown_server(name, server)),
                None if model.provider.name.capabilities().lists_builtin_tools => {
                    self.short_name(name)
                }
                None => Some(self.without_server(name)),
            },
        }
    }

    /// An entry that may be a built-in tool, a server, or the bare name of a server's tool.
    fn short_name(&self, name: &Spanned<String>) -> Option<Diagnostic> {
        let servers = &self.program.runtime.servers;
        let may_have_it = |server: &Server| {
            let locked = self.program.lock.as_ref().and_then(|it| it.servers.get(&*server.name));
            let mut filter = server.filter.iter().flat_map(|filter| filter.iter());
            (server.offers(name) || filter.any(|entry| !is_fixed(entry)))
                && locked.is_none_or(|locked| locked.tools.contains_key(name.as_str()))
        };
        if BUILTIN_TOOLS.contains(&name.as_str())
            || servers.iter().any(|server| *server.name == **name || may_have_it(server))
        {
            return None;
        }
        let span = self.part(name, name);
        let message = format!("`{}` is not a built-in tool, a server or a server's tool", **name);
        let found =
            Diagnostic::new(rules::IGNORED_TOOL_LIST, span, message).label("this matches no tool");
        let known = servers.iter().flat_map(|server| {
            let filter = server.filter.iter().flat_map(|filter| filter.iter());
            let locked = self.locked(server).filter(|tool| server.offers(tool));
            filter.map(|tool| tool.as_str()).chain(locked).chain([server.name.as_str()])
        });
        let lower = name.to_lowercase();
        let labelled = LABELS.iter().find(|(_, labels)| labels.contains(&lower.as_str()));
        let meant = closest(name, known)
            .or(labelled.map(|(tool, _)| *tool))
            .or_else(|| closest(&lower, BUILTIN_TOOLS.iter().copied()));
        Some(match meant {
            Some(meant) => self.if_spelt_out(
                found.help(format!("did you mean `{meant}`?")).fix(Fix::suggested(span, meant)),
                name,
            ),
            None => found.help(
                "the built-in tools include `bash`, `view`, `grep`, `glob`, `create`, `edit`, \
                 `apply_patch` and `web_fetch`",
            ),
        })
    }

    fn unknown_server(&self, name: &Spanned<String>, server: &str) -> Diagnostic {
        let span = self.part(name, server);
        let found = Diagnostic::new(
            rules::UNAVAILABLE_TOOL,
            span,
            format!("there is no MCP server `{server}`"),
        )
        .label(format!("the step will not get `{}`", **name));
        match &self.program.runtime.servers[..] {
            [] => found.help("declare it under `runtime.mcp_servers` in the workflow that is run"),
            servers => {
                let names = servers.iter().map(|server| server.name.as_str());
                self.if_spelt_out(found.suggest(server, names, "the servers are"), server)
            }
        }
    }

    fn without_server(&self, name: &Spanned<String>) -> Diagnostic {
        let span = self.part(name, name);
        let found = Diagnostic::new(
            rules::UNAVAILABLE_TOOL,
            span,
            format!("`{}` names no MCP tool", **name),
        )
        .label("the step will not get it");
        let servers = &self.program.runtime.servers;
        let known = |server: &&Server| {
            let filter =
                server.filter.iter().flat_map(|filter| filter.iter().map(|tool| tool.as_str()));
            filter.chain(self.locked(server)).any(|tool| tool == **name)
        };
        match servers.iter().find(known) {
            Some(server) => {
                let meant = format!("{}{TOOL_SEPARATOR}{}", *server.name, **name);
                found.help(format!("did you mean `{meant}`?")).fix(Fix::suggested(span, meant))
            }
            None => {
                found.help("this provider has only the tools of MCP servers, named `server__tool`")
            }
        }
    }

    fn not_in_lock(
        &self,
        server: &Server,
        name: &Spanned<String>,
        tool: &str,
    ) -> Option<Diagnostic> {
        let locked = self.program.lock.as_ref()?.servers.get(&*server.name)?;
        (!locked.tools.contains_key(tool)).then(|| {
            let message = format!("the server `{}` has no tool `{tool}`", *server.name);
            let found = Diagnostic::new(rules::UNKNOWN_TOOL, self.part(name, tool), message)
                .suggest(tool, self.locked(server), "it has")
                .note("that is what the lock file says; if the server has changed, run `conductor mcp lock`");
            self.if_spelt_out(found, tool)
        })
    }

    fn hidden(
        &self,
        rule: &'static Rule,
        server: &Server,
        name: &Spanned<String>,
        tool: &str,
    ) -> Option<Diagnostic> {
        let filter = server.filter.as_ref().filter(|_| !server.offers(tool))?;
        // An entry with the prefix has been reported, and is the cause of this too.
        let means_it = |entry: &Spanned<String>| {
            !is_fixed(entry) || tool_of(entry, &server.name) == Some(tool)
        };
        if self.program.runtime.server_gap || filter.iter().any(means_it) {
            return None;
        }
        let span = self.part(name, tool);
        let found = Diagnostic::new(
            rule,
            span,
            format!("the server `{}` does not offer `{tool}`", *server.name),
        )
        .related(filter.span, format!("this filter leaves out `{tool}`"));
        let exists = self.locked(server).any(|locked| locked == tool);
        Some(match closest(tool, filter.iter().map(|entry| entry.as_str())).filter(|_| !exists) {
            Some(meant) => {
                found.help(format!("did you mean `{meant}`?")).fix(Fix::suggested(span, meant))
            }
            None => found
                .help(format!("add `{tool}` to the server's `tools`, if the workflow may use it")),
        })
    }

    fn locked(&self, server: &Server) -> impl Iterator<Item = &'a str> + use<'a> {
        let locked = self.program.lock.as_ref().and_then(|lock| lock.servers.get(&*server.name));
        locked.into_iter().flat_map(|server| server.tools.keys().map(String::as_str))
    }

    /// The place of `part`, which is the start or the end of `name`.
    fn part(&self, name: &Spanned<String>, part: &str) -> Span {
        let Some(at) = self.sources.slice(name.span).rfind(&**name) else { return name.span };
        let inside =
            if std::ptr::eq(part.as_ptr(), name.as_ptr()) { 0 } else { name.len() - part.len() };
        let start = name.span.start as usize + at + inside;
        Span::new(name.span.file, start..start + part.len())
    }

    /// Drops the fix if the name reached us through an escape or a variable.
    fn if_spelt_out(&self, mut found: Diagnostic, written: &str) -> Diagnostic {
        found.fix = found.fix.filter(|_| self.sources.slice(found.span) == written);
        found
    }
}

/// One error for a list whose `entries` each match nothing. It points at one that has a fix.
fn matches_nothing(list: Span, inherited: bool, mut entries: Vec<Diagnostic>) -> Diagnostic {
    let entry = entries.remove(entries.iter().position(|it| it.fix.is_some()).unwrap_or(0));
    let message = "this `tools` list matches no tool, so a step that takes it would have none";
    let mut found = Diagnostic::new(rules::UNMATCHED_TOOL_LIST, entry.span, message)
        .label(entry.message)
        .note("on copilot the list is all that a step may use: remove it to allow every tool, or write `tools: []` on the step for none");
    for other in entries {
        found = found.related(other.span, "nor does this match a tool");
    }
    // At the top of a workflow, an empty list allows everything.
    found.fix = entry.fix.or((!inherited).then(|| Fix::suggested(list, "tools: []")));
    found.help = entry.help;
    found
}

fn is_fixed(name: &str) -> bool {
    !name.contains("${")
}
