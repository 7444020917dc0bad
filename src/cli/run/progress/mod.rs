//! Progress on standard error: lines that stay, and on a terminal a live board below them.

mod board;

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Write};
use std::time::{Duration, Instant};

use clap::builder::styling::AnsiColor;
use tokio::sync::MutexGuard;

use super::summary::effort;
use crate::cli::Verbosity;
use crate::cli::render::{self, Paint};
use crate::diagnostic::Level;
use crate::diagnostic::wording::truncate;
use crate::event::{
    AgentRetry, Event, EventKind, Observer, Spend, StepCompleted, StepRef, StepRouted, StepStarted,
};
use crate::ir::Exit;
use crate::process::TERMINAL;
use board::Board;

const REDRAW: Duration = Duration::from_millis(100);
const PREVIEW_CHARACTERS: usize = 160;

pub struct Progress {
    /// The most that is shown.
    detail: Detail,
    paint: Paint,
    started: Instant,
    /// Lines that wait for the next flush.
    pending: RefCell<String>,
    board: Option<RefCell<Board>>,
    log: OnceCell<File>,
    /// Of the running steps that have run before, by address.
    rounds: RefCell<HashMap<String, usize>>,
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Detail {
    Warnings,
    Steps,
    /// Prompts and tool calls.
    Inside,
    /// Only for the log file.
    Everything,
}

impl Observer for Progress {
    fn on_event(&self, event: &Event) {
        if let Some(board) = &self.board {
            board.borrow_mut().on_event(event);
        }
        match &event.kind {
            EventKind::Warning(warning) => self.queue_warning(&warning.message),
            _ if self.detail == Detail::Warnings && self.log.get().is_none() => {}
            _ => self.describe(event),
        }
        // A script may take the terminal before the next flush.
        if let EventKind::ScriptStarted(_) = event.kind {
            self.flush();
        }
    }

    fn flush(&self) {
        if terminal_is_free() {
            self.print_pending();
        } else if let Some(board) = &self.board {
            board.borrow_mut().abandon();
        }
    }
}

impl Progress {
    pub fn new(verbosity: Verbosity) -> Self {
        let detail = match verbosity {
            Verbosity { silent: true, .. } => Detail::Warnings,
            Verbosity { quiet: true, .. } => Detail::Steps,
            _ => Detail::Inside,
        };
        Self {
            detail,
            paint: Paint::for_stream(&io::stderr()),
            started: Instant::now(),
            pending: RefCell::default(),
            board: (detail > Detail::Warnings).then(Board::on_terminal).flatten().map(RefCell::new),
            log: OnceCell::new(),
            rounds: RefCell::default(),
        }
    }

    /// Keeps the board up to date until `work` is done. A resumed run has `spent` something already.
    pub async fn show<T>(&self, spent: Spend, work: impl Future<Output = T>) -> T {
        let Some(board) = &self.board else { return work.await };
        board.borrow_mut().spent = spent;
        let mut work = std::pin::pin!(work);
        let mut ticks = tokio::time::interval_at(tokio::time::Instant::now() + REDRAW, REDRAW);
        ticks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        let outcome = loop {
            tokio::select! {
                outcome = &mut work => break outcome,
                _ = ticks.tick() => if terminal_is_free() {
                    board.borrow_mut().draw(self.elapsed(), self.paint);
                }
            }
        };
        board.borrow_mut().clear();
        self.flush();
        outcome
    }

    /// Waits for the terminal and clears it of the board, which stays away while the guard lives.
    pub async fn pause(&self) -> MutexGuard<'static, ()> {
        let turn = TERMINAL.lock().await;
        self.board.iter().for_each(|board| board.borrow_mut().clear());
        self.print_pending();
        turn
    }

    /// Tells the user something at once, unless the run is silent.
    pub fn say(&self, text: &str) {
        self.log(text);
        if self.detail > Detail::Warnings {
            *self.pending.borrow_mut() += &render::printable(text);
        }
        self.flush();
    }

    /// Warns at once, also in a silent run.
    pub fn warn(&self, text: &str) {
        self.queue_warning(text);
        self.flush();
    }

    pub fn log_to(&self, file: File) {
        self.log.get_or_init(|| file);
    }

    /// Writes to the log file only. A log that cannot be written must not stop the run.
    pub fn log(&self, text: &str) {
        if let Some(mut file) = self.log.get() {
            let _ = file.write_all(render::printable(text).as_bytes());
        }
    }

    pub fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    fn print_pending(&self) {
        if self.pending.borrow().is_empty() {
            return;
        }
        let print = || render::eprint(&self.pending.take());
        match &self.board {
            Some(board) => board.borrow().above(print),
            None => print(),
        }
    }

    fn queue_warning(&self, text: &str) {
        self.log(&format!("warning: {text}\n"));
        let word = self.paint.level(Level::Warning, "warning");
        *self.pending.borrow_mut() += &format!("{word}: {}\n", render::printable(text));
    }

    fn describe(&self, Event { step, kind, .. }: &Event) {
        use {AnsiColor::*, Detail::*, EventKind as Kind};
        // The board shows what is running and counts items, so that the lines need not.
        let unless_on_board = |detail| if self.board.is_some() { Everything } else { detail };
        let is_of_an_item =
            step.item_key.is_some() || step.path.iter().any(|call| call.ends_with(']'));
        let per_step = if is_of_an_item { unless_on_board(Steps) } else { Steps };
        let line = |detail, mark, colour, text: &str| self.line(detail, mark, colour, step, text);
        let (detail, text) = match kind {
            Kind::StepStarted(started) => {
                self.rounds
                    .borrow_mut()
                    .extend((started.round > 1).then(|| (step.address(), started.round)));
                return line(unless_on_board(Steps), '▸', Cyan, &describe_start(started));
            }
            &Kind::StepCompleted(StepCompleted {
                elapsed,
                input_tokens,
                output_tokens,
                cost_usd,
                ref problem,
                ..
            }) => {
                let round = self
                    .rounds
                    .borrow_mut()
                    .remove(&step.address())
                    .map(|round| format!("round {round}, "));
                let effort = effort(
                    Duration::from_secs_f64(elapsed),
                    Spend { input_tokens, output_tokens, cost_usd },
                );
                let effort = round.unwrap_or_default() + &effort;
                return match problem {
                    Some(problem) => line(Steps, '!', Yellow, &format!("{problem}, {effort}")),
                    None => line(per_step, '✓', Green, &effort),
                };
            }
            Kind::StepFailed(failed) => return line(Steps, '✗', Red, &failed.message),
            Kind::StepSuspended(_) => return line(per_step, '?', Yellow, "waits for an answer"),
            Kind::StepRouted(StepRouted { exit: Some(Exit::End), .. }) => return,
            Kind::StepRouted(StepRouted { to, error_kind: Some(kind), .. }) => {
                (Steps, format!("→ {to}, on {kind}"))
            }
            Kind::StepRetrying(it) => (
                Steps,
                format!(
                    "retry {} of {} in {:.1}s, on {}",
                    it.number, it.max, it.delay, it.error_kind
                ),
            ),
            Kind::StepRouted(StepRouted { to, condition: Some(condition), .. }) => {
                (per_step, format!("→ {to}, as {condition}"))
            }
            Kind::StepRouted(routed) => (unless_on_board(Steps), format!("→ {}", routed.to)),
            Kind::AgentPromptRendered(it) => (
                unless_on_board(Inside),
                format!("prompt: {}", it.step_prompt.as_ref().unwrap_or(&it.rendered_prompt)),
            ),
            Kind::AgentToolStart(it) => {
                (Inside, format!("calls {} {}", it.tool_name, it.arguments.to_value()))
            }
            Kind::AgentToolComplete(it) => {
                (unless_on_board(Inside), format!("{} gave: {}", it.tool_name, it.result))
            }
            Kind::AgentToolOutputTruncated(it) => (
                Inside,
                format!(
                    "{} gave {} characters, of which {} are kept",
                    it.tool_name, it.original_chars, it.kept_chars
                ),
            ),
            Kind::AgentRetry(AgentRetry { attempt, max_attempts, error, delay, .. }) => (
                Steps,
                format!(
                    "attempt {attempt} of {max_attempts} failed, retrying in {delay:.1}s: {error}"
                ),
            ),
            Kind::AgentParseRecovery(it) => {
                (Steps, format!("asking for a better answer: {}", it.error))
            }
            Kind::AgentCompactionComplete(it) => (
                Steps,
                format!(
                    "shortened its conversation from {} to {} tokens",
                    it.tokens_before, it.tokens_after
                ),
            ),
            Kind::Notice(notice) => (Steps, notice.message.clone()),
            Kind::AgentMessage(it) if self.log.get().is_some() => {
                (Everything, format!("says: {}", it.content))
            }
            Kind::AgentReasoning(it) if self.log.get().is_some() => {
                (Everything, format!("thinks: {}", it.content))
            }
            _ => return,
        };
        line(detail, ' ', Cyan, &text);
    }

    fn line(&self, detail: Detail, mark: char, colour: AnsiColor, step: &StepRef, text: &str) {
        let label = render::one_line(&step.address());
        if self.log.get().is_some() {
            self.log(&format!(
                "{:.3} {mark} {label}  {}\n",
                jiff::Timestamp::now(),
                text.trim_end()
            ));
        }
        if detail <= self.detail {
            let mark = self.paint.colour(colour, mark.encode_utf8(&mut [0; 4]));
            *self.pending.borrow_mut() +=
                &format!("{mark} {}  {}\n", self.paint.bold(&label), preview(text));
        }
    }
}

/// "agent, round 2", or for an item "set, for {…}".
fn describe_start(StepStarted { step_type, round, item, retry, .. }: &StepStarted) -> String {
    let retry = retry.map(|number| format!(", retry {number}")).unwrap_or_default();
    let step_type = format!("{step_type}{retry}");
    match item {
        Some(item) => render::one_line(&format!("{step_type}, for {item}")),
        None if *round > 1 => format!("{step_type}, round {round}"),
        None => step_type,
    }
}

fn terminal_is_free() -> bool {
    TERMINAL.try_lock().is_ok()
}

/// The start of a text, on one line.
fn preview(text: &str) -> String {
    render::one_line(
        &truncate(text, PREVIEW_CHARACTERS).split_whitespace().collect::<Vec<_>>().join(" "),
    )
}
