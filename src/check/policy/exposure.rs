//! What a run's results may hold of a policy's sources, so that it still counts after an edit.

use std::path::PathBuf;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::Prover;
use super::keys::{Key, named};
use super::reach::Reach;
use super::spread::{Origins, Spread, is_writer};
use super::text_graph::{Slot, TextGraph};
use crate::ir::policy::{PerStep, Place};
use crate::ir::scope::OUTPUT;
use crate::ir::{SetValue, StepKind};

/// What one step can have done with the text of one list of sources, once it has run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Exposure {
    /// The policy's name, and the key of the list.
    list: (String, String),
    workflow: PathBuf,
    pub step: String,
    /// Whether its result holds the text, and whether that is sure.
    in_result: Option<bool>,
    /// The parts of the result that do not. A missing key stands for any.
    except: Vec<Vec<Option<String>>>,
    /// Whether it, or a step inside it, may have put the text in a file, and under which session keys.
    in_files: bool,
    in_sessions: Vec<String>,
}

/// The slots that [`record`] asks about: each step's result, and its fields.
pub fn slots<'p>(reach: &Reach<'p>) -> Vec<Slot<'p>> {
    let mut slots = Vec::new();
    for &place in &reach.live {
        let declared = |fields: &'p Option<crate::ir::Fields>| {
            Vec::from_iter(fields.iter().flatten().map(|(name, _)| name.as_str()))
        };
        let fields = match &reach.program[place].kind {
            StepKind::Model(model) => declared(&model.output),
            StepKind::Script(script) => [declared(&script.output), vec!["exit_code"]].concat(),
            StepKind::Set(set) => match &set.value {
                SetValue::Many(entries) => {
                    entries.iter().map(|entry| entry.name.as_str()).collect()
                }
                SetValue::One(..) => declared(&set.output),
            },
            _ => Vec::new(),
        };
        slots.push(Slot::Result(place, Vec::new()));
        slots.extend(
            fields.into_iter().map(|field| Slot::Result(place, vec![named(OUTPUT), named(field)])),
        );
    }
    slots
}

pub fn record(
    list: (&str, &str),
    prover: &Prover,
    graph: &TextGraph,
    spread: &Spread,
) -> Vec<Exposure> {
    let (reach, program) = (prover.reach, prover.reach.program);
    let mut all = PerStep::new(program, |place| Exposure {
        list: (list.0.to_owned(), list.1.to_owned()),
        workflow: program[place.workflow].path.clone(),
        step: program[place].name.value.clone(),
        in_result: None,
        except: Vec::new(),
        in_files: false,
        in_sessions: Vec::new(),
    });
    let mut pending = Vec::new();
    for (index, slot) in (0..).zip(&graph.slots) {
        match (slot, spread.first_at(index)) {
            (Slot::Result(place, path), Some(arrival)) if path.is_empty() => {
                all[*place].in_result = Some(arrival.is_sure)
            }
            (Slot::Result(place, path), None) => {
                all[*place].except.push(path.iter().map(stored).collect())
            }
            (Slot::Seen(place), Some(_)) => {
                let StepKind::Model(model) = &program[*place].kind else { continue };
                pending.push((
                    *place,
                    is_writer(prover, *place),
                    model.session_key.as_ref().map(|key| key.0.clone()),
                ));
            }
            _ => {}
        }
    }
    // Files and sessions outlast a call, of whose steps a checkpoint keeps nothing.
    while let Some((place, in_files, session)) = pending.pop() {
        let exposure = &mut all[place];
        let session = session.filter(|key| !exposure.in_sessions.contains(key));
        if session.is_some() || in_files && !exposure.in_files {
            exposure.in_files |= in_files;
            exposure.in_sessions.extend(session.clone());
            let outer = reach.hosts(place).chain(reach.callers(place.workflow).iter().copied());
            pending.extend(outer.map(|outer| (outer, in_files, session.clone())));
        }
    }
    let is_exposed =
        |it: &&Exposure| it.in_result.is_some() || it.in_files || !it.in_sessions.is_empty();
    reach.live.iter().map(|&place| &all[place]).filter(is_exposed).cloned().collect()
}

/// Adds what the steps of a resumed run have already been exposed to.
pub fn restore(
    list: (&str, &str),
    exposures: &[Exposure],
    reach: &Reach,
    graph: &TextGraph,
    origins: &mut Origins,
) {
    let exposures =
        Vec::from_iter(exposures.iter().filter(|it| (&*it.list.0, &*it.list.1) == list));
    if exposures.is_empty() {
        return;
    }
    let name_of = |place: Place| (&reach.program[place.workflow].path, &*reach.program[place].name);
    let places: FxHashMap<_, _> =
        reach.live.iter().map(|&place| (name_of(place).1, place)).collect();
    let mut by_step: FxHashMap<&str, Vec<&Exposure>> = FxHashMap::default();
    for &exposure in &exposures {
        by_step.entry(&exposure.step).or_default().push(exposure);
        let place =
            places.get(&exposure.step).copied().filter(|&it| *name_of(it).0 == exposure.workflow);
        origins.writers.extend(exposure.in_files.then_some(place));
    }
    for (index, slot) in (0..).zip(&graph.slots) {
        let is_sure = match slot {
            Slot::Session(key) => {
                let mut keys = exposures.iter().flat_map(|it| &it.in_sessions);
                keys.any(|it| it == key || key.is_empty() || it.contains("${")).then_some(true)
            }
            // The name alone decides, since the file may have been renamed.
            Slot::Result(place, path) => {
                let is_excepted = |except: &Vec<Option<String>>| {
                    let is_same = |(except, key): (&Option<String>, &Key)| {
                        except.is_none() || *except == stored(key)
                    };
                    except.len() <= path.len() && except.iter().zip(path).all(is_same)
                };
                let known = by_step.get(name_of(*place).1.as_str()).into_iter().flatten();
                let has_own = known.clone().any(|it| it.workflow == *name_of(*place).0);
                let is_renamed = |it: &Exposure| {
                    reach.program.workflows.iter().all(|workflow| workflow.path != it.workflow)
                };
                let known = known.filter(|it| {
                    if has_own { it.workflow == *name_of(*place).0 } else { is_renamed(it) }
                });
                known
                    .filter(|it| !it.except.iter().any(is_excepted))
                    .filter_map(|it| it.in_result)
                    .max()
            }
            _ => None,
        };
        origins.slots.extend(is_sure.map(|is_sure| (index, is_sure)));
    }
}

fn stored(key: &Key) -> Option<String> {
    match key {
        Key::Named(name) => Some(name.to_string()),
        Key::Any => None,
        Key::Keys => Some("\0keys".to_owned()),
    }
}
