//! Parallel and for_each groups.

use rustc_hash::FxHashSet;

use super::Lowerer;
use super::names::{Body, Declared, NameKind, is_identifier};
use super::steps::StepContext;
use crate::diagnostic::{Diagnostic, Remedy, rules};
use crate::ir::scope::{CONTEXT, INDEX, KEY, OUTPUT, WORKFLOW};
use crate::ir::{Bounded, ForEach, Parallel, PathRoot, Step, StepGaps, StepId, StepKind};
use crate::source::{Span, Spanned};
use crate::syntax::{self, Entry};

const DEFAULT_MAX_CONCURRENT: u32 = 10;

/// The steps that are written inside for_each groups. Their ids follow all others.
pub struct Inline {
    pub first_id: usize,
    pub steps: Vec<Step>,
}

impl Lowerer<'_> {
    pub fn parallel(
        &mut self,
        group: syntax::Parallel,
        name: &Spanned<String>,
        steps: &mut [Step],
        gaps: &mut StepGaps,
    ) -> StepKind {
        if let Some(key) =
            group.agents.key().filter(|_| group.agents.get().is_some_and(|it| it.len() < 2))
        {
            self.report_message(
                rules::INVALID_VALUE,
                key,
                "a parallel group needs at least two steps",
            );
        }
        let written = group.agents.value().unwrap_or_default();
        let count = written.len();
        let members: Vec<_> =
            written.into_iter().filter_map(|it| self.member(&it.name()?, steps)).collect();
        if members.len() < count.max(1) || group.failure_mode.is_unread() {
            (gaps.routes, gaps.output) = (true, true);
        }
        let ids: FxHashSet<_> = members.iter().map(|member| member.value).collect();
        let mut seen = FxHashSet::default();
        for member in &members {
            let step = &mut steps[member.index()];
            if seen.insert(member.value) {
                self.check_member(step, member, name, &ids);
            } else {
                let message =
                    format!("`{}` is listed twice, and only one result is kept", *step.name);
                let found = Diagnostic::new(rules::DUPLICATE_STEP, member.span, message);
                self.report(found.help("remove this one").remedy(Remedy::Remove(member.span)));
            }
        }
        StepKind::Parallel(Parallel {
            members,
            failure_mode: group.failure_mode.value().unwrap_or_default(),
        })
    }

    fn member(&mut self, name: &Spanned<String>, steps: &[Step]) -> Option<Spanned<StepId>> {
        let id = self.step_named(name)?;
        let step = steps
            .get(id.index())
            .filter(|_| self.names.get(name).is_some_and(|it| it.sort == NameKind::Step));
        let diagnostic = match step {
            Some(Step {
                kind: StepKind::Model(_) | StepKind::Set(_) | StepKind::Tool(_), ..
            }) => return Some(id),
            Some(step) => {
                let kind = step.kind.name();
                let message =
                    format!("`{}` is a {kind} step, which cannot run in a parallel group", **name);
                Diagnostic::new(rules::INVALID_MEMBER, name.span, message)
                    .related(step.name.span, "defined here")
            }
            None => {
                let message = format!("`{}` is a group, and groups cannot hold groups", **name);
                Diagnostic::new(rules::INVALID_MEMBER, name.span, message)
            }
        };
        self.report(diagnostic.help("members can be model, set and mcp steps"));
        None
    }

    fn check_member(
        &mut self,
        step: &mut Step,
        id: &Spanned<StepId>,
        group: &str,
        all: &FxHashSet<StepId>,
    ) {
        let name = step.name.as_str();
        let listed = format!("a member of `{group}`");
        if let Some(route) = step.routes.first() {
            let message =
                format!("`{name}` runs in a parallel group, where its routes are ignored");
            let diagnostic = Diagnostic::new(rules::MEMBER_ROUTES, route.to.span, message);
            self.report(diagnostic.related(id.span, &listed).help("put the routes on the group"));
        }
        for entry in &step.input {
            if let PathRoot::Step(read) = *entry.path.root
                && read != id.value
                && all.contains(&read)
            {
                let message =
                    format!("`{name}` lists a step that runs beside it, and cannot see it");
                let diagnostic =
                    Diagnostic::new(rules::SIBLING_INPUT, entry.path.root.span, message);
                self.report(diagnostic.related(id.span, &listed).help("run one after the other"));
            }
        }
        self.report_dialog(step, id.span);
        self.report_error_exit(step, id.span);
    }

    fn report_error_exit(&mut self, step: &Step, member: Span) {
        if let Some(to) = step.error_routes.iter().find_map(|route| route.target()) {
            let message = "inside a group, an error route can only have `retry`";
            let diagnostic = Diagnostic::new(rules::MEMBER_ROUTES, to.span, message)
                .related(member, "this step runs in one");
            self.report(diagnostic.help("give the group a route with `on_error: group.failed`"));
        }
    }

    fn report_dialog(&mut self, step: &Step, member: Span) {
        if let StepKind::Model(model) = &step.kind
            && let Some(dialog) = &model.dialog
        {
            let diagnostic = Diagnostic::new(
                rules::IGNORED_KEY,
                dialog.span,
                "`dialog` is ignored inside a group",
            );
            self.report(diagnostic.related(member, "this step runs in one"));
        }
    }

    pub fn for_each(
        &mut self,
        group: syntax::ForEach,
        setup: &StepContext,
        earlier: &mut [Step],
        inline: &mut Inline,
    ) -> Option<StepKind> {
        let source = group.source.name().and_then(|source| self.source(&source));
        let variable = group.r#as.name().filter(|name| self.is_item_name(name));
        let body =
            group.agent.entry().and_then(|step| self.inline_step(step, setup, earlier, inline));
        if group.key_by.is_unread() || group.failure_mode.is_unread() {
            return None;
        }
        let variable = variable?;
        let key_by = match group.key_by.name().filter(|path| !path.is_empty()) {
            Some(path) => Some(self.key_by(&path, &variable)?),
            None => None,
        };
        let group = ForEach {
            source: source?,
            variable,
            body: StepId((inline.first_id + inline.steps.len()) as u32),
            max_concurrent: group
                .max_concurrent
                .number()
                .map_or(Bounded::of::<DEFAULT_MAX_CONCURRENT>(), |max| *max),
            max_items: group.max_items.number(),
            key_by,
            failure_mode: group.failure_mode.value().unwrap_or_default(),
        };
        inline.steps.push(body?);
        Some(StepKind::ForEach(group.into()))
    }

    fn inline_step(
        &mut self,
        entry: Entry<syntax::Step>,
        setup: &StepContext,
        earlier: &mut [Step],
        inline: &mut Inline,
    ) -> Option<Step> {
        let mut declared = Declared::new(entry, Body::Step)?;
        let name = declared.name.clone();
        if let Some(group) = self.names.get(&name).filter(|known| known.sort == NameKind::ForEach) {
            let message =
                format!("a group's step cannot be named `{}`, like a for_each group", *name);
            self.report(
                Diagnostic::new(rules::NAME_CLASH, name.span, message)
                    .related(group.span, "the group"),
            );
        }
        let words = [
            "`routes` without `on_error` are ignored on the step of a for_each group",
            "put the routes on the group",
        ];
        self.keep_error_routes(&mut declared.common.routes, words);
        let group = StepId(earlier.len() as u32);
        let step = self.step(declared, Some(group), setup, earlier, inline);
        self.report_dialog(&step, name.span);
        self.report_error_exit(&step, name.span);
        if matches!(
            step.kind,
            StepKind::Model(_) | StepKind::Set(_) | StepKind::Tool(_) | StepKind::Call(_)
        ) {
            return Some(step);
        }
        let message = format!("a {} step cannot run in a for_each group", step.kind.name());
        let help = "move it into a workflow of its own, and call that with `type: workflow`";
        self.report_with_help(rules::INVALID_MEMBER, name.span, message, help);
        None
    }

    fn is_item_name(&mut self, name: &Spanned<String>) -> bool {
        let (text, span) = (name.as_str(), name.span);
        if [WORKFLOW, CONTEXT, OUTPUT, INDEX, KEY].contains(&text) {
            self.report_message(
                rules::INVALID_VALUE,
                span,
                format!("`as` cannot be `{text}`, which is built in"),
            );
            return false;
        }
        if !is_identifier(text) {
            let message = format!("templates cannot read an item named `{text}`");
            self.report_with_help(
                rules::INVALID_VALUE,
                span,
                message,
                "use letters, digits and `_`",
            );
            return false;
        }
        if let Some(step) = self.names.get(text) {
            let message = format!("the item `{text}` hides the step of that name");
            let diagnostic = Diagnostic::new(rules::SHADOWED_STEP, span, message);
            self.report(
                diagnostic.related(step.span, "hidden inside the group").help("rename one of them"),
            );
        }
        true
    }
}
