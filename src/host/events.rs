//! From the interpreter to every view of the run.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

use super::{Mask, digest_of};
use crate::data::Identity;
use crate::event::{Event, EventKind, Observer, Texts, WorkflowStarted};
use crate::run::EventSink;

/// Bytes from which an input is reported once, however many sub-workflows are given it.
const LARGE_INPUT: usize = 4 << 10;

/// Masks each event's secrets, and then shows it to the observers.
pub struct Broadcast<'a> {
    mask: Mask,
    observers: Vec<&'a dyn Observer>,
    digests: RefCell<HashMap<Identity, String>>,
    reported: RefCell<HashSet<String>>,
}

impl<'a> Broadcast<'a> {
    pub fn new(mask: Mask, observers: Vec<&'a dyn Observer>) -> Self {
        Self { mask, observers, digests: RefCell::default(), reported: RefCell::default() }
    }

    fn share_large_inputs(&self, started: &mut WorkflowStarted) {
        let mut digests = self.digests.borrow_mut();
        started.inputs.retain(|name, value| {
            let Some(identity) = value.identity().filter(|_| value.is_larger_than(LARGE_INPUT))
            else {
                return true;
            };
            let digest = digests.entry(identity).or_insert_with(|| digest_of(value.json(None)));
            started.shared_inputs.get_or_insert_default().insert(name.clone(), digest.clone());
            self.reported.borrow_mut().insert(digest.clone())
        });
    }
}

impl EventSink for Broadcast<'_> {
    fn emit(&self, mut event: Event) {
        if let EventKind::WorkflowStarted(started) = &mut event.kind {
            self.share_large_inputs(started);
        }
        if let secrets = self.mask.secrets()
            && !secrets.is_empty()
        {
            event.replace_texts(&|text| secrets.mask(text));
        }
        self.observers.iter().for_each(|observer| observer.on_event(&event));
    }

    fn flush(&self) {
        self.observers.iter().for_each(|observer| observer.flush());
    }
}
