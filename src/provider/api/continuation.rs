//! Joins the pieces of a reply that was paused or cut off.
//!
//! A model that is asked for the rest may start over, or add an introduction. So it is asked to
//! repeat the last words first, and a piece that does not overlap the text is not used.

/// How often the model is asked for the rest of one reply.
const CONTINUATIONS: u32 = 3;

/// How many characters it is asked to repeat. Up to as many again are added, to start at a word.
const OVERLAP: usize = 40;

#[derive(Default)]
pub struct PartialReply {
    text: String,
    continuations: u32,
}

impl PartialReply {
    pub fn is_started(&self) -> bool {
        !self.text.is_empty()
    }

    /// Adds the next piece, and says whether it fitted.
    #[must_use]
    pub fn extend(&mut self, piece: &str) -> bool {
        if self.continuations == 0 {
            self.text += piece;
            return true;
        }
        let (so_far, ending, piece) = (self.text.trim_end(), self.ending(), piece.trim_start());
        let mut ends = piece.match_indices(ending).map(|(start, _)| start + ending.len());
        let Some(overlap) = ends.find(|&end| so_far.ends_with(&piece[..end])) else { return false };
        self.text = format!("{so_far}{}", &piece[overlap..]);
        true
    }

    /// The message that asks for the rest, unless it has been sent too often.
    pub fn ask_for_rest(&mut self) -> Option<String> {
        self.continuations += 1;
        (self.continuations <= CONTINUATIONS).then(|| {
            format!(
                "Your reply was cut off by a length limit. Write the rest of it. So that the two \
                 parts can be joined, start with these exact characters, which were its last, and \
                 put nothing before them:\n\n{}",
                self.ending()
            )
        })
    }

    pub fn into_text(self) -> String {
        self.text
    }

    fn ending(&self) -> &str {
        let text = self.text.trim();
        let mut start = 0;
        for (index, character) in text.char_indices().rev().skip(OVERLAP).take(OVERLAP) {
            start = index;
            if character.is_whitespace() {
                break;
            }
        }
        text[start..].trim_start()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const START: &str = "The sea is vast, and home to many forms of life. The sea is also a so";
    const ENDING: &str = "many forms of life. The sea is also a so";

    fn joined(start: &str, rest: &str) -> Option<String> {
        let mut reply = PartialReply::default();
        assert!(reply.extend(start) && reply.ask_for_rest().is_some());
        reply.extend(rest).then(|| reply.into_text())
    }

    #[test]
    fn the_overlap_is_kept_once_however_much_is_repeated() {
        let whole = format!("{START}urce of food.");
        assert_eq!(joined(START, &format!("\n{ENDING}urce of food.")), Some(whole.clone()));
        assert_eq!(joined(START, &whole), Some(whole));
        let unspaced = "海".repeat(100) + "洋";
        let ending = "海".repeat(79) + "洋";
        assert_eq!(joined(&unspaced, &(ending + "。")), Some(unspaced + "。"));
    }

    #[test]
    fn a_piece_that_does_not_overlap_is_refused() {
        for rest in ["urce of food.", "The ocean is vast.", &format!("Sure: {ENDING}urce.")] {
            assert_eq!(joined(START, rest), None, "{rest}");
        }
    }
}
