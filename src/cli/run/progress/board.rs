//! The live part of the display: a row for each running step, and the totals.

use std::time::{Duration, Instant};

use clap::builder::styling::AnsiColor;
use indexmap::IndexMap;
use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressStyle};

use super::super::summary::{effort, time};
use super::preview;
use crate::cli::render::{self, Paint};
use crate::event::{AgentUsage, Event, EventKind, Spend, StepRef};

const ROWS: usize = 12;
const SPINNER: [&str; 8] = ["⠋", "⠙", "⠹", "⠼", "⠴", "⠦", "⠧", "⠏"];

pub struct Board {
    screen: MultiProgress,
    lines: Vec<ProgressBar>,
    /// By label, in the order in which they started.
    running: IndexMap<String, Row>,
    pub spent: Spend,
    frames: usize,
}

struct Row {
    since: Instant,
    /// The label of the group or the call in which it runs.
    parent: Option<String>,
    doing: String,
    /// A group's parts: those that are over, and all.
    parts: Option<(usize, usize)>,
}

impl Board {
    pub fn on_terminal() -> Option<Self> {
        let screen = screen();
        (!screen.is_hidden()).then(|| Self {
            screen,
            lines: Vec::new(),
            running: IndexMap::new(),
            spent: Spend::default(),
            frames: 0,
        })
    }

    pub fn on_event(&mut self, Event { step, kind, .. }: &Event) {
        match kind {
            EventKind::StepStarted(started) => {
                let (parent, doing) = (step.parent_address(), super::describe_start(started));
                self.running.insert(
                    step.address(),
                    Row { since: Instant::now(), parent, doing, parts: None },
                );
            }
            EventKind::StepCompleted(_)
            | EventKind::StepFailed(_)
            | EventKind::StepSuspended(_) => self.end(step),
            EventKind::ParallelStarted(it) => {
                self.update(step, |row| row.parts = Some((it.finished_count, it.agents.len())))
            }
            EventKind::ForEachStarted(it) => {
                self.update(step, |row| row.parts = Some((it.finished_count, it.item_count)))
            }
            EventKind::AgentToolStart(call) => {
                self.update(step, |row| row.doing = preview(&call.tool_name))
            }
            EventKind::AgentTurnStart(it) if it.turn > 1 => {
                self.update(step, |row| row.doing = format!("turn {}", it.turn))
            }
            &EventKind::AgentUsage(AgentUsage {
                input_tokens, output_tokens, cost_usd, ..
            }) => {
                self.spent = self.spent + Spend { input_tokens, output_tokens, cost_usd };
            }
            _ => {}
        }
    }

    pub fn draw(&mut self, elapsed: Duration, paint: Paint) {
        self.frames += 1;
        let spinner = paint.colour(AnsiColor::Cyan, SPINNER[self.frames % SPINNER.len()]);
        let rows = self.running.iter().take(ROWS).map(|(label, row)| {
            let doing = row.parts.map_or_else(
                || row.doing.clone(),
                |(done, total)| format!("{done} of {total} done"),
            );
            format!(
                "{spinner} {}  {doing}, {}",
                paint.bold(&render::one_line(label)),
                time(row.since.elapsed())
            )
        });
        let hidden = self.running.len().saturating_sub(ROWS);
        let more = (hidden > 0).then(|| format!("  and {hidden} more"));
        let texts: Vec<String> =
            rows.chain(more).chain([format!("  Total: {}", effort(elapsed, self.spent))]).collect();
        self.resize(texts.len());
        self.lines.iter().zip(texts).for_each(|(line, text)| line.set_message(text));
    }

    pub fn clear(&mut self) {
        if !self.lines.is_empty() {
            self.resize(0);
            let _ = self.screen.clear();
        }
    }

    /// Leaves what is drawn where it is, since erasing it could erase a script's prompt too.
    pub fn abandon(&mut self) {
        if !self.lines.is_empty() {
            std::mem::replace(&mut self.screen, screen())
                .set_draw_target(ProgressDrawTarget::hidden());
            self.lines.clear();
        }
    }

    /// Lets `print` write lines that stay.
    pub fn above(&self, print: impl FnOnce()) {
        self.screen.suspend(print);
    }

    fn resize(&mut self, count: usize) {
        for line in self.lines.drain(count.min(self.lines.len())..) {
            self.screen.remove(&line);
        }
        let style = ProgressStyle::with_template("{wide_msg}").expect("the template is valid");
        self.lines.resize_with(count, || {
            self.screen.add(ProgressBar::new_spinner().with_style(style.clone()))
        });
    }

    fn update(&mut self, step: &StepRef, change: impl FnOnce(&mut Row)) {
        self.running.get_mut(&step.address()).map(change);
    }

    fn end(&mut self, step: &StepRef) {
        let label = step.address();
        let parent = self.running.shift_remove(&label).and_then(|row| row.parent);
        if let Some((done, _)) =
            parent.and_then(|parent| self.running.get_mut(&parent)?.parts.as_mut())
        {
            *done += 1;
        }
        // What was cancelled inside it has sent no event. A parent comes before its children.
        let mut ended = vec![label];
        self.running.retain(|label, row| {
            let is_orphan = row.parent.as_ref().is_some_and(|parent| ended.contains(parent));
            ended.extend(is_orphan.then(|| label.clone()));
            !is_orphan
        });
    }
}

/// The board is drawn at its own pace, so the screen need not limit that.
fn screen() -> MultiProgress {
    MultiProgress::with_draw_target(ProgressDrawTarget::stderr_with_hz(u8::MAX))
}
