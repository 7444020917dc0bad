//! Errors in YAML itself, worded for the workflow's author.

use granit_parser::{ErrorKind, ScanError};

use super::Node;
use crate::diagnostic::{Diagnostic, Fix, rules};
use crate::limits;
use crate::source::{FileId, Span};

const ALIGN: &str = "keys of one mapping, and items of one list, must start in the same column";
const USE_BLOCK: &str = "write the text as a `|` block, where quotes need no escapes";

pub(super) fn describe(file: FileId, text: &str, error: &ScanError) -> Diagnostic {
    use ErrorKind::*;
    let span = word_at(file, text, offset(text, error));
    let (message, help) = match error.kind() {
        RecursionLimitExceeded => return too_deep(span),
        _ if let Some(found) = lookalike_space(file, text, span.start as usize) => return found,
        TabNotAllowed
        | TabInBlockIndentation
        | TabInIndentation
        | TabAtBlockScalarStart
        | TabInPlainScalar => ("YAML does not allow a tab here".into(), "indent with spaces"),
        UnclosedQuotedScalar | InvalidQuotedScalarIndent | DocumentIndicatorInQuotedScalar => {
            ("a quote is not closed".into(), "add the closing quote")
        }
        UnclosedFlowCollection { open } => {
            (format!("this `{open}` is not closed"), "close it, or quote the value if it is text")
        }
        InvalidTrailingSingleQuotedScalar | InvalidTrailingDoubleQuotedScalar => {
            ("the value goes on after its closing quote".into(), USE_BLOCK)
        }
        UnknownQuotedScalarEscape | InvalidQuotedScalarHexEscape => (
            "this text has a `\\` that starts no escape".into(),
            "between double quotes write `\\\\`, or use single quotes",
        ),
        SimpleKeyExpected | InvalidSimpleKey => (
            "this line is not of the form `key: value`".into(),
            "add `: ` after the key, or indent the line if it continues the text above",
        ),
        MappingValueNotAllowed | InvalidColonPlacement => (
            "a key cannot start here".into(),
            "line the key up with the others, or quote the text if the `:` is part of it",
        ),
        ExpectedBlockMappingKey => ("expected a key of the mapping above".into(), ALIGN),
        ExpectedBlockSequenceEntry => ("expected a `-` item of the list above".into(), ALIGN),
        InvalidIndentation | InvalidBlockScalarIndent => {
            ("this line is wrongly indented".into(), ALIGN)
        }
        ExpectedFlowMappingSeparator | ExpectedFlowSequenceSeparator => (
            "expected `,` or a closing bracket".into(),
            "between brackets, quote text that holds `{{`, `${`, `,` or `: `",
        ),
        _ => {
            let message = format!("this is not valid YAML: {}", error.info());
            return Diagnostic::new(rules::INVALID_YAML, span, message);
        }
    };
    Diagnostic::new(rules::INVALID_YAML, span, message).help(help)
}

/// A character that only looks like a space, often pasted from a web page, where YAML needs a
/// real one. The parser notices on that line or the next.
fn lookalike_space(file: FileId, text: &str, at: usize) -> Option<Diagnostic> {
    let starts = text[..at].rmatch_indices('\n').map(|(end, _)| end + 1).chain([0]);
    starts.take(2).find_map(|start| {
        let item = text[start..].trim_start_matches([' ', '-']);
        let after_key = item.trim_start_matches(|c: char| c.is_alphanumeric() || "_-.".contains(c));
        let rest = after_key.strip_prefix(':').unwrap_or(item);
        let blank = rest.chars().next().filter(|c| c.is_whitespace() && !c.is_ascii())?;
        let start = text.len() - rest.len();
        let span = Span::new(file, start..start + blank.len_utf8());
        let message = format!("this looks like a space, but is U+{:04X}", u32::from(blank));
        let found = Diagnostic::new(rules::INVALID_YAML, span, message);
        Some(found.help("YAML needs a plain space here").fix(Fix::suggested(span, " ")))
    })
}

/// The diagnostic, if `error` comes from a one-line value that only lacks its quotes.
pub(super) fn unquoted(file: FileId, text: &str, error: &ScanError) -> Option<Diagnostic> {
    let at = offset(text, error);
    let line_start = text[..at].rfind('\n').map_or(0, |end| end + 1);
    let line = text[line_start..].lines().next()?;
    let item = line.trim_start_matches([' ', '-']);
    let after_key = item.trim_start_matches(|c: char| c.is_alphanumeric() || "_-.".contains(c));
    let value = match after_key.strip_prefix(": ") {
        Some(value) => value.trim_start(),
        None if line.trim_start().starts_with("- ") => item,
        None => return None,
    };
    let start = line_start + line.len() - value.len();
    let tags_end = value.rfind("}}").max(value.rfind("%}")).unwrap_or(0);
    let comment = value[tags_end..].find(" #").map_or(value.len(), |at| tags_end + at);
    let value = value[..comment].trim_end();
    let span = Span::new(file, start..start + value.len());
    if at < start {
        return None;
    }
    if value.starts_with("{{") || value.starts_with("{%") {
        return Some(unquoted_template(value, span));
    }
    let message = match value.chars().next()? {
        first @ ('`' | '@' | '%') => format!("a value that starts with {first} needs quotes"),
        '"' | '\'' | '[' | '{' | '|' | '>' | '&' | '*' | '!' => return None,
        _ if value.contains(": ") || value.ends_with(':') => {
            "a value that holds `: ` needs quotes".to_owned()
        }
        _ => return None,
    };
    let diagnostic = Diagnostic::new(rules::INVALID_YAML, span, message);
    Some(diagnostic.help("put it in quotes").fix(Fix::suggested(span, quoted(value))))
}

pub(super) fn unquoted_template(source: &str, span: Span) -> Diagnostic {
    let message = "a value that starts with a template tag needs quotes";
    let diagnostic = Diagnostic::new(rules::UNQUOTED_TEMPLATE, span, message)
        .label("YAML reads `{` as the start of a mapping")
        .help("put it in quotes");
    if source.contains('\n') {
        return diagnostic;
    }
    let certain = source.contains("}}") || source.contains("%}");
    diagnostic.fix(Fix { certain, ..Fix::suggested(span, quoted(source)) })
}

/// One line of text as a quoted scalar.
pub fn quoted(text: &str) -> String {
    if text.contains(['"', '\\']) {
        format!("'{}'", text.replace('\'', "''"))
    } else {
        format!("\"{text}\"")
    }
}

pub(super) fn duplicate_key(key: &Node, first: Span) -> Diagnostic {
    let message = format!("`{}` is given twice", key.text().unwrap_or_default());
    Diagnostic::new(rules::DUPLICATE_KEY, key.span, message)
        .related(first, "first given here")
        .help("remove one of them")
}

pub(super) fn unknown_alias(name: &str, span: Span) -> Diagnostic {
    Diagnostic::new(
        rules::INVALID_YAML,
        span,
        format!("there is no anchor `&{name}` above this alias"),
    )
    .help("define the anchor first, or quote the value if it is text")
}

pub(super) fn bad_merge(span: Span) -> Diagnostic {
    Diagnostic::new(rules::INVALID_YAML, span, "`<<` can only merge mappings")
}

pub(super) fn second_document(span: Span) -> Diagnostic {
    Diagnostic::new(rules::INVALID_YAML, span, "a second YAML document starts here")
        .help("remove the `---` above, or move this part to a file of its own")
}

pub fn too_deep(span: Span) -> Diagnostic {
    let message = format!("values are nested more than {} deep", limits::YAML_DEPTH);
    Diagnostic::new(rules::TOO_LARGE, span, message)
}

pub(super) fn too_many_nodes(span: Span) -> Diagnostic {
    let message = format!("this holds more than {} keys and values", limits::YAML_NODES);
    Diagnostic::new(rules::TOO_LARGE, span, message)
}

pub(super) fn too_many_aliases(span: Span) -> Diagnostic {
    let (nodes, mebibytes) = (limits::ALIAS_NODES, limits::ALIAS_BYTES >> 20);
    let message = format!("aliases expand to more than {nodes} values or {mebibytes} MiB");
    Diagnostic::new(rules::TOO_LARGE, span, message)
}

fn offset(text: &str, error: &ScanError) -> usize {
    text.floor_char_boundary(error.marker().byte_offset().unwrap_or_default())
}

/// The word at `offset`, or else the one character there.
fn word_at(file: FileId, text: &str, offset: usize) -> Span {
    let rest = &text[offset..];
    let word =
        rest.len() - rest.trim_start_matches(|c: char| c.is_alphanumeric() || c == '_').len();
    let first = rest.chars().next().filter(|c| !"\r\n".contains(*c)).map_or(0, char::len_utf8);
    Span::new(file, offset..offset + word.max(first))
}
