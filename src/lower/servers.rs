//! MCP servers.

use super::Lowerer;
use super::model::name_list;
use crate::diagnostic::{Diagnostic, rules};
use crate::ir::{Remote, Runtime, Server, ServerId, Transport};
use crate::source::{FileId, Span, Spanned};
use crate::syntax::{self, Entry, Map, Nullable, Optional};
use crate::template::Text;

const SETTING: &str = "a server's setting";

impl Lowerer<'_> {
    /// The servers, and whether any part of them is missing.
    pub fn servers(&mut self, written: Optional<Map<syntax::Server>>) -> (Vec<Server>, bool) {
        let mut has_gap = written.is_unread();
        let mut servers = Vec::new();
        for (name, entry) in written.value().unwrap_or_default().0 {
            let first_variable = self.variables.len();

            let server = self.server(Spanned::new(name, entry.key), entry);
            if server.is_none() {
                self.variables.truncate(first_variable);
            }
            for variable in &mut self.variables[first_variable..] {
                variable.server = Some(ServerId(servers.len() as u32));
            }
            has_gap |= server.is_none();
            servers.extend(server);
        }
        (servers, has_gap)
    }

    fn server(&mut self, name: Spanned<String>, entry: Entry<syntax::Server>) -> Option<Server> {
        let server = entry.value.filter(|server| !server.r#type.is_unread())?;
        let written_type = server.r#type.0.as_ref().map(|entry| entry.whole);
        let kind = server.r#type.get().copied().unwrap_or(syntax::Transport::Stdio);
        self.check_transport(&server, &name, kind, written_type)?;
        let has_filter_gap = server.tools.lacks(|tools| tools.iter().any(|it| it.value.is_none()));
        let mut remote = |url, headers: Optional<_>| {
            Some(Remote {
                url: self.address(url, "url")?,
                headers: self.literals(headers.value(), SETTING),
            })
        };
        let transport = match kind {
            syntax::Transport::Http => Transport::Http(remote(server.url, server.headers)?),
            syntax::Transport::Sse => Transport::Sse(remote(server.url, server.headers)?),
            syntax::Transport::Stdio => Transport::Stdio {
                command: self.address(server.command, "command")?,
                args: (server.args.value().into_iter().flatten())
                    .filter_map(|arg| Some(arg.spanned()?.map(|arg| self.literal(arg, SETTING))))
                    .collect(),
                env: self.literals(server.env.value(), SETTING),
            },
        };
        (!has_filter_gap).then(|| Server {
            transport: Spanned::new(transport, written_type.unwrap_or(name.span)),
            name,
            filter: name_list(server.tools).filter(|tools| tools.iter().all(|tool| **tool != "*")),
            timeout_ms: server.timeout.number(),
        })
    }

    /// `None` if the key that its transport needs is missing.
    fn check_transport(
        &mut self,
        server: &syntax::Server,
        name: &Spanned<String>,
        kind: syntax::Transport,
        written_type: Option<Span>,
    ) -> Option<()> {
        let local = [
            ("command", server.command.key()),
            ("args", server.args.key()),
            ("env", server.env.key()),
        ];
        let remote = [("url", server.url.key()), ("headers", server.headers.key())];
        let (own, other, noun, other_type) = match kind {
            syntax::Transport::Stdio => {
                (&local[..], &remote[..], "a stdio server", "`type: http` or `type: sse`")
            }
            _ => (&remote[..], &local[..], "a remote server", "`type: stdio`"),
        };
        let [(needed, given), (instead, given_instead)] = [own[0], other[0]];
        if given.is_none() {
            let message = format!("`{}` is {noun}, so it needs `{needed}`", **name);
            let mut diagnostic = Diagnostic::new(rules::MISSING_KEY, name.span, message);
            if let Some(key) = given_instead {
                diagnostic = diagnostic.related(key, format!("this is for {other_type}"));
                diagnostic = diagnostic.help(format!("to use `{instead}`, write {other_type}"));
            }
            self.report(diagnostic);
            return None;
        }
        for (name, key) in other.iter().filter_map(|(name, key)| Some((name, (*key)?))) {
            let mut diagnostic =
                Diagnostic::new(rules::IGNORED_KEY, key, format!("{noun} ignores `{name}`"));
            if let Some(span) = written_type {
                diagnostic = diagnostic.related(span, "the transport is chosen here");
            }
            self.report(diagnostic.help(format!("it is for {other_type}")));
        }
        Some(())
    }

    fn address(&mut self, key: Nullable<syntax::Text>, name: &str) -> Option<Spanned<Text>> {
        self.forbid_blank(&key, name);
        Some(key.spanned()?.map(|text| self.literal(text, SETTING)))
    }

    pub fn server_named(
        &mut self,
        name: &Spanned<String>,
        root: &Runtime,
    ) -> Option<Spanned<ServerId>> {
        let found = root.servers().find(|(_, server)| *server.name == **name);
        if found.is_none() && !root.server_gap {
            let message = format!("there is no MCP server named `{}`", **name);
            let mut diagnostic = Diagnostic::new(rules::UNDECLARED_SERVER, name.span, message)
                .help("declare it under `workflow.runtime.mcp_servers`")
                .suggest(
                    name,
                    root.servers.iter().map(|server| server.name.as_str()),
                    "the servers are",
                );
            if self.names.file != FileId(0) {
                diagnostic = diagnostic
                    .note(format!("only the servers of {} are started", self.root_name()));
            }
            self.report(diagnostic);
        }
        found.map(|(id, _)| Spanned::new(id, name.span))
    }
}
