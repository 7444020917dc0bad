//! Indented JSON and a line end, with no character in it that a terminal would obey.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::Value;

use super::{print_with, visible};
use crate::cli::Outcome;

pub fn json(value: &Value) -> String {
    let mut bytes = Vec::new();
    write(&mut bytes, value).expect("a `Value` can be written to memory");
    String::from_utf8(bytes).expect("JSON is UTF-8")
}

/// Streams `value` to standard output, with no copy of it in memory.
pub fn print_json(value: &impl Serialize) -> Outcome<()> {
    print_with(|out| write(out, value))
}

fn write(out: &mut dyn Write, value: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer_pretty(Escaping(&mut *out), value)?;
    out.write_all(b"\n")
}

/// Escapes the control characters that JSON allows as they are. serde_json writes whole characters.
struct Escaping<'a>(&'a mut dyn Write);

impl Write for Escaping<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let text = str::from_utf8(bytes).map_err(io::Error::other)?;
        let mut written = 0;
        for (at, c) in text.char_indices().filter(|&(_, c)| c != '\n' && visible(c) != c) {
            write!(self.0, "{}\\u{:04x}", &text[written..at], c as u32)?;
            written = at + c.len_utf8();
        }
        self.0.write_all(&bytes[written..])?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
