//! How spans get through serde, which has no place for them.
//!
//! A wrapper asks for a struct with one of these names. The reader answers with a sequence: the value,
//! and then numbers.

use serde::de::value::U128Deserializer;
use serde::de::{DeserializeSeed, Deserializer, SeqAccess};

use super::Error;
use crate::diagnostic::Level;
use crate::ir::Quoting;
use crate::source::Span;

pub const ENTRY: &str = "$entry";
pub const NAME: &str = "$name";
pub const TEXT: &str = "$text";
/// Asked for as a tuple struct, whose length is one of the tests below.
pub const EITHER: &str = "$either";

pub const IS_MAPPING: usize = 0;
pub const IS_TEXT: usize = 1;
pub const IS_TEMPLATE: usize = 2;
pub const IS_SCALAR: usize = 3;

pub const LEVELS: [Level; 3] = [Level::Off, Level::Warning, Level::Error];
pub const QUOTINGS: [Quoting; 4] =
    [Quoting::Plain, Quoting::Single, Quoting::Double, Quoting::Verbatim];

pub fn pack(span: Span) -> u128 {
    u128::from(span.file.0) << 64 | u128::from(span.start) << 32 | u128::from(span.end)
}

pub fn index_in<T: PartialEq, const N: usize>(all: [T; N], value: T) -> u128 {
    all.iter().position(|other| *other == value).unwrap_or_default() as u128
}

/// The wrapper's end.
pub trait Parts<'de>: SeqAccess<'de> {
    fn span(&mut self) -> Result<Span, Self::Error> {
        let packed: u128 = self.next_element()?.unwrap_or_default();
        Ok([(packed >> 64) as u32, (packed >> 32) as u32, packed as u32].into())
    }

    fn one_of<T: Copy, const N: usize>(&mut self, all: [T; N]) -> Result<T, Self::Error> {
        let index: u128 = self.next_element()?.unwrap_or_default();
        Ok(all[index as usize])
    }
}

impl<'de, A: SeqAccess<'de>> Parts<'de> for A {}

/// The reader's end, where the numbers are known before the value is read.
pub struct Sequence<D, const N: usize>(pub Option<D>, pub std::array::IntoIter<u128, N>);

impl<'de, D: Deserializer<'de, Error = Error>, const N: usize> SeqAccess<'de> for Sequence<D, N> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        match self.0.take() {
            Some(value) => seed.deserialize(value).map(Some),
            None => number(seed, self.1.next()),
        }
    }
}

pub fn number<'de, S: DeserializeSeed<'de>>(
    seed: S,
    number: Option<u128>,
) -> Result<Option<S::Value>, Error> {
    number.map(|number| seed.deserialize(U128Deserializer::new(number))).transpose()
}
