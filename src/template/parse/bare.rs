//! A condition without braces: one Python expression, of the few kinds that the reference evaluates.

use super::lexer::Kind;
use super::{Dialect, Parsed, Parser};
use crate::template::builtins::{self, BARE_FUNCTIONS, FILTERS};
use crate::template::tree::{Argument, Expr, ExprKind, Extent, Name};
use crate::template::{SyntaxError, python};

/// Parses a condition in bare form, refusing all that could never be evaluated there.
pub fn parse_bare(text: &str) -> Parsed<Expr<'_>> {
    Parser::new(text, Dialect::Bare).bare(&mut Vec::new())
}

/// A part of a bare condition that is accepted, but does not do what it seems to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum BareMistake {
    /// The `=` of `x = 0`, which gives its right side.
    Assignment(Extent),
    /// What follows the first `;` or line, which is never evaluated.
    IgnoredTail(Extent),
}

/// What [`parse_bare`] left out of the tree for `text`.
pub fn bare_mistakes(text: &str) -> Vec<BareMistake> {
    let mut mistakes = Vec::new();
    let may_assign = text.match_indices('=').any(|(at, _)| {
        !text[..at].ends_with(['=', '<', '>', '!']) && !text[at + 1..].starts_with('=')
    });
    if !(may_assign || text.contains([';', '\n']))
        || Parser::new(text, Dialect::Bare).bare(&mut mistakes).is_err()
    {
        mistakes.clear();
    }
    mistakes
}

pub const USE_JINJA: &str = "write the condition as a template, inside `{{ }}`";

impl<'a> Parser<'a> {
    fn bare(&mut self, mistakes: &mut Vec<BareMistake>) -> Parsed<Expr<'a>> {
        self.open(Extent::default())?;
        self.skip_ends()?;
        if self.at_end() {
            return Err(SyntaxError::new(
                Extent::new(0, self.text.len()),
                "the condition is empty",
            )
            .help("leave out `when` for a route that is always taken"));
        }
        let mut expr = self.expression()?;
        while self.sees("=")
            && let ExprKind::Name(_) | ExprKind::Attribute(..) | ExprKind::Index(..) = expr.kind
        {
            mistakes.push(BareMistake::Assignment(self.take()?.at));
            expr = self.expression()?;
        }
        if !self.at_end() {
            return Err(self.unexpected("the end of the condition"));
        }
        self.skip_ends()?;
        if !self.at_end() {
            let tail = Extent::new(self.token.at.start as usize, self.text.trim_end().len());
            let indented = self.previous.text == "\n" && self.previous.at.end < tail.start;
            if indented || ["and", "or", "in", "is", "else", "&&", "||"].contains(&self.token.text)
            {
                return Err(SyntaxError::new(self.token.at, "a bare condition ends with its line")
                    .help("put the whole condition in brackets, or on one line"));
            }
            mistakes.push(BareMistake::IgnoredTail(tail));
        }
        Ok(expr)
    }

    fn skip_ends(&mut self) -> Parsed<()> {
        while self.at_end() && !self.sees("") {
            self.take()?;
        }
        Ok(())
    }

    /// Whether the next word is one that Python keeps for itself.
    pub(super) fn sees_bare_keyword(&self) -> bool {
        self.dialect == Dialect::Bare && is_keyword(self.token.text)
    }

    pub(super) fn refuse_in_bare(&self, expr: &Expr) -> Parsed<()> {
        if self.dialect != Dialect::Bare {
            return Ok(());
        }
        let (at, what) = match &expr.kind {
            ExprKind::List(_) => (expr.at, "hold a list".to_owned()),
            ExprKind::Tuple(_) => (expr.at, "hold a tuple".to_owned()),
            ExprKind::Map(_) => (expr.at, "hold a mapping".to_owned()),
            ExprKind::Attribute(_, Name { text, at }) if is_hidden(text) => {
                return Err(SyntaxError::new(
                    *at,
                    format!("a bare condition cannot read `.{text}`"),
                )
                .help(format!("for a field, write `['{text}']`; or {USE_JINJA}")));
            }
            ExprKind::Call(callee, _) => match callee.kind {
                ExprKind::Attribute(..) => return Ok(()),
                ExprKind::Name(name) if builtins::find(BARE_FUNCTIONS, name).is_some() => {
                    return Ok(());
                }
                ExprKind::Name("len") => {
                    return Err(SyntaxError::new(callee.at, "a bare condition cannot call `len`")
                        .help(format!("{USE_JINJA}, and use `| length`")));
                }
                _ => {
                    (callee.at, format!("call {}", python::excerpt(&self.text[callee.at.range()])))
                }
            },
            _ => return Ok(()),
        };
        Err(SyntaxError::new(at, format!("a bare condition cannot {what}")).help(USE_JINJA))
    }

    /// In Python `|` joins bits, so `items | length` would look for a field named `length`.
    pub(super) fn refuse_bare_filter(&self) -> Parsed<()> {
        let is_filter = |name: &str| name.len() > 1 && builtins::find(FILTERS, name).is_some();
        if self.previous.text != "|" || !is_filter(self.token.text) {
            return Ok(());
        }
        let message = format!("a bare condition cannot use the filter `{}`", self.token.text);
        Err(SyntaxError::new(self.token.at, message).help(USE_JINJA))
    }

    /// The literal parts and the fields of the f-string whose inside is `content`.
    pub(super) fn format_parts(&mut self, content: Extent, raw: bool) -> Parsed<Vec<Expr<'a>>> {
        let text = &self.text[..content.end as usize];
        let mut position = content.start as usize;
        let mut parts = Vec::new();
        while let Some(offset) = text[position..].find(['{', '}']) {
            let brace = position + offset;
            let doubled = text.as_bytes().get(brace + 1) == Some(&text.as_bytes()[brace]);
            let literal = Extent::new(position, brace + usize::from(doubled));
            parts.push(self.piece_of_string(literal, raw)?);
            position = brace + 2;
            if !doubled {
                let mut inner = Parser::new(text, Dialect::Bare);
                inner.nesting = self.nesting;
                let (field, end) = inner.format_field(Extent::new(brace, brace + 1))?;
                // A literal in a field must not be joined to the text beside it.
                parts.push(Expr { at: field.at, kind: ExprKind::Format(vec![field]) });
                self.tokens_in_tag += inner.tokens_in_tag + 2;
                position = end;
            }
        }
        parts.push(self.piece_of_string(Extent::new(position, text.len()), raw)?);
        Ok(parts)
    }

    /// One `{value:spec}`, as `'{:spec}'.format(value)`, and where it ends.
    fn format_field(&mut self, brace: Extent) -> Parsed<(Expr<'a>, usize)> {
        let unpaired = || SyntaxError::new(brace, "this brace has no partner").help("double it");
        if &self.text[brace.range()] == "}" {
            return Err(unpaired());
        }
        self.open(brace)?;
        let value = self.expression()?;
        // The reference ignores `!r` and `!s`.
        if self.eat("!")? {
            self.name("`r` or `s`")?;
        }
        let start = self.token.at.start as usize;
        if self.token.kind != Kind::Symbol || !(self.sees(":") || self.sees("}")) {
            return Err(self.unexpected("`}`"));
        }
        if self.sees("}") {
            return Ok((value, start + 1));
        }
        let mut open = 1;
        let closes = |character| {
            open += i32::from(character == '{') - i32::from(character == '}');
            open == 0
        };
        let end = start + self.text[start..].find(closes).ok_or_else(unpaired)? + 1;
        let at = Extent::new(brace.start as usize, end);
        let node = |kind| Box::new(Expr { kind, at });
        let pattern = [
            vec![self.piece_of_string(brace, true)?],
            self.nested(|parser| parser.format_parts(Extent::new(start, end - 1), true))?,
            vec![self.piece_of_string(Extent::new(end - 1, end), true)?],
        ];
        let method = ExprKind::Attribute(
            node(ExprKind::Format(pattern.concat())),
            Name { text: "format", at },
        );
        Ok((*node(ExprKind::Call(node(method), vec![Argument::Positional(value)])), end))
    }
}

fn is_hidden(attribute: &str) -> bool {
    attribute.starts_with('_')
        || attribute.starts_with("func_")
        || ["format", "format_map", "mro", "exec"].contains(&attribute)
        || is_keyword(attribute)
}

pub fn is_keyword(word: &str) -> bool {
    const KEYWORDS: &[&str] = &[
        "and", "as", "assert", "async", "await", "break", "class", "continue", "def", "del",
        "elif", "else", "except", "finally", "for", "from", "global", "if", "import", "in", "is",
        "lambda", "nonlocal", "not", "or", "pass", "raise", "return", "try", "while", "with",
        "yield",
    ];
    KEYWORDS.contains(&word)
}
