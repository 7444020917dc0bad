//! Completion. The half-typed text is repaired around a placeholder, and that copy is analysed.

mod expression;
mod paths;
mod repair;

use std::collections::HashSet;
use std::path::PathBuf;

use tower_lsp_server::ls_types::{CompletionItem, TextEdit};

use super::grammar::{self, Slot};
use super::offers::{Offer, YamlPosition};
use super::trail::Trail;
use super::view::{Texts, View, Want};
use super::workspace::{File, Workspace};
use crate::lower::is_word;
use crate::source::FileId;
use crate::yaml::{self, Node, Style};

/// Stands at the cursor. It has no `_`, which would mean something in a bare condition.
const PLACEHOLDER: &str = "Zq9cursor";

/// One request for completion.
struct Request<'r> {
    file: &'r File,
    offset: usize,
    /// The workflows that use the file.
    roots: Vec<PathBuf>,
    texts: Texts,
}

/// What could be written, and how many bytes in front of the cursor it would replace.
#[derive(Default)]
struct Choices {
    typed: usize,
    offers: Vec<Offer>,
}

pub fn complete(workspace: &mut Workspace, file: &File, offset: usize) -> Vec<CompletionItem> {
    let request =
        Request { file, offset, roots: workspace.users(&file.path), texts: workspace.texts() };
    let Choices { typed, offers } = request.choices().unwrap_or_default();
    let is_dotted = offers.first().is_some_and(Offer::is_dotted);
    let ends_name = |next| !(is_word(next) || is_dotted && matches!(next, '-' | '.'));
    let rest = request.after().find(ends_name).unwrap_or(request.after().len());
    let end = if typed == 0 { offset } else { offset + rest };
    let start = offset.saturating_sub(typed).max(offset - request.before().len());
    let range = file.lines.range(start..end);
    let mut seen = HashSet::new();
    let offers = offers
        .into_iter()
        .filter(|it| !it.label.contains(PLACEHOLDER) && seen.insert(it.label.clone()));
    let item = |(rank, offer): (usize, Offer)| CompletionItem {
        kind: Some(offer.icon),
        detail: Some(offer.detail).filter(|detail| !detail.is_empty()),
        documentation: (!offer.documentation.is_empty())
            .then(|| workspace.features.documentation(offer.documentation)),
        sort_text: Some(format!("{rank:05}")),
        text_edit: Some(
            TextEdit::new(range, offer.text.unwrap_or_else(|| offer.label.clone())).into(),
        ),
        label: offer.label,
        ..CompletionItem::default()
    };
    offers.enumerate().map(item).collect()
}

impl Request<'_> {
    fn choices(&self) -> Option<Choices> {
        let is_workflow = self.roots.last() == Some(&self.file.path);
        let role = match self.roots.first() {
            Some(root) if !is_workflow => {
                let view = View::new(root, &self.texts, &Want::Structure);
                grammar::role(&view, view.id(&self.file.path)?)
            }
            _ => self.file.is_yaml.then(|| (Slot::root(), FileId(0))),
        };
        match role {
            Some((top, _)) => self.in_yaml(&top),
            None if self.roots.is_empty() => None,
            None => expression::in_prompt(self),
        }
    }

    fn in_yaml(&self, top: &Slot) -> Option<Choices> {
        let text = repair::yaml(self);
        let root = yaml::parse(FileId(0), &text).root?;
        let trail = Trail::to(&root, self.offset + 1);
        let (typed, _) = trail.node.text()?.split_once(PLACEHOLDER)?;
        if self.roots.is_empty() && !may_become_workflow(&root) {
            return None;
        }
        let slot = top.follow(&trail);
        if !trail.is_key {
            let special = paths::files(self, &trail, &slot, typed)
                .or_else(|| paths::references(self, &text, &slot, typed))
                .or_else(|| expression::in_scalar(self, &text, trail.node, &slot));
            if special.is_some() {
                return special;
            }
        }
        let mut offers = Vec::new();
        for view in self.views(&text, Want::Structure) {
            let role = view.id(&self.file.path).and_then(|id| grammar::role(&view, id));
            offers
                .extend(role.into_iter().flat_map(|role| self.offers(&trail, &role, Some(&view))));
        }
        if self.roots.is_empty() {
            offers = self.offers(&trail, &(Slot::root(), FileId(0)), None);
        }
        Some(Choices { typed: typed.len(), offers })
    }

    fn offers(&self, trail: &Trail, role: &(Slot, FileId), view: Option<&View>) -> Vec<Offer> {
        let owner = trail.parent();
        let place = YamlPosition::new(
            owner.clone().filter(|_| trail.is_key).unwrap_or(trail.clone()),
            role,
            view,
        );
        // A lone word that starts its line may be a first key that still lacks its colon.
        let is_lone = !self.before().contains(':')
            && trail.node.scalar().is_some_and(|scalar| scalar.style == Style::Plain);
        let mut offers = if trail.is_key || is_lone { place.keys() } else { Vec::new() };
        offers.retain(|key| place.trail.node.get(&key.label).is_none());
        if !self.after().trim_start_matches(is_word).starts_with([':', '"', '\'']) {
            offers.iter_mut().for_each(|key| key.text = Some(format!("{}: ", key.label)));
        }
        if offers.is_empty() && !trail.is_key {
            offers = place.values();
            if let Some(yaml::Kind::List(items)) = owner.map(|owner| &owner.node.kind) {
                offers.retain(|value| items.iter().all(|item| item.text() != Some(&value.label)));
            }
        }
        offers
    }

    /// Each workflow that uses the file, as it would be if the file held `text`.
    fn views(&self, text: &str, want: Want) -> impl Iterator<Item = View> {
        let mut texts = self.texts.clone();
        texts.insert(self.file.path.clone(), text.into());
        self.roots.iter().map(move |root| View::new(root, &texts, &want))
    }

    /// The cursor's line, up to the cursor.
    fn before(&self) -> &str {
        let lines = &self.file.lines;
        &lines.text[lines.line(lines.line_of(self.offset)).start..self.offset]
    }

    /// The rest of that line.
    fn after(&self) -> &str {
        let lines = &self.file.lines;
        &lines.text[self.offset..lines.line(lines.line_of(self.offset)).end]
    }
}

/// A new file gets help until it has a key that shows it to be meant for something else.
fn may_become_workflow(root: &Node) -> bool {
    let known = Slot::root().keys(root);
    let mut keys = root.entries().iter().filter_map(|entry| entry.key.text());
    keys.all(|key| key.contains(PLACEHOLDER) || known.iter().any(|known| known.name == key))
}
