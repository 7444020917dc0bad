//! OpenTelemetry traces of a run, made from its events and sent by OTLP over HTTP.

mod config;
mod export;
mod otlp;
mod span;
mod spans;

use std::cell::RefCell;
use std::fs;
use std::io::Write;

use crate::event::{Event, Observer, StepRef};
use crate::host::run_folder::RunFolder;
use crate::private;
use crate::template::Variables;
use config::Config;
pub use config::header_secrets;
use export::Exporter;
use span::{Context, TraceId};
use spans::Spans;

pub struct Tracer {
    spans: RefCell<Spans>,
    exporter: Exporter,
}

impl Tracer {
    /// `None` unless the variables ask for traces. It must be called within a `LocalSet`.
    pub fn start(variables: &Variables, folder: &RunFolder, warn: &dyn Fn(&str)) -> Option<Self> {
        let config = Config::read(variables, warn)?;
        let caller = variables.get("TRACEPARENT").and_then(|it| Context::parse(it));
        if caller.is_some_and(|caller| !caller.is_sampled) {
            return None;
        }
        // Only an earlier process can have written events.
        let is_resumed = fs::metadata(folder.events()).is_ok_and(|log| log.len() > 0);
        let trace = keep_trace_id(folder, caller.map_or_else(TraceId::random, |it| it.trace));
        let parent = caller.filter(|caller| caller.trace == trace).map(|caller| caller.span);
        let spans = Spans::new(trace, parent, &folder.id, is_resumed, config.captures_text);
        Some(Self { spans: spans.into(), exporter: Exporter::start(config) })
    }

    /// The `TRACEPARENT` for what a step starts.
    pub fn traceparent(&self, step: &StepRef) -> Option<String> {
        self.spans.borrow().context_of(&step.address()).map(|context| context.to_string())
    }

    /// Sends what is left, within a time limit. Gives a warning if spans were lost.
    pub async fn finish(&self) -> Option<String> {
        self.exporter.finish().await
    }
}

/// A run without traces has none.
impl Observer for Option<&Tracer> {
    fn on_event(&self, event: &Event) {
        if let Some(Tracer { spans, exporter }) = self {
            spans.borrow_mut().on_event(event).for_each(|span| exporter.send(&span));
        }
    }
}

/// The id that an earlier process of this run stored, else `new`.
fn keep_trace_id(folder: &RunFolder, new: TraceId) -> TraceId {
    let path = folder.path.join("trace-id");
    fs::read_to_string(&path).ok().and_then(|id| TraceId::parse(id.trim())).unwrap_or_else(|| {
        // If this fails, so does the checkpoint, and that is reported.
        let _ = private::append(&path).and_then(|mut file| writeln!(file, "{new}"));
        new
    })
}
