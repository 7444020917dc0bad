//! Diagnostics and messages, as a terminal shows them.

mod excerpt;
mod json;
mod streams;

use std::borrow::Cow;
use std::fmt::Write as _;
use std::io::{self, IsTerminal};

use clap::builder::StyledStr;
use clap::builder::styling::{AnsiColor, Style};

use crate::diagnostic::{Diagnostic, Fix, Level};
use crate::source::{Sources, Span};
pub use json::{json, print_json};
pub use streams::{
    Blocking, eprint, filtered, print, print_with, set_stderr_filter, stderr_was_lost,
};

/// Prints diagnostics in full, on standard error.
pub fn diagnostics(found: &[Diagnostic], sources: &Sources) {
    eprint(&full(found, sources, Paint::for_stream(&io::stderr())));
}

/// Prints an error that has no place in a file.
pub fn error(message: &str) {
    without_place(Level::Error, message);
}

/// Prints a warning that has no place in a file.
pub fn warning(message: &str) {
    without_place(Level::Warning, message);
}

fn without_place(level: Level, message: &str) {
    let word = Paint::for_stream(&io::stderr()).level(level, level.name());
    eprint(&format!("{word}: {}\n", printable(message)));
}

/// Text from a file, a model or a tool, with its control characters made visible. Line feeds and tabs stay.
pub fn printable(text: &str) -> Cow<'_, str> {
    let text = filtered(text);
    if text.chars().all(|c| c == '\n' || visible(c) == c) {
        return text;
    }
    text.replace("\r\n", "\n").chars().map(|c| if c == '\n' { c } else { visible(c) }).collect()
}

/// The same for text that must stay on one line.
pub fn one_line(text: &str) -> String {
    filtered(text).chars().map(visible).collect()
}

/// The width of a column that holds these. A very long one sticks out.
pub fn column_width(cells: impl IntoIterator<Item = impl AsRef<str>>) -> usize {
    const WIDEST: usize = 60;
    cells.into_iter().map(|cell| cell.as_ref().chars().count()).max().unwrap_or(0).min(WIDEST)
}

fn visible(c: char) -> char {
    const PICTURES: u32 = 0x2400;
    match c {
        '\t' => c,
        '\0'..='\x1f' => char::from_u32(PICTURES + c as u32).unwrap_or(char::REPLACEMENT_CHARACTER),
        '\x7f' => '␡',
        // The 8-bit controls, then those that break a line or reorder the text after them.
        '\u{80}'..='\u{9f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
            char::REPLACEMENT_CHARACTER
        }
        _ => c,
    }
}

/// Whether to use colour.
#[derive(Clone, Copy)]
pub struct Paint(bool);

impl Paint {
    pub const NONE: Self = Self(false);

    pub fn for_stream(stream: &impl IsTerminal) -> Self {
        let variable = |name| std::env::var_os(name).unwrap_or_default();
        Self(stream.is_terminal() && variable("NO_COLOR").is_empty() && variable("TERM") != "dumb")
    }

    pub fn styled(self, text: &StyledStr) -> String {
        if self.0 { text.ansi().to_string() } else { text.to_string() }
    }

    pub fn bold(self, text: &str) -> String {
        self.with(Style::new().bold(), text)
    }

    pub fn colour(self, colour: AnsiColor, text: &str) -> String {
        self.with(colour.on_default(), text)
    }

    pub fn level(self, level: Level, text: &str) -> String {
        let colour = if level == Level::Error { AnsiColor::Red } else { AnsiColor::Yellow };
        self.with(colour.on_default().bold(), text)
    }

    fn with(self, style: Style, text: &str) -> String {
        if self.0 { format!("{style}{text}{style:#}") } else { text.to_owned() }
    }
}

/// Each diagnostic with the lines that it is about, and a blank line after it.
pub fn full(found: &[Diagnostic], sources: &Sources, paint: Paint) -> String {
    let renderer = Renderer { sources, paint };
    let mut out = String::new();
    for found in found {
        let _ =
            writeln!(out, "{}: {}", heading(found, paint), paint.bold(&one_line(&found.message)));
        renderer.excerpts(found, &mut out);
        for note in &found.notes {
            renderer.remark("note", note, &mut out);
        }
        match (&found.help, &found.fix) {
            (Some(help), _) => renderer.remark("help", help, &mut out),
            (None, Some(fix)) => renderer.remark("help", &fix.title, &mut out),
            (None, None) => {}
        }
        if let Some(fix) = &found.fix {
            renderer.fix(fix, &mut out);
        }
        out.push('\n');
    }
    out
}

/// `error[unknown-step]`
pub fn heading(found: &Diagnostic, paint: Paint) -> String {
    paint.level(found.level, &format!("{}[{}]", found.level.name(), found.rule.name))
}

struct Renderer<'a> {
    sources: &'a Sources,
    paint: Paint,
}

impl Renderer<'_> {
    fn remark(&self, kind: &str, text: &str, out: &mut String) {
        let kind = self.paint.colour(AnsiColor::Cyan, kind);
        let _ = writeln!(out, "  {kind}: {}", printable(text).replace('\n', "\n        "));
    }

    /// The lines as the fix would leave them.
    fn fix(&self, fix: &Fix, out: &mut String) {
        const LINES: usize = 6;
        let (Some(first), Some(last)) = (fix.edits.first(), fix.edits.last()) else { return };
        let whole = first.span.to(last.span);
        let Some(file) = self.sources.get(whole.file) else { return };
        // Several edits are shown as one if they are on one line.
        let is_spread = fix.edits.len() > 1 && file.line_of(whole.start) != file.line_of(whole.end);
        if is_spread || whole.range().any(|at| file.is_secret(at)) {
            return;
        }
        let kept = fix.edits.windows(2).map(|pair| {
            self.sources.slice(Span { start: pair[0].span.end, end: pair[1].span.start, ..whole })
        });
        let pieces = fix.edits.iter().zip(kept.chain([""]));
        let new: String = pieces.flat_map(|(edit, kept)| [&edit.text, kept]).collect();
        let Some(line) = self.line(whole).filter(|_| !new.is_empty()) else { return };
        let rest = self.line(Span { start: whole.end, ..whole });
        let (before, after) = (
            &line.text[..line.offset(whole.start)],
            rest.as_ref().map_or("", |rest| &rest.text[rest.offset(whole.end)..]),
        );
        let changed = format!("{before}{}{after}", printable(&new));
        let unchanged = usize::from(new.starts_with('\n') && after.is_empty());
        for (index, text) in changed.lines().enumerate().skip(unchanged).take(LINES) {
            let number = line.index + index + 1;
            let _ = writeln!(
                out,
                " {number} {}",
                self.paint.colour(AnsiColor::Green, &format!("+ {text}"))
            );
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::diagnostic::rules;

    #[test]
    fn the_filter_sees_text_before_it_is_cut_or_escaped() {
        const SECRET: &str = "Zq7Zq7\u{1}Zq7Zq7";
        set_stderr_filter(Box::new(|text| text.replace(SECRET, "***").into()));
        let mut sources = Sources::default();
        // The excerpt is cut in the middle of the secret.
        let line = format!("url: {}{SECRET} and more\n", "x".repeat(130));
        let file = sources.add("w.yaml".into(), line.into());
        let found = Diagnostic::new(rules::STEP_FAILED, Span::new(file, 0..3), SECRET);
        let shown = full(&[found.label(SECRET).note(SECRET).help(SECRET)], &sources, Paint::NONE);
        assert!(shown.contains("url: xxx") && !shown.contains("Zq"), "{shown}");
    }
}
