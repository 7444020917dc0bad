//! Between byte offsets and the editor's lines and columns.

use std::ops;
use std::path::PathBuf;
use std::sync::Arc;

use tower_lsp_server::ls_types::{Position, PositionEncodingKind, Range};

use crate::source::SourceFile;

/// What the editor counts columns in.
#[derive(Clone, Copy, Default)]
pub enum Encoding {
    Utf8,
    #[default]
    Utf16,
}

pub struct Lines {
    pub text: Arc<str>,
    pub encoding: Encoding,
    file: SourceFile,
}

impl Encoding {
    pub fn best_of(offered: &[PositionEncodingKind]) -> Self {
        if offered.contains(&PositionEncodingKind::UTF8) { Self::Utf8 } else { Self::Utf16 }
    }

    pub fn kind(self) -> PositionEncodingKind {
        match self {
            Self::Utf8 => PositionEncodingKind::UTF8,
            Self::Utf16 => PositionEncodingKind::UTF16,
        }
    }

    pub fn width(self, text: &str) -> u32 {
        match self {
            Self::Utf8 => text.len() as u32,
            Self::Utf16 => text.encode_utf16().count() as u32,
        }
    }
}

impl Lines {
    pub fn new(text: Arc<str>, encoding: Encoding) -> Self {
        Self { file: SourceFile::new(PathBuf::new(), text.clone()), text, encoding }
    }

    /// A position past the end of its line, or inside a character, is moved back.
    pub fn offset(&self, position: Position) -> usize {
        let line = self.line(position.line as usize);
        let mut width = 0;
        let beyond = self.text[line.clone()].char_indices().find(|(_, character)| {
            width += self.encoding.width(character.encode_utf8(&mut [0; 4]));
            width > position.character
        });
        beyond.map_or(line.end, |(at, _)| line.start + at)
    }

    pub fn position(&self, offset: usize) -> Position {
        let index = self.line_of(offset);
        let line = self.line(index);
        let end = self.text.floor_char_boundary(offset.min(line.end));
        Position::new(index as u32, self.encoding.width(&self.text[line.start..end]))
    }

    pub fn range(&self, bytes: ops::Range<usize>) -> Range {
        Range::new(self.position(bytes.start), self.position(bytes.end))
    }

    pub fn line_of(&self, offset: usize) -> usize {
        self.file.line_of(offset as u32)
    }

    /// The bytes of a line, without its line end.
    pub fn line(&self, index: usize) -> ops::Range<usize> {
        let start = self.file.line_start(index);
        start..start + self.file.line(index).len()
    }

    /// `new` with the line ends that this text uses.
    pub fn adapt(&self, new: &str) -> String {
        let new = new.replace("\r\n", "\n");
        if self.text[self.line(0).end..].starts_with("\r\n") {
            new.replace('\n', "\r\n")
        } else {
            new
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn positions_outside_the_text_are_moved_into_it() {
        let lines = Lines::new("a😀b\r\nc\rd".into(), Encoding::Utf16);
        let offset = |line, column| lines.offset(Position::new(line, column));
        assert_eq!([offset(0, 2), offset(0, 3), offset(0, 99)], [1, 5, 6]);
        assert_eq!([offset(2, 0), offset(7, 0)], [10, 11]);
        assert_eq!(lines.position(7), Position::new(0, 4));
        assert_eq!(lines.position(99), Position::new(2, 1));
    }
}
