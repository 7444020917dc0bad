//! Which of today's findings a baseline knows.

use std::collections::{HashMap, HashSet, VecDeque};
use std::hash::Hash;
use std::ops::Range;
use std::path::Path;

use sha2::{Digest, Sha256};

use super::file::Entry;
use crate::cli::check::find::has_workflow_name;
use crate::cli::check::report::Report;
use crate::cli::relocate;
use crate::diagnostic::wording::truncate;
use crate::source::{SourceFile, relative};
use crate::yaml::{self, Kind, Node, Trail};

const TEXT_CHARACTERS: usize = 80;

pub struct Comparison {
    /// Each finding of the report, in order, and whether the baseline has it.
    pub found: Vec<(Entry, bool)>,
    /// For each entry of the baseline, the number of its finding.
    pub matches: Vec<Option<usize>>,
}

/// Pairs findings with entries, one to one: the closest likeness first.
pub fn compare(known: &[Entry], report: &Report, folder: &Path) -> Comparison {
    let (found, steps) = entries(report, folder);
    let mut pairs = Pairs {
        known,
        found: &found,
        is_known: vec![false; found.len()],
        matches: vec![None; known.len()],
    };
    pairs.add(|_| true, |it| (&it.file, &it.step, &it.line_hash));
    pairs.add(|_| true, |it| (&it.file, &it.step));
    // A step that has been renamed, and a file that has been moved.
    pairs.add(|it| steps.get(&it.file).is_some_and(|all| !all.contains(&it.step)), |it| &it.file);
    pairs.add(|it| !folder.join(&it.file).exists(), |it| &it.step);
    let Pairs { is_known, matches, .. } = pairs;
    Comparison { found: found.into_iter().zip(is_known).collect(), matches }
}

struct Pairs<'a> {
    known: &'a [Entry],
    found: &'a [Entry],
    is_known: Vec<bool>,
    matches: Vec<Option<usize>>,
}

impl<'a> Pairs<'a> {
    /// Pairs those that are still single and agree in rule, key, text and `place`.
    fn add<P: Hash + Eq>(&mut self, may_pair: impl Fn(&Entry) -> bool, place: fn(&'a Entry) -> P) {
        let key = |it: &'a Entry| (&it.rule, &it.key, &it.text, place(it));
        let mut single: HashMap<_, VecDeque<usize>> = HashMap::new();
        for (index, entry) in self.known.iter().enumerate() {
            if self.matches[index].is_none() && may_pair(entry) {
                single.entry(key(entry)).or_default().push_back(index);
            }
        }
        for (index, found) in self.found.iter().enumerate() {
            // A warning that has become an error is new.
            let covers = |entry: &usize| self.known[*entry].severity >= found.severity;
            if !self.is_known[index]
                && let Some(entries) = single.get_mut(&key(found))
                && let Some(entry) =
                    entries.iter().position(covers).and_then(|at| entries.remove(at))
            {
                (self.is_known[index], self.matches[entry]) = (true, Some(index));
            }
        }
    }
}

/// The findings as a baseline would hold them, and the steps of the files that they are in.
fn entries(report: &Report, folder: &Path) -> (Vec<Entry>, HashMap<String, HashSet<String>>) {
    let (mut entries, mut steps, mut trees) = (Vec::new(), HashMap::new(), HashMap::new());
    for (part, found) in report.findings() {
        let (path, source) = (part.real_path(found.span), &part.sources[found.span.file]);
        // A fetched file lies elsewhere on each machine.
        let file = match path == part.root() {
            true => relative(folder, path),
            false => relocate::portable(path, folder).to_string_lossy().into_owned(),
        };
        let tree = trees.entry(path).or_insert_with(|| {
            let is_yaml = path == part.root() || has_workflow_name(path);
            let root = is_yaml.then(|| yaml::parse(found.span.file, &source.text).root).flatten();
            steps.extend(root.as_ref().map(|root| (file.clone(), step_names(root))));
            root
        });
        let start = found.span.start as usize;
        let (step, key) =
            tree.as_ref().map(|root| place(&Trail::to(root, start))).unwrap_or_default();
        let index = source.line_of(found.span.start);
        let line = source.line_start(index)..source.line_start(index + 1);
        let text = words(source, start..line.end.min(found.span.end as usize));
        let digest = Sha256::digest(words(source, line));
        entries.push(Entry {
            file,
            step,
            key,
            rule: found.rule.name.to_owned(),
            severity: found.level,
            text: truncate(&text, TEXT_CHARACTERS).into_owned(),
            line_hash: digest[..4].iter().map(|byte| format!("{byte:02x}")).collect(),
            workflow: (path != part.root()).then(|| relative(folder, part.root())),
        });
    }
    (entries, steps)
}

/// The name of the step, and the keys below it. Positions in lists are left out, as they shift.
fn place(trail: &Trail) -> (String, String) {
    let in_step = match &trail.levels[..] {
        [_, (_, None), rest @ ..] | [(_, None), rest @ ..] => {
            rest.first().and_then(|(step, _)| Some((step.get("name")?.text()?, rest)))
        }
        _ => None,
    };
    let (step, levels) = in_step.unwrap_or(("", &trail.levels));
    (step.to_owned(), Vec::from_iter(levels.iter().filter_map(|(_, key)| *key)).join("."))
}

/// With the empty name, which stands for all that is outside the steps.
fn step_names(root: &Node) -> HashSet<String> {
    let lists = root.entries().iter().map(|entry| &entry.value).chain([root]);
    let steps = lists.flat_map(|list| match &list.kind {
        Kind::List(items) => &items[..],
        _ => &[],
    });
    steps.filter_map(|step| step.get("name")?.text()).chain([""]).map(str::to_owned).collect()
}

/// The text with single blanks, and with a star for each character of a credential.
fn words(source: &SourceFile, range: Range<usize>) -> String {
    // A workflow can be one long line of JSON.
    const LONGEST: usize = 1000;
    let characters =
        source.text.get(range.clone()).unwrap_or_default().char_indices().take(LONGEST);
    let masked: String = characters
        .map(|(at, c)| if source.is_secret(range.start + at) { '*' } else { c })
        .collect();
    Vec::from_iter(masked.split_whitespace()).join(" ")
}
