//! MCP servers.

use super::Lowerer;
use super::execution::Consumer;
use super::model::name_list;
use crate::diagnostic::{Diagnostic, Remedy, rules};
use crate::ir::{
    Grant, IdentityProvider, OAuth, Remote, Runtime, SecretScope, Server, ServerId, Transport,
};
use crate::source::{FileId, Span, Spanned};
use crate::syntax::{self, Entry, Key, Map, Optional};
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

    pub fn server(
        &mut self,
        name: Spanned<String>,
        entry: Entry<syntax::Server>,
    ) -> Option<Server> {
        let server = entry.value.filter(|server| !server.r#type.is_unread())?;
        let written_type = server.r#type.0.as_ref().map(|entry| entry.whole);
        let kind = server.r#type.get().copied().unwrap_or(syntax::Transport::Stdio);
        self.check_transport(&server, &name, kind, written_type)?;
        let has_filter_gap = server.tools.lacks(|tools| tools.iter().any(|it| it.value.is_none()));
        let (noun, is_remote, settings) = match kind {
            syntax::Transport::Stdio => ("a stdio server", false, Some(&server.env)),
            _ => ("a remote server", true, Some(&server.headers)),
        };
        let consumer = Consumer { noun, scope: SecretScope::Mcp, is_remote, settings };
        let secrets = self.secrets(server.secrets, &consumer);
        let mut remote = |url, headers: Optional<_>, oauth: Optional<_>| {
            Some(Remote {
                url: self.setting_text(url, "url")?,
                headers: self.literals(headers.value(), SETTING),
                oauth: oauth.keyed().map(|oauth| Box::new(self.oauth(oauth))),
            })
        };
        let transport = match kind {
            syntax::Transport::Http => {
                Transport::Http(remote(server.url, server.headers, server.oauth)?)
            }
            syntax::Transport::Sse => {
                Transport::Sse(remote(server.url, server.headers, server.oauth)?)
            }
            syntax::Transport::Stdio => Transport::Stdio {
                command: self.setting_text(server.command, "command")?,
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
            plugin: None,
            secrets,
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
        let remote = [
            ("url", server.url.key()),
            ("headers", server.headers.key()),
            ("oauth", server.oauth.key()),
        ];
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
                diagnostic = diagnostic
                    .help(format!("to use `{instead}`, write {other_type}"))
                    .remedy(Remedy::set(
                        key,
                        &["type"],
                        if instead == "url" { "http" } else { "stdio" },
                    ));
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

    fn oauth(&mut self, written: Spanned<syntax::OAuth>) -> OAuth<Spanned<Text>> {
        let Spanned { value: oauth, span } = written;
        if !oauth.grant.is_unread() {
            self.check_oauth(&oauth, span);
        }
        let scopes = oauth.scopes.value().into_iter().flatten().filter_map(Entry::spanned);
        OAuth {
            grant: oauth.grant.value().unwrap_or_default(),
            azure_scope: self.setting_text(oauth.azure_scope, "azure_scope"),
            issuer: self.setting_text(oauth.issuer, "issuer"),
            client_id: self.setting_text(oauth.client_id, "client_id"),
            client_secret: self.setting_text(oauth.client_secret, "client_secret"),
            private_key: self.setting_text(oauth.private_key, "private_key"),
            client_metadata_url: self
                .setting_text(oauth.client_metadata_url, "client_metadata_url"),
            scopes: scopes.map(|scope| scope.map(|text| self.literal(text, SETTING))).collect(),
            redirect_port: oauth.redirect_port.number().map(|port| port.value),
            identity_provider: oauth.identity_provider.value().and_then(|provider| {
                Some(IdentityProvider {
                    token_endpoint: self.setting_text(provider.token_endpoint, "token_endpoint")?,
                    client_id: self.setting_text(provider.client_id, "client_id")?,
                    client_secret: self.setting_text(provider.client_secret, "client_secret"),
                    id_token: self.setting_text(provider.id_token, "id_token")?,
                })
            }),
        }
    }

    /// Reports the keys that the grant needs and lacks, and those that it ignores.
    fn check_oauth(&mut self, oauth: &syntax::OAuth, span: Span) {
        let keys = [
            ("grant", oauth.grant.key()),
            ("issuer", oauth.issuer.key()),
            ("client_id", oauth.client_id.key()),
            ("client_secret", oauth.client_secret.key()),
            ("private_key", oauth.private_key.key()),
            ("client_metadata_url", oauth.client_metadata_url.key()),
            ("scopes", oauth.scopes.key()),
            ("redirect_port", oauth.redirect_port.key()),
            ("identity_provider", oauth.identity_provider.key()),
        ];
        let has = |name: &str| keys.iter().any(|(key, span)| *key == name && span.is_some());
        let (subject, needed, ignored): (_, &[&str], &[&str]) =
            match oauth.grant.get().copied().unwrap_or_default() {
                _ if oauth.azure_scope.key().is_some() => {
                    ("`azure_scope`", &[], &keys.map(|(name, _)| name))
                }
                Grant::AuthorizationCode => (
                    "`grant: authorization_code`",
                    if has("client_secret") { &["client_id", "issuer"] } else { &[] },
                    &["private_key", "identity_provider"],
                ),
                Grant::ClientCredentials => (
                    "`grant: client_credentials`",
                    match has("private_key") {
                        true => &["client_id", "issuer"],
                        false => &["client_id", "client_secret", "issuer"],
                    },
                    &["client_metadata_url", "redirect_port", "identity_provider"],
                ),
                Grant::IdentityAssertion => (
                    "`grant: identity_assertion`",
                    &["client_id", "identity_provider", "issuer"],
                    &["client_metadata_url", "redirect_port"],
                ),
            };
        for name in needed.iter().filter(|name| !has(name)) {
            let found =
                Diagnostic::new(rules::MISSING_KEY, span, format!("`oauth` needs `{name}`"));
            self.report(found.help(match *name {
                "issuer" => "name the authorization server that knows the client, so that the MCP server cannot send its credentials elsewhere".to_owned(),
                "client_secret" => format!("{subject} takes `client_secret` or `private_key`"),
                _ => format!("{subject} cannot work without it"),
            }));
        }
        for (name, key) in keys.into_iter().filter(|(name, _)| ignored.contains(name)) {
            if let Some(key) = key {
                self.report_message(rules::IGNORED_KEY, key, format!("{subject} ignores `{name}`"));
            }
        }
    }

    fn setting_text<const R: bool, const N: bool>(
        &mut self,
        key: Key<syntax::Text, R, N>,
        name: &str,
    ) -> Option<Spanned<Text>> {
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
