//! Writes our tree as minijinja source in which every operation is a call of a hook.
//!
//! `{{ a.b + 1 }}` becomes `{{ v_a|path("a.b",0)|binary("+",1) }}`, where the 0 is a site.
//! Hooks are filters, so that a long chain does not nest.

mod expression;
mod statement;

use std::collections::BTreeSet;

use crate::template::tree::{Expr, Extent, Node};
use crate::template::{SyntaxError, Variables};

/// What a macro is given besides its parameters, if it mentions them.
pub const IMPLICIT_PARAMETERS: [&str; 3] = ["varargs", "kwargs", "caller"];

/// A place in the rewritten text that can fail, and what the author wrote there.
pub struct Site {
    pub file: usize,
    pub offset: usize,
    pub at: Extent,
    /// What lacks a field or an item, for a site that reads one.
    pub subject: Extent,
}

/// A file imported without context must not see the importer's names, but minijinja shows it all
/// of them. So such a file is written a second time, with its names spelt differently.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scope {
    Shared,
    Isolated,
}

impl Scope {
    /// minijinja reserves some names, and reads only ASCII ones.
    pub fn identifier(self, name: &str) -> String {
        if name.is_ascii() {
            return [self.prefix(), "_", name].concat();
        }
        name.bytes().fold(self.prefix().into(), |spelt, byte| format!("{spelt}{byte:02x}"))
    }

    pub fn file_name(self, name: &str) -> String {
        let parts: Vec<_> = name.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
        format!("{}:{}", self.prefix(), parts.join("/"))
    }

    fn prefix(self) -> &'static str {
        match self {
            Scope::Shared => "v",
            Scope::Isolated => "w",
        }
    }
}

pub struct Rewriter<'v> {
    pub variables: &'v Variables,
    pub sites: Vec<Site>,
    pub names: BTreeSet<String>,
    /// Whether some file is used without context.
    pub isolates: bool,
    source: String,
    file: usize,
    scope: Scope,
    bare: bool,
    in_loop: bool,
    /// Which of the implicit parameters the macro being written has mentioned.
    implicit: [bool; 3],
}

impl<'v> Rewriter<'v> {
    pub fn new(variables: &'v Variables) -> Self {
        Self {
            variables,
            sites: Vec::new(),
            names: BTreeSet::new(),
            isolates: false,
            source: String::new(),
            file: 0,
            scope: Scope::Shared,
            bare: false,
            in_loop: false,
            implicit: [false; 3],
        }
    }

    pub fn template(
        &mut self,
        file: usize,
        scope: Scope,
        parsed: &Result<Vec<Node>, SyntaxError>,
    ) -> String {
        (self.file, self.scope) = (file, scope);
        match parsed {
            Ok(nodes) => {
                // minijinja shares with macros what is set after the first one that reads an outer
                // name. A file that a macro includes may read any of them.
                if nodes.iter().any(|it| matches!(it, Node::Macro(_) | Node::CallBlock { .. })) {
                    self.put("{%macro first()%}{{outer}}{%endmacro%}");
                }
                self.nodes(nodes);
            }
            Err(error) => {
                _ = self.put("{{").string(&error.message).hook("fail", error.at).put("}}")
            }
        }
        std::mem::take(&mut self.source)
    }

    pub fn condition(&mut self, condition: &Expr) -> String {
        self.bare = true;
        self.put("{{ ").operand(condition).hook("truth", condition.at).put(" }}");
        std::mem::take(&mut self.source)
    }

    fn put(&mut self, source: &str) -> &mut Self {
        self.source.push_str(source);
        self
    }

    fn number(&mut self, number: usize) -> &mut Self {
        self.put(&number.to_string())
    }

    fn string(&mut self, text: &str) -> &mut Self {
        self.source.push('"');
        for character in text.chars() {
            if matches!(character, '"' | '\\') {
                self.source.push('\\');
            }
            self.source.push(character);
        }
        self.put("\"")
    }

    fn name(&mut self, name: &str) -> &mut Self {
        self.put(&self.scope.identifier(name))
    }

    /// Notes that what is written next stands for the author's text at `at`.
    fn mark(&mut self, at: Extent) -> &mut Self {
        self.sites.push(Site { file: self.file, offset: self.source.len(), at, subject: at });
        self
    }

    fn hook(&mut self, name: &str, at: Extent) -> &mut Self {
        self.put("|").mark(at).put(name)
    }

    /// A hook whose result may be missing. It is told its site, to blame if that result is used.
    fn lookup(
        &mut self,
        hook: &str,
        at: Extent,
        subject: Extent,
        key: impl FnOnce(&mut Self) -> &mut Self,
    ) -> &mut Self {
        let site = self.sites.len();
        self.hook(hook, at).sites[site].subject = subject;
        key(self.put("(")).put(",").number(site).put(")")
    }
}
