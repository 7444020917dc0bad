//! The `wordwrap` filter, which breaks lines where Python's `textwrap` does.

use minijinja::Value;

use crate::template::engine::arguments::Arguments;
use crate::template::engine::value::{self, Outcome, fail};
use crate::template::engine::{budget, methods, print};

struct Layout {
    width: usize,
    breaks_words: bool,
    breaks_on_hyphens: bool,
}

pub fn wrap(subject: &Value, arguments: &Arguments) -> Outcome {
    let text = value::expect_text(subject, "what `wordwrap` is given")?;
    let layout = Layout {
        width: arguments.size("width", 79)?,
        breaks_words: arguments.flag("break_long_words", true)?,
        breaks_on_hyphens: arguments.flag("break_on_hyphens", true)?,
    };
    if layout.width == 0 {
        return Err(fail("`width` must be at least 1"));
    }
    budget::spend(text.len().saturating_mul(2 * budget::ITEM_BYTES))?;
    let mut lines = Vec::new();
    for paragraph in methods::lines(text, false) {
        let wrapped = layout.lines(&paragraph.chars().collect::<Vec<_>>());
        lines.extend(wrapped.is_empty().then(|| "".into()));
        lines.extend(wrapped);
    }
    print::join(&lines, arguments.optional_text("wrapstring")?.unwrap_or("\n"))
}

impl Layout {
    fn lines(&self, paragraph: &[char]) -> Vec<Value> {
        let is_blank = |chunk: &mut &[char]| chunk.iter().all(|it| it.is_whitespace());
        let mut chunks = self.chunks(paragraph);
        chunks.reverse();
        let mut lines = Vec::new();
        while !chunks.is_empty() {
            if !lines.is_empty() {
                chunks.pop_if(is_blank);
            }
            let (mut line, mut room) = (Vec::new(), self.width);
            while let Some(chunk) = chunks.pop_if(|chunk| chunk.len() <= room) {
                room -= chunk.len();
                line.push(chunk);
            }
            match chunks.last_mut().filter(|chunk| chunk.len() > self.width) {
                Some(long) if self.breaks_words => {
                    let (head, tail) = long.split_at(self.cut(&long[..room]));
                    line.push(head);
                    *long = tail;
                }
                Some(_) if line.is_empty() => line.extend(chunks.pop()),
                _ => {}
            }
            line.pop_if(is_blank);
            if !line.is_empty() {
                lines.push(line.concat().into_iter().collect::<String>().into());
            }
        }
        lines
    }

    /// How much to keep of the part of a long word that fits.
    fn cut(&self, fitting: &[char]) -> usize {
        let hyphen = fitting.iter().rposition(|&it| it == '-').filter(|_| self.breaks_on_hyphens);
        let hyphen = hyphen.filter(|&at| fitting[..at].iter().any(|&it| it != '-'));
        hyphen.map_or(fitting.len(), |at| at + 1)
    }

    /// Words and the spaces between them.
    fn chunks<'a>(&self, text: &'a [char]) -> Vec<&'a [char]> {
        let is_space = |at: usize| matches!(text[at], ' ' | '\t');
        let breaks = |&at: &usize| {
            is_space(at - 1) != is_space(at) || self.breaks_on_hyphens && breaks_at_dash(text, at)
        };
        let ends = (1..text.len()).filter(breaks).chain([text.len()]);
        ends.scan(0, |start, end| Some(&text[std::mem::replace(start, end)..end])).collect()
    }
}

/// After the hyphen between two words of letters, and around a `--` between words.
fn breaks_at_dash(text: &[char], at: usize) -> bool {
    let letter = |it: &char| it.is_alphabetic() || *it == '_';
    let ends_word = |it: &char| methods::is_in_word(*it) || "!\"'&.,?".contains(*it);
    let (before, after) = text.split_at(at);
    let word_before =
        matches!(before, [.., a, b, '-'] | [.., a, '-', b, '-'] if letter(a) && letter(b));
    let word_after = matches!(after, [a, b, ..] | [a, '-', b, ..] if letter(a) && letter(b));
    let is_dash = |part: &[char]| {
        let dashes = part[1..].iter().take_while(|&&it| it == '-').count();
        dashes > 1 && part.get(dashes + 1).is_some_and(|&it| methods::is_in_word(it))
    };
    let dash_starts = ends_word(&before[at - 1]) && is_dash(&text[at - 1..]);
    let dash_ends = methods::is_in_word(after[0])
        && before.ends_with(&['-', '-'])
        && before.iter().rfind(|&&it| it != '-').is_some_and(ends_word);
    word_before && word_after || dash_starts || dash_ends
}
