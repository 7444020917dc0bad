//! All the data that a template may print.
//!
//! The evaluator looks for mistakes, and forgets where a value came from once it cannot follow it.
//! A proof needs the opposite, so this reads the tree again and keeps every doubt. Only what
//! chooses carries nothing: a condition, a comparison, a test, and the key of an index.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use crate::check::facts::Location;
use crate::ir::Template;
use crate::template::parse;
use crate::template::tree::{Argument, Expr, ExprKind, Literal, Loop, Macro, Node};

/// Past these a path is cut short, which stands for all that lies under it.
pub const LONGEST_PATH: usize = 8;
const MOST_READS: usize = 32;
/// Rounds over a template whose locals are still growing, before it counts as unreadable.
const MOST_ROUNDS: usize = 32;

const MUTATORS: [&str; 6] = ["append", "extend", "insert", "update", "setdefault", "add"];
const COUNTERS: [&str; 9] =
    ["index", "index0", "revindex", "revindex0", "first", "last", "length", "depth", "depth0"];

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Key<'p> {
    Named(Cow<'p, str>),
    /// Any item, member or key.
    Any,
    /// Only the keys of a mapping.
    Keys,
}

/// A name of the template's scope, and a path into it.
#[derive(Clone, PartialEq)]
pub struct Read<'p> {
    pub root: &'p str,
    pub keys: Vec<Key<'p>>,
    /// Whether the value is the one at that path, and not just made from it.
    pub is_exact: bool,
}

type Reads<'p> = Vec<Read<'p>>;

/// Each read with its place. One is exact only if the text is that value alone, as JSON.
pub fn printed(template: &Template) -> Option<Vec<(Read<'_>, Location<'_>)>> {
    if template.gap || template.includes.iter().any(|it| it.template.gap) {
        return None;
    } else if !template.text.contains('{') {
        return Some(Vec::new());
    }
    let files = [template].into_iter().chain(template.includes.iter().map(|it| &it.template));
    let trees: Vec<_> =
        files.map(|file| Some((file, parse(&file.text).ok()?))).collect::<Option<_>>()?;
    let mut walk = Walk {
        file: template,
        shares_scopes: trees.len() > 1,
        bound: Vec::new(),
        locals: FxHashMap::default(),
        has_grown: true,
        printed: Vec::new(),
    };
    if let [Node::Print(expr)] = &trees[0].1[..]
        && let ExprKind::Filter(subject, name, arguments) = &expr.kind
        && name.text == "tojson"
        && arguments.is_empty()
    {
        let reads = walk.value(subject);
        walk.printed.extend(reads.into_iter().map(|read| (read, Location::In(template, expr.at))));
        return Some(walk.printed);
    }
    for _ in 0..MOST_ROUNDS {
        if !std::mem::take(&mut walk.has_grown) {
            return Some(walk.printed);
        }
        walk.printed.clear();
        for (file, nodes) in &trees {
            walk.file = file;
            walk.nodes(nodes);
        }
    }
    None
}

struct Walk<'p> {
    file: &'p Template,
    /// Whether an included file may see the names of any loop.
    shares_scopes: bool,
    /// The names of the enclosing loops, macros and `with` blocks, which hide those of the scope.
    bound: Vec<(&'p str, Reads<'p>)>,
    /// All that any `set` gives each name, wherever it stands.
    locals: FxHashMap<&'p str, Reads<'p>>,
    has_grown: bool,
    printed: Vec<(Read<'p>, Location<'p>)>,
}

impl<'p> Walk<'p> {
    fn nodes(&mut self, nodes: &[Node<'p>]) {
        for node in nodes {
            let outer = self.bound.len();
            self.node(node);
            self.bound.truncate(outer);
        }
    }

    fn node(&mut self, node: &Node<'p>) {
        match node {
            Node::Text(..) => {}
            Node::Print(expr) => self.print(expr),
            Node::If { condition, then, otherwise } => {
                self.value(condition);
                self.nodes(then);
                self.nodes(otherwise);
            }
            Node::For(each) => self.each(each),
            Node::Set { target, value } => match target.kind {
                ExprKind::Name(name) => {
                    let reads = self.value(value);
                    self.set(name, reads);
                }
                // A namespace may have other names, so what is put in one counts as printed.
                _ => self.print(value),
            },
            Node::Capture { target: _, filters, body } => {
                filters.iter().for_each(|filters| self.print(filters));
                self.nodes(body);
            }
            Node::With { bindings, body } => {
                let values: Vec<_> = bindings.iter().map(|(_, value)| self.value(value)).collect();
                bindings
                    .iter()
                    .zip(values)
                    .for_each(|((target, _), reads)| self.bind(target, reads));
                self.nodes(body);
            }
            Node::Macro(definition) => {
                self.set(definition.name, Vec::new());
                self.body(definition);
            }
            Node::CallBlock { call, caller } => {
                self.print(call);
                self.body(caller);
            }
            Node::Block { name: _, body } => {
                // A block does not see the names of the loops around it.
                let outer = std::mem::take(&mut self.bound);
                outer.iter().for_each(|(name, reads)| self.set(name, reads.clone()));
                self.nodes(body);
                self.bound = outer;
            }
            Node::AutoEscape { enabled, body } => {
                self.value(enabled);
                self.nodes(body);
            }
            Node::Extends(file) | Node::Include { file, .. } => drop(self.value(file)),
            Node::Import { file, alias, .. } => {
                self.value(file);
                let exported = made_from(self.locals.values().flatten().cloned().collect());
                self.set(alias.text, exported);
            }
            Node::FromImport { file, names, .. } => {
                self.value(file);
                for (name, alias) in names {
                    let exported = self.locals.get(name.text).cloned().unwrap_or_default();
                    self.set(alias.unwrap_or(*name).text, exported);
                }
            }
        }
    }

    fn each(&mut self, each: &Loop<'p>) {
        self.nodes(&each.otherwise);
        let (items, pairs) = match (&each.target.kind, method(&each.items)) {
            (ExprKind::Tuple(names), Some((map, "items", []))) if names.len() == 2 => {
                (self.value(map), Some(names))
            }
            _ => (self.value(&each.items), None),
        };
        if let Some(names) = pairs {
            self.bind(&names[0], made_from(member(items.clone(), Key::Keys)));
        }
        self.bind(pairs.map_or(&each.target, |names| &names[1]), member(items.clone(), Key::Any));
        self.bind_name("loop", made_from(items));
        each.filter.iter().for_each(|filter| drop(self.value(filter)));
        self.nodes(&each.body);
    }

    /// A macro counts as printed whether it is called or not, and so do the arguments of its calls.
    fn body(&mut self, definition: &Macro<'p>) {
        definition.parameters.iter().flat_map(|(_, default)| default).for_each(|it| self.print(it));
        self.bound.extend(definition.parameters.iter().map(|(name, _)| (name.text, Vec::new())));
        self.nodes(&definition.body);
    }

    fn bind(&mut self, target: &Expr<'p>, reads: Reads<'p>) {
        match target.kind {
            ExprKind::Name(name) => self.bind_name(name, reads),
            _ => target.for_each_child(|part| self.bind(part, made_from(reads.clone()))),
        }
    }

    fn bind_name(&mut self, name: &'p str, reads: Reads<'p>) {
        if self.shares_scopes {
            self.set(name, reads.clone());
        }
        self.bound.push((name, reads));
    }

    fn set(&mut self, name: &'p str, reads: Reads<'p>) {
        self.has_grown |= !self.locals.contains_key(name);
        let known = self.locals.entry(name).or_default();
        for mut read in reads {
            if known.len() >= MOST_READS && !known.contains(&read) {
                read.keys.truncate(2);
                read.is_exact = false;
            }
            if !known.contains(&read) {
                known.push(read);
                self.has_grown = true;
            }
        }
    }

    fn print(&mut self, expr: &Expr<'p>) {
        let (reads, at) = (made_from(self.value(expr)), Location::In(self.file, expr.at));
        self.printed.extend(reads.into_iter().map(|read| (read, at)));
    }

    fn value(&mut self, expr: &Expr<'p>) -> Reads<'p> {
        match &expr.kind {
            ExprKind::Name(name) => {
                let bound = self.bound.iter().rev().find(|(bound, _)| bound == name);
                let outer = || vec![Read { root: name, keys: Vec::new(), is_exact: true }];
                let mut reads = bound.map_or_else(outer, |(_, reads)| reads.clone());
                reads.extend(self.locals.get(name).into_iter().flatten().cloned());
                reads
            }
            ExprKind::Attribute(owner, name)
                if matches!(owner.kind, ExprKind::Name("loop"))
                    && COUNTERS.contains(&name.text)
                    && self.bound.iter().any(|(bound, _)| *bound == "loop") =>
            {
                Vec::new()
            }
            ExprKind::Attribute(owner, name) => {
                member(self.value(owner), Key::Named(name.text.into()))
            }
            ExprKind::Index(owner, key) => {
                self.value(key);
                member(self.value(owner), key_of(key))
            }
            ExprKind::And(left, right) | ExprKind::Or(left, right) => {
                [self.value(left), self.value(right)].concat()
            }
            ExprKind::If { condition, then, otherwise } => {
                self.value(condition);
                [then].into_iter().chain(otherwise).flat_map(|branch| self.value(branch)).collect()
            }
            ExprKind::Not(_) | ExprKind::Compare(..) | ExprKind::Test(..) => {
                expr.for_each_child(|operand| drop(self.value(operand)));
                Vec::new()
            }
            ExprKind::Call(callee, arguments) => self.call(callee, arguments),
            ExprKind::Filter(subject, name, arguments) => {
                self.filter(subject, name.text, arguments)
            }
            _ => {
                let mut reads = Vec::new();
                expr.for_each_child(|operand| reads.extend(self.value(operand)));
                made_from(reads)
            }
        }
    }

    fn call(&mut self, callee: &Expr<'p>, arguments: &[Argument<'p>]) -> Reads<'p> {
        let is_local = |this: &Self, expr: &Expr| match expr.kind {
            ExprKind::Name(name) => {
                this.locals.contains_key(name) || this.bound.iter().any(|(it, _)| *it == name)
            }
            _ => false,
        };
        let (owner, may_keep_arguments) = match (&callee.kind, arguments) {
            (ExprKind::Attribute(owner, name), [Argument::Positional(key), default @ ..])
                if name.text == "get" && !is_local(self, owner) =>
            {
                self.value(key);
                return [member(self.value(owner), key_of(key)), self.arguments(default)].concat();
            }
            (ExprKind::Attribute(owner, name), []) if name.text == "values" => {
                return self.value(owner);
            }
            (ExprKind::Attribute(owner, name), _) => {
                (self.value(owner), MUTATORS.contains(&name.text) || is_local(self, owner))
            }
            // It may be a method that was taken from its owner, which then counts whole.
            _ => {
                let mut reads = self.value(callee);
                reads.iter_mut().for_each(|read| drop(read.keys.pop()));
                let is_builtin =
                    matches!(callee.kind, ExprKind::Name("range" | "dict" | "namespace"));
                (reads, !is_builtin || is_local(self, callee))
            }
        };
        if may_keep_arguments {
            arguments.iter().for_each(|argument| self.print(argument.value()));
            return made_from(owner);
        }
        made_from([owner, self.arguments(arguments)].concat())
    }

    fn filter(&mut self, subject: &Expr<'p>, name: &str, arguments: &[Argument<'p>]) -> Reads<'p> {
        let (subject, given) = (self.value(subject), self.arguments(arguments));
        match (name, arguments) {
            ("default" | "d", _) => [subject, given].concat(),
            ("first" | "last" | "random", _) => member(subject, Key::Any),
            (
                "list" | "sort" | "reverse" | "unique" | "select" | "reject" | "selectattr"
                | "rejectattr",
                _,
            ) => subject,
            ("map", [Argument::Keyword("attribute", key)]) if !matches!(key_of(key), Key::Named(name) if name.contains('.')) => {
                made_from(member(member(subject, Key::Any), key_of(key)))
            }
            _ => made_from([subject, given].concat()),
        }
    }

    fn arguments(&mut self, arguments: &[Argument<'p>]) -> Reads<'p> {
        let read = |argument: &Argument<'p>| match argument {
            Argument::Positional(value) | Argument::Keyword(_, value) => self.value(value),
            Argument::Spread(value) | Argument::SpreadKeywords(value) => {
                made_from(self.value(value))
            }
        };
        arguments.iter().flat_map(read).collect()
    }
}

/// The owner, the name and the arguments of a method's call.
fn method<'e, 'p>(expr: &'e Expr<'p>) -> Option<(&'e Expr<'p>, &'p str, &'e [Argument<'p>])> {
    let ExprKind::Call(callee, arguments) = &expr.kind else { return None };
    let ExprKind::Attribute(owner, name) = &callee.kind else { return None };
    Some((owner, name.text, arguments))
}

fn key_of<'p>(expr: &Expr<'p>) -> Key<'p> {
    match &expr.kind {
        ExprKind::Literal(Literal::Text(name)) => Key::Named(name.clone()),
        _ => Key::Any,
    }
}

fn member<'p>(mut reads: Reads<'p>, key: Key<'p>) -> Reads<'p> {
    for read in &mut reads {
        read.is_exact &= read.keys.len() < LONGEST_PATH;
        read.keys.extend(read.is_exact.then(|| key.clone()));
    }
    reads
}

fn made_from(mut reads: Reads) -> Reads {
    reads.iter_mut().for_each(|read| read.is_exact = false);
    reads
}
