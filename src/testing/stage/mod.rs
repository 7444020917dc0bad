//! What a case's run meets in place of the world, and what it is seen to do.

mod person;
mod world;

use std::cell::{Ref, RefCell};
use std::collections::{BTreeSet, HashMap};

use super::script::{Play, Script};
use crate::diagnostic::Diagnostic;
use crate::event::{Event, Observer, Site};
use crate::ir::Exit;
use crate::ir::{Program, StepId, WorkflowId};
use crate::run::Live;

pub struct Stage<'a> {
    program: &'a Program,
    script: &'a Script,
    /// There only if some step is to be real.
    live: Option<&'a Live>,
    /// Each workflow that is being run, by the calls that lead to it.
    scenes: RefCell<HashMap<Vec<String>, Scene<'a>>>,
    trace: RefCell<Trace>,
}

#[derive(Default)]
struct Scene<'a> {
    script: Option<&'a Script>,
    executions: HashMap<StepId, usize>,
    /// What each step, or each item of a group, is doing now.
    plays: HashMap<(StepId, Option<String>), &'a Play>,
    /// The question that was last shown. Showing it again means that its answer was refused.
    question: Option<String>,
}

#[derive(Default)]
pub struct Trace {
    /// The steps and groups that the root workflow started.
    pub path: Vec<StepId>,
    /// What the root workflow's steps were given.
    pub sent: Vec<(StepId, String)>,
    pub entered: BTreeSet<u32>,
    pub ways: BTreeSet<(u32, StepId, Exit)>,
    /// Scripted answers that the run would not take.
    pub refused: Vec<Diagnostic>,
}

impl<'a> Stage<'a> {
    pub fn new(program: &'a Program, script: &'a Script, live: Option<&'a Live>) -> Self {
        Self { program, script, live, scenes: RefCell::default(), trace: RefCell::default() }
    }

    pub fn trace(&self) -> Ref<'_, Trace> {
        self.trace.borrow()
    }

    /// Chooses the step's result as it starts, so that items get theirs in the order of their source.
    fn begin(&self, site: &Site) {
        let play = self.scene(site, |scene| {
            let script = if site.path.is_empty() { Some(self.script) } else { scene.script };
            let executions = scene.executions.entry(site.id).or_default();
            let play = script.map_or(&Play::Usual, |script| script.play(site.id, *executions));
            *executions += 1;
            scene.plays.insert((site.id, site.item_key.map(Into::into)), play);
            scene.question = None;
            play
        });
        // Each call of a sub-workflow starts its script afresh.
        let inside = [site.path, &[site.slot()]].concat();
        match play {
            Play::Enter(script) => {
                let scene = Scene { script: Some(script), ..Scene::default() };
                self.scenes.borrow_mut().insert(inside, scene)
            }
            _ => self.scenes.borrow_mut().remove(&inside),
        };
    }

    fn scene<T>(&self, site: &Site, action: impl FnOnce(&mut Scene<'a>) -> T) -> T {
        action(self.scenes.borrow_mut().entry(site.path.to_vec()).or_default())
    }

    fn play(&self, site: &Site) -> &'a Play {
        let key = (site.id, site.item_key.map(Into::into));
        self.scene(site, |scene| scene.plays.get(&key).copied()).unwrap_or(&Play::Usual)
    }

    /// The real world, if the step is to meet it.
    fn real(&self, site: &Site) -> Option<&'a Live> {
        self.live.filter(|_| matches!(self.play(site), Play::Real))
    }

    fn note_sent(&self, site: &Site, text: String) {
        if site.path.is_empty() {
            self.trace.borrow_mut().sent.push((site.id, text));
        }
    }
}

impl Observer for Stage<'_> {
    fn see(&self, site: &Site, event: &Event) {
        let WorkflowId(workflow) = site.workflow_id;
        match event {
            Event::Started => {
                self.begin(site);
                let mut trace = self.trace.borrow_mut();
                trace.entered.insert(workflow);
                if site.path.is_empty() && site.group.is_none() {
                    trace.path.push(site.id);
                }
            }
            Event::Routed { way, .. } => {
                self.trace.borrow_mut().ways.insert((workflow, site.id, *way));
            }
            _ => {}
        }
    }
}
