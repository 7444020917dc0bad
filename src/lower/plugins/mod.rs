//! Plugins. Entries and sources are noted as each workflow is read, and loaded once all have been,
//! since a plugin's servers join the root's.

mod contents;
mod locate;
mod written;

use std::path::PathBuf;

use rustc_hash::FxHashMap;

use super::Lowerer;
use crate::diagnostic::{Diagnostic, rules};
use crate::ir::{
    Callee, PluginId, PluginParts, PluginUse, Provider, Runtime, StepKind, Support, Workflow,
};
use crate::source::{FileId, Span, Spanned};

#[derive(Default)]
pub struct Plugins {
    /// Every entry of a `plugins` list.
    entries: FxHashMap<Span, (String, PluginParts)>,
    sources: Vec<written::Source>,
    /// The nearest caller of each called workflow, whose sources it has too.
    callers: FxHashMap<FileId, FileId>,
    /// By real folder. `None` for one that could not be read.
    loaded: FxHashMap<PathBuf, Option<contents::Loaded>>,
}

impl Lowerer<'_> {
    pub fn load_plugins(&mut self, workflows: &mut [Workflow], runtime: &mut Runtime) {
        if self.plugins.entries.is_empty() && self.plugins.sources.is_empty() {
            return;
        }
        self.note_callers(workflows);
        self.open_sources(runtime);
        // Steps that inherit the runtime's list share its outcome.
        let mut lists = FxHashMap::default();
        for workflow in workflows {
            for step in &mut workflow.steps {
                let StepKind::Model(model) = &mut step.kind else { continue };
                let (provider, file) = (model.provider.name, workflow.file);
                // A provider that refuses plugins is reported as such.
                let takes_them = provider.capabilities().plugins != Support::Refused;
                let Some(first) = model.plugins.first().filter(|_| takes_them) else { continue };
                let load = || self.plugin_uses(&model.plugins, file, provider, runtime);
                model.plugin_uses =
                    lists.entry((first.span, file, provider)).or_insert_with(load).clone();
            }
        }
    }

    fn note_callers(&mut self, workflows: &[Workflow]) {
        for (index, workflow) in workflows.iter().enumerate() {
            for step in &workflow.steps {
                // Workflows are numbered breadth first, so this makes no cycle.
                if let StepKind::Call(call) = &step.kind
                    && let Callee::Local(callee) = *call.callee
                    && callee.0 as usize > index
                {
                    let callee = workflows[callee.0 as usize].file;
                    self.plugins.callers.entry(callee).or_insert(workflow.file);
                }
            }
        }
    }

    /// Empty unless every entry could be loaded.
    fn plugin_uses(
        &mut self,
        entries: &[Spanned<String>],
        file: FileId,
        provider: Provider,
        runtime: &mut Runtime,
    ) -> Vec<PluginUse> {
        let (mut uses, mut is_whole) = (Vec::<PluginUse>::new(), true);
        for entry in entries {
            let loaded =
                self.plugins.entries.get(&entry.span).cloned().and_then(|(name, parts)| {
                    let root =
                        self.locate_plugin(&Spanned::new(name, entry.span), file, provider)?;
                    let plugin = self.load_plugin(&root, parts, entry.span, runtime)?;
                    Some(PluginUse { plugin, parts, span: entry.span })
                });
            is_whole &= loaded.is_some();
            let is_new = |new: &PluginUse| {
                uses.iter().all(|it| (it.plugin, it.parts) != (new.plugin, new.parts))
            };
            if let Some(used) = loaded.filter(is_new) {
                if let Some(found) = uses.iter().find_map(|earlier| clash(earlier, &used, runtime))
                {
                    self.report(found);
                }
                uses.push(used);
            }
        }
        if is_whole { uses } else { Vec::new() }
    }
}

/// Why one step cannot have both.
fn clash(earlier: &PluginUse, later: &PluginUse, runtime: &Runtime) -> Option<Diagnostic> {
    let (first, second) = (runtime.plugin(earlier.plugin), runtime.plugin(later.plugin));
    let servers = |id: PluginId| {
        runtime.servers.iter().filter(move |it| it.plugin == Some(id)).map(|it| it.name.as_str())
    };
    let message = if earlier.plugin == later.plugin {
        format!("the plugin `{}` is listed twice, with different parts", first.name)
    } else if first.name == second.name {
        format!("two different plugins are named `{}`", first.name)
    } else {
        let shared =
            servers(later.plugin).find(|name| servers(earlier.plugin).any(|it| it == *name));
        let name = shared.filter(|_| earlier.parts.mcp && later.parts.mcp)?;
        format!("the plugins `{}` and `{}` both have a server `{name}`", first.name, second.name)
    };
    Some(
        Diagnostic::new(rules::INVALID_PLUGIN, later.span, message)
            .related(earlier.span, "the other is here"),
    )
}
