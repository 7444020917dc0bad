//! Follows each call of a macro through its body, so that only what it prints comes out.

use rustc_hash::FxHashMap;

use super::{Bound, Reads, Walk, made_from, placed};
use crate::check::facts::Location;
use crate::ir::Template;
use crate::limits;
use crate::template::builtins;
use crate::template::tree::{Argument, Expr, ExprKind, Macro};

#[derive(Default)]
pub struct Macros<'t, 'p> {
    definitions: Vec<Definition<'t, 'p>>,
    /// The definitions that each name may stand for, in any file.
    by_name: FxHashMap<&'p str, Vec<usize>>,
    /// Those that are being followed, from the outermost.
    active: Vec<usize>,
    pub expansions: u32,
    /// A place after which any macro may be called unseen.
    pub untracked: Option<Location<'p>>,
}

#[derive(Clone)]
struct Definition<'t, 'p> {
    tree: &'t Macro<'p>,
    file: &'p Template,
    /// The names around it, when the walk last passed it.
    bound: Bound<'p>,
}

impl<'p> Macros<'_, 'p> {
    pub fn has(&self, name: &str) -> bool {
        self.by_name.contains_key(name)
    }

    /// Lets `alias` stand for all that `name` does, and says whether that is new.
    pub fn alias(&mut self, name: &str, alias: &'p str) -> bool {
        let meant = self.by_name.get(name).cloned().unwrap_or_default();
        meant.into_iter().filter(|&index| self.add_name(alias, index)).count() > 0
    }

    fn add_name(&mut self, name: &'p str, index: usize) -> bool {
        let known = self.by_name.entry(name).or_default();
        let is_new = !known.contains(&index);
        known.extend(is_new.then_some(index));
        is_new
    }
}

impl<'t, 'p> Walk<'t, 'p> {
    pub fn define(&mut self, tree: &'t Macro<'p>) {
        let definition = Definition { tree, file: self.file, bound: self.bound.clone() };
        let all = &mut self.macros.definitions;
        let index = all.iter().position(|it| std::ptr::eq(it.tree, tree)).unwrap_or(all.len());
        match all.get_mut(index) {
            Some(known) => *known = definition,
            None => all.push(definition),
        }
        self.has_grown |= self.macros.add_name(tree.name, index);
        // The arguments of the calls that are not followed count as stored already.
        if let Some(at) = self.macros.untracked {
            let reads = self.expand(index, &[]);
            self.uses.stored.extend(placed(reads, at));
        }
    }

    pub fn lose_track_of_macros(&mut self, expr: &Expr<'p>) {
        self.has_grown |= self.macros.untracked.is_none();
        self.macros.untracked = self.macros.untracked.or(Some(self.at(expr)));
    }

    /// The name in `show` or `module.show`, if it can stand for nothing but macros.
    pub fn macro_named_by(&self, callee: &Expr<'p>) -> Option<&'p str> {
        let name = match &callee.kind {
            ExprKind::Name(name) if builtins::find(builtins::FUNCTIONS, name).is_none() => *name,
            ExprKind::Attribute(owner, name) if matches!(owner.kind, ExprKind::Name(it) if self.modules.contains(it) && !self.is_local(it)) => {
                name.text
            }
            _ => return None,
        };
        (self.macros.has(name) && !self.is_local(name)).then_some(name)
    }

    pub fn call_macro(
        &mut self,
        name: &str,
        arguments: &[Argument<'p>],
        call: &Expr<'p>,
    ) -> Reads<'p> {
        let given = Vec::from_iter(arguments.iter().map(|it| (it, self.value(it.value()))));
        let mut printed = Vec::new();
        for index in self.macros.by_name.get(name).cloned().unwrap_or_default() {
            let Macros { active, expansions, .. } = &self.macros;
            if active.contains(&index)
                || active.len() >= limits::CHECKED_EXPANSION_DEPTH as usize
                || *expansions >= limits::CHECKED_EXPANSIONS
            {
                self.lose_track_of_macros(call);
                let reads = given.iter().flat_map(|(_, reads)| reads.clone()).collect();
                self.uses.stored.extend(placed(reads, self.at(call)));
            } else {
                self.macros.expansions += 1;
                printed.extend(self.expand(index, &given));
            }
        }
        printed
    }

    /// What a macro prints for these arguments.
    fn expand(&mut self, index: usize, given: &[(&Argument<'p>, Reads<'p>)]) -> Reads<'p> {
        let Definition { tree, file, bound } = self.macros.definitions[index].clone();
        let outer =
            (std::mem::replace(&mut self.file, file), std::mem::replace(&mut self.bound, bound));
        self.macros.active.push(index);
        let (mut values, mut others, mut spread) =
            (vec![None; tree.parameters.len()], Vec::new(), None);
        for (position, (argument, reads)) in given.iter().enumerate() {
            let slot = match argument {
                Argument::Positional(_) if spread.is_none() => Some(position),
                Argument::Keyword(key, _) => {
                    tree.parameters.iter().position(|(it, _)| it.text == *key)
                }
                _ => {
                    spread.get_or_insert_with(Vec::new).extend(made_from(reads.clone()));
                    None
                }
            };
            match slot.and_then(|slot| values.get_mut(slot)) {
                Some(value) => *value = Some(reads.clone()),
                None => others.extend(made_from(reads.clone())),
            }
        }
        for ((name, default), value) in tree.parameters.iter().zip(values) {
            let reads = value.unwrap_or_else(|| {
                let default = default.as_ref().map(|it| self.value(it));
                default.into_iter().chain(spread.clone()).flatten().collect()
            });
            self.bind_name(name.text, reads);
        }
        self.bind_name("varargs", others.clone());
        self.bind_name("kwargs", others);
        let printed = self.capture(&tree.body);
        self.macros.active.pop();
        (self.file, self.bound) = outer;
        printed
    }
}
