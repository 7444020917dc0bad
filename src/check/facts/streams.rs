//! A script's `stdout`, `stderr` and `exit_code`, which keys of the JSON that it prints can replace.

use super::Facts;
use crate::check::logic::{Term, TermId};
use crate::diagnostic::{Diagnostic, Level};
use crate::ir::shape::SCRIPT_STREAMS;
use crate::ir::{Script, StepKind, Template, ValueKind};

/// Programs that never print a JSON object.
const PLAIN_PROGRAMS: [&str; 7] = ["false", "nproc", "pwd", "sleep", "test", "true", "wc"];
/// Programs that print no key which their arguments do not spell.
const ECHOING_PROGRAMS: [&str; 5] = ["date", "echo", "expr", "printf", "seq"];

/// How many operations are followed back to a stream.
const MOST_HOPS: u32 = 8;

impl Facts<'_> {
    /// `found` is about the type of `term`. It is no error if a script can give that another type.
    pub fn unless_replaced(&self, found: Diagnostic, term: TermId) -> Diagnostic {
        let Some(name) = self.replaceable_stream(term).filter(|_| found.is_error()) else {
            return found;
        };
        Diagnostic { level: Level::Warning, ..found }.note(format!(
            "this fails unless the script prints JSON with a key `{name}`; if it does, declare that in its `output`"
        ))
    }

    /// The stream from which `term` has its type, if the script may replace that stream.
    pub fn replaceable_stream(&self, term: TermId) -> Option<&'static str> {
        self.stream_behind(term, MOST_HOPS)
    }

    fn stream_behind(&self, term: TermId, hops: u32) -> Option<&'static str> {
        let (logic, hops) = (&self.flow.logic, hops.checked_sub(1)?);
        match &logic[term].term {
            Term::Key(owner, name) => self.own_stream(*owner, name).or_else(|| {
                // A `set` step passes on the type of a number, but reads text anew.
                (logic[term].ty.kind() == Some(ValueKind::Number)).then_some(())?;
                let cases = self.flow.definitions.get(&term)?;
                cases.iter().find_map(|&(_, case)| self.stream_behind(case, hops))
            }),
            Term::Item(_, of) => self.stream_behind(*of, hops),
            Term::Applied(
                "[i]" | "[:]" | "*" | "first" | "last" | "list" | "max" | "min" | "reverse"
                | "sort",
                operands,
            ) => self.stream_behind(*operands.first()?, hops),
            _ => None,
        }
    }

    fn own_stream(&self, output: TermId, name: &str) -> Option<&'static str> {
        let stream = SCRIPT_STREAMS.into_iter().find(|stream| *stream == name)?;
        let fields = self.flow.logic[output].ty.as_object()?;
        let is_script = fields.rest.is_some()
            && SCRIPT_STREAMS.iter().all(|stream| fields.members.contains_key(*stream));
        let is_kept = self.step_with_output(output).is_some_and(|step| {
            matches!(&self.workflow[step].kind, StepKind::Script(script) if never_prints(script, stream))
        });
        (is_script && fields.members[stream].declared.is_none() && !is_kept).then_some(stream)
    }
}

/// Whether it is known that the script prints no JSON with this key.
fn never_prints(script: &Script, key: &str) -> bool {
    let program = script.command.text.as_str();
    let may_spell =
        |arg: &Template| [key, "{{", "{%", "${"].iter().any(|part| arg.text.contains(part));
    PLAIN_PROGRAMS.contains(&program)
        || (ECHOING_PROGRAMS.contains(&program) && !script.args.iter().any(may_spell))
}
