//! A template's text and tags.

use super::lexer::Kind;
use super::scan::Piece;
use super::{Parsed, Parser, mistakes};
use crate::limits;
use crate::template::SyntaxError;
use crate::template::tree::{Expr, ExprKind, Extent, Loop, Macro, Name, Node};

/// The tag that began the block being read.
#[derive(Clone, Copy)]
pub struct Open<'a> {
    pub keyword: &'a str,
    pub at: Extent,
}

impl<'a> Parser<'a> {
    pub(super) fn template(&mut self) -> Parsed<Vec<Node<'a>>> {
        self.nodes(None, &[])
    }

    /// Reads up to the end tag of `open` or one of `branches`, and takes that tag's first word.
    fn nodes(&mut self, open: Option<Open>, branches: &[&str]) -> Parsed<Vec<Node<'a>>> {
        let mut nodes = Vec::new();
        while let Some(piece) = self.scanner.next()? {
            match piece {
                Piece::Text(at) => nodes.push(Node::Text(&self.text[at.range()], at)),
                Piece::Print(opener) => {
                    self.open(opener)?;
                    nodes.push(Node::Print(self.tuple(Self::expression)?));
                    self.close()?;
                }
                Piece::Statement(opener) => {
                    self.open(opener)?;
                    let word = self.name("a tag such as `if` or `for`")?;
                    let ends = |open: Open| word.text.strip_prefix("end") == Some(open.keyword);
                    if branches.contains(&word.text) || open.is_some_and(ends) {
                        return Ok(nodes);
                    }
                    self.statement(word, open, &mut nodes)?;
                    self.close()?;
                }
            }
        }
        open.map_or(Ok(nodes), |open| Err(mistakes::never_closed(open.keyword, open.at)))
    }

    fn close(&mut self) -> Parsed<()> {
        if !self.at_end() || !self.token.text.ends_with(self.closer()) {
            return Err(self.unexpected(&format!("`{}`", self.closer())));
        }
        self.scanner.resume(self.token.at.end as usize, self.token.text.starts_with('-'));
        Ok(())
    }

    /// Ends the tag that begins a block.
    fn begin(&mut self, keyword: &'a str) -> Parsed<Open<'a>> {
        self.eat(":")?;
        Ok(Open { keyword, at: Extent { start: self.opener.start, end: self.token.at.end } })
    }

    fn branch(&mut self, open: Open, branches: &[&str]) -> Parsed<Vec<Node<'a>>> {
        self.eat(":")?;
        self.close()?;
        self.nested(|parser| parser.nodes(Some(open), branches))
    }

    fn body(&mut self, keyword: &'a str) -> Parsed<Vec<Node<'a>>> {
        let open = self.begin(keyword)?;
        self.branch(open, &[])
    }

    fn statement(
        &mut self,
        word: Name,
        open: Option<Open>,
        nodes: &mut Vec<Node<'a>>,
    ) -> Parsed<()> {
        let parse = match word.text {
            "if" => Self::if_block,
            "for" => Self::for_block,
            "set" => Self::set,
            "filter" => Self::filter_block,
            "with" => Self::with_block,
            "macro" => Self::macro_block,
            "call" => Self::call_block,
            "block" => Self::named_block,
            "autoescape" => Self::autoescape_block,
            "extends" => |parser: &mut Self| parser.expression().map(Node::Extends),
            "include" => Self::include,
            "import" => Self::import,
            "from" => Self::import_names,
            "print" => {
                nodes.push(Node::Print(self.expression()?));
                while self.eat(",")? {
                    nodes.push(Node::Print(self.expression()?));
                }
                return Ok(());
            }
            _ => return Err(mistakes::misplaced_tag(word, open)),
        };
        nodes.push(parse(self)?);
        Ok(())
    }

    fn if_block(&mut self) -> Parsed<Node<'a>> {
        let mut condition = self.tuple(Self::condition)?;
        let open = self.begin("if")?;
        let mut then = self.branch(open, &["elif", "else"])?;
        let mut earlier = Vec::new();
        while self.previous.text == "elif" {
            self.branches += 1;
            if self.branches > limits::EXPRESSION_DEPTH {
                let message = format!("more than {} `elif` branches", limits::EXPRESSION_DEPTH);
                return Err(SyntaxError::new(self.previous.at, message).opened(open.at));
            }
            earlier.push((condition, then));
            condition = self.tuple(Self::condition)?;
            then = self.branch(open, &["elif", "else"])?;
        }
        let last = Node::If { condition, then, otherwise: self.else_branch(open)? };
        self.branches -= earlier.len();
        Ok(earlier.into_iter().rfold(last, |later, (condition, then)| Node::If {
            condition,
            then,
            otherwise: vec![later],
        }))
    }

    fn else_branch(&mut self, open: Open) -> Parsed<Vec<Node<'a>>> {
        if self.previous.text == "else" { self.branch(open, &[]) } else { Ok(Vec::new()) }
    }

    fn for_block(&mut self) -> Parsed<Node<'a>> {
        let target = self.tuple(Self::target)?;
        if target.kind == ExprKind::Name("loop") {
            return Err(SyntaxError::new(target.at, "the name `loop` is taken inside a loop"));
        }
        self.expect("in")?;
        let items = self.tuple(Self::condition)?;
        let filter = self.eat("if")?.then(|| self.expression()).transpose()?;
        let recursive = self.eat("recursive")?;
        let open = self.begin("for")?;
        let body = self.branch(open, &["else"])?;
        let otherwise = self.else_branch(open)?;
        Ok(Node::For(Box::new(Loop { target, items, filter, recursive, body, otherwise })))
    }

    /// A name to assign to, or several in brackets.
    fn target(&mut self) -> Parsed<Expr<'a>> {
        if self.eat("(")? {
            let inner = self.nested(|parser| parser.tuple(Self::target))?;
            self.expect(")")?;
            return Ok(inner);
        }
        let name = self.new_name()?;
        Ok(Expr { kind: ExprKind::Name(name.text), at: name.at })
    }

    fn new_name(&mut self) -> Parsed<Name<'a>> {
        if ["true", "false", "none", "True", "False", "None"].contains(&self.token.text) {
            return Err(self.unexpected("a name"));
        }
        self.name("a name")
    }

    fn set(&mut self) -> Parsed<Node<'a>> {
        let target = self.tuple(|parser| {
            let target = parser.target()?;
            if !matches!(target.kind, ExprKind::Name(_)) || !parser.eat(".")? {
                return Ok(target);
            }
            let (start, field) = (target.at.start, parser.name("a field name")?);
            Ok(parser.since(start, ExprKind::Attribute(Box::new(target), field)))
        })?;
        if self.eat("=")? {
            return Ok(Node::Set { target, value: self.tuple(Self::expression)? });
        }
        if !self.at_end() && !self.sees("|") && !self.sees(":") {
            return Err(self.unexpected("`=`"));
        }
        let filters = self.eat("|")?.then(|| self.block_filters()).transpose()?;
        Ok(Node::Capture { target: Some(target), filters, body: self.body("set")? })
    }

    fn filter_block(&mut self) -> Parsed<Node<'a>> {
        let filters = Some(self.block_filters()?);
        Ok(Node::Capture { target: None, filters, body: self.body("filter")? })
    }

    fn block_filters(&mut self) -> Parsed<Expr<'a>> {
        let start = self.token.at.start;
        let mut filters = self.filter(start, self.since(start, ExprKind::Captured))?;
        while self.eat("|")? {
            filters = self.filter(start, filters)?;
        }
        self.shallow(filters)
    }

    fn with_block(&mut self) -> Parsed<Node<'a>> {
        let mut bindings = Vec::new();
        while !self.at_end() && (bindings.is_empty() || self.eat(",")?) {
            let target = self.tuple(Self::target)?;
            self.expect("=")?;
            bindings.push((target, self.expression()?));
        }
        Ok(Node::With { bindings, body: self.body("with")? })
    }

    fn macro_block(&mut self) -> Parsed<Node<'a>> {
        let name = self.new_name()?.text;
        let parameters = self.parameters()?;
        Ok(Node::Macro(Box::new(Macro { name, parameters, body: self.body("macro")? })))
    }

    fn call_block(&mut self) -> Parsed<Node<'a>> {
        let parameters = if self.sees("(") { self.parameters()? } else { Vec::new() };
        let call = self.expression()?;
        if !matches!(call.kind, ExprKind::Call(..)) {
            return Err(SyntaxError::new(call.at, "`{% call %}` needs a call, such as `name()`"));
        }
        let caller = Box::new(Macro { name: "caller", parameters, body: self.body("call")? });
        Ok(Node::CallBlock { call, caller })
    }

    fn parameters(&mut self) -> Parsed<Vec<(Name<'a>, Option<Expr<'a>>)>> {
        self.expect("(")?;
        let mut optional = false;
        self.separated(")", |parser| {
            let name = parser.new_name()?;
            let default = parser.eat("=")?.then(|| parser.expression()).transpose()?;
            if optional && default.is_none() {
                let message = format!("`{}` needs a default, as the one before has one", name.text);
                return Err(SyntaxError::new(name.at, message));
            }
            optional = default.is_some();
            Ok((name, default))
        })
    }

    fn named_block(&mut self) -> Parsed<Node<'a>> {
        let Name { text: name, at } = self.name("the name of the block")?;
        if !self.block_names.insert(name) {
            return Err(SyntaxError::new(at, format!("there is already a block named `{name}`")));
        }
        self.eat("scoped")?;
        self.eat("required")?;
        let body = self.body("block")?;
        self.eat(name)?;
        Ok(Node::Block { name, body })
    }

    fn autoescape_block(&mut self) -> Parsed<Node<'a>> {
        Ok(Node::AutoEscape { enabled: self.expression()?, body: self.body("autoescape")? })
    }

    fn include(&mut self) -> Parsed<Node<'a>> {
        let file = self.expression()?;
        let ignore_missing = self.eat("ignore")?;
        if ignore_missing {
            self.expect("missing")?;
        }
        Ok(Node::Include { file, ignore_missing, with_context: self.context()?.unwrap_or(true) })
    }

    fn import(&mut self) -> Parsed<Node<'a>> {
        let file = self.expression()?;
        self.expect("as")?;
        let alias = self.new_name()?;
        Ok(Node::Import { file, alias, with_context: self.context()?.unwrap_or(false) })
    }

    fn import_names(&mut self) -> Parsed<Node<'a>> {
        let file = self.expression()?;
        self.expect("import")?;
        let mut names = Vec::new();
        while (names.is_empty() || self.eat(",")?) && !self.sees("with") && !self.sees("without") {
            if self.token.kind == Kind::Name && self.token.text.starts_with('_') {
                let message = "a name that starts with `_` cannot be imported";
                return Err(SyntaxError::new(self.token.at, message));
            }
            names.push((self.new_name()?, self.eat("as")?.then(|| self.new_name()).transpose()?));
        }
        Ok(Node::FromImport { file, names, with_context: self.context()?.unwrap_or(false) })
    }

    /// `with context` or `without context`, if either is there.
    fn context(&mut self) -> Parsed<Option<bool>> {
        let with = self.sees("with");
        if !self.eat("with")? && !self.eat("without")? {
            return Ok(None);
        }
        self.expect("context")?;
        Ok(Some(with))
    }
}
