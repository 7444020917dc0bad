//! Operators, by precedence.

use super::{Dialect, Parsed, Parser};
use crate::template::tree::{BinaryOp, CompareOp, Expr, ExprKind, UnaryOp};

/// How tightly an operator binds, from the loosest.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Level {
    Or,
    And,
    Not,
    Compare,
    BitOr,
    BitXor,
    BitAnd,
    Shift,
    Sum,
    Concat,
    Product,
    Sign,
    Power,
    Operand,
}

impl<'a> Parser<'a> {
    /// One item, or with commas a tuple of them.
    pub(super) fn tuple(&mut self, item: fn(&mut Self) -> Parsed<Expr<'a>>) -> Parsed<Expr<'a>> {
        let start = self.token.at.start;
        let first = item(self)?;
        if !self.sees(",") {
            return Ok(first);
        }
        let mut items = vec![first];
        while self.eat(",")?
            && !self.at_end()
            && ![")", "in", "recursive"].contains(&self.token.text)
        {
            items.push(item(self)?);
        }
        Ok(self.since(start, ExprKind::Tuple(items)))
    }

    pub(super) fn expression(&mut self) -> Parsed<Expr<'a>> {
        // A chain of `else` branches is gathered first, so that a long one needs no deep stack.
        let mut branches = Vec::new();
        let mut start = self.token.at.start;
        let mut expr = self.condition()?;
        while self.eat("if")? {
            let (then, condition) = (Box::new(expr), Box::new(self.condition()?));
            if self.eat("else")? {
                branches.push((start, condition, then));
                start = self.token.at.start;
                expr = self.condition()?;
            } else if self.dialect == Dialect::Bare {
                return Err(self.unexpected("`else`"));
            } else {
                expr = self.since(start, ExprKind::If { condition, then, otherwise: None });
            }
        }
        for (start, condition, then) in branches.into_iter().rev() {
            let otherwise = Some(Box::new(expr));
            expr = self.since(start, ExprKind::If { condition, then, otherwise });
        }
        self.shallow(expr)
    }

    /// An expression with no inline `if`.
    pub(super) fn condition(&mut self) -> Parsed<Expr<'a>> {
        let expr = self.operators(Level::Or)?;
        self.shallow(expr)
    }

    /// An expression whose operators bind at least as tightly as `least`.
    fn operators(&mut self, least: Level) -> Parsed<Expr<'a>> {
        let start = self.token.at.start;
        let mut left = if least <= Level::Not && self.eat("not")? {
            let operand = self.nested(|parser| parser.operators(Level::Not))?;
            self.since(start, ExprKind::Not(Box::new(operand)))
        } else if self.dialect == Dialect::Bare {
            self.signed()?
        } else {
            let operand = self.signed()?;
            self.filters_and_tests(start, operand)?
        };
        loop {
            let kind = if least <= Level::Or && self.eat("or")? {
                ExprKind::Or(Box::new(left), Box::new(self.operators(Level::And)?))
            } else if least <= Level::And && self.eat("and")? {
                ExprKind::And(Box::new(left), Box::new(self.operators(Level::Not)?))
            } else if least <= Level::Compare
                && let Some(first) = self.comparison()?
            {
                ExprKind::Compare(Box::new(left), self.comparisons(first)?)
            } else if let Some((operator, level, right)) = self.binary()
                && least <= level
            {
                self.take()?;
                self.refuse_bare_filter()?;
                let right = self.nested(|parser| parser.operators(right))?;
                ExprKind::Binary(operator, Box::new(left), Box::new(right))
            } else {
                return Ok(left);
            };
            left = self.since(start, kind);
        }
    }

    /// The next operator, with its own level and that of its right side.
    fn binary(&self) -> Option<(BinaryOp, Level, Level)> {
        let bare = self.dialect == Dialect::Bare;
        Some(match self.token.text {
            "+" => (BinaryOp::Add, Level::Sum, Level::Concat),
            "-" => (BinaryOp::Subtract, Level::Sum, Level::Concat),
            "~" if !bare => (BinaryOp::Concat, Level::Concat, Level::Product),
            "*" => (BinaryOp::Multiply, Level::Product, Level::Sign),
            "/" => (BinaryOp::Divide, Level::Product, Level::Sign),
            "//" => (BinaryOp::FloorDivide, Level::Product, Level::Sign),
            "%" => (BinaryOp::Remainder, Level::Product, Level::Sign),
            // Python groups `**` from the right, and Jinja from the left.
            "**" if bare => (BinaryOp::Power, Level::Power, Level::Sign),
            "**" => (BinaryOp::Power, Level::Power, Level::Operand),
            "|" if bare => (BinaryOp::BitOr, Level::BitOr, Level::BitXor),
            "^" if bare => (BinaryOp::BitXor, Level::BitXor, Level::BitAnd),
            "&" if bare => (BinaryOp::BitAnd, Level::BitAnd, Level::Shift),
            "<<" if bare => (BinaryOp::ShiftLeft, Level::Shift, Level::Sum),
            ">>" if bare => (BinaryOp::ShiftRight, Level::Shift, Level::Sum),
            _ => return None,
        })
    }

    fn comparisons(&mut self, first: CompareOp) -> Parsed<Vec<(CompareOp, Expr<'a>)>> {
        let mut chain = vec![(first, self.operators(Level::BitOr)?)];
        while let Some(operator) = self.comparison()? {
            chain.push((operator, self.operators(Level::BitOr)?));
        }
        Ok(chain)
    }

    fn comparison(&mut self) -> Parsed<Option<CompareOp>> {
        let operator = match self.token.text {
            "==" => CompareOp::Equal,
            "!=" => CompareOp::NotEqual,
            "<" => CompareOp::Less,
            "<=" => CompareOp::LessOrEqual,
            ">" => CompareOp::Greater,
            ">=" => CompareOp::GreaterOrEqual,
            "in" => CompareOp::In,
            "not" => CompareOp::NotIn,
            "is" if self.dialect == Dialect::Bare => CompareOp::Is,
            _ => return Ok(None),
        };
        self.take()?;
        match operator {
            CompareOp::NotIn => self.expect("in")?,
            CompareOp::Is if self.eat("not")? => return Ok(Some(CompareOp::IsNot)),
            _ => {}
        }
        Ok(Some(operator))
    }

    fn signed(&mut self) -> Parsed<Expr<'a>> {
        let operator = match self.token.text {
            "-" => UnaryOp::Minus,
            "+" => UnaryOp::Plus,
            "~" if self.dialect == Dialect::Bare => UnaryOp::Invert,
            _ => return self.operand(),
        };
        let start = self.take()?.at.start;
        // `-2 ** 2` is -4 in Python, and 4 in Jinja.
        let operand = self.nested(|parser| match parser.dialect {
            Dialect::Bare => parser.operators(Level::Sign),
            Dialect::Jinja => parser.signed(),
        })?;
        Ok(self.since(start, ExprKind::Unary(operator, Box::new(operand))))
    }
}
