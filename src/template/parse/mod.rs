//! One parser for Jinja2's grammar and for the Python of bare conditions.
//!
//! minijinja's own parser refuses some of Jinja2 (`+x`, `{{ a, b }}`, `{% if x: %}`), forgets
//! `with context`, and gives only rough positions, so it sees nothing but our rewritten text.

mod bare;
mod expression;
mod lexer;
mod mistakes;
mod operand;
mod scan;
mod statement;
#[cfg(test)]
mod tests;

use super::SyntaxError;
use super::tree::{Expr, ExprKind, Extent, Name, Node};
use crate::limits;
pub use bare::{BareMistake, bare_mistakes, parse_bare};
pub use lexer::string_length;
use lexer::{Kind, Lexer, Token};
use scan::Scanner;
pub use scan::tags;

type Parsed<T> = Result<T, SyntaxError>;

pub fn parse(text: &str) -> Parsed<Vec<Node<'_>>> {
    Parser::new(text, Dialect::Jinja).template()
}

#[derive(Clone, Copy, PartialEq)]
enum Dialect {
    Jinja,
    Bare,
}

struct Parser<'a> {
    text: &'a str,
    dialect: Dialect,
    scanner: Scanner<'a>,
    lexer: Lexer<'a>,
    /// The next token, not yet taken.
    token: Token<'a>,
    /// The last token taken.
    previous: Name<'a>,
    /// The `{{` or `{%` of the tag being read.
    opener: Extent,
    tokens_in_tag: usize,
    tokens: usize,
    nesting: usize,
    /// The `elif` branches that enclose this place.
    branches: usize,
    block_names: rustc_hash::FxHashSet<&'a str>,
}

impl<'a> Parser<'a> {
    fn new(text: &'a str, dialect: Dialect) -> Self {
        Self {
            text,
            dialect,
            scanner: Scanner::new(text),
            lexer: Lexer::new(text, 0, dialect),
            token: Token { kind: Kind::End, text: "", at: Extent::default() },
            previous: Name { text: "", at: Extent::default() },
            opener: Extent::default(),
            tokens_in_tag: 0,
            tokens: 0,
            nesting: 0,
            branches: 0,
            block_names: Default::default(),
        }
    }

    /// Starts to read tokens after `opener`.
    fn open(&mut self, opener: Extent) -> Parsed<()> {
        self.opener = opener;
        self.previous = Name { text: &self.text[opener.range()], at: opener };
        self.tokens_in_tag = 0;
        self.lexer = Lexer::new(self.text, opener.end as usize, self.dialect);
        self.token = self.lexer.next()?;
        Ok(())
    }

    fn take(&mut self) -> Parsed<Token<'a>> {
        self.tokens_in_tag += 1;
        if self.tokens_in_tag > limits::TAG_TOKENS {
            let message = format!("this expression has more than {} parts", limits::TAG_TOKENS);
            return Err(SyntaxError::new(self.token.at, message).help(mistakes::SPLIT_IT));
        }
        self.tokens += 1;
        if self.tokens > limits::TEMPLATE_TOKENS {
            let message =
                format!("this template's tags have more than {} parts", limits::TEMPLATE_TOKENS);
            return Err(SyntaxError::new(self.token.at, message));
        }
        self.previous = Name { text: self.token.text, at: self.token.at };
        Ok(std::mem::replace(&mut self.token, self.lexer.next()?))
    }

    fn sees(&self, text: &str) -> bool {
        self.token.text == text
    }

    fn at_end(&self) -> bool {
        self.token.kind == Kind::End
    }

    fn eat(&mut self, text: &str) -> Parsed<bool> {
        let found = self.sees(text);
        if found {
            self.take()?;
        }
        Ok(found)
    }

    fn expect(&mut self, text: &str) -> Parsed<()> {
        if self.eat(text)? { Ok(()) } else { Err(self.unexpected(&format!("`{text}`"))) }
    }

    fn name(&mut self, expected: &str) -> Parsed<Name<'a>> {
        if self.token.kind != Kind::Name {
            return Err(self.unexpected(expected));
        }
        self.take()?;
        Ok(self.previous)
    }

    /// An expression that runs from `start` to the last token taken.
    fn since(&self, start: u32, kind: ExprKind<'a>) -> Expr<'a> {
        Expr { kind, at: Extent { start, end: self.previous.at.end.max(start) } }
    }

    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.nesting == limits::TEMPLATE_NESTING {
            let message = format!("this is nested more than {} deep", limits::TEMPLATE_NESTING);
            return Err(SyntaxError::new(self.previous.at, message));
        }
        self.nesting += 1;
        let parsed = parse(self);
        self.nesting -= 1;
        parsed
    }

    /// Chains such as `a.b.c` are read in a loop, but whatever walks the tree recurses over them.
    fn shallow(&self, expr: Expr<'a>) -> Parsed<Expr<'a>> {
        fn exceeds(expr: &Expr, depth: usize) -> bool {
            let mut found = depth == 0;
            expr.for_each_child(|child| found = found || exceeds(child, depth - 1));
            found
        }
        let limit = limits::EXPRESSION_DEPTH;
        if self.tokens_in_tag > limit && exceeds(&expr, limit) {
            let message = format!("this expression chains more than {limit} operations");
            return Err(SyntaxError::new(expr.at, message).help(mistakes::SPLIT_IT));
        }
        Ok(expr)
    }

    /// The items up to `closer`, with commas between them. The opening bracket has been taken.
    fn separated<T>(
        &mut self,
        closer: &str,
        mut item: impl FnMut(&mut Self) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        let bracket = self.previous;
        let mut items = Vec::new();
        while !self.sees(closer) && !self.at_end() {
            items.push(self.nested(&mut item)?);
            if !self.eat(",")? {
                break;
            }
        }
        self.close_bracket(bracket, closer)?;
        Ok(items)
    }

    fn close_bracket(&mut self, bracket: Name, closer: &str) -> Parsed<()> {
        if self.at_end() {
            let message = format!("this `{}` is never closed", bracket.text);
            return Err(SyntaxError::new(bracket.at, message).help(format!("add `{closer}`")));
        }
        self.expect(closer)
    }
}
