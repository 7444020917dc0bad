//! Parses a large workflow's templates on a second thread, a few steps ahead of their evaluation.

use rustc_hash::FxHashMap;

use super::WorkflowEval;
use crate::ir::{Step, StepId, Template, TemplateRole};
use crate::template::{self, tree::Node};
use crate::threads;

const STEPS_IN_BATCH: usize = 64;

/// Bounds the memory of the trees that wait. Templates past it are parsed when they are evaluated.
const BYTES_IN_BATCH: usize = 256 << 10;

/// Templates that have parsed, by their address.
#[derive(Default)]
pub struct Trees<'p>(FxHashMap<usize, Vec<Node<'p>>>);

impl<'p> Trees<'p> {
    fn parse(templates: impl Iterator<Item = (TemplateRole, &'p Template)>) -> Self {
        let (mut trees, mut bytes) = (Self::default(), 0);
        for (role, template) in templates {
            bytes += template.text.len();
            if bytes > BYTES_IN_BATCH {
                break;
            }
            if role != TemplateRole::Condition || template::is_jinja_condition(&template.text) {
                trees.0.extend(template::parse(&template.text).ok().map(|it| (key(template), it)));
            }
        }
        trees
    }

    pub fn take(&mut self, template: &Template) -> Option<Vec<Node<'p>>> {
        self.0.remove(&key(template))
    }
}

fn key(template: &Template) -> usize {
    std::ptr::from_ref(template).addr()
}

impl<'p> WorkflowEval<'_, 'p> {
    /// Calls `visit` on each step. `templates` are those that it is likely to evaluate.
    pub(super) fn for_each_step<Templates>(
        &mut self,
        order: &[StepId],
        templates: fn(&'p Step) -> Templates,
        visit: fn(&mut Self, StepId),
    ) where
        Templates: Iterator<Item = (TemplateRole, &'p Template)>,
    {
        if order.len() < threads::FEWEST_STEPS {
            return order.iter().for_each(|&id| visit(self, id));
        }
        let workflow = self.facts.workflow;
        threads::pipeline(
            order.chunks(STEPS_IN_BATCH),
            |batch| Trees::parse(batch.iter().flat_map(|&id| templates(&workflow[id]))),
            |batch, trees| {
                self.state.trees = trees;
                batch.iter().for_each(|&id| visit(self, id));
            },
        );
    }
}
