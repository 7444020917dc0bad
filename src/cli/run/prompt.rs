//! Gates and questions: asked on standard error, and answered on standard input.
//! Dropping a future withdraws its question.

mod piped;
mod terminal;

use std::io::{self, IsTerminal};

use tokio::sync::Mutex;

use crate::cli::render::{self, Paint};
use crate::prompt::{Choice, Menu, Picked};
use terminal::Terminal;

const SEND: &str = "/send";

/// Held for the whole of a question.
static ASKING: Mutex<()> = Mutex::const_new(());

/// Whether it is certain, without asking, that no answer will come.
pub fn has_input_ended() -> bool {
    !io::stdin().is_terminal() && piped::has_ended()
}

/// Shows a menu under `title`. `None` is the end of the input.
pub async fn choose(title: &str, menu: &Menu) -> Option<Picked> {
    let _asking = ASKING.lock().await;
    let mut input = Input::open()?;
    input.show(&describe(title, menu));
    let index = loop {
        let count = menu.choices.len();
        let line = input.line(&format!("Choose 1-{count}: ")).await?;
        match find(&menu.choices, line.trim()) {
            Some(index) => break index,
            None if line.trim().is_empty() => {}
            None => input.show("That is not an option. Give an option's number or its name.\n"),
        }
    };
    let choice = &menu.choices[index];
    let text = match choice.prompt_for.as_deref().map(render::one_line) {
        None => None,
        Some(name) if choice.multiline && matches!(input, Input::Terminal(_)) => {
            Some(input.paragraphs(&name).await)
        }
        Some(name) => Some(input.line(&format!("{name}: ")).await?.trim().to_owned()),
    };
    Some(Picked { index, text })
}

/// Asks for one line of text. `None` is the end of the input.
pub async fn reply(prompt: &str) -> Option<String> {
    let _asking = ASKING.lock().await;
    let mut input = Input::open()?;
    input.show(&format!("\n{}\n", render::printable(prompt.trim_end())));
    Some(input.line("> ").await?.trim().to_owned())
}

/// Asks for a turn of a dialog. On a terminal it may have many lines, and ends with `/send`.
pub async fn turn(prompt: &str) -> Option<String> {
    if !io::stdin().is_terminal() {
        return reply(prompt).await;
    }
    let _asking = ASKING.lock().await;
    let mut input = Input::open()?;
    let prompt = render::printable(prompt.trim_end());
    input.show(&format!("\n{prompt}\n(end with a line that holds only {SEND})\n"));
    let first = input.line("> ").await?;
    if matches!(first.trim(), "done" | "/done") {
        return Some(first);
    }
    Some(input.lines_until(SEND, "> ", Some(first)).await.trim().to_owned())
}

fn describe(title: &str, menu: &Menu) -> String {
    let paint = Paint::for_stream(&io::stderr());
    let mut text = format!("\n{}\n\n", paint.bold(&format!("? {}", render::one_line(title))));
    for line in render::printable(menu.prompt.trim_end()).lines() {
        let is_heading = line.starts_with('#') && line.trim_start_matches('#').starts_with(' ');
        text += &format!("{}\n", if is_heading { paint.bold(line) } else { line.to_owned() });
    }
    text.push('\n');
    for (index, Choice { label, value, .. }) in menu.choices.iter().enumerate() {
        text +=
            &format!("  {} {}", paint.bold(&format!("{}.", index + 1)), render::one_line(label));
        let is_news = !value.eq_ignore_ascii_case(label) && !value.starts_with("__");
        if is_news && find(&menu.choices, value) == Some(index) {
            text += &format!(" [{}]", render::one_line(value));
        }
        text.push('\n');
    }
    text
}

/// The option that an answer names: by its number, else by its value, else by its label.
/// A name that several options share picks none of them.
fn find(choices: &[Choice], answer: &str) -> Option<usize> {
    if let Some(number) = answer.parse().ok().filter(|number| (1..=choices.len()).contains(number))
    {
        return Some(number - 1);
    }
    let tests: [&dyn Fn(&Choice) -> bool; 3] = [
        &|choice| choice.value == answer,
        &|choice| choice.value.eq_ignore_ascii_case(answer),
        &|choice| choice.label.eq_ignore_ascii_case(answer),
    ];
    let test = tests.into_iter().find(|test| choices.iter().any(test))?;
    let mut matching = (0..choices.len()).filter(|&index| test(&choices[index]));
    matching.next().filter(|_| matching.next().is_none() && !answer.is_empty())
}

/// Where the answers to one question come from.
enum Input {
    Terminal(Terminal),
    /// A pipe or a file, whose lines were supplied on purpose and are taken in order.
    Piped,
}

impl Input {
    fn open() -> Option<Self> {
        if !io::stdin().is_terminal() {
            return Some(Self::Piped);
        }
        let warn =
            |error: &io::Error| render::warning(&format!("cannot use the terminal: {error}"));
        Terminal::open().inspect_err(warn).ok().map(Self::Terminal)
    }

    fn show(&self, text: &str) {
        render::eprint(text);
        if let Self::Terminal(terminal) = self {
            terminal.mirror(text);
        }
    }

    /// One line without its end, or nothing at the end of the input.
    async fn line(&mut self, prompt: &str) -> Option<String> {
        match self {
            Self::Terminal(terminal) => terminal.line(prompt).await,
            Self::Piped => {
                render::eprint(prompt);
                let line = piped::line().await;
                render::eprint("\n");
                line
            }
        }
    }

    async fn paragraphs(&mut self, name: &str) -> String {
        self.show(&format!("{name} (end with a line that holds only a dot):\n"));
        let first = self.line("").await;
        self.lines_until(".", "", first).await
    }

    /// `first` and the lines after it, up to one that holds only `end`, or the end of the input.
    async fn lines_until(&mut self, end: &str, prompt: &str, first: Option<String>) -> String {
        let (mut lines, mut next) = (Vec::new(), first);
        while let Some(typed) = next {
            // Pasted text arrives as one entry of several lines.
            let mut new: Vec<String> = typed.split('\n').map(str::to_owned).collect();
            let is_done = new.pop_if(|last| last.trim() == end).is_some();
            lines.append(&mut new);
            next = if is_done { None } else { self.line(prompt).await };
        }
        lines.join("\n").trim_end_matches('\n').to_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_wins_over_a_value_and_a_value_over_a_label() {
        let choices = [
            ("Ship", "go"),
            ("Go", "1"),
            ("Ten", "10"),
            ("Hold", "same"),
            ("Wait", "same"),
            ("", ""),
        ];
        let choices = choices.map(|(label, value)| Choice::new(label, value));
        let found = ["1", "Go", "10", "wait", "same", "7", ""].map(|answer| find(&choices, answer));
        assert_eq!(found, [Some(0), Some(0), Some(2), Some(4), None, None, None]);
    }
}
