//! Fills in what an editor or `show` can use. It reports nothing.

use super::facts::{Frame, PendingUse, Presence, ProgramFacts, Signature, Use};
use super::flow::{Flow, SearchResult};
use super::logic::Cond;
use crate::diagnostic::Diagnostic;
use crate::ir::Program;

pub fn build(_: &Program, facts: &mut ProgramFacts, _: &mut Vec<Diagnostic>) {
    let ProgramFacts { query, workflows, inferred, .. } = facts;
    for facts in workflows {
        if query.types {
            let steps = facts.workflow.steps().map(|(step, _)| facts.output_type(step)).collect();
            inferred.workflows.push(Signature { steps, result: facts.contract.result.clone() });
        }
        for PendingUse { span, ty, declared, frame, missing } in facts.uses.drain(..) {
            let presence = presence(&mut facts.flow, frame, missing);
            inferred.uses.push(Use { span, ty, presence, declared });
        }
    }
}

fn presence(flow: &mut Flow, frame: Frame, missing: Cond) -> Presence {
    let absent = flow.logic.and(frame.guard, missing);
    let present = flow.logic.without(frame.guard, missing);
    // An editor wants the best answer even while the graph has gaps, so this asks for no proof.
    let mut is_impossible = |cond| flow.route_to(frame.point, cond) == SearchResult::Impossible;
    match missing {
        Cond::FALSE => Presence::Always,
        Cond::TRUE => Presence::Never,
        _ if is_impossible(absent) => Presence::Always,
        _ if is_impossible(present) => Presence::Never,
        _ => Presence::Sometimes,
    }
}
