//! Folds findings that one decision answers, such as a retired model that ten steps name, into the first.

use rustc_hash::FxHashMap;

use super::facts::ProgramFacts;
use crate::diagnostic::{Diagnostic, rules};
use crate::ir::Program;

pub fn fold(_: &Program, _: &mut ProgramFacts, out: &mut Vec<Diagnostic>) {
    let folded = [
        rules::RETIRED_MODEL,
        rules::MISSPELT_MODEL,
        rules::UNDECLARED_SCRIPT_FIELD,
        rules::UNREAD_GATE_TEXT,
    ];
    let mut causes: FxHashMap<_, Vec<Diagnostic>> = FxHashMap::default();
    for found in out.extract_if(.., |found| folded.contains(&found.rule)) {
        // Whoever leaves several gates' text unread takes it to be passed on by itself.
        let subject = (found.rule != rules::UNREAD_GATE_TEXT).then(|| found.message.clone());
        causes.entry((found.span.file, subject)).or_default().push(found);
    }
    for mut same in causes.into_values() {
        same.sort_by_key(|found| found.span);
        same.dedup_by_key(|found| found.span);
        let mut first = same.remove(0);
        same.iter().for_each(|found| first.repeat(found.span));
        if let Some(fix) = &mut first.fix {
            fix.edits
                .extend(same.into_iter().filter_map(|found| found.fix).flat_map(|fix| fix.edits));
        }
        out.push(first);
    }
}
