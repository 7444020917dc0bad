//! The two encodings of an `ExportTraceServiceRequest`.
//!
//! Field numbers are those of `opentelemetry/proto/{trace,common}/v1`. Each span is encoded when it
//! ends, so a request is its spans joined, inside an envelope.

use indexmap::IndexMap;

use super::span::{Span, Value};

const SCOPE: &str = "conductor";
const VERSION: &str = env!("CARGO_PKG_VERSION");
const STATUS_ERROR: i32 = 2;

#[derive(Clone, Copy)]
pub enum Encoding {
    Protobuf,
    Json,
}

impl Encoding {
    pub fn content_type(self) -> &'static str {
        match self {
            Self::Protobuf => "application/x-protobuf",
            Self::Json => "application/json",
        }
    }

    pub fn span(self, span: &Span) -> Vec<u8> {
        match self {
            Self::Protobuf => protobuf::span(span),
            Self::Json => json::span(span).to_string().into_bytes(),
        }
    }

    pub fn request(self, resource: &IndexMap<String, String>, spans: &[Vec<u8>]) -> Vec<u8> {
        let resource = resource.iter().map(|(key, value)| (key.as_str(), value.as_str().into()));
        match self {
            Self::Protobuf => protobuf::request(&Vec::from_iter(resource), spans),
            Self::Json => json::request(&Vec::from_iter(resource), spans),
        }
    }
}

fn kind(span: &Span) -> i32 {
    const INTERNAL: i32 = 1;
    const CLIENT: i32 = 3;
    if span.is_client { CLIENT } else { INTERNAL }
}

fn nanoseconds(span: &Span) -> [u64; 2] {
    [span.start, span.end].map(|time| time.0.saturating_mul(1000))
}

mod protobuf {
    use prost::encoding::{bool, bytes, double, fixed64, int32, int64, string};

    use super::{SCOPE, STATUS_ERROR, Span, VERSION, Value, kind, nanoseconds};

    pub fn request(resource: &[(&str, Value)], spans: &[Vec<u8>]) -> Vec<u8> {
        let mut request = Vec::new();
        nested(1, &mut request, |resource_spans| {
            nested(1, resource_spans, |out| attributes(1, resource, out));
            nested(2, resource_spans, |scope_spans| {
                nested(1, scope_spans, |scope| {
                    string::encode(1, &SCOPE.to_owned(), scope);
                    string::encode(2, &VERSION.to_owned(), scope);
                });
                bytes::encode_repeated(2, spans, scope_spans);
            });
        });
        request
    }

    pub fn span(span: &Span) -> Vec<u8> {
        let (mut out, [start, end]) = (Vec::new(), nanoseconds(span));
        bytes::encode(1, &span.trace.0.to_vec(), &mut out);
        bytes::encode(2, &span.id.0.to_vec(), &mut out);
        if let Some(parent) = span.parent {
            bytes::encode(4, &parent.0.to_vec(), &mut out);
        }
        string::encode(5, &span.name, &mut out);
        int32::encode(6, &kind(span), &mut out);
        fixed64::encode(7, &start, &mut out);
        fixed64::encode(8, &end, &mut out);
        attributes(9, &span.attributes, &mut out);
        if let Some(message) = &span.error {
            nested(15, &mut out, |status| {
                string::encode(2, message, status);
                int32::encode(3, &STATUS_ERROR, status);
            });
        }
        out
    }

    fn attributes(field: u32, attributes: &[(&str, Value)], out: &mut Vec<u8>) {
        for (key, value) in attributes {
            nested(field, out, |pair| {
                string::encode(1, &(*key).to_owned(), pair);
                any_value(2, value, pair);
            });
        }
    }

    fn any_value(field: u32, value: &Value, out: &mut Vec<u8>) {
        nested(field, out, |any| match value {
            Value::Text(text) => string::encode(1, text, any),
            Value::Bool(flag) => bool::encode(2, flag, any),
            Value::Int(number) => int64::encode(3, number, any),
            Value::Double(number) => double::encode(4, number, any),
            Value::List(items) => {
                nested(5, any, |list| items.iter().for_each(|item| any_value(1, item, list)))
            }
        });
    }

    fn nested(field: u32, out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
        let mut message = Vec::new();
        write(&mut message);
        bytes::encode(field, &message, out);
    }
}

/// Protobuf's JSON mapping, but with ids in hex and enums as numbers.
mod json {
    use serde_json::{Value as Json, json};

    use super::{SCOPE, STATUS_ERROR, Span, VERSION, Value, kind, nanoseconds};

    pub fn request(resource: &[(&str, Value)], spans: &[Vec<u8>]) -> Vec<u8> {
        let (resource, scope) = (
            json!({"attributes": attributes(resource)}),
            json!({"name": SCOPE, "version": VERSION}),
        );
        let start = format!(
            r#"{{"resourceSpans":[{{"resource":{resource},"scopeSpans":[{{"scope":{scope},"spans":["#
        );
        [start.as_bytes(), &spans.join(&b','), b"]}]}]}"].concat()
    }

    pub fn span(span: &Span) -> Json {
        let [start, end] = nanoseconds(span).map(|time| time.to_string());
        let status =
            span.error.as_ref().map(|message| json!({"message": message, "code": STATUS_ERROR}));
        json!({
            "traceId": span.trace.to_string(),
            "spanId": span.id.to_string(),
            "parentSpanId": span.parent.map(|id| id.to_string()).unwrap_or_default(),
            "name": span.name,
            "kind": kind(span),
            "startTimeUnixNano": start,
            "endTimeUnixNano": end,
            "attributes": attributes(&span.attributes),
            "status": status.unwrap_or_else(|| json!({})),
        })
    }

    fn attributes(attributes: &[(&str, Value)]) -> Json {
        attributes
            .iter()
            .map(|(key, value)| json!({"key": key, "value": any_value(value)}))
            .collect()
    }

    fn any_value(value: &Value) -> Json {
        match value {
            Value::Text(text) => json!({"stringValue": text}),
            Value::Bool(flag) => json!({"boolValue": flag}),
            Value::Int(number) => json!({"intValue": number.to_string()}),
            Value::Double(number) => json!({"doubleValue": number}),
            Value::List(items) => {
                json!({"arrayValue": {"values": Vec::from_iter(items.iter().map(any_value))}})
            }
        }
    }
}
