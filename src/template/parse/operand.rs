//! Literals and names, and what may follow them: fields, indexes, calls, filters and tests.

use std::borrow::Cow;

use super::lexer::{Kind, unescape};
use super::{Dialect, Parsed, Parser};
use crate::template::SyntaxError;
use crate::template::tree::{Argument, Expr, ExprKind, Extent, Literal, Name};

impl<'a> Parser<'a> {
    pub(super) fn operand(&mut self) -> Parsed<Expr<'a>> {
        let start = self.token.at.start;
        let mut expr = self.primary()?;
        loop {
            self.refuse_in_bare(&expr)?;
            let kind = if self.eat(".")? {
                self.field(Box::new(expr))?
            } else if self.eat("[")? {
                self.nested(|parser| parser.subscript(Box::new(expr)))?
            } else if self.sees("(") {
                ExprKind::Call(Box::new(expr), self.arguments()?)
            } else {
                return Ok(expr);
            };
            expr = self.since(start, kind);
        }
    }

    fn primary(&mut self) -> Parsed<Expr<'a>> {
        let start = self.token.at.start;
        let kind = match (self.token.kind, self.token.text) {
            (Kind::Name, _) => self.word()?,
            (Kind::Number, _) => ExprKind::Literal(self.take()?.number()?),
            (Kind::Quoted, _) => self.strings()?,
            (Kind::Symbol, "(") => return self.nested(Self::parenthesised),
            (Kind::Symbol, "[") => {
                self.take()?;
                ExprKind::List(self.separated("]", Self::expression)?)
            }
            (Kind::Symbol, "{") if !self.sees_opener() => {
                self.take()?;
                ExprKind::Map(self.separated("}", |parser| {
                    let key = parser.expression()?;
                    parser.expect(":")?;
                    Ok((key, parser.expression()?))
                })?)
            }
            _ => return Err(self.unexpected("a value")),
        };
        Ok(self.since(start, kind))
    }

    fn word(&mut self) -> Parsed<ExprKind<'a>> {
        if self.sees_bare_keyword() {
            return Err(self.unexpected("a value"));
        }
        Ok(match (self.take()?.text, self.dialect) {
            ("True", _) | ("true", Dialect::Jinja) => ExprKind::Literal(Literal::Bool(true)),
            ("False", _) | ("false", Dialect::Jinja) => ExprKind::Literal(Literal::Bool(false)),
            ("None", _) | ("none", Dialect::Jinja) => ExprKind::Literal(Literal::None),
            (name, _) => ExprKind::Name(name),
        })
    }

    /// Strings side by side are one.
    fn strings(&mut self) -> Parsed<ExprKind<'a>> {
        let mut parts = Vec::new();
        while self.token.kind == Kind::Quoted {
            let (prefix, at) = self.take()?.prefix_and_content(self.dialect);
            let raw = prefix.contains(['r', 'R']);
            if prefix.contains(['f', 'F']) {
                parts.extend(self.nested(|parser| parser.format_parts(at, raw))?);
            } else {
                parts.push(self.piece_of_string(at, raw)?);
            }
        }
        let mut joined = Cow::Borrowed("");
        for part in &parts {
            match &part.kind {
                ExprKind::Literal(Literal::Text(text)) => joined += text.clone(),
                _ => return Ok(ExprKind::Format(parts)),
            }
        }
        Ok(ExprKind::Literal(Literal::Text(joined)))
    }

    pub(super) fn piece_of_string(&self, at: Extent, raw: bool) -> Parsed<Expr<'a>> {
        let text = if raw { self.text[at.range()].into() } else { unescape(self.text, at)? };
        Ok(Expr { kind: ExprKind::Literal(Literal::Text(text)), at })
    }

    fn parenthesised(&mut self) -> Parsed<Expr<'a>> {
        let start = self.take()?.at.start;
        let bracket = self.previous;
        if self.eat(")")? {
            return Ok(self.since(start, ExprKind::Tuple(Vec::new())));
        }
        let inner = self.tuple(Self::expression)?;
        self.close_bracket(bracket, ")")?;
        Ok(if let ExprKind::Tuple(_) = inner.kind { self.since(start, inner.kind) } else { inner })
    }

    fn field(&mut self, base: Box<Expr<'a>>) -> Parsed<ExprKind<'a>> {
        if self.token.kind == Kind::Number && self.dialect == Dialect::Jinja {
            return Ok(ExprKind::Index(base, Box::new(self.primary()?)));
        }
        Ok(ExprKind::Attribute(base, self.name("a field name")?))
    }

    fn subscript(&mut self, base: Box<Expr<'a>>) -> Parsed<ExprKind<'a>> {
        let bracket = self.previous;
        let first = if self.sees(":") { None } else { Some(self.tuple(Self::expression)?) };
        let kind = match first {
            Some(index) if !self.sees(":") => ExprKind::Index(base, Box::new(index)),
            start => ExprKind::Slice(base, Box::new([start, self.bound()?, self.bound()?])),
        };
        self.close_bracket(bracket, "]")?;
        Ok(kind)
    }

    fn bound(&mut self) -> Parsed<Option<Expr<'a>>> {
        let given = self.eat(":")? && !self.sees(":") && !self.sees("]");
        given.then(|| self.expression()).transpose()
    }

    /// The arguments in brackets, if there are any.
    fn arguments(&mut self) -> Parsed<Vec<Argument<'a>>> {
        if !self.eat("(")? {
            return Ok(Vec::new());
        }
        let mut keywords = Vec::new();
        self.separated(")", |parser| {
            if parser.dialect == Dialect::Jinja && parser.eat("*")? {
                return parser.expression().map(Argument::Spread);
            }
            if parser.dialect == Dialect::Jinja && parser.eat("**")? {
                keywords.push("");
                return parser.expression().map(Argument::SpreadKeywords);
            }
            let value = parser.expression()?;
            match value.kind {
                ExprKind::Name(name) if parser.eat("=")? => {
                    if keywords.contains(&name) {
                        return Err(SyntaxError::new(value.at, format!("`{name}` is given twice")));
                    }
                    keywords.push(name);
                    Ok(Argument::Keyword(name, parser.expression()?))
                }
                _ if keywords.is_empty() => Ok(Argument::Positional(value)),
                _ => {
                    Err(SyntaxError::new(value.at, "this argument must come before the named ones"))
                }
            }
        })
    }

    pub(super) fn filters_and_tests(&mut self, start: u32, mut expr: Expr<'a>) -> Parsed<Expr<'a>> {
        loop {
            expr = if self.eat("|")? {
                self.filter(start, expr)?
            } else if self.eat("is")? {
                self.test(start, expr)?
            } else if self.sees("(") {
                let kind = ExprKind::Call(Box::new(expr), self.arguments()?);
                self.since(start, kind)
            } else {
                return Ok(expr);
            };
        }
    }

    pub(super) fn filter(&mut self, start: u32, subject: Expr<'a>) -> Parsed<Expr<'a>> {
        let name = self.dotted_name("the name of a filter")?;
        let kind = ExprKind::Filter(Box::new(subject), name, self.arguments()?);
        Ok(self.since(start, kind))
    }

    fn test(&mut self, start: u32, subject: Expr<'a>) -> Parsed<Expr<'a>> {
        let negated = self.eat("not")?;
        let name = self.dotted_name("the name of a test")?;
        let arguments = match (self.token.kind, self.token.text) {
            (Kind::Name, "else" | "or" | "and") => Vec::new(),
            // Jinja would take the word for the test's argument, and stumble on what follows.
            (Kind::Name, word @ ("if" | "is")) => {
                let test = &self.text[start as usize..name.at.end as usize];
                let message = format!("`{word}` cannot follow a test directly");
                return Err(SyntaxError::new(self.token.at, message)
                    .help(format!("put the test in brackets: `({test})`")));
            }
            (Kind::Symbol, "{") if self.sees_opener() => Vec::new(),
            (Kind::Name | Kind::Number | Kind::Quoted, _) | (Kind::Symbol, "[" | "{") => {
                vec![Argument::Positional(self.nested(Self::operand)?)]
            }
            _ => self.arguments()?,
        };
        let test = self.since(start, ExprKind::Test(Box::new(subject), name, arguments));
        Ok(if negated { self.since(start, ExprKind::Not(Box::new(test))) } else { test })
    }

    fn dotted_name(&mut self, expected: &str) -> Parsed<Name<'a>> {
        let mut at = self.name(expected)?.at;
        while self.eat(".")? {
            at.end = self.name(expected)?.at.end;
        }
        Ok(Name { text: &self.text[at.range()], at })
    }
}
