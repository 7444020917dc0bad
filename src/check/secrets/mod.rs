//! Credentials that are written out, where `${VARIABLE}` should stand.

mod recognise;

use indexmap::IndexMap;

use crate::diagnostic::{Diagnostic, rules};
use crate::ir::{Program, StepKind, ToolArgument, Transport};
use crate::source::{Sources, Span, Spanned};
use crate::template::Text;

pub fn check(program: &Program, sources: &Sources, out: &mut Vec<Diagnostic>) {
    let mut search = Search { sources, found: Vec::new() };
    search.runtime(program);
    for (_, step) in program.steps() {
        match &step.kind {
            StepKind::Script(script) => {
                search.map(&script.env);
                search.arguments(script.args.iter().map(|arg| (&*arg.text, arg.span)));
            }
            StepKind::Tool(call) => search.tool_arguments(&call.arguments),
            _ => {}
        }
    }
    // A plan quotes every file whole, so a well-known token counts wherever it stands.
    for (file, source) in sources.iter() {
        search.found.extend(recognise::tokens(&source.text).map(|at| (Span::new(file, at), None)));
    }

    let mut found = search.found;
    found.sort_by_key(|(span, _)| (span.file, span.start));
    found.dedup_by(|(next, _), (kept, _)| next.file == kept.file && next.start < kept.end);
    out.extend(found.into_iter().map(|(span, name)| report(span, name)));
}

fn report(span: Span, name: Option<&str>) -> Diagnostic {
    let message = match name {
        Some(name) => format!("the value of `{name}` looks like a credential"),
        None => "this looks like a credential".to_owned(),
    };
    let variable =
        name.filter(|name| !name.eq_ignore_ascii_case("authorization")).unwrap_or("token");
    let variable = variable.trim_start_matches('-').to_uppercase().replace(['-', '.'], "_");
    Diagnostic::new(rules::LITERAL_SECRET, span, message)
        .label("anyone who can read the file has it")
        .help(format!("take it from the environment with `${{{variable}}}`, and revoke it if the file was shared"))
}

struct Search<'a> {
    sources: &'a Sources,
    /// Each secret's place, and the name under which it stands.
    found: Vec<(Span, Option<&'a str>)>,
}

impl<'a> Search<'a> {
    fn runtime(&mut self, program: &'a Program) {
        let endpoint = &program.runtime.endpoint;
        self.map(&endpoint.headers);
        for (name, value) in [
            ("api_key", &endpoint.api_key),
            ("token", &endpoint.bearer_token),
            ("runtime_token", &endpoint.runtime_token),
            ("base_url", &endpoint.base_url),
            ("runtime_url", &endpoint.runtime_url),
        ] {
            value.iter().for_each(|value| self.value(name, &value.0, value.span));
        }
        for server in &program.runtime.servers {
            match &*server.transport {
                Transport::Stdio { command, args, env } => {
                    self.map(env);
                    self.arguments(
                        [command].into_iter().chain(args).map(|arg| (&*arg.0, arg.span)),
                    );
                }
                Transport::Http(remote) | Transport::Sse(remote) => {
                    self.map(&remote.headers);
                    self.value("url", &remote.url.0, remote.url.span);
                }
            }
        }
    }

    fn map(&mut self, values: &'a IndexMap<String, Spanned<Text>>) {
        values.iter().for_each(|(name, value)| self.value(name, &value.0, value.span));
    }

    fn arguments(&mut self, arguments: impl Iterator<Item = (&'a str, Span)>) {
        let mut flag = "";
        for (text, span) in arguments {
            let is_flag = text.starts_with('-');
            self.value(if is_flag { "" } else { flag }, text, span);
            flag = if is_flag && !text.contains('=') { text } else { "" };
        }
    }

    fn tool_arguments(&mut self, arguments: &'a [(Spanned<String>, ToolArgument)]) {
        for (name, argument) in arguments {
            match argument {
                ToolArgument::Template(template) => self.value(name, &template.text, template.span),
                ToolArgument::Map(inner) => self.tool_arguments(inner),
                ToolArgument::Scalar(_) | ToolArgument::List(_) => {}
            }
        }
    }

    fn value(&mut self, name: &'a str, text: &'a str, span: Span) {
        let whole = recognise::named(name, text).map(|secret| (Some(name), secret));
        for (name, secret) in whole.into_iter().chain(recognise::embedded(text)) {
            let at = self.sources.slice(span).rfind(secret).map(|at| span.start as usize + at);
            self.found
                .push((at.map_or(span, |at| Span::new(span.file, at..at + secret.len())), name));
        }
    }
}
