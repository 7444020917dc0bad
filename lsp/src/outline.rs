//! A document's symbols, and the links on its paths.

use tower_lsp_server::ls_types::{DocumentLink, DocumentSymbol, SymbolKind};

use super::declarations::{self, Declaration, Kind};
use super::position::Lines;
use super::view::Want;
use super::workspace::{File, Workspace};
use crate::cli;
use crate::source::FileId;

pub fn symbols(workspace: &mut Workspace, file: &File) -> Vec<DocumentSymbol> {
    // A sub-workflow's own servers are only seen from its own view, which is the last.
    let Some(view) = workspace.views(file, Want::Structure).last() else { return Vec::new() };
    let Some(id) = view.id(&file.path) else { return Vec::new() };
    let tops: Vec<_> = declarations::all(&view).into_iter().flatten().collect();
    written_in(id, &tops, &file.lines)
}

fn written_in(file: FileId, family: &[Declaration], lines: &Lines) -> Vec<DocumentSymbol> {
    let mut symbols = Vec::new();
    for declaration in family {
        let children = written_in(file, &declaration.children, lines);
        // Editors refuse a symbol with a blank name.
        if declaration.name.span.file == file && !declaration.name.trim().is_empty() {
            symbols.push(symbol(declaration, children, lines));
        } else {
            symbols.extend(children);
        }
    }
    symbols.sort_by_key(|symbol| symbol.selection_range.start);
    symbols.dedup_by_key(|symbol| symbol.selection_range);
    symbols
}

fn symbol(
    declaration: &Declaration,
    children: Vec<DocumentSymbol>,
    lines: &Lines,
) -> DocumentSymbol {
    let Declaration { name, extent, variety, ty, .. } = declaration;
    // Through an alias, a name may stand outside what it names.
    let holds_name =
        [name.span.start, name.span.end].iter().all(|&at| extent.touches(name.span.file, at));
    let kind = match declaration.kind {
        Kind::Input | Kind::Item => SymbolKind::VARIABLE,
        Kind::Server => SymbolKind::MODULE,
        Kind::Step => SymbolKind::FUNCTION,
        Kind::Group => SymbolKind::NAMESPACE,
        Kind::Field | Kind::Answer => SymbolKind::FIELD,
        Kind::Result => SymbolKind::PROPERTY,
    };
    let detail = Some(variety.to_string()).filter(|variety| !variety.is_empty());
    #[expect(deprecated, reason = "the struct cannot be made without that field")]
    DocumentSymbol {
        name: name.value.clone(),
        detail: detail.or_else(|| ty.as_ref().map(super::markdown::brief)),
        kind,
        tags: None,
        deprecated: None,
        range: lines.range(if holds_name { extent.range() } else { name.span.range() }),
        selection_range: lines.range(name.span.range()),
        children: Some(children).filter(|children| !children.is_empty()),
    }
}

pub fn links(workspace: &mut Workspace, file: &File) -> Vec<DocumentLink> {
    let Some(view) = workspace.views(file, Want::Structure).next() else { return Vec::new() };
    let here = view.analysis.links.iter().filter(|(span, _)| view.path(span.file) == file.path);
    here.map(|(span, path)| DocumentLink {
        range: file.lines.range(span.range()),
        target: workspace.uri_of(&cli::real_path(path)),
        tooltip: None,
        data: None,
    })
    .collect()
}
