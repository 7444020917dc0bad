//! What the editor can do, and the plain forms for one that lacks a capability.

use tower_lsp_server::ls_types::*;

use super::markdown;

/// Applies the edit that is its argument, for an editor that takes only commands as code actions.
pub const APPLY_EDIT: &str = "conductor.applyEdit";

#[derive(Clone, Copy, Default)]
pub struct Features {
    pub watches_files: bool,
    pub related_information: bool,
    pub action_literals: bool,
    markdown_hover: bool,
    markdown_completion: bool,
    nested_symbols: bool,
}

impl Features {
    pub fn of(client: &ClientCapabilities) -> Self {
        let watching = client.workspace.as_ref().and_then(|it| it.did_change_watched_files);
        let text = client.text_document.clone().unwrap_or_default();
        let has_markdown =
            |kinds: Option<Vec<_>>| kinds.unwrap_or_default().contains(&MarkupKind::Markdown);
        let item = text.completion.and_then(|it| it.completion_item);
        let nesting = text.document_symbol.and_then(|it| it.hierarchical_document_symbol_support);
        let related = text.publish_diagnostics.and_then(|it| it.related_information);
        Self {
            watches_files: watching.and_then(|it| it.dynamic_registration) == Some(true),
            related_information: related == Some(true),
            action_literals: text
                .code_action
                .is_some_and(|it| it.code_action_literal_support.is_some()),
            markdown_hover: has_markdown(text.hover.and_then(|it| it.content_format)),
            markdown_completion: has_markdown(item.and_then(|it| it.documentation_format)),
            nested_symbols: nesting == Some(true),
        }
    }

    pub fn hover(self, text: String) -> HoverContents {
        HoverContents::Markup(match self.markdown_hover {
            true => MarkupContent { kind: MarkupKind::Markdown, value: text },
            false => MarkupContent { kind: MarkupKind::PlainText, value: markdown::plain(&text) },
        })
    }

    pub fn documentation(self, text: String) -> Documentation {
        match self.markdown_completion {
            true => Documentation::MarkupContent(MarkupContent {
                kind: MarkupKind::Markdown,
                value: text,
            }),
            false => Documentation::String(markdown::plain(&text)),
        }
    }

    pub fn action(self, action: CodeAction) -> CodeActionOrCommand {
        if self.action_literals {
            return action.into();
        }
        let arguments = vec![serde_json::json!(action.edit)];
        Command::new(action.title, APPLY_EDIT.to_owned(), Some(arguments)).into()
    }

    pub fn symbols(self, uri: &Uri, symbols: Vec<DocumentSymbol>) -> DocumentSymbolResponse {
        if self.nested_symbols {
            return DocumentSymbolResponse::Nested(symbols);
        }
        let mut flat = Vec::new();
        flatten(uri, symbols, None, &mut flat);
        DocumentSymbolResponse::Flat(flat)
    }
}

fn flatten(
    uri: &Uri,
    symbols: Vec<DocumentSymbol>,
    container: Option<&str>,
    out: &mut Vec<SymbolInformation>,
) {
    for symbol in symbols {
        #[expect(deprecated, reason = "the struct cannot be made without that field")]
        out.push(SymbolInformation {
            name: symbol.name.clone(),
            kind: symbol.kind,
            tags: None,
            deprecated: None,
            location: Location::new(uri.clone(), symbol.range),
            container_name: container.map(str::to_owned),
        });
        flatten(uri, symbol.children.unwrap_or_default(), Some(&symbol.name), out);
    }
}
