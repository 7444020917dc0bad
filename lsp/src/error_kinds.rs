//! The kinds of error that an `on_error` could name.

use tower_lsp_server::ls_types::CompletionItemKind as Icon;

use super::markdown;
use super::offers::Offer;
use super::trail::Trail;
use crate::diagnostic::wording::and_list;
use crate::ir::{Escapes, Program, Workflow, error_kind};

/// Those that the step of the route at `trail` can raise, the workflow's own first.
pub fn offers(program: &Program, workflow: &Workflow, trail: &Trail) -> Vec<Offer> {
    let owner = trail.levels.iter().rfind(|(_, key)| *key == Some("routes"));
    let name = owner.and_then(|(step, _)| step.get("name")?.text());
    let mut kinds = match workflow.steps.iter().find(|step| Some(step.name.as_str()) == name) {
        Some(step) => Vec::from_iter(Escapes::new(program).of_step(step).kinds),
        None => error_kind::ALL.iter().map(|kind| kind.name).collect(),
    };
    kinds.sort_by_key(|kind| error_kind::is_reserved(kind));
    kinds.into_iter().map(offer).collect()
}

pub fn any() -> Offer {
    Offer::new("true", Icon::KEYWORD).documented("Takes an error of any kind.")
}

fn offer(kind: &str) -> Offer {
    let offer = Offer::new(kind, Icon::EVENT);
    let Some(builtin) = error_kind::named(kind) else {
        return offer.detail("declared error").documented("A script lists it in its `raises`.");
    };
    let details = match builtin.details {
        [] => String::new(),
        keys => format!("`error.details` has {}.", and_list(keys)),
    };
    offer
        .detail("built-in error")
        .documented(markdown::paragraphs([builtin.meaning.into(), details]))
}
