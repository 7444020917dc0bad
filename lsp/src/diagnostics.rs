//! Findings in the protocol's form, and which of them the editor already has.

use std::collections::{BTreeMap, HashMap};
use std::ops;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tower_lsp_server::ls_types::{
    Diagnostic, DiagnosticRelatedInformation, DiagnosticSeverity, Location, NumberOrString,
    PublishDiagnosticsParams, Uri,
};

use super::position::Lines;
use super::workspace::Workspace;
use crate::cli::Part;
use crate::diagnostic;
use crate::source::Span;

/// What was last sent for each file, with the revision of its document if it was open.
#[derive(Default)]
pub struct Shown(BTreeMap<Uri, (Option<u64>, Vec<Diagnostic>)>);

impl Shown {
    /// The lists to send: for each file that was edited, or whose findings have changed.
    pub fn update(&mut self, workspace: &Workspace) -> Vec<PublishDiagnosticsParams> {
        let open = workspace.documents.iter();
        let mut now: BTreeMap<_, _> = open
            .map(|(uri, document)| (uri.clone(), (Some(document.revision), Vec::new())))
            .collect();
        let mut locator = Locator::new(workspace);
        for (part, found) in workspace.report().findings() {
            if let Some((uri, converted)) = locator.convert(part, found) {
                now.entry(uri).or_default().1.push(converted);
            }
        }
        // Clearing comes first, since the editor may know one file by two spellings.
        let gone = self.0.keys().filter(|uri| !now.contains_key(uri)).map(|uri| (uri, Vec::new()));
        let changed = now.iter().filter(|(uri, entry)| self.0.get(uri) != Some(entry));
        let lists = (gone.chain(changed.map(|(uri, (_, list))| (uri, list.clone()))))
            .map(|(uri, list)| {
                let version = workspace.documents.get(uri).map(|document| document.version);
                PublishDiagnosticsParams::new(uri.clone(), list, version)
            })
            .collect();
        self.0 = now;
        lists
    }
}

/// Turns places in any file into the editor's, and counts each file's lines only once.
pub struct Locator<'w> {
    workspace: &'w Workspace,
    files: HashMap<PathBuf, Option<(Uri, Lines)>>,
}

impl<'w> Locator<'w> {
    pub fn new(workspace: &'w Workspace) -> Self {
        Self { workspace, files: HashMap::new() }
    }

    pub fn file(&mut self, path: &Path, text: &Arc<str>) -> Option<&(Uri, Lines)> {
        let Self { workspace, files } = self;
        let open = || Some((workspace.uri_of(path)?, Lines::new(text.clone(), workspace.encoding)));
        files.entry(path.to_owned()).or_insert_with(open).as_ref()
    }

    pub fn locate(
        &mut self,
        path: &Path,
        text: &Arc<str>,
        bytes: ops::Range<usize>,
    ) -> Option<Location> {
        let (uri, lines) = self.file(path, text)?;
        Some(Location::new(uri.clone(), lines.range(bytes)))
    }

    pub fn convert(
        &mut self,
        part: &Part,
        found: &diagnostic::Diagnostic,
    ) -> Option<(Uri, Diagnostic)> {
        let mut locate = |span: Span| {
            self.locate(part.real_path(span), &part.sources[span.file].text, span.range())
        };
        let Location { uri, range } = locate(found.span)?;
        let mut related: Vec<_> = (found.related.iter())
            .filter_map(|label| {
                let message = label.text.clone();
                Some(DiagnosticRelatedInformation { location: locate(label.span)?, message })
            })
            .collect();
        let mut lines = vec![found.message.clone()];
        lines.extend(found.label.clone());
        lines.extend(found.notes.iter().map(|note| format!("note: {note}")));
        lines.extend(found.help.iter().map(|help| format!("help: {help}")));
        if !self.workspace.features.related_information {
            related.clear();
            lines.extend(found.related.iter().map(|label| {
                let file = &part.sources[label.span.file];
                let name = file.path.file_name().unwrap_or_default().display();
                format!("{name}:{}: {}", file.position(label.span.start).line, label.text)
            }));
        }
        let severity =
            if found.is_error() { DiagnosticSeverity::ERROR } else { DiagnosticSeverity::WARNING };
        let converted = Diagnostic {
            range,
            severity: Some(severity),
            code: Some(NumberOrString::String(found.rule.name.to_owned())),
            source: Some("conductor".to_owned()),
            message: lines.join("\n"),
            related_information: Some(related).filter(|related| !related.is_empty()),
            ..Diagnostic::default()
        };
        Some((uri, converted))
    }
}
