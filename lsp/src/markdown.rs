//! How things are described in hovers and completion lists.

use super::declarations::{Declaration, Kind};
use crate::catalogue::{self, ModelInfo};
use crate::ir::{CAPABILITY_ROWS, Provider, ToolSpec, Type};
use crate::template::builtins::Builtin;

/// Characters of a type that are shown in a list, and in a hover.
const BRIEF: usize = 80;
const FULL: usize = 2000;

/// Joins the paragraphs that are not empty.
pub fn paragraphs(all: impl IntoIterator<Item = String>) -> String {
    all.into_iter().filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n\n")
}

/// The Markdown that this module writes, without its fences, escapes and table rules.
pub fn plain(markdown: &str) -> String {
    let mut is_code = false;
    let line = |line: &str| match line.strip_prefix("| ").and_then(|it| it.strip_suffix(" |")) {
        _ if line.starts_with("```") => {
            is_code = !is_code;
            None
        }
        _ if is_code => Some(line.to_owned()),
        Some("--- | ---") => None,
        Some(cells) => Some(cells.replace(" | ", ": ")),
        None => Some(line.replace("\\[", "[").replace("\\<", "<").replace("\\\\", "\\")),
    };
    markdown.lines().filter_map(line).collect::<Vec<_>>().join("\n")
}

/// Text from a workflow or a server, which must not become a link, an image or HTML.
pub fn prose(text: Option<&str>) -> String {
    text.unwrap_or_default().trim().replace('\\', "\\\\").replace('[', "\\[").replace('<', "\\<")
}

pub fn code(language: &str, text: &str) -> String {
    format!("```{language}\n{}\n```", text.replace("```", "` ` `"))
}

pub fn typed(name: &str, ty: &Type) -> String {
    code("typescript", &format!("{name}: {}", cut(ty.to_string(), FULL)))
}

pub fn brief(ty: &Type) -> String {
    cut(ty.to_string(), BRIEF)
}

fn cut(text: String, most: usize) -> String {
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text,
    }
}

pub fn declaration(it: &Declaration) -> String {
    let name =
        if it.kind == Kind::Step { format!("{}.output", **it.name) } else { it.name.value.clone() };
    let kind = match it.variety {
        "" => it.kind.to_string(),
        variety => format!("{} of type `{variety}`", it.kind),
    };
    let head = it.ty.as_ref().map_or_else(|| code("", &name), |ty| typed(&name, ty));
    paragraphs([head, kind, prose(it.description)])
}

pub fn signature(builtin: &Builtin) -> String {
    let parameter = |(at, (name, _)): (usize, &(&str, _))| {
        format!("{name}{}", if at < builtin.required { "" } else { "?" })
    };
    let mut parameters: Vec<_> = builtin.parameters.iter().enumerate().map(parameter).collect();
    parameters.extend(builtin.variadic.then(|| "...".to_owned()));
    format!("{}({})", builtin.name, parameters.join(", "))
}

/// A builtin's summary, with what it takes and gives.
pub fn builtin(builtin: &Builtin) -> String {
    let parameters =
        builtin.parameters.iter().map(|&(name, kinds)| (format!("`{name}` is"), kinds));
    let all = std::iter::once(("It is applied to".to_owned(), builtin.subject))
        .chain(parameters)
        .chain([("It gives".to_owned(), builtin.returns.kinds())]);
    let known = all.filter(|(_, kinds)| *kinds != crate::template::builtins::kinds::ANY);
    let sentences: Vec<_> = known.map(|(lead, kinds)| format!("{lead} {kinds}.")).collect();
    paragraphs([builtin.summary.to_owned(), sentences.join(" ")])
}

pub fn tool(spec: &ToolSpec) -> String {
    let schema = |title, schema| {
        format!("{title}:\n{}", code("json", &cut(format!("{schema:#}"), 4 * FULL)))
    };
    let output = spec.output_schema.as_ref().map(|output| schema("Output schema", output));
    paragraphs([
        prose(spec.description.as_deref()),
        schema("Input schema", &spec.input_schema),
        output.unwrap_or_default(),
    ])
}

pub fn capabilities(provider: Provider) -> String {
    let rows = CAPABILITY_ROWS
        .iter()
        .map(|(title, cell)| format!("\n| {title} | {} |", cell(provider.capabilities())));
    format!("| Capability | {provider} |\n| --- | --- |{}", String::from_iter(rows))
}

pub fn model(model: &ModelInfo) -> String {
    // Some editors take the text between two dollar signs for a formula.
    let row = |(title, value): (String, String)| format!("\n| {title} | `{value}` |");
    let rows = String::from_iter(model.facts().into_iter().map(row));
    format!("| Model | {} |\n| --- | --- |{rows}\n\nAs of {}.", model.name, catalogue::date())
}
