//! All the data that a template may print.
//!
//! The evaluator looks for mistakes, and forgets where a value came from once it cannot follow it.
//! A proof needs the opposite, so this reads the tree again and keeps every doubt. Only what
//! chooses carries nothing: a condition, a comparison, a test, and the key of an index.

mod macros;

use rustc_hash::{FxHashMap, FxHashSet};

use super::keys::{Key, LONGEST_PATH, named};
use crate::check::facts::Location;
use crate::ir::{Template, scope};
use crate::template::builtins::{self, LIST_METHODS, MAP_METHODS, NUMBER_METHODS, TEXT_METHODS};
use crate::template::tree::{Argument, Expr, ExprKind, Literal, Loop, Node};
use crate::template::{parse, parse_bare};
use macros::Macros;

/// Past this many reads in one name, their paths are cut short.
const MOST_READS: usize = 32;
/// Rounds over a template whose locals are still growing, before it counts as unreadable.
const MOST_ROUNDS: usize = 32;

const MUTATORS: [&str; 6] = ["append", "extend", "insert", "update", "setdefault", "add"];
/// Filters that take any value, or refuse it by its kind alone.
const QUOTE_NOTHING: [&str; 8] =
    ["count", "d", "default", "length", "lower", "string", "trim", "upper"];
const COUNTERS: [&str; 9] =
    ["index", "index0", "revindex", "revindex0", "first", "last", "length", "depth", "depth0"];

/// A name of the template's scope, and a path into it.
#[derive(Clone, PartialEq)]
pub struct Read<'p> {
    pub root: &'p str,
    pub keys: Vec<Key<'p>>,
    /// Whether the value is the one at that path, and not just made from it.
    pub is_exact: bool,
}

type Reads<'p> = Vec<Read<'p>>;

/// The ways by which a template may let data out, as reads with their places.
#[derive(Default)]
pub struct Uses<'p> {
    /// One is exact only if the text is that value alone, as JSON.
    pub printed: Vec<(Read<'p>, Location<'p>)>,
    /// What is put into a value that may have other names, or given to a function that is not known.
    pub stored: Vec<(Read<'p>, Location<'p>)>,
    /// What an error may quote: the key of an index, and the operands of a filter or a call.
    pub quoted: Vec<(Read<'p>, Location<'p>)>,
}

impl<'p> Uses<'p> {
    /// Nothing if the template cannot be read.
    pub fn of(template: &'p Template) -> Option<Self> {
        if template.gap || template.includes.iter().any(|it| it.template.gap) {
            return None;
        } else if !template.text.contains('{') {
            return Some(Self::default());
        }
        let files = [template].into_iter().chain(template.includes.iter().map(|it| &it.template));
        let trees: Vec<_> =
            files.map(|file| Some((file, parse(&file.text).ok()?))).collect::<Option<_>>()?;
        let mut walk = Walk::new(template);
        if let [Node::Print(expr)] = &trees[0].1[..]
            && let ExprKind::Filter(subject, name, arguments) = &expr.kind
            && name.text == "tojson"
            && arguments.is_empty()
        {
            let reads = walk.value(subject);
            walk.uses.printed.extend(placed(reads, walk.at(expr)));
            return Some(walk.uses);
        }
        for _ in 0..MOST_ROUNDS {
            walk.uses = Self::default();
            walk.macros.expansions = 0;
            for (file, nodes) in &trees {
                walk.file = file;
                walk.nodes(nodes);
            }
            if !std::mem::take(&mut walk.has_grown) {
                return Some(walk.uses);
            }
        }
        None
    }

    /// A bare condition prints nothing, and its name `X_key` stands for `X.key`.
    pub fn of_bare(condition: &'p Template) -> Option<Self> {
        let mut walk = Walk::new(condition);
        walk.value(&parse_bare(&condition.text).ok().filter(|_| !condition.gap)?);
        let mut quoted = Vec::new();
        for (read, at) in walk.uses.quoted {
            quoted.extend(
                scope::flattened(read.root).map(|(root, key)| {
                    (Read { root, keys: vec![named(key)], is_exact: false }, at)
                }),
            );
            quoted.push((read, at));
        }
        Some(Self { quoted, ..Self::default() })
    }
}

/// Names, each with what it holds.
type Bound<'p> = Vec<(&'p str, Reads<'p>)>;

struct Walk<'t, 'p> {
    file: &'p Template,
    /// Whether another file may see the names of any loop or macro.
    shares_scopes: bool,
    /// The names of the enclosing loops, macros and `with` blocks, which hide those of the scope.
    bound: Bound<'p>,
    /// All that any `set` gives each name, and each field of a name, wherever it stands.
    locals: FxHashMap<&'p str, Reads<'p>>,
    fields: FxHashMap<(&'p str, &'p str), Reads<'p>>,
    /// The names of imported files.
    modules: FxHashSet<&'p str>,
    macros: Macros<'t, 'p>,
    /// Whether this round has learnt something that an earlier tag may need.
    has_grown: bool,
    /// What the enclosing macro or `set` block has printed so far.
    captured: Option<Reads<'p>>,
    uses: Uses<'p>,
}

impl<'t, 'p> Walk<'t, 'p> {
    fn new(file: &'p Template) -> Self {
        let (bound, locals, fields, modules, macros, uses) = Default::default();
        let (shares_scopes, has_grown, captured) = (false, false, None);
        Self {
            file,
            shares_scopes,
            bound,
            locals,
            fields,
            modules,
            macros,
            has_grown,
            captured,
            uses,
        }
    }

    fn nodes(&mut self, nodes: &'t [Node<'p>]) {
        for node in nodes {
            let outer = self.bound.len();
            self.node(node);
            self.bound.truncate(outer);
        }
    }

    fn node(&mut self, node: &'t Node<'p>) {
        match node {
            Node::Text(..) => {}
            Node::Print(expr) => {
                let reads = self.value(expr);
                self.print(reads, expr);
            }
            Node::If { condition, then, otherwise } => {
                self.value(condition);
                self.nodes(then);
                self.nodes(otherwise);
            }
            Node::For(each) => self.each(each),
            Node::Set { target, value } => match (&target.kind, &value.kind) {
                (ExprKind::Tuple(targets), ExprKind::Tuple(values)) => {
                    for (target, value) in targets.iter().zip(values) {
                        let reads = self.value(value);
                        self.assign(target, reads);
                    }
                }
                _ => {
                    let reads = self.value(value);
                    self.assign(target, reads);
                }
            },
            Node::Capture { target, filters, body } => {
                let mut reads = self.capture(body);
                if let Some(filters) = filters {
                    self.quote(&reads, filters);
                    reads.extend(self.value(filters));
                }
                match (target, filters) {
                    (Some(target), _) => self.assign(target, made_from(reads)),
                    (None, Some(filters)) => self.print(reads, filters),
                    (None, None) => self.nodes(body),
                }
            }
            Node::With { bindings, body } => {
                let values: Vec<_> = bindings.iter().map(|(_, value)| self.value(value)).collect();
                bindings
                    .iter()
                    .zip(values)
                    .for_each(|((target, _), reads)| self.bind(target, reads));
                self.nodes(body);
            }
            Node::Macro(definition) => self.define(definition),
            Node::CallBlock { call, caller } => {
                self.define(caller);
                let reads = self.value(call);
                self.print(reads, call);
            }
            Node::Block { name: _, body } => {
                // A block does not see the names of the loops around it, and `self` can print it anywhere.
                let (outer, captured) = (std::mem::take(&mut self.bound), self.captured.take());
                outer.iter().for_each(|(name, reads)| self.set(name, reads.clone()));
                self.nodes(body);
                (self.bound, self.captured) = (outer, captured);
            }
            Node::AutoEscape { enabled, body } => {
                self.value(enabled);
                self.nodes(body);
            }
            Node::Extends(file) | Node::Include { file, .. } => self.load(file, true),
            Node::Import { file, alias, with_context } => {
                self.load(file, *with_context);
                self.has_grown |= self.modules.insert(alias.text);
            }
            Node::FromImport { file, names, with_context } => {
                self.load(file, *with_context);
                for (name, alias) in names {
                    let Some(alias) = alias else { continue };
                    if let Some(exported) = self.locals.get(name.text).cloned() {
                        self.set(alias.text, exported);
                    }
                    self.has_grown |= self.macros.alias(name.text, alias.text);
                    self.has_grown |=
                        self.modules.contains(name.text) && self.modules.insert(alias.text);
                }
            }
        }
    }

    /// The file itself is walked with all the others.
    fn load(&mut self, file: &Expr<'p>, with_context: bool) {
        self.quoted_value(file);
        self.has_grown |= with_context && !std::mem::replace(&mut self.shares_scopes, true);
    }

    /// What these nodes print, as a value.
    fn capture(&mut self, nodes: &'t [Node<'p>]) -> Reads<'p> {
        let outer = self.captured.replace(Vec::new());
        self.nodes(nodes);
        std::mem::replace(&mut self.captured, outer).unwrap_or_default()
    }

    fn each(&mut self, each: &'t Loop<'p>) {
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

    fn is_local(&self, name: &str) -> bool {
        self.locals.contains_key(name) || self.bound.iter().any(|(it, _)| *it == name)
    }

    fn assign(&mut self, target: &Expr<'p>, reads: Reads<'p>) {
        match target.kind {
            ExprKind::Name(name) => self.set(name, reads),
            ExprKind::Attribute(..) => self.store(target, reads, target),
            _ => target.for_each_child(|part| self.assign(part, made_from(reads.clone()))),
        }
    }

    fn set(&mut self, name: &'p str, reads: Reads<'p>) {
        self.has_grown |= !self.locals.contains_key(name);
        self.has_grown |= merge(self.locals.entry(name).or_default(), reads);
    }

    /// Puts `reads` into a list, a mapping or a namespace. They are surely there under that name.
    fn store(&mut self, holder: &Expr<'p>, reads: Reads<'p>, expr: &Expr<'p>) {
        self.uses.stored.extend(placed(reads.clone(), self.at(expr)));
        match &holder.kind {
            ExprKind::Name(name) if self.is_local(name) => self.set(name, reads),
            ExprKind::Attribute(owner, field) if let ExprKind::Name(name) = owner.kind => {
                self.has_grown |= merge(self.fields.entry((name, field.text)).or_default(), reads);
            }
            _ => {}
        }
    }

    fn print(&mut self, reads: Reads<'p>, expr: &Expr<'p>) {
        let (reads, at) = (made_from(reads), self.at(expr));
        match &mut self.captured {
            Some(captured) => _ = merge(captured, reads),
            None => self.uses.printed.extend(placed(reads, at)),
        }
    }

    fn quote(&mut self, reads: &[Read<'p>], expr: &Expr<'p>) {
        self.uses.quoted.extend(placed(reads.to_vec(), self.at(expr)));
    }

    fn quoted_value(&mut self, expr: &Expr<'p>) -> Reads<'p> {
        let reads = self.value(expr);
        self.quote(&reads, expr);
        reads
    }

    fn at(&self, expr: &Expr) -> Location<'p> {
        Location::In(self.file, expr.at)
    }

    fn value(&mut self, expr: &Expr<'p>) -> Reads<'p> {
        match &expr.kind {
            ExprKind::Name(name) => {
                let bound = self.bound.iter().rev().find(|(bound, _)| bound == name);
                let outer = || vec![Read { root: name, keys: Vec::new(), is_exact: true }];
                let mut reads = bound.map_or_else(outer, |(_, reads)| reads.clone());
                reads.extend(self.locals.get(name).into_iter().flatten().cloned());
                let is_module = self.modules.contains(name);
                if is_module {
                    reads.extend(made_from(self.locals.values().flatten().cloned().collect()));
                }
                if is_module || self.macros.has(name) {
                    self.lose_track_of_macros(expr);
                }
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
                let mut reads = member(self.value(owner), named(name.text));
                if let ExprKind::Name(owner) = owner.kind {
                    reads.extend(
                        self.fields.get(&(owner, name.text)).into_iter().flatten().cloned(),
                    );
                }
                reads
            }
            ExprKind::Index(owner, key) => {
                self.quoted_value(key);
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
            ExprKind::Call(callee, arguments) => self.call(callee, arguments, expr),
            ExprKind::Filter(subject, name, arguments) => {
                self.filter(subject, name.text, arguments, expr)
            }
            _ => {
                let mut reads = Vec::new();
                expr.for_each_child(|operand| reads.extend(self.value(operand)));
                made_from(reads)
            }
        }
    }

    fn call(
        &mut self,
        callee: &Expr<'p>,
        arguments: &[Argument<'p>],
        call: &Expr<'p>,
    ) -> Reads<'p> {
        if let Some(name) = self.macro_named_by(callee) {
            return self.call_macro(name, arguments, call);
        }
        let is_local = |this: &Self, expr: &Expr| matches!(expr.kind, ExprKind::Name(name) if this.is_local(name));
        let (mut reads, given, may_keep_arguments) = match (&callee.kind, arguments) {
            (ExprKind::Attribute(owner, name), [Argument::Positional(key), default @ ..])
                if name.text == "get"
                    && !is_local(self, owner)
                    && self.macros.untracked.is_none() =>
            {
                self.value(key);
                return [member(self.value(owner), key_of(key)), self.arguments(default)].concat();
            }
            (ExprKind::Attribute(owner, name), []) if name.text == "values" => {
                return self.value(owner);
            }
            (ExprKind::Attribute(owner, name), _) if MUTATORS.contains(&name.text) => {
                let given = made_from(self.arguments(arguments));
                self.store(owner, given.clone(), call);
                (self.value(owner), given, false)
            }
            (ExprKind::Attribute(owner, name), _) if is_method(name.text) => {
                (self.value(owner), self.arguments(arguments), is_local(self, owner))
            }
            (ExprKind::Name(name @ ("range" | "dict" | "namespace")), _)
                if !self.is_local(name) && !self.macros.has(name) =>
            {
                (Vec::new(), self.arguments(arguments), false)
            }
            // It may be a method that was taken from its owner, which then counts whole.
            _ => {
                let mut reads = self.value(callee);
                reads.iter_mut().for_each(|read| drop(read.keys.pop()));
                (reads, self.arguments(arguments), true)
            }
        };
        if may_keep_arguments {
            self.uses.stored.extend(placed(given.clone(), self.at(call)));
        }
        reads.extend(given);
        self.quote(&reads, call);
        made_from(reads)
    }

    fn filter(
        &mut self,
        subject: &Expr<'p>,
        name: &str,
        arguments: &[Argument<'p>],
        filter: &Expr<'p>,
    ) -> Reads<'p> {
        let (subject, given) = (self.value(subject), self.arguments(arguments));
        if !QUOTE_NOTHING.contains(&name) {
            self.quote(&subject, filter);
            self.quote(&given, filter);
        }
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

fn is_method(name: &str) -> bool {
    let tables = [TEXT_METHODS, LIST_METHODS, MAP_METHODS, NUMBER_METHODS];
    // The first two are those of `loop`.
    matches!(name, "cycle" | "changed")
        || tables.into_iter().any(|it| builtins::find(it, name).is_some())
}

/// Adds the reads that are new, and says whether any was.
fn merge<'p>(known: &mut Reads<'p>, reads: Reads<'p>) -> bool {
    let before = known.len();
    for mut read in reads {
        if known.len() >= MOST_READS && !known.contains(&read) {
            read.keys.truncate(2);
            read.is_exact = false;
        }
        if !known.contains(&read) {
            known.push(read);
        }
    }
    known.len() > before
}

fn placed<'p>(
    reads: Reads<'p>,
    at: Location<'p>,
) -> impl Iterator<Item = (Read<'p>, Location<'p>)> {
    reads.into_iter().map(move |read| (read, at))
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
