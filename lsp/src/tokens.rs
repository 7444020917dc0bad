//! Semantic tokens for the code in templates, which an editor would colour as one string.

use std::ops::Range;

use tower_lsp_server::ls_types::{SemanticToken, SemanticTokenType, SemanticTokensLegend};

use super::position::Lines;
use super::templates::{self, Code, Lexeme};
use super::view::Want;
use super::workspace::{File, Workspace};
use crate::lower::is_word;

/// The words that start a statement, except those that end a block.
pub const STATEMENTS: [&str; 15] = [
    "if", "elif", "else", "for", "set", "with", "include", "import", "from", "extends", "macro",
    "call", "filter", "block", "raw",
];

/// The words that an expression cannot use as names.
pub const KEYWORDS: [&str; 13] = [
    "and", "or", "not", "in", "is", "if", "else", "true", "false", "none", "True", "False", "None",
];

/// In the order of the legend.
#[derive(Clone, Copy)]
enum Class {
    Delimiter,
    Keyword,
    Variable,
    Property,
    Function,
    String,
    Number,
    Operator,
    Comment,
}

pub fn legend() -> SemanticTokensLegend {
    let names = [
        "macro", "keyword", "variable", "property", "function", "string", "number", "operator",
        "comment",
    ];
    SemanticTokensLegend {
        token_types: names.map(SemanticTokenType::new).into(),
        token_modifiers: Vec::new(),
    }
}

pub fn tokens(workspace: &mut Workspace, file: &File) -> Vec<SemanticToken> {
    let view = workspace.views(file, Want::Structure).next();
    let Some((view, id)) = view.and_then(|view| view.id(&file.path).map(|id| (view, id))) else {
        return Vec::new();
    };
    let mut found = Vec::new();
    for code in templates::in_file(&view, id) {
        let offsets = code.template.offsets(&view.analysis.sources);
        found
            .extend(classes(code).into_iter().map(|(at, class)| (offsets.span(at).range(), class)));
    }
    found.sort_by_key(|(at, _)| at.start);
    encode(&found, &file.lines)
}

fn classes(code: Code) -> Vec<(Range<usize>, Class)> {
    let text = code.template.text.as_str();
    let (mut found, mut prose) = (Vec::new(), 0);
    for stretch in code.stretches().into_iter().chain(std::iter::once(text.len()..text.len())) {
        while let Some(start) = text[prose..stretch.start].find("{#").map(|at| prose + at)
            && let Some(length) = text[start..stretch.start].find("#}")
        {
            prose = start + length + "#}".len();
            found.push((start..prose, Class::Comment));
        }
        prose = stretch.end;
        let lexemes = templates::lexemes(text, stretch);
        found.extend(
            lexemes.iter().enumerate().map(|(at, it)| (it.range(), class(&lexemes, at, code))),
        );
    }
    found
}

fn class(lexemes: &[Lexeme], at: usize, code: Code) -> Class {
    let (before, text) = (&lexemes[..at], lexemes[at].text);
    let previous = before.last().map_or("", |lexeme| lexeme.text);
    let is_called = lexemes.get(at + 1).is_some_and(|next| next.text == "(");
    match text.chars().next().unwrap_or_default() {
        '"' | '\'' => Class::String,
        '0'..='9' => Class::Number,
        first if !is_word(first) && text.chars().count() > 1 => Class::Delimiter,
        first if !is_word(first) => Class::Operator,
        _ if previous == "." && is_called => Class::Function,
        _ if previous == "." => Class::Property,
        _ if previous.starts_with("{%") || KEYWORDS.contains(&text) => Class::Keyword,
        _ if is_called || (!code.is_bare && templates::builtins_after(before).is_some()) => {
            Class::Function
        }
        _ => Class::Variable,
    }
}

/// Each token is counted from the one before. None may span lines or overlap another.
fn encode(found: &[(Range<usize>, Class)], lines: &Lines) -> Vec<SemanticToken> {
    let width =
        |bytes: Range<usize>| lines.encoding.width(lines.text.get(bytes).unwrap_or_default());
    let (mut tokens, mut last_line, mut last) = (Vec::new(), 0, 0..0);
    for (at, class) in found {
        for index in lines.line_of(at.start)..=lines.line_of(at.end) {
            let line = lines.line(index);
            let piece = at.start.max(line.start)..at.end.min(line.end);
            if piece.is_empty() || piece.start < last.end {
                continue;
            }
            tokens.push(SemanticToken {
                delta_line: (index - last_line) as u32,
                delta_start: width(last.start.max(line.start)..piece.start),
                length: width(piece.clone()),
                token_type: *class as u32,
                token_modifiers_bitset: 0,
            });
            (last_line, last) = (index, piece);
        }
    }
    tokens
}
