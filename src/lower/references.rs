//! Workflows in registries.

use super::Lowerer;
use crate::diagnostic::{Diagnostic, Fix, rules};
use crate::ir::Callee;
use crate::registry::Problem;
use crate::source::{Span, Spanned};

impl Lowerer<'_> {
    pub fn referenced_callee(&mut self, written: &Spanned<String>) -> Option<Callee> {
        let (base, span) = (self.names.file, written.span);
        let path = match self.resolver.workflow(written) {
            Ok(path) => path,
            Err(problem) => {
                let mut found = self.unresolved(problem, span);
                let is_pending = found.rule == rules::NOT_FETCHED;
                if is_pending {
                    found = found.label("its inputs and its output go unchecked");
                }
                let is_beside = |name: &String| {
                    self.reader.files.read(&self.reader.real_folder(base).join(name)).is_ok()
                };
                let names = ["yaml", "yml"].map(|end| format!("{}.{end}", **written));
                if let Some(file) = names.into_iter().find(is_beside) {
                    let help = format!("did you mean the file `{file}`?");
                    found = found.help(help).fix(Fix::suggested(span, file));
                }
                self.report(found);
                return is_pending.then_some(Callee::Registry);
            }
        };
        match self.reader.open_path(path.clone(), span) {
            Ok(file) => self.enqueue(file, Some(span)).map(Callee::Local),
            Err(error) => {
                let message =
                    format!("the index gives `{}`, which cannot be read: {error}", path.display());
                self.report_message(rules::INVALID_REFERENCE, span, message);
                None
            }
        }
    }

    /// The finding for a reference or a plugin source. It notes what is to be fetched.
    pub fn unresolved(&mut self, problem: Problem, span: Span) -> Diagnostic {
        match problem {
            Problem::Invalid { message, help } => {
                Diagnostic { help, ..Diagnostic::new(rules::INVALID_REFERENCE, span, message) }
            }
            Problem::Unlisted { message, help } => {
                Diagnostic::new(rules::NOT_FETCHED, span, message).help(help)
            }
            Problem::DamagedLock(message) => {
                Diagnostic::new(rules::INVALID_REFERENCE, span, message)
                    .help("restore it, or remove it and run `conductor fetch`")
            }
            Problem::NotCached(wanted) => {
                let message = format!("`{}` has not been fetched", wanted.key);
                self.wanted.push(Spanned::new(*wanted, span));
                let root = self.reader.sources[Default::default()].path.display();
                Diagnostic::new(rules::NOT_FETCHED, span, message)
                    .help(format!("run `conductor fetch {root}`"))
            }
        }
    }
}
