//! The protocol's messages. Each queues its job before it first waits, so jobs keep their order.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock, mpsc};

use serde_json::{Value, json};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;
use tower_lsp_server::jsonrpc::{Error, ErrorCode, Result};
use tower_lsp_server::ls_types::*;
use tower_lsp_server::{Client, LanguageServer};

use super::client::{APPLY_EDIT, Features};
use super::position::Encoding;
use super::worker::Job;
use super::workspace::{File, Workspace};
use super::{actions, completion, hover, navigation, outline, parent, rename, tokens};

/// The protocol's `RequestFailed`: the request was understood, and its message is for the user.
const REFUSED: ErrorCode = ErrorCode::ServerError(-32803);

pub struct Backend {
    pub client: Client,
    jobs: mpsc::Sender<Job>,
    in_session: Arc<AtomicBool>,
    parent_gone: CancellationToken,
    features: OnceLock<Features>,
}

impl LanguageServer for Backend {
    async fn initialize(&self, params: InitializeParams) -> Result<InitializeResult> {
        let features = *self.features.get_or_init(|| Features::of(&params.capabilities));
        // From inside a container the editor's process cannot be seen, which is no reason to exit.
        params.process_id.inspect(|&id| _ = parent::watch(id, &self.parent_gone));
        let offered = params.capabilities.general.and_then(|it| it.position_encodings);
        let encoding = Encoding::best_of(&offered.unwrap_or_default());
        self.in_session.store(true, Ordering::Relaxed);

        #[expect(deprecated, reason = "some editors send nothing else")]
        let folders = match params.workspace_folders.filter(|folders| !folders.is_empty()) {
            Some(folders) => folders.into_iter().map(|folder| folder.uri).collect(),
            None => Vec::from_iter(params.root_uri),
        };
        self.queue(move |workspace| {
            (workspace.encoding, workspace.features) = (encoding, features);
            workspace.change_folders(&folders, &[]);
        });
        let version = Some(env!("CARGO_PKG_VERSION").to_owned());
        Ok(InitializeResult {
            capabilities: capabilities(encoding, features),
            server_info: Some(ServerInfo { name: "conductor".to_owned(), version }),
            ..InitializeResult::default()
        })
    }

    async fn initialized(&self, _: InitializedParams) {
        if !self.features().watches_files {
            return;
        }
        // A prompt may have any name.
        let everything = Registration {
            id: "files".to_owned(),
            method: "workspace/didChangeWatchedFiles".to_owned(),
            register_options: Some(json!({"watchers": [{"globPattern": "**/*"}]})),
        };
        let client = self.client.clone();
        tokio::spawn(async move { client.register_capability(vec![everything]).await });
    }

    async fn shutdown(&self) -> Result<()> {
        self.in_session.store(false, Ordering::Relaxed);
        Ok(())
    }

    async fn did_open(&self, params: DidOpenTextDocumentParams) {
        self.queue(|workspace| workspace.open(params.text_document));
    }

    async fn did_change(&self, params: DidChangeTextDocumentParams) {
        self.queue(|workspace| workspace.edit(params.text_document, params.content_changes));
    }

    async fn did_save(&self, params: DidSaveTextDocumentParams) {
        self.queue(move |workspace| workspace.changed_on_disk(&params.text_document.uri));
    }

    async fn did_close(&self, params: DidCloseTextDocumentParams) {
        self.queue(move |workspace| workspace.close(&params.text_document.uri));
    }

    async fn did_change_watched_files(&self, params: DidChangeWatchedFilesParams) {
        self.queue(move |workspace| {
            params.changes.iter().for_each(|change| workspace.changed_on_disk(&change.uri));
        });
    }

    async fn did_change_workspace_folders(&self, params: DidChangeWorkspaceFoldersParams) {
        let [added, removed] = [params.event.added, params.event.removed]
            .map(|folders| folders.into_iter().map(|folder| folder.uri).collect::<Vec<_>>());
        self.queue(move |workspace| workspace.change_folders(&added, &removed));
    }

    async fn completion(&self, params: CompletionParams) -> Result<Option<CompletionResponse>> {
        let items = self.ask_at(params.text_document_position, completion::complete).await?;
        Ok(Some(CompletionResponse::Array(items)))
    }

    async fn hover(&self, params: HoverParams) -> Result<Option<Hover>> {
        self.ask_at(params.text_document_position_params, hover::hover).await
    }

    async fn goto_definition(
        &self,
        params: GotoDefinitionParams,
    ) -> Result<Option<GotoDefinitionResponse>> {
        let found = self.ask_at(params.text_document_position_params, navigation::definitions);
        Ok(Some(found.await?).filter(|found| !found.is_empty()).map(GotoDefinitionResponse::Array))
    }

    async fn references(&self, params: ReferenceParams) -> Result<Option<Vec<Location>>> {
        let declarations = params.context.include_declaration;
        self.ask_at(params.text_document_position, move |workspace, file, offset| {
            navigation::references(workspace, file, offset, declarations)
        })
        .await
    }

    async fn prepare_rename(
        &self,
        params: TextDocumentPositionParams,
    ) -> Result<Option<PrepareRenameResponse>> {
        Ok(self.ask_at(params, rename::prepare).await?.map(PrepareRenameResponse::Range))
    }

    async fn rename(&self, params: RenameParams) -> Result<Option<WorkspaceEdit>> {
        let renamed = self.ask_at(params.text_document_position, move |workspace, file, offset| {
            Some(rename::rename(workspace, file, offset, params.new_name.trim()))
        });
        let refuse = |message: String| Error { code: REFUSED, message: message.into(), data: None };
        renamed.await?.transpose().map_err(refuse)
    }

    async fn code_action(&self, params: CodeActionParams) -> Result<Option<CodeActionResponse>> {
        let wanted =
            |kind: &CodeActionKind| CodeActionKind::QUICKFIX.as_str().starts_with(kind.as_str());
        if params.context.only.is_some_and(|kinds| !kinds.iter().any(wanted)) {
            return Ok(Some(Vec::new()));
        }
        let fixes = self.ask(params.text_document, move |workspace, file| {
            actions::quick_fixes(workspace, file, params.range)
        });
        Ok(Some(fixes.await?.into_iter().map(|fix| self.features().action(fix)).collect()))
    }

    async fn execute_command(&self, mut params: ExecuteCommandParams) -> Result<Option<Value>> {
        let edit = params.arguments.pop().filter(|_| params.command == APPLY_EDIT);
        let edit = edit.and_then(|edit| serde_json::from_value(edit).ok());
        let edit = edit.ok_or_else(|| Error::invalid_params("unknown command, or no edit"))?;
        // Not awaited: an editor that never answers must not hold up other requests.
        let client = self.client.clone();
        tokio::spawn(async move { client.apply_edit(edit).await });
        Ok(None)
    }

    async fn document_symbol(
        &self,
        params: DocumentSymbolParams,
    ) -> Result<Option<DocumentSymbolResponse>> {
        let uri = params.text_document.uri.clone();
        let symbols = self.ask(params.text_document, outline::symbols).await?;
        Ok(Some(self.features().symbols(&uri, symbols)))
    }

    async fn document_link(&self, params: DocumentLinkParams) -> Result<Option<Vec<DocumentLink>>> {
        self.ask(params.text_document, outline::links).await.map(Some)
    }

    async fn semantic_tokens_full(
        &self,
        params: SemanticTokensParams,
    ) -> Result<Option<SemanticTokensResult>> {
        let data = self.ask(params.text_document, tokens::tokens).await?;
        Ok(Some(SemanticTokens { result_id: None, data }.into()))
    }
}

impl Backend {
    pub fn new(
        client: Client,
        jobs: mpsc::Sender<Job>,
        in_session: Arc<AtomicBool>,
        parent_gone: CancellationToken,
    ) -> Self {
        Self { client, jobs, in_session, parent_gone, features: OnceLock::new() }
    }

    fn features(&self) -> Features {
        self.features.get().copied().unwrap_or_default()
    }

    fn queue(&self, job: impl FnOnce(&mut Workspace) + Send + 'static) {
        // The worker lives as long as this sender does.
        drop(self.jobs.send(Box::new(job)));
    }

    /// The answer about a file that cannot be read is empty.
    async fn ask<T: Default + Send + 'static>(
        &self,
        document: TextDocumentIdentifier,
        question: impl FnOnce(&mut Workspace, &File) -> T + Send + 'static,
    ) -> Result<T> {
        let (reply, answer) = oneshot::channel();
        self.queue(move |workspace| {
            let is_cancelled = reply.is_closed();
            if !is_cancelled {
                let file = workspace.file(&document.uri);
                drop(reply.send(file.map(|file| question(workspace, &file)).unwrap_or_default()));
            }
        });
        answer.await.map_err(|_| Error::internal_error())
    }

    async fn ask_at<T: Default + Send + 'static>(
        &self,
        place: TextDocumentPositionParams,
        question: impl FnOnce(&mut Workspace, &File, usize) -> T + Send + 'static,
    ) -> Result<T> {
        self.ask(place.text_document, move |workspace, file| {
            question(workspace, file, file.lines.offset(place.position))
        })
        .await
    }
}

fn capabilities(encoding: Encoding, features: Features) -> ServerCapabilities {
    let sync = TextDocumentSyncOptions {
        open_close: Some(true),
        change: Some(TextDocumentSyncKind::INCREMENTAL),
        save: Some(TextDocumentSyncSaveOptions::Supported(true)),
        ..Default::default()
    };
    let tokens = SemanticTokensOptions {
        legend: tokens::legend(),
        full: Some(SemanticTokensFullOptions::Bool(true)),
        ..Default::default()
    };
    let folders = WorkspaceFoldersServerCapabilities {
        supported: Some(true),
        change_notifications: Some(OneOf::Left(true)),
    };
    let actions = CodeActionOptions {
        code_action_kinds: Some(vec![CodeActionKind::QUICKFIX]),
        ..Default::default()
    };
    let commands =
        ExecuteCommandOptions { commands: vec![APPLY_EDIT.to_owned()], ..Default::default() };
    ServerCapabilities {
        position_encoding: Some(encoding.kind()),
        text_document_sync: Some(sync.into()),
        completion_provider: Some(CompletionOptions {
            trigger_characters: Some(".|/'\"".chars().map(String::from).collect()),
            ..Default::default()
        }),
        hover_provider: Some(true.into()),
        definition_provider: Some(OneOf::Left(true)),
        references_provider: Some(OneOf::Left(true)),
        rename_provider: Some(OneOf::Right(RenameOptions {
            prepare_provider: Some(true),
            work_done_progress_options: Default::default(),
        })),
        code_action_provider: Some(if features.action_literals {
            actions.into()
        } else {
            true.into()
        }),
        execute_command_provider: (!features.action_literals).then_some(commands),
        document_symbol_provider: Some(OneOf::Left(true)),
        document_link_provider: Some(DocumentLinkOptions {
            resolve_provider: None,
            work_done_progress_options: Default::default(),
        }),
        semantic_tokens_provider: Some(tokens.into()),
        workspace: Some(WorkspaceServerCapabilities {
            workspace_folders: Some(folders),
            file_operations: None,
        }),
        ..Default::default()
    }
}
