//! A plugin's subagents and servers. Each part is read when a step first takes it.

use std::path::{Path, PathBuf};

use crate::diagnostic::{Diagnostic, rules, wording};
use crate::ir::{PLUGIN_ROOT, Plugin, PluginId, PluginParts, Runtime, Server, ServerId, Transport};
use crate::lower::Lowerer;
use crate::plugins::{CLAUDE_FOLDER, COPILOT_FOLDER, Manifest, SERVERS_KEY, ServerFile, subagents};
use crate::source::{Span, Spanned};
use crate::syntax::{self, Map};
use crate::template::{Reference, Text};
use crate::yaml::{self, Kind};

pub struct Loaded {
    id: PluginId,
    manifest: Manifest,
    has_subagents: bool,
    has_servers: bool,
}

impl Lowerer<'_> {
    /// `entry` is where the workflow names it.
    pub(super) fn load_plugin(
        &mut self,
        root: &Path,
        parts: PluginParts,
        entry: Span,
        runtime: &mut Runtime,
    ) -> Option<PluginId> {
        let real = self.reader.files.canonical(root).unwrap_or_else(|_| root.into());
        let known = self.plugins.loaded.remove(&real);
        let mut loaded =
            known.unwrap_or_else(|| self.add_plugin(root, real.clone(), entry, runtime));
        if let Some(Loaded { id, manifest, has_subagents, has_servers }) = &mut loaded {
            if parts.agents && !std::mem::replace(has_subagents, true) {
                let mut skipped = Vec::new();
                match subagents::read(manifest, self.reader.files, &mut skipped) {
                    Ok(found) => runtime.plugins[id.0 as usize].subagents = found,
                    Err(message) => self.report_broken_part(entry, message, "agents"),
                }
                for message in skipped {
                    self.report_message(rules::IGNORED_PLUGIN_PART, entry, message);
                }
            }
            if parts.mcp && !std::mem::replace(has_servers, true) {
                let file = manifest.server_file(self.reader.files);
                match file.and_then(|file| file.map(|it| self.read_servers(it)).transpose()) {
                    Ok(servers) => {
                        self.add_servers(servers.unwrap_or_default(), *id, entry, runtime)
                    }
                    Err(message) => self.report_broken_part(entry, message, "mcp"),
                }
            }
        }
        self.plugins.loaded.entry(real).or_insert(loaded).as_ref().map(|loaded| loaded.id)
    }

    fn add_plugin(
        &mut self,
        root: &Path,
        real: PathBuf,
        entry: Span,
        runtime: &mut Runtime,
    ) -> Option<Loaded> {
        let manifest = Manifest::read(root, self.reader.files).and_then(|manifest| {
            manifest.ok_or_else(|| {
                let folder = root.display();
                format!("`{folder}` is no plugin: it has no `plugin.json` in `{CLAUDE_FOLDER}` or `{COPILOT_FOLDER}`")
            })
        });
        let manifest =
            manifest.map_err(|it| self.report_message(rules::INVALID_PLUGIN, entry, it)).ok()?;
        let unloaded = manifest.unloaded_parts(self.reader.files);
        if !unloaded.is_empty() {
            let parts = wording::and_list(unloaded);
            let message = format!("the {parts} of the plugin `{}` are not loaded", manifest.name);
            self.report_message(rules::IGNORED_PLUGIN_PART, entry, message);
        }
        let id = PluginId(runtime.plugins.len() as u32);
        runtime.plugins.push(Plugin {
            name: manifest.name.clone(),
            root: real,
            subagents: Vec::new(),
        });
        Some(Loaded { id, manifest, has_subagents: false, has_servers: false })
    }

    fn report_broken_part(&mut self, entry: Span, message: String, switch: &str) {
        let help = format!("fix it, or leave that part out with `{switch}: false`");
        self.report_with_help(rules::INVALID_PLUGIN, entry, message, help);
    }

    /// They are read as a workflow's own are, so a finding points into the plugin's file.
    fn read_servers(&mut self, file: ServerFile) -> Result<Map<syntax::Server>, String> {
        let fault = |reason: String| format!("cannot read `{}`: {reason}", file.path.display());
        let id = self.reader.open_path(file.path.clone(), Span::default());
        let id = id.map_err(|error| fault(error.to_string()))?;
        let text = self.reader.sources[id].text.clone();
        serde_json::from_str::<serde::de::IgnoredAny>(&text).map_err(|it| fault(it.to_string()))?;
        let document = yaml::parse(id, &text);
        self.reader.diagnostics.extend(document.diagnostics);
        let mut node = document.root.as_ref();
        for _ in 0..=u8::from(file.is_manifest) {
            node = node.map(|node| node.get(SERVERS_KEY).unwrap_or(node));
        }
        let node = node.filter(|node| matches!(node.kind, Kind::Map(_)));
        let node = node.ok_or_else(|| fault("its servers must be a mapping by name".into()))?;
        Ok(self.reader.read_node(node).unwrap_or_default())
    }

    fn add_servers(
        &mut self,
        written: Map<syntax::Server>,
        plugin: PluginId,
        entry: Span,
        runtime: &mut Runtime,
    ) {
        for (name, settings) in written.0 {
            if let Some(own) =
                runtime.servers.iter().find(|it| it.plugin.is_none() && *it.name == name)
            {
                let owner = &runtime.plugin(plugin).name;
                let message =
                    format!("the plugin `{owner}` has a server `{name}`, and so has the workflow");
                let found = Diagnostic::new(rules::INVALID_PLUGIN, entry, message)
                    .related(own.name.span, "declared here")
                    .help("rename the workflow's, or leave the plugin's out with `mcp: false`");
                self.report(found);
                continue;
            }
            let known = self.variables.len();
            let server = self.server(Spanned::new(name, settings.key), settings);
            let variables = self.variables.split_off(known);
            let Some(mut server) = server else { continue };
            let id = ServerId(runtime.servers.len() as u32);
            for mut variable in variables.into_iter().filter(|it| it.reference.0 != PLUGIN_ROOT) {
                if is_in_env(&server, variable.span) {
                    variable.reference = optional(&variable.reference);
                }
                variable.server = Some(id);
                self.variables.push(variable);
            }
            if let Transport::Stdio { env, .. } = &mut server.transport.value {
                env.values_mut().for_each(|value| value.value = optional(value));
            }
            runtime.servers.push(Server { plugin: Some(plugin), ..server });
        }
    }
}

fn is_in_env(server: &Server, place: Span) -> bool {
    let Transport::Stdio { env, .. } = &*server.transport else { return false };
    env.values().any(|value| value.span.range().contains(&(place.start as usize)))
}

/// The text, with an empty default for each variable that has none.
fn optional(text: &Text) -> Text {
    let mut optional = text.0.clone();
    for reference in Reference::all(&text.0).into_iter().rev() {
        if reference.default.is_none() && text.0[reference.at.clone()] != *PLUGIN_ROOT {
            optional.insert_str(reference.at.end - 1, ":-");
        }
    }
    Text(optional)
}
