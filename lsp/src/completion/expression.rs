//! Completion inside a Jinja tag or a bare condition.

use std::path::{Path, PathBuf};

use tower_lsp_server::ls_types::CompletionItemKind as Icon;

use super::{Choices, PLACEHOLDER, Request, paths, repair};
use crate::check::{Candidate, CandidateKind};
use crate::ir::Type;
use crate::lower::{is_identifier, is_word};
use crate::lsp::grammar::Slot;
use crate::lsp::offers::Offer;
use crate::lsp::templates::{self, Lexeme};
use crate::lsp::view::{View, Want};
use crate::lsp::{markdown, tokens};
use crate::template;
use crate::template::builtins::{self, Builtin};
use crate::yaml::{Node, Style};

/// A template with the cursor in its code.
struct Draft<'d> {
    request: &'d Request<'d>,
    /// Its text before the cursor, and after it.
    head: &'d str,
    tail: &'d str,
    is_bare: bool,
    /// The quote that the YAML around it does not use.
    quote: char,
    /// The whole file, given another text for the template.
    embed: &'d dyn Fn(&str) -> String,
}

pub fn in_prompt(request: &Request) -> Option<Choices> {
    let (head, tail) = request.file.lines.text.split_at(request.offset);
    Draft { request, head, tail, is_bare: false, quote: '\'', embed: &str::to_owned }.choices()
}

/// `scalar` holds the placeholder, and is a node of `text`.
pub fn in_scalar(request: &Request, text: &str, scalar: &Node, slot: &Slot) -> Option<Choices> {
    let (head, tail) = scalar.text()?.split_once(PLACEHOLDER)?;
    let has_tags = [head, tail].iter().any(|part| part.contains("{{") || part.contains("{%"));
    let is_bare = (slot.owner, slot.key) == ("Route", "when") && !has_tags;
    let style = scalar.scalar()?.style;
    let (mut before, after) =
        (&text[..scalar.span.start as usize], &text[scalar.span.end as usize..]);
    if style == Style::Block {
        before = &before[..before.rfind(['|', '>'])?];
    }
    let embed = |template: &str| format!("{before}{}{after}", serde_json::Value::from(template));
    let quote = if style == Style::SingleQuoted { '"' } else { '\'' };
    Draft { request, head, tail, is_bare, quote, embed: &embed }.choices()
}

impl Draft<'_> {
    fn choices(&self) -> Option<Choices> {
        let marked = [self.head, PLACEHOLDER].concat();
        let start = if self.is_bare { 0 } else { templates::open_tag(&marked)? };
        let lexemes = templates::lexemes(&marked, start..marked.len());
        let (own, before) = lexemes.split_last()?;
        let previous = before.last().map_or("", |lexeme| lexeme.text);
        let is_string = own.text.starts_with(['"', '\'']);
        let typed = marked.get(own.start + usize::from(is_string)..self.head.len())?;
        let offers = match templates::builtins_after(before).filter(|_| !self.is_bare) {
            _ if is_string && names_a_file(before) => {
                return Some(paths::list(&self.include_folder()?, typed, |_| true));
            }
            _ if is_string => self.candidates(typed, PLACEHOLDER, true),
            Some(table) => {
                // Where the checker can read the tag, it names those that take the subject.
                let fitting = self.candidates(typed, PLACEHOLDER, false);
                let fits = |builtin: &&Builtin| {
                    fitting.is_empty() || fitting.iter().any(|it| it.label == builtin.name)
                };
                table
                    .iter()
                    .filter(fits)
                    .map(|builtin| builtin_offer(builtin, Icon::FUNCTION))
                    .collect()
            }
            None if previous.starts_with("{%") => statements(),
            None if is_compared(before) => {
                [self.literals(typed), self.candidates(typed, PLACEHOLDER, false)].concat()
            }
            None => self.candidates(typed, PLACEHOLDER, false),
        };
        Some(Choices { typed: typed.len(), offers })
    }

    /// The values that the other side of a comparison can have, with their quotes.
    fn literals(&self, typed: &str) -> Vec<Offer> {
        let mut offers = self.candidates(typed, &format!("'{PLACEHOLDER}"), true);
        offers.iter_mut().for_each(|it| it.text = Some(format!("{0}{1}{0}", self.quote, it.label)));
        offers
    }

    /// What the checker would take where `stand_in` replaces what was typed.
    fn candidates(&self, typed: &str, stand_in: &str, in_string: bool) -> Vec<Offer> {
        let head = [&self.head[..self.head.len() - typed.len()], stand_in].concat();
        // The rest matters if it calls the macro that the cursor is in.
        let whole = [&head, self.tail.trim_start_matches(is_word)].concat();
        let text = (self.embed)(&match self.is_bare {
            true => repair::expression(&head),
            false if head.contains("macro") && template::parse(&whole).is_ok() => whole,
            false => repair::jinja(&head),
        });
        let mut offers = candidates(self.request, &text);
        offers.retain(|offer| in_string || is_identifier(&offer.label));
        offers
    }

    /// An include is found from the folder of the prompt, however deep in other includes it stands.
    fn include_folder(&self) -> Option<PathBuf> {
        let Request { file, roots, texts, .. } = self.request;
        let view = View::new(roots.first()?, texts, &Want::Structure);
        let id = view.id(&file.path)?;
        let mut codes = view.workflows().iter().flat_map(templates::of_workflow);
        let prompt =
            codes.find(|code| code.template.includes.iter().any(|it| it.template.span.file == id));
        view.path(prompt.map_or(id, |code| code.template.span.file)).parent().map(Path::to_owned)
    }
}

/// What could stand at the placeholder in `text`, which is the whole file.
pub fn candidates(request: &Request, text: &str) -> Vec<Offer> {
    let Some(cursor) = text.find(PLACEHOLDER) else { return Vec::new() };
    let views = request.views(text, Want::Candidates(request.file.path.clone(), cursor + 1));
    views.flat_map(|view| view.analysis.inferred.candidates).map(offer).collect()
}

fn offer(Candidate { text, ty, kind }: Candidate) -> Offer {
    use builtins::*;
    let (icon, tables): (Icon, &[&'static [Builtin]]) = match kind {
        CandidateKind::Step => (Icon::MODULE, &[]),
        CandidateKind::Variable => (Icon::VARIABLE, &[]),
        CandidateKind::Field => (Icon::FIELD, &[]),
        CandidateKind::Value => (Icon::ENUM_MEMBER, &[]),
        CandidateKind::Method => {
            (Icon::METHOD, &[TEXT_METHODS, MAP_METHODS, LIST_METHODS, NUMBER_METHODS])
        }
        CandidateKind::Function => (Icon::FUNCTION, &[FUNCTIONS, BARE_FUNCTIONS]),
    };
    match tables.iter().find_map(|table| find(table, &text)) {
        Some(builtin) => builtin_offer(builtin, icon),
        None => typed_offer(text, icon, &ty),
    }
}

pub fn typed_offer(label: String, icon: Icon, ty: &Type) -> Offer {
    Offer::new(label, icon).detail(markdown::brief(ty))
}

fn builtin_offer(builtin: &Builtin, icon: Icon) -> Offer {
    Offer::new(builtin.name, icon)
        .detail(markdown::signature(builtin))
        .documented(markdown::builtin(builtin))
}

fn statements() -> Vec<Offer> {
    let ends = repair::BLOCKS.iter().chain(&["raw"]).map(|block| format!("end{block}"));
    let words = tokens::STATEMENTS.map(String::from).into_iter().chain(ends);
    words.map(|word| Offer::new(word, Icon::KEYWORD)).collect()
}

fn names_a_file(before: &[Lexeme]) -> bool {
    matches!(before, [opener, word] if opener.text.starts_with("{%")
        && ["include", "import", "from", "extends"].contains(&word.text))
}

/// After `==` or `!=`, or in the list after `in`.
fn is_compared(before: &[Lexeme]) -> bool {
    let mut back = before.iter().rev().map(|lexeme| lexeme.text);
    match back.next() {
        Some("=") => matches!(back.next(), Some("=" | "!")),
        Some("[" | "(" | ",") => back.any(|text| text == "in"),
        _ => false,
    }
}
