//! What to say about a key that is missing, or that does not belong where it is.

mod known;
mod steps;

use serde::de::{Deserialize, Deserializer, Visitor};

use super::read::Error;
use crate::diagnostic::{Diagnostic, Fix, Remedy, rules, wording};
use crate::source::{Sources, Span};
use crate::yaml::{Entry, Node};

pub use known::{is_open, main_key, restricting_words};
pub use steps::{KINDS, STEP, UNKNOWN_TYPE, implied_type, step_types, type_entry};

/// A mapping that is being read as the struct `name`.
pub struct Mapping<'m> {
    pub name: &'static str,
    pub keys: &'static [&'static str],
    pub node: &'m Node<'m>,
    /// The key whose value it is.
    pub owner: Option<&'m Node<'m>>,
    /// The smallest span that identifies it.
    pub mark: Span,
    /// The keys that it may have, and does not.
    pub absent: &'m [&'static str],
    pub required: &'m [(&'static str, &'static str)],
    pub sources: &'m Sources,
}

pub struct KeyFinding {
    pub diagnostic: Diagnostic,
    /// The key that was meant. Only a workflow that cannot run is read so.
    pub read_as: Option<&'static str>,
}

/// `None` if the key is harmless.
pub fn diagnose(mapping: &Mapping, entry: &Entry) -> Option<KeyFinding> {
    let (key, span) = (entry.key.text()?, entry.key.inner_span());
    let title = mapping.title();
    if let Some(origin) = known::origin(mapping.name, key) {
        let rule = if is_open(mapping.name) { rules::IGNORED_KEY } else { rules::UNSUPPORTED_KEY };
        let diagnostic = Diagnostic::new(rule, span, format!("`{key}` is not supported"))
            .note(origin)
            .help("remove it")
            .remedy(Remedy::Remove(span));
        return Some(KeyFinding { diagnostic, read_as: None });
    }
    if mapping.name == steps::UNKNOWN_STRUCT {
        return None;
    }
    if has_input_for_mapping(mapping.name, entry) {
        let message = "a called workflow's inputs go under `input_mapping`";
        let diagnostic = Diagnostic::new(rules::MISPLACED_KEY, span, message)
            .note("`input` lists what this step's own templates can read")
            .fix(Fix::suggested(span, "input_mapping"));
        return Some(KeyFinding {
            diagnostic,
            read_as: mapping.synonym("inputs").filter(|it| *it != key),
        });
    }
    if steps::is_of_another_kind(mapping, key) {
        return steps::diagnose(mapping, entry);
    }

    // An exact name from elsewhere is a better guess than a loose match.
    let home = known::proper_parent(mapping.name, key);
    let meant =
        (mapping.synonym(key).or_else(|| wording::closest(key, mapping.absent.iter().copied())))
            .filter(|meant| home.is_none() || meant.len().abs_diff(key.len()) <= 1)
            .or_else(|| mapping.similar_key(key).filter(|_| home.is_none()));
    let refused = !is_open(mapping.name) || meant.is_some_and(|meant| mapping.fails_without(meant));
    let intent = meant.unwrap_or(key).to_lowercase();
    let restricts = restricting_words(mapping.name).iter().any(|word| intent.contains(word));
    let diagnostic = if refused {
        Diagnostic::new(rules::UNKNOWN_KEY, span, format!("{title} has no key `{key}`"))
    } else if restricts && !entry.value.is_null() {
        let message = format!("{title} has no key `{key}`, so this limit would not apply");
        Diagnostic::new(rules::LOST_RESTRICTION, span, message)
    } else {
        let message = format!("{title} has no key `{key}`, so it is ignored");
        Diagnostic::new(rules::IGNORED_KEY, span, message)
    };
    let diagnostic = match (meant, home) {
        (Some(meant), _) => offer(diagnostic, key, meant, mapping.keys),
        (None, Some(home)) => {
            let place = match home {
                [] => "at the top level".to_owned(),
                _ => format!("under `{}`", home.join(".")),
            };
            // From a step, it would come to apply to all steps.
            let moved = steps::kind_of(mapping.name).is_none().then_some(Remedy::Move(span, home));
            diagnostic.help(format!("`{key}` belongs {place}")).remedy(moved)
        }
        (None, None) => diagnostic.help(format!("its keys are {}", all_of(mapping.keys))),
    };
    Some(KeyFinding { diagnostic, read_as: meant.filter(|_| refused) })
}

/// Whether a workflow step has `input` for `input_mapping`.
pub fn has_input_for_mapping(mapping: &str, entry: &Entry) -> bool {
    !entry.value.entries().is_empty()
        && mapping == "WorkflowStep"
        && entry.key.text() == Some("input")
}

pub fn missing(mapping: &Mapping, key: &str) -> Diagnostic {
    let name = mapping.node.get("name").filter(|_| mapping.owner.is_none());
    let span = name.map_or(mapping.mark, Node::inner_span);
    Diagnostic::new(rules::MISSING_KEY, span, format!("{} needs `{key}`", mapping.title()))
}

/// Adds help to a diagnostic on `written`, which is none of `words`.
pub fn offer_word(diagnostic: Diagnostic, written: &str, words: &[&'static str]) -> Diagnostic {
    let listed = format!("it can be {}", wording::or_list(words));
    if let Some(note) = known::word_note(written) {
        return diagnostic.note(note).help(listed);
    }
    let meant = known::word_synonyms(written).find(|meant| words.contains(meant));
    match meant.or_else(|| wording::closest(written, words.iter().copied())) {
        Some(meant) => offer(diagnostic, written, meant, words),
        None => diagnostic.help(listed),
    }
}

fn offer(diagnostic: Diagnostic, written: &str, meant: &str, choices: &[&str]) -> Diagnostic {
    let certain = wording::is_sure_typo(written, meant, choices);
    let fix = Fix { certain, ..Fix::suggested(diagnostic.span, meant) };
    diagnostic.help(format!("did you mean `{meant}`?")).fix(fix)
}

/// The whole list, which the wording of other lists would cut short.
fn all_of(keys: &[&str]) -> String {
    keys.iter().map(|key| format!("`{key}`")).collect::<Vec<_>>().join(", ")
}

impl Mapping<'_> {
    pub fn requires(&self, key: &str) -> bool {
        self.required.contains(&(self.name, key))
    }

    fn fails_without(&self, key: &str) -> bool {
        let lacks = |key| self.absent.contains(&key);
        match (self.name, key) {
            ("Server", "command" | "url") => lacks("command") && lacks("url"),
            ("Server", "type") => lacks("command"),
            _ => self.requires(key),
        }
    }

    /// How a message names it.
    fn title(&self) -> String {
        let noun = steps::kind_of(self.name).map(|kind| kind.noun).or(known::noun(self.name));
        match (noun, self.owner.and_then(Node::text)) {
            (Some(noun), _) => noun.to_owned(),
            (None, Some(owner)) => format!("`{owner}`"),
            (None, None) => "this mapping".to_owned(),
        }
    }

    fn synonym(&self, key: &str) -> Option<&'static str> {
        known::key_synonyms(key).find(|meant| self.absent.contains(meant))
    }

    /// The one key that `key` is a longer or a shorter form of: `max_attempts` for `attempts`.
    fn similar_key(&self, key: &str) -> Option<&'static str> {
        let is_part = |part: &str, whole: &str| {
            whole.strip_suffix(part).is_some_and(|rest| rest.ends_with('_'))
                || whole.strip_prefix(part).is_some_and(|rest| rest.starts_with('_'))
        };
        let mut found =
            self.absent.iter().copied().filter(|known| is_part(key, known) || is_part(known, key));
        found.next().filter(|_| found.next().is_none())
    }
}

/// The keys of a struct, which serde passes to `deserialize_struct`.
fn keys_of<T: for<'de> Deserialize<'de>>() -> &'static [&'static str] {
    struct FieldCollector<'k>(&'k mut &'static [&'static str]);

    impl<'de> Deserializer<'de> for FieldCollector<'_> {
        type Error = Error;

        fn deserialize_struct<V: Visitor<'de>>(
            self,
            _: &'static str,
            keys: &'static [&'static str],
            visitor: V,
        ) -> Result<V::Value, Error> {
            *self.0 = keys;
            self.deserialize_any(visitor)
        }

        fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Error> {
            Err(Error::Reported)
        }

        serde::forward_to_deserialize_any! {
            bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit
            unit_struct newtype_struct seq tuple tuple_struct map enum identifier ignored_any
        }
    }

    let mut keys: &[&str] = &[];
    drop(T::deserialize(FieldCollector(&mut keys)));
    keys
}
