//! The events of a log, one line at a time.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use super::upgrade::Upgrade;
use crate::data::Data;
use crate::event::Event;

/// Skips a line that is no event: the half that a killed run left, or a type of a later release.
pub struct Events {
    file: BufReader<File>,
    /// Whether the file is one JSON array, as the page downloads it, and not one event a line.
    is_array: bool,
    line: Vec<u8>,
    upgrade: Upgrade,
    ready: VecDeque<Event>,
}

impl Events {
    pub fn open(path: &Path) -> io::Result<Self> {
        let mut file = BufReader::with_capacity(64 << 10, File::open(path)?);
        let is_array = file.fill_buf()?.trim_ascii_start().starts_with(b"[");
        let (line, upgrade, ready) = Default::default();
        Ok(Self { file, is_array, line, upgrade, ready })
    }

    /// Reads the next line or element, and gives whether there was one.
    fn advance(&mut self) -> io::Result<bool> {
        self.line.clear();
        let event = if self.is_array {
            // What comes before the object's brace is the array's punctuation.
            self.file.skip_until(b'{')?;
            let mut json = serde_json::Deserializer::from_reader(b"{".chain(&mut self.file));
            let Ok(element) = Value::deserialize(&mut json) else { return Ok(false) };
            Event::deserialize(element).ok()
        } else if self.file.read_until(b'\n', &mut self.line)? > 0 {
            parse(&self.line)
        } else {
            return Ok(false);
        };
        if let Some(event) = event {
            self.upgrade.translate(event, &mut self.ready);
        }
        Ok(true)
    }
}

impl Iterator for Events {
    type Item = io::Result<Event>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.ready.is_empty() {
            match self.advance() {
                Ok(true) => {}
                Ok(false) => return None,
                Err(error) => return Some(Err(error)),
            }
        }
        self.ready.pop_front().map(Ok)
    }
}

fn parse(line: &[u8]) -> Option<Event> {
    // A step's output may be nested more deeply than serde_json reads.
    let deep = || Data::parse_stored(str::from_utf8(line).ok()?).ok();
    serde_json::from_slice(line).ok().or_else(|| Event::deserialize(deep()?.to_value()).ok())
}
