//! Progress on standard error: lines that stay, and on a terminal a live board below them.

mod board;

use std::cell::{OnceCell, RefCell};
use std::fs::File;
use std::io::{self, Write};
use std::time::{Duration, Instant};

use clap::builder::styling::AnsiColor;
use tokio::sync::MutexGuard;

use super::summary::effort;
use crate::cli::Verbosity;
use crate::cli::render::{self, Paint};
use crate::diagnostic::Level;
use crate::event::{Activity, Event, Observer, Site, Spend};
use crate::ir::Exit;
use crate::ir::StepKind;
use crate::process::TERMINAL;
use crate::run::cut;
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
    fn see(&self, site: &Site, event: &Event) {
        if let Some(board) = &self.board {
            board.borrow_mut().see(site, event);
        }
        match event {
            Event::Record(..) => {}
            Event::Warning(text) => {
                self.log(&format!("warning: {text}\n"));
                let word = self.paint.level(Level::Warning, "warning");
                *self.pending.borrow_mut() += &format!("{word}: {}\n", render::printable(text));
            }
            _ if self.detail == Detail::Warnings && self.log.get().is_none() => {}
            _ => self.describe(site, event),
        }
        // A script may take the terminal before the next flush.
        if let (Event::Started, StepKind::Script(_)) = (event, &site.step().kind) {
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

    fn describe(&self, site: &Site, event: &Event) {
        use {AnsiColor::*, Detail::*};
        // The board shows what is running and counts items, so that the lines need not.
        let unless_on_board = |detail| if self.board.is_some() { Everything } else { detail };
        let line = |detail, mark, colour, text: &str| self.line(detail, mark, colour, site, text);
        match event {
            Event::Started => line(unless_on_board(Steps), '▸', Cyan, site.step().kind.name()),
            Event::Finished { elapsed, spent, .. } => {
                let in_loop =
                    site.item_key.is_some() || site.path.iter().any(|call| call.ends_with(']'));
                line(
                    if in_loop { unless_on_board(Steps) } else { Steps },
                    '✓',
                    Green,
                    &effort(*elapsed, *spent),
                );
            }
            Event::Failed { message } => line(Steps, '✗', Red, message),
            Event::Routed { way: Exit::End, .. } => {}
            Event::Routed { to, .. } => {
                line(unless_on_board(Steps), ' ', Cyan, &format!("→ {}", site.target(*to)))
            }
            Event::Prompt(text) => {
                line(unless_on_board(Inside), ' ', Cyan, &format!("prompt: {text}"))
            }
            Event::Activity(activity) => {
                let (detail, text) = match activity {
                    Activity::ToolStart { tool, arguments, .. } => {
                        (Inside, format!("calls {tool} {arguments}"))
                    }
                    Activity::ToolComplete { tool, result, .. } => {
                        (unless_on_board(Inside), format!("{tool} gave: {result}"))
                    }
                    Activity::ToolOutputTruncated { tool, original_chars, kept_chars, .. } => (
                        Inside,
                        format!(
                            "{tool} gave {original_chars} characters, of which {kept_chars} are kept"
                        ),
                    ),
                    Activity::Retry { attempt, max_attempts, error, delay_seconds, .. } => (
                        Steps,
                        format!(
                            "attempt {attempt} of {max_attempts} failed, retrying in {delay_seconds:.1}s: {error}"
                        ),
                    ),
                    Activity::ParseRecovery { error, .. } => {
                        (Steps, format!("asking for a better answer: {error}"))
                    }
                    Activity::Notice(text) => (Steps, text.clone()),
                    Activity::Message(text) => (Everything, format!("says: {text}")),
                    Activity::Reasoning(text) => (Everything, format!("thinks: {text}")),
                    Activity::TurnStart { .. }
                    | Activity::RequestStart { .. }
                    | Activity::RequestEnd { .. }
                    | Activity::Spent { .. }
                    | Activity::Uncounted { .. }
                    | Activity::Compaction(_)
                    | Activity::Warning(_) => return,
                };
                line(detail, ' ', Cyan, &text);
            }
            Event::Parts { .. } | Event::Charged(_) | Event::Warning(_) | Event::Record(..) => {}
        }
    }

    fn line(&self, detail: Detail, mark: char, colour: AnsiColor, site: &Site, text: &str) {
        let label = render::one_line(&site.label());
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

fn terminal_is_free() -> bool {
    TERMINAL.try_lock().is_ok()
}

/// The start of a text, on one line.
fn preview(text: &str) -> String {
    render::one_line(
        &cut(text, PREVIEW_CHARACTERS).split_whitespace().collect::<Vec<_>>().join(" "),
    )
}
