//! The tree that Jinja templates and bare conditions both parse to.

use std::borrow::Cow;

/// A range of bytes in a template's text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Extent {
    pub start: u32,
    pub end: u32,
}

impl Extent {
    pub fn new(start: usize, end: usize) -> Self {
        Self { start: start as u32, end: end as u32 }
    }

    pub fn range(self) -> std::ops::Range<usize> {
        self.start as usize..self.end as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Name<'a> {
    pub text: &'a str,
    pub at: Extent,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Node<'a> {
    /// Literal text, after whitespace control. It may hold `${VAR}` references.
    Text(&'a str, Extent),
    Print(Expr<'a>),
    /// An `elif` is an `If` alone in `otherwise`.
    If {
        condition: Expr<'a>,
        then: Vec<Node<'a>>,
        otherwise: Vec<Node<'a>>,
    },
    For(Box<Loop<'a>>),
    /// The target is a name, a tuple of targets, or `namespace.field`.
    Set {
        target: Expr<'a>,
        value: Expr<'a>,
    },
    /// `{% set x | f %}…{% endset %}`, or with no target `{% filter f %}…{% endfilter %}`.
    /// The filters, if any, are applied to [`ExprKind::Captured`].
    Capture {
        target: Option<Expr<'a>>,
        filters: Option<Expr<'a>>,
        body: Vec<Node<'a>>,
    },
    With {
        bindings: Vec<(Expr<'a>, Expr<'a>)>,
        body: Vec<Node<'a>>,
    },
    Macro(Box<Macro<'a>>),
    /// `{% call(x) f() %}…{% endcall %}`: the body is a macro named `caller`.
    CallBlock {
        call: Expr<'a>,
        caller: Box<Macro<'a>>,
    },
    Block {
        name: &'a str,
        body: Vec<Node<'a>>,
    },
    AutoEscape {
        enabled: Expr<'a>,
        body: Vec<Node<'a>>,
    },
    Extends(Expr<'a>),
    Include {
        file: Expr<'a>,
        ignore_missing: bool,
        with_context: bool,
    },
    Import {
        file: Expr<'a>,
        alias: Name<'a>,
        with_context: bool,
    },
    /// Each name comes with its alias, if it has one.
    FromImport {
        file: Expr<'a>,
        names: Vec<(Name<'a>, Option<Name<'a>>)>,
        with_context: bool,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Loop<'a> {
    pub target: Expr<'a>,
    pub items: Expr<'a>,
    pub filter: Option<Expr<'a>>,
    pub recursive: bool,
    pub body: Vec<Node<'a>>,
    pub otherwise: Vec<Node<'a>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Macro<'a> {
    pub name: &'a str,
    /// Each parameter with its default.
    pub parameters: Vec<(Name<'a>, Option<Expr<'a>>)>,
    pub body: Vec<Node<'a>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Expr<'a> {
    pub kind: ExprKind<'a>,
    /// The whole expression, from its leftmost operand.
    pub at: Extent,
}

impl<'a> Expr<'a> {
    /// The parts of `base.name`, or of `base['name']`, which Jinja takes for the same.
    pub fn as_member(&self) -> Option<(&Self, Name<'a>)> {
        match &self.kind {
            ExprKind::Attribute(base, name) => Some((base, *name)),
            ExprKind::Index(base, key) => match key.kind {
                ExprKind::Literal(Literal::Text(Cow::Borrowed(text))) => Some((
                    base,
                    Name { text, at: Extent { start: key.at.start + 1, end: key.at.end - 1 } },
                )),
                _ => None,
            },
            _ => None,
        }
    }

    /// Visits the expressions directly inside this one.
    pub fn for_each_child<'e>(&'e self, mut visit: impl FnMut(&'e Expr<'a>)) {
        match &self.kind {
            ExprKind::Name(_) | ExprKind::Literal(_) | ExprKind::Captured => {}
            ExprKind::List(items) | ExprKind::Tuple(items) | ExprKind::Format(items) => {
                items.iter().for_each(visit);
            }
            ExprKind::Map(entries) => {
                entries.iter().flat_map(|(key, value)| [key, value]).for_each(visit);
            }
            ExprKind::Attribute(operand, _)
            | ExprKind::Not(operand)
            | ExprKind::Unary(_, operand) => visit(operand),
            ExprKind::Index(left, right)
            | ExprKind::Binary(_, left, right)
            | ExprKind::And(left, right)
            | ExprKind::Or(left, right) => {
                visit(left);
                visit(right);
            }
            ExprKind::Slice(base, bounds) => {
                visit(base);
                bounds.iter().flatten().for_each(visit);
            }
            ExprKind::Compare(first, rest) => {
                visit(first);
                rest.iter().map(|(_, operand)| operand).for_each(visit);
            }
            ExprKind::If { condition, then, otherwise } => {
                [condition, then].into_iter().chain(otherwise).for_each(|part| visit(part));
            }
            ExprKind::Call(subject, arguments)
            | ExprKind::Filter(subject, _, arguments)
            | ExprKind::Test(subject, _, arguments) => {
                visit(subject);
                arguments.iter().map(Argument::value).for_each(visit);
            }
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum ExprKind<'a> {
    Name(&'a str),
    Literal(Literal<'a>),
    List(Vec<Expr<'a>>),
    Tuple(Vec<Expr<'a>>),
    Map(Vec<(Expr<'a>, Expr<'a>)>),
    /// `base.name`. `base.0` is an `Index`.
    Attribute(Box<Expr<'a>>, Name<'a>),
    Index(Box<Expr<'a>>, Box<Expr<'a>>),
    /// `base[start:stop:step]`
    Slice(Box<Expr<'a>>, Box<[Option<Expr<'a>>; 3]>),
    Not(Box<Expr<'a>>),
    Unary(UnaryOp, Box<Expr<'a>>),
    Binary(BinaryOp, Box<Expr<'a>>, Box<Expr<'a>>),
    And(Box<Expr<'a>>, Box<Expr<'a>>),
    Or(Box<Expr<'a>>, Box<Expr<'a>>),
    /// Every comparison, chained or not.
    Compare(Box<Expr<'a>>, Vec<(CompareOp, Expr<'a>)>),
    If {
        condition: Box<Expr<'a>>,
        then: Box<Expr<'a>>,
        otherwise: Option<Box<Expr<'a>>>,
    },
    Call(Box<Expr<'a>>, Vec<Argument<'a>>),
    Filter(Box<Expr<'a>>, Name<'a>, Vec<Argument<'a>>),
    /// `x is not f` is a `Not` around a `Test`.
    Test(Box<Expr<'a>>, Name<'a>, Vec<Argument<'a>>),
    /// The text of the enclosing [`Node::Capture`].
    Captured,
    /// An f-string in a bare condition: its literal parts and its fields, in order.
    Format(Vec<Expr<'a>>),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Literal<'a> {
    None,
    Bool(bool),
    Int(i128),
    Float(f64),
    Text(Cow<'a, str>),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Argument<'a> {
    Positional(Expr<'a>),
    Keyword(&'a str, Expr<'a>),
    /// `*list`
    Spread(Expr<'a>),
    /// `**map`
    SpreadKeywords(Expr<'a>),
}

impl<'a> Argument<'a> {
    pub fn value(&self) -> &Expr<'a> {
        let (Self::Positional(value)
        | Self::Keyword(_, value)
        | Self::Spread(value)
        | Self::SpreadKeywords(value)) = self;
        value
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnaryOp {
    Minus,
    Plus,
    Invert,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BinaryOp {
    Add,
    Subtract,
    Multiply,
    Divide,
    FloorDivide,
    Remainder,
    Power,
    /// Jinja's `~`.
    Concat,
    BitAnd,
    BitOr,
    BitXor,
    ShiftLeft,
    ShiftRight,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CompareOp {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    In,
    NotIn,
    /// Only in bare conditions; Jinja's `is` is a `Test`.
    Is,
    IsNot,
}

impl UnaryOp {
    pub fn symbol(self) -> &'static str {
        match self {
            Self::Minus => "-",
            Self::Plus => "+",
            Self::Invert => "~",
        }
    }
}

impl BinaryOp {
    pub fn symbol(self) -> &'static str {
        match self {
            Self::Add => "+",
            Self::Subtract => "-",
            Self::Multiply => "*",
            Self::Divide => "/",
            Self::FloorDivide => "//",
            Self::Remainder => "%",
            Self::Power => "**",
            Self::Concat => "~",
            Self::BitAnd => "&",
            Self::BitOr => "|",
            Self::BitXor => "^",
            Self::ShiftLeft => "<<",
            Self::ShiftRight => ">>",
        }
    }
}

impl CompareOp {
    pub fn symbol(self) -> &'static str {
        match self {
            Self::Equal => "==",
            Self::NotEqual => "!=",
            Self::Less => "<",
            Self::LessOrEqual => "<=",
            Self::Greater => ">",
            Self::GreaterOrEqual => ">=",
            Self::In => "in",
            Self::NotIn => "not in",
            Self::Is => "is",
            Self::IsNot => "is not",
        }
    }
}
