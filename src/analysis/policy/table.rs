//! A `[[policy]]` table, and its way into the IR.

use std::borrow::Cow;
use std::path::PathBuf;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Deserialize;
use serde_json::Value;

use crate::diagnostic::wording::{closest, or_list};
use crate::diagnostic::{Diagnostic, rules};
use crate::ir::policy::{
    Combination, Grants, Milestone, Pattern, Patterns, Policy, Requirement, TextSource,
    TextSources, file_matcher,
};
use crate::ir::scope::{OUTPUT, Scope};
use crate::ir::{Ability, Provider, Quoting, TOOL_SEPARATOR, Template};
use crate::source::{FileId, Span, Spanned};
use crate::template::parse_bare;
use crate::template::tree::{Expr, ExprKind};

#[rustfmt::skip]
const KINDS: [&str; 11] = [
    "agent", "script", "set", "wait", "human_gate", "questions", "workflow", "mcp", "terminate",
    "parallel", "for_each",
];

/// A rule that `check` proves for every run. It needs a selector and a clause. In names, `*` and `?` are wildcards.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Policy")]
pub struct Table {
    /// What findings call it. No two policies have the same.
    name: Placed<String>,
    /// Selects steps, groups, members and inline steps by name.
    steps: Option<List>,
    /// Selects steps by `type`, with `agent` for model steps.
    kinds: Option<List>,
    /// Selects the steps that call or may be offered a `SERVER__TOOL`.
    tools: Option<List>,
    /// Selects steps by their file, with patterns as in `exclude`.
    workflows: Option<List>,
    /// What holds whenever a selected step starts: `STEP`, `GATE == 'VALUE'` or `STEP.FIELD == VALUE`, or several joined by `or`.
    after: Option<List>,
    /// Steps whose start voids all entries of `after`, until they are met again.
    since: Option<List>,
    /// A bare condition on the root workflow's inputs. Runs in which it is true are excused.
    unless: Option<Placed<String>>,
    /// All that a selected step can do: `read`, `write`, `network`, `shell` and `SERVER__TOOL`.
    may: Option<List>,
    /// Text that never reaches a selected step: `workflow.input.NAME`, `STEP.output`, `STEP.output.FIELD` or `SERVER__TOOL`.
    never_sees: Option<List>,
    /// No selected step sees a source from each list and has `network` or `shell`.
    never_combines: Option<Placed<NeverCombines>>,
    /// The models that a selected step may call, as `PROVIDER/MODEL`.
    models: Option<List>,
    /// Bounds on all selected steps together, in one run.
    at_most: Option<Placed<AtMost>>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct NeverCombines {
    /// Sources of text that must not get out.
    private: List,
    /// Sources of text that a stranger can write.
    untrusted: List,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct AtMost {
    /// How often they may start.
    runs: Option<Placed<u32>>,
    /// What they may cost, in US dollars.
    usd: Option<Placed<f64>>,
}

type List = Placed<Vec<Placed<String>>>;

/// A value with its place, which the schema leaves out.
#[derive(Clone, Debug, Deserialize)]
#[serde(transparent)]
struct Placed<T>(toml::Spanned<T>);

impl<T: JsonSchema> JsonSchema for Placed<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        T::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        generator.subschema_for::<T>()
    }
}

pub struct Reader<'a> {
    pub file: FileId,
    pub is_mandatory: bool,
    pub root_folder: Option<PathBuf>,
    pub out: &'a mut Vec<Diagnostic>,
}

impl Reader<'_> {
    /// The policy, unless something is wrong with it.
    pub fn policy(&mut self, table: Table) -> Option<Policy> {
        let errors = self.out.len();
        let has_after = table.after.is_some();
        if let Some(since) = table.since.as_ref().filter(|_| !has_after) {
            self.report(
                self.span(since),
                "`since` voids the entries of `after`, and there are none",
            );
        }
        let (runs, usd) = table.at_most.map_or((None, None), |bounds| self.bounds(bounds));
        let policy = Policy {
            name: self.spanned(table.name),
            is_mandatory: self.is_mandatory,
            root_folder: self.root_folder.clone(),
            steps: table.steps.map(|list| self.patterns(list, |_| Ok(()))),
            kinds: table.kinds.map(|list| self.patterns(list, kind)),
            tools: table.tools.map(|list| self.patterns(list, tool)),
            workflows: table.workflows.map(|list| self.workflows(list)),
            after: table.after.map_or_else(Vec::new, |list| self.requirements(list)),
            since: table.since.map_or_else(Vec::new, |list| self.patterns(list, |_| Ok(())).value),
            unless: table.unless.map(|text| self.condition(text)),
            may: table.may.map(|list| self.grants(list)),
            never_sees: table.never_sees.map(|list| self.list(list, source)),
            never_combines: table.never_combines.map(|lists| self.combination(lists)),
            models: table.models.map(|list| self.patterns(list, model)),
            runs,
            usd,
            is_waived: false,
            waivers: Vec::new(),
        };
        let Policy { name, steps, kinds, tools, workflows, .. } = &policy;
        if name.trim().is_empty() {
            self.report(name.span, "a policy's `name` cannot be blank");
        }
        if steps.is_none() && kinds.is_none() && tools.is_none() && workflows.is_none() {
            let message = format!("the policy `{}` selects no steps", **name);
            let help =
                "add `steps`, `kinds`, `tools` or `workflows`; `steps = [\"*\"]` selects all";
            self.out.push(Diagnostic::new(rules::INVALID_CONFIG, name.span, message).help(help));
        }
        if self.out.len() == errors && policy.clauses().next().is_none() {
            let message = format!("the policy `{}` asks for nothing", **name);
            let help = "add `after`, `may`, `never_sees`, `never_combines`, `models` or `at_most`";
            self.out.push(Diagnostic::new(rules::INVALID_CONFIG, name.span, message).help(help));
        }
        (self.out.len() == errors).then_some(policy)
    }

    fn span<T>(&self, placed: &Placed<T>) -> Span {
        Span::new(self.file, placed.0.span())
    }

    fn spanned<T>(&self, placed: Placed<T>) -> Spanned<T> {
        let span = self.span(&placed);
        Spanned::new(placed.0.into_inner(), span)
    }

    fn report(&mut self, span: Span, message: impl Into<String>) {
        self.out.push(Diagnostic::new(rules::INVALID_CONFIG, span, message));
    }

    fn list<T>(
        &mut self,
        list: List,
        read: impl Fn(&str) -> Result<T, String>,
    ) -> Spanned<Vec<Spanned<T>>> {
        if list.0.get_ref().is_empty() {
            self.report(self.span(&list), "this list needs at least one entry");
        }
        self.entries(list, read)
    }

    fn entries<T>(
        &mut self,
        list: List,
        read: impl Fn(&str) -> Result<T, String>,
    ) -> Spanned<Vec<Spanned<T>>> {
        let Spanned { value: entries, span } = self.spanned(list);
        let entries = entries.into_iter().filter_map(|entry| {
            let Spanned { value: text, span } = self.spanned(entry);
            let value = read(text.trim()).map_err(|problem| self.report(span, problem));
            Some(Spanned::new(value.ok()?, span))
        });
        Spanned::new(entries.collect(), span)
    }

    fn patterns(&mut self, list: List, check: fn(&Pattern) -> Result<(), String>) -> Patterns {
        self.list(list, |text| {
            let pattern = Pattern(text.to_owned());
            check(&pattern).map(|()| pattern)
        })
    }

    fn workflows(&mut self, list: List) -> Spanned<Vec<String>> {
        let read =
            |text: &str| file_matcher([text]).map(|_| text.to_owned()).map_err(|it| it.to_string());
        self.list(list, read).map(|patterns| patterns.into_iter().map(|it| it.value).collect())
    }

    fn requirements(&mut self, list: List) -> Vec<Requirement> {
        let entries = self.list(list, |text| Ok((text.to_owned(), milestones(text)?))).value;
        let requirement = |Spanned { value: (written, any_of), span }| Requirement {
            written: Spanned::new(written, span),
            any_of,
        };
        entries.into_iter().map(requirement).collect()
    }

    fn condition(&mut self, text: Placed<String>) -> Template {
        let Spanned { value: text, span } =
            self.spanned(text).map(|text| with_python_words(text.trim()));
        if text.contains("{{") {
            self.report(span, "`unless` is a bare condition: leave out the `{{ }}`");
        } else if let Err(error) = parse_bare(&text) {
            self.report(span, format!("`unless` cannot be read: {}", error.message));
        } else if !crate::template::bare_mistakes(&text).is_empty() {
            self.report(span, "`unless` must be one condition, which compares with `==`");
        }
        let (fixed, includes) = (Vec::new(), Vec::new());
        Template {
            text,
            scope: Scope::Full,
            span,
            quoting: Quoting::Single,
            fixed,
            includes,
            gap: false,
        }
    }

    fn grants(&mut self, list: List) -> Spanned<Grants> {
        let read = |text: &str| match Ability::ALL.into_iter().find(|it| it.name() == text) {
            None if tool(&Pattern(text.to_owned())).is_err() => Err(format!(
                "`{text}` is not `read`, `write`, `network`, `shell` or a `SERVER__TOOL`"
            )),
            ability => Ok(ability.ok_or_else(|| Pattern(text.to_owned()))),
        };
        self.entries(list, read).map(|entries| {
            let mut grants = Grants::default();
            for entry in entries {
                match entry.value {
                    Ok(ability) => grants.abilities.push(ability),
                    Err(tool) => grants.tools.push(tool),
                }
            }
            grants
        })
    }

    fn combination(&mut self, lists: Placed<NeverCombines>) -> Spanned<Combination> {
        self.spanned(lists).map(|NeverCombines { private, untrusted }| {
            let [private, untrusted]: [TextSources; 2] =
                [private, untrusted].map(|it| self.list(it, source));
            Combination { private, untrusted }
        })
    }

    fn bounds(&mut self, bounds: Placed<AtMost>) -> (Option<Spanned<u32>>, Option<Spanned<f64>>) {
        let Spanned { value: AtMost { runs, usd }, span } = self.spanned(bounds);
        let (runs, usd) = (runs.map(|it| self.spanned(it)), usd.map(|it| self.spanned(it)));
        if runs.is_none() && usd.is_none() {
            self.report(span, "`at_most` needs `runs` or `usd`");
        }
        if let Some(usd) = usd.filter(|usd| !(0.0..=1e12).contains(&usd.value)) {
            self.report(usd.span, "`usd` must be an amount from 0 to 1e12");
        }
        (runs, usd)
    }
}

/// TOML and YAML write `true`, which in a bare condition would be a name.
fn with_python_words(condition: &str) -> String {
    fn respell(expr: &Expr, text: &mut String) {
        match expr.kind {
            ExprKind::Name(name @ ("true" | "false")) => {
                // Its extent may take in brackets around it.
                let word = text[expr.at.range()]
                    .replace(name, if name == "true" { "True" } else { "False" });
                text.replace_range(expr.at.range(), &word);
            }
            _ => expr.for_each_child(|child| respell(child, text)),
        }
    }
    let mut text = condition.to_owned();
    parse_bare(condition).iter().for_each(|expr| respell(expr, &mut text));
    text
}

fn kind(pattern: &Pattern) -> Result<(), String> {
    match closest(&pattern.0, KINDS) {
        _ if KINDS.iter().any(|kind| pattern.matches(kind)) => Ok(()),
        Some(meant) => Err(format!("no step has the type `{pattern}`; did you mean `{meant}`?")),
        None => Err(format!("no step has the type `{pattern}`; write {}", or_list(KINDS))),
    }
}

fn tool(pattern: &Pattern) -> Result<(), String> {
    match pattern.0.contains(TOOL_SEPARATOR) || pattern.0.contains('*') {
        true => Ok(()),
        false => {
            Err(format!("write a tool as `SERVER__TOOL`, or all of a server's as `{pattern}__*`"))
        }
    }
}

fn model(pattern: &Pattern) -> Result<(), String> {
    let fits = |provider: &Provider| pattern.matches_some_from(&format!("{provider}/"));
    match Provider::ALL.iter().any(fits) {
        true => Ok(()),
        false => Err(format!("write a model as `PROVIDER/MODEL`, with {}", or_list(Provider::ALL))),
    }
}

fn source(text: &str) -> Result<TextSource, String> {
    let pattern = |key: &&str| Pattern((*key).to_owned());
    let keys: Vec<&str> = text.split('.').collect();
    let is_path = keys.iter().all(|key| is_name(key));
    match &keys[..] {
        ["workflow", "input", keys @ ..] if is_path => {
            Ok(TextSource::Input(keys.iter().map(pattern).collect()))
        }
        [step, OUTPUT | "outputs", field @ ..] if is_path => Ok(TextSource::Output {
            step: pattern(step),
            field: field.iter().map(pattern).collect(),
        }),
        [first, ..] if first.contains(TOOL_SEPARATOR) => Ok(TextSource::Tool(pattern(&text))),
        _ => Err(format!(
            "`{text}` is not `workflow.input.NAME`, `STEP.output`, `STEP.output.FIELD` or `SERVER__TOOL`"
        )),
    }
}

/// The alternatives of an entry of `after`.
fn milestones(text: &str) -> Result<Vec<Milestone>, String> {
    let (mut rest, mut any_of) = (text, Vec::new());
    while any_of.len() < Requirement::MOST_ALTERNATIVES {
        let (found, after) = milestone(rest).ok_or_else(|| not_an_entry(text))?;
        any_of.push(found);
        if after.trim().is_empty() {
            return Ok(any_of);
        }
        let more =
            after.trim_start().strip_prefix("or").filter(|it| it.starts_with(char::is_whitespace));
        rest = more.ok_or_else(|| not_an_entry(text))?;
    }
    Err(format!("an entry joins at most {} alternatives", Requirement::MOST_ALTERNATIVES))
}

fn not_an_entry(text: &str) -> String {
    match text.contains(" and ") {
        true => "every entry of `after` must hold, so write each side of `and` as one".to_owned(),
        false => format!(
            "`{text}` is not `STEP`, `GATE == 'VALUE'` or `STEP.FIELD == VALUE`, nor several joined by `or`"
        ),
    }
}

/// The milestone at the start of `text`, and what follows it.
fn milestone(text: &str) -> Option<(Milestone, &str)> {
    let (path, rest) = word(text);
    let (value, rest) = match rest.trim_start().strip_prefix("==") {
        Some(rest) => literal(rest.trim_start()).map(|(value, rest)| (Some(value), rest))?,
        None => (None, rest),
    };
    let keys: Vec<&str> = path.split('.').collect();
    let (step, field) = keys.split_first()?;
    let is_sound = keys.iter().all(|key| is_name(key))
        && !field.iter().any(|key| key.contains(['*', '?']))
        && (value.is_some() || keys.len() == 1);
    let field = field.iter().map(|key| (*key).to_owned()).collect();
    is_sound.then(|| (Milestone { step: Pattern((*step).to_owned()), field, value }, rest))
}

fn literal(text: &str) -> Option<(Value, &str)> {
    if let Some(quote) = text.chars().next().filter(|mark| ['\'', '"'].contains(mark)) {
        return text[1..].split_once(quote).map(|(value, rest)| (value.into(), rest));
    }
    let (word, rest) = word(text);
    let value = match word {
        "true" | "True" => Value::Bool(true),
        "false" | "False" => Value::Bool(false),
        _ => Value::Number(word.parse().ok()?),
    };
    Some((value, rest))
}

fn word(text: &str) -> (&str, &str) {
    let text = text.trim_start();
    text.split_at(text.find(|c: char| c.is_whitespace() || c == '=').unwrap_or(text.len()))
}

fn is_name(key: &str) -> bool {
    !key.is_empty() && !key.contains(|c: char| c.is_whitespace() || "'\"!<>=()[]{}|".contains(c))
}
