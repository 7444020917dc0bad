//! A span, and the ids of W3C Trace Context.

use std::fmt;

use crate::event::Timestamp;

pub type TraceId = Id<16>;
pub type SpanId = Id<8>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Id<const BYTES: usize>(pub [u8; BYTES]);

/// What a `TRACEPARENT` holds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Context {
    pub trace: TraceId,
    pub span: SpanId,
    pub is_sampled: bool,
}

pub struct Span {
    pub trace: TraceId,
    pub id: SpanId,
    pub parent: Option<SpanId>,
    pub name: String,
    /// Whether it is a request to a service, and not work of our own.
    pub is_client: bool,
    pub start: Timestamp,
    pub end: Timestamp,
    pub attributes: Vec<(&'static str, Value)>,
    /// If it failed: the message, which may be empty.
    pub error: Option<String>,
}

pub enum Value {
    Text(String),
    Bool(bool),
    Int(i64),
    Double(f64),
    List(Vec<Value>),
}

impl Span {
    /// Replaces an earlier value.
    pub fn set(&mut self, key: &'static str, value: impl Into<Value>) {
        self.attributes.retain(|(earlier, _)| *earlier != key);
        self.attributes.push((key, value.into()));
    }

    pub fn set_if_some(&mut self, key: &'static str, value: Option<impl Into<Value>>) {
        value.into_iter().for_each(|value| self.set(key, value));
    }

    /// Names it as the GenAI conventions do: by its operation, and what that is done to.
    pub fn set_operation(&mut self, operation: &str, subject: &str) {
        self.name = format!("{operation} {subject}");
        self.set("gen_ai.operation.name", operation);
    }
}

impl<const BYTES: usize> Id<BYTES> {
    pub fn random() -> Self {
        // A UUID has a few bits that are always set, so the id is never the invalid zero.
        let bytes = uuid::Uuid::new_v4().into_bytes();
        Self(std::array::from_fn(|index| bytes[16 - BYTES + index]))
    }

    pub fn parse(hex: &str) -> Option<Self> {
        let bytes = parse_hex(hex, BYTES).filter(|number| *number != 0)?.to_be_bytes();
        Some(Self(std::array::from_fn(|index| bytes[16 - BYTES + index])))
    }
}

fn parse_hex(hex: &str, bytes: usize) -> Option<u128> {
    let is_valid =
        hex.len() == 2 * bytes && hex.bytes().all(|it| matches!(it, b'0'..=b'9' | b'a'..=b'f'));
    u128::from_str_radix(hex, 16).ok().filter(|_| is_valid)
}

impl<const BYTES: usize> fmt::Display for Id<BYTES> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}

impl Context {
    /// A later version of the format may have more fields.
    pub fn parse(traceparent: &str) -> Option<Self> {
        let fields: Vec<_> = traceparent.trim().split('-').collect();
        let [version, trace, span, flags, ref more @ ..] = fields[..] else { return None };
        parse_hex(version, 1)
            .filter(|&version| version != 0xff && (version > 0 || more.is_empty()))?;
        let is_sampled = parse_hex(flags, 1)? & 1 == 1;
        Some(Self { trace: Id::parse(trace)?, span: Id::parse(span)?, is_sampled })
    }
}

impl fmt::Display for Context {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "00-{}-{}-{:02x}", self.trace, self.span, u8::from(self.is_sampled))
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl From<u64> for Value {
    fn from(number: u64) -> Self {
        Self::Int(number.try_into().unwrap_or(i64::MAX))
    }
}
