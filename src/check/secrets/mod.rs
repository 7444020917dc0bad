//! Credentials that are written out, where `${VARIABLE}` should stand.

mod hide;
pub mod recognise;

use std::collections::BTreeSet;

use indexmap::IndexMap;

use crate::diagnostic::{Diagnostic, Remedy, rules};
use crate::ir::{Program, StepKind, ToolArgument, Transport};
use crate::source::{Sources, Span, Spanned};
use crate::template::Text;
pub use hide::{hide, masked};

pub fn check(program: &Program, sources: &Sources, out: &mut Vec<Diagnostic>) {
    let mut found = Vec::new();
    for Secret { name, value, within } in Search::run(program) {
        let at = sources.slice(within).rfind(value).map(|at| within.start as usize + at);
        found.push((at.map_or(within, |at| Span::new(within.file, at..at + value.len())), name));
    }
    found.extend(tokens(sources).map(|span| (span, None)));
    found.sort_by_key(|(span, _)| (span.file, span.start));
    found.dedup_by(|(next, _), (kept, _)| next.file == kept.file && next.start < kept.end);
    out.extend(found.into_iter().map(|(span, name)| report(span, name)));
}

/// Every literal credential in the program, each once. It needs no sources, as a plan's are masked.
pub fn in_program(program: &Program) -> Vec<String> {
    // The JSON has every string of the program, whatever field holds it.
    let json = serde_json::to_string(program).unwrap_or_default();
    let text =
        ["\\\\", "\\n", "\\r", "\\t"].iter().fold(json, |text, escape| text.replace(escape, " "));
    let named = Search::run(program).into_iter().map(|secret| secret.value);
    let all = BTreeSet::from_iter(named.chain(recognise::tokens(&text).map(|at| &text[at])));
    all.into_iter().map(str::to_owned).collect()
}

/// A plan quotes every file whole, so a well-known token counts wherever it stands.
fn tokens(sources: &Sources) -> impl Iterator<Item = Span> {
    sources
        .iter()
        .flat_map(|(id, file)| recognise::tokens(&file.text).map(move |at| Span::new(id, at)))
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
        .remedy(Remedy::replace(span, format!("${{{variable}}}")))
}

/// A credential in a setting.
struct Secret<'a> {
    /// The key or flag under which it stands.
    name: Option<&'a str>,
    value: &'a str,
    /// The setting's whole value.
    within: Span,
}

#[derive(Default)]
struct Search<'a> {
    found: Vec<Secret<'a>>,
}

impl<'a> Search<'a> {
    fn run(program: &'a Program) -> Vec<Secret<'a>> {
        let mut search = Self::default();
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
        search.found
    }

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
                    for (name, value) in remote.oauth.iter().flat_map(|oauth| oauth.secrets()) {
                        self.value(name, &value.0, value.span);
                    }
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
        let all = whole.into_iter().chain(recognise::embedded(text));
        self.found.extend(all.map(|(name, value)| Secret { name, value, within: span }));
    }
}

#[cfg(test)]
mod tests {
    use crate::analysis::Settings;
    use crate::check::testing::analysis;
    use crate::plan::Plan;

    #[test]
    fn a_stored_plan_still_knows_its_credentials() {
        let token = ["ghp", "7hQ2mX9dL4vB8nK1sT6wY3cF5"].join("_");
        let text = format!(
            "agents:\n  - {{name: a, type: script, command: run, env: {{DB_PASSWORD: tr0mb0ne!}}, stdin: \"use\\n{token}\"}}"
        );
        let plan = analysis(&text, &Settings::default()).into_plan().unwrap();
        let stored = Plan::from_json(&serde_json::to_string(&plan).unwrap()).unwrap();
        assert_eq!(super::in_program(&stored.program), [&token, "tr0mb0ne!"]);
    }
}
