//! Gates and questions: asked on standard error, and answered on standard input.

use std::io::{self, BufRead, IsTerminal, Read};

use futures::future::LocalBoxFuture;

use super::progress::Progress;
use crate::cli::render::{self, Paint};
use crate::event::Site;
use crate::limits::FILE_BYTES;
use crate::prompt::{Menu, Picked};
use crate::run::Person;

pub struct Keyboard<'a>(pub &'a Progress);

impl Person for Keyboard<'_> {
    fn choose<'a>(&'a self, site: &'a Site, menu: &'a Menu) -> LocalBoxFuture<'a, Option<Picked>> {
        Box::pin(async move {
            let _turn = self.0.pause().await;
            choose(&site.label(), menu).await
        })
    }

    fn reply<'a>(&'a self, _: &'a Site, prompt: &'a str) -> LocalBoxFuture<'a, Option<String>> {
        Box::pin(async move {
            let _turn = self.0.pause().await;
            Some(
                ask(&format!("\n{}\n> ", render::printable(prompt.trim_end())))
                    .await?
                    .trim()
                    .to_owned(),
            )
        })
    }
}

/// Shows a menu under `title`. `None` is the end of the input.
pub async fn choose(title: &str, menu: &Menu) -> Option<Picked> {
    show(title, menu);
    let index = number(menu.choices.len()).await? - 1;
    let choice = &menu.choices[index];
    let text = match &choice.prompt_for {
        None => None,
        Some(name) if choice.multiline && io::stdin().is_terminal() => Some(paragraphs(name).await),
        Some(name) => Some(ask(&format!("{}: ", render::one_line(name))).await?.trim().to_owned()),
    };
    Some(Picked { index, text })
}

fn show(title: &str, menu: &Menu) {
    let paint = Paint::for_stream(&io::stderr());
    let mut text = format!("\n{}\n\n", paint.bold(&format!("? {}", render::one_line(title))));
    for line in render::printable(menu.prompt.trim_end()).lines() {
        let is_heading = line.starts_with('#') && line.trim_start_matches('#').starts_with(' ');
        text += &format!("{}\n", if is_heading { paint.bold(line) } else { line.to_owned() });
    }
    text.push('\n');
    for (number, choice) in (1..).zip(&menu.choices) {
        text += &format!(
            "  {} {}\n",
            paint.bold(&format!("{number}.")),
            render::one_line(&choice.label)
        );
    }
    render::eprint(&text);
}

async fn number(most: usize) -> Option<usize> {
    loop {
        let line = ask(&format!("Choose 1-{most}: ")).await?;
        if let Some(number) = line.trim().parse().ok().filter(|number| (1..=most).contains(number))
        {
            return Some(number);
        }
    }
}

async fn paragraphs(name: &str) -> String {
    render::eprint(&format!(
        "{} (end with a line that holds only a dot):\n",
        render::one_line(name)
    ));
    let mut lines = Vec::new();
    while let Some(line) = ask("").await.filter(|line| line.trim() != ".") {
        lines.push(line);
    }
    lines.join("\n").trim_end_matches('\n').to_owned()
}

/// One line without its end, or nothing at the end of the input.
async fn ask(prompt: &str) -> Option<String> {
    render::eprint(prompt);
    let read = || {
        let mut line = Vec::new();
        let length = io::stdin().lock().take(FILE_BYTES).read_until(b'\n', &mut line).ok()?;
        // A byte order mark is dropped, as at the start of a file of answers.
        (length > 0).then(|| {
            encoding_rs::UTF_8
                .decode_with_bom_removal(&line)
                .0
                .trim_end_matches(['\r', '\n'])
                .to_owned()
        })
    };
    let line = tokio::task::spawn_blocking(read).await.ok().flatten();
    if line.is_none() || !io::stdin().is_terminal() {
        render::eprint("\n");
    }
    line
}
