//! Structured answers: asking for one, reading it, and sending a bad one back.

use serde::de::IgnoredAny;
use serde_json::{Deserializer, Map, Value};

use super::{Answer, Failure, FailureKind, Request};
use crate::event::{Activity, Recovery};
use crate::ir::{self, Field, Fields, Provider, ValueKind};
use crate::limits;
use crate::template::convert;

/// A step's whole conversation, on a provider that is given the schema in the prompt.
/// `say` sends one more message in that conversation, and returns the model's reply.
pub async fn converse(
    provider: Provider,
    request: &Request<'_>,
    mut say: impl AsyncFnMut(String) -> Result<String, Failure>,
) -> Result<Answer, Failure> {
    let Some(fields) = request.output else {
        return say(request.prompt.into()).await.map(Answer::Text);
    };
    let demand = format!(
        "Your final reply must be one JSON object that fits this JSON Schema, with no other text:\
         \n\n```json\n{:#}\n```",
        ir::json_schema(fields)
    );
    let mut recoveries = Recoveries::new(provider, request);
    let mut message = format!("{}\n\n{demand}", request.prompt);
    loop {
        let reply = say(message).await?;
        match from_text(&reply, fields, unwrap_scalars) {
            Ok(object) => return Ok(Answer::Object(object)),
            Err(rejection) => {
                message = format!("{}\n\n{demand}", recoveries.spend(reply.into(), rejection)?)
            }
        }
    }
}

/// Why an answer cannot be used.
#[derive(Debug)]
pub struct Rejection {
    pub reason: Recovery,
    pub error: String,
}

/// Counts the answers that have been sent back.
pub struct Recoveries<'a> {
    used: u32,
    allowed: u32,
    report: &'a dyn Fn(Activity),
}

impl<'a> Recoveries<'a> {
    pub fn new(provider: Provider, request: &Request<'a>) -> Self {
        let declared =
            request.retry.and_then(|retry| Some(retry.max_parse_recovery_attempts?.get()));
        let allowed = declared.unwrap_or(provider.capabilities().recovery_attempts);
        Self { used: 0, allowed, report: request.report }
    }

    /// What to tell the model, or the step's failure if it has had all its chances.
    pub fn spend(
        &mut self,
        answer: Value,
        Rejection { reason, error }: Rejection,
    ) -> Result<String, Failure> {
        (self.report)(Activity::Refused { answer, reason: error.clone() });
        if self.used == self.allowed {
            let message = format!("the model's answer does not fit `output`: {error}");
            return Err(Failure { kind: FailureKind::BadOutput, ..Failure::fatal(message) }.help(
                "say more in the prompt or the field's `description`, \
                 or raise `retry.max_parse_recovery_attempts`",
            ));
        }
        self.used += 1;
        let correction = format!("That answer cannot be used: {error}.");
        let (attempt, max_attempts) = (self.used, self.allowed);
        (self.report)(Activity::ParseRecovery { attempt, max_attempts, reason, error });
        Ok(correction)
    }
}

/// Fixes, before the output check, what a model got nearly right.
pub type Repair = fn(&Fields, &mut Value);

/// The first JSON object in a reply that passes the output check.
pub fn from_text(
    reply: &str,
    fields: &Fields,
    repair: Repair,
) -> Result<Map<String, Value>, Rejection> {
    let (_, reply) = split_reasoning(reply);
    match serde_json::from_str(reply) {
        Ok(whole @ Value::Array(_)) => return accept(whole, fields, repair),
        Err(error) if is_too_deep(&error) => return Err(Rejection::from(&error)),
        _ => {}
    }
    let mut first_fault = None;
    // Prose may hold braces and drafts, so what follows a fence is the likelier answer.
    let fenced = reply.split_once("```").filter(|_| !reply.trim_start().starts_with('{'));
    for found in fenced.into_iter().flat_map(|(_, rest)| objects(rest)).chain(objects(reply)) {
        match found.and_then(|object| accept(object, fields, repair)) {
            Ok(object) => return Ok(object),
            Err(fault) => _ = first_fault.get_or_insert(fault),
        }
    }
    Err(first_fault.unwrap_or_else(|| Rejection {
        reason: Recovery::Syntax,
        error: "the reply holds no JSON object".into(),
    }))
}

/// A local model's reasoning and its reply, which its server may leave in one text. Some chat
/// templates open the tag themselves, so the text may have only the closing one.
pub fn split_reasoning(text: &str) -> (&str, &str) {
    let opened = text.trim_start().strip_prefix("<think>");
    let Some((thought, said)) = opened.unwrap_or(text).split_once("</think>") else {
        return opened.map_or(("", text), |unfinished| (unfinished.trim(), ""));
    };
    // A reply may also be about the tag.
    let is_quoted = || {
        thought.contains("<think>")
            || (thought.ends_with('`') && said.starts_with('`'))
            || serde_json::from_str::<IgnoredAny>(text).is_ok()
    };
    if opened.is_none() && is_quoted() { ("", text) } else { (thought.trim(), said.trim_start()) }
}

/// The outermost JSON objects in `text`, and the faults of those that do not parse.
fn objects(mut text: &str) -> impl Iterator<Item = Result<Value, Rejection>> {
    let next = move || {
        text = &text[text.find('{')?..];
        let parsed = Deserializer::from_str(text).into_iter().next()?;
        text = &text[braced_length(text)..];
        Some(parsed.map_err(|error| Rejection::from(&error)))
    };
    std::iter::from_fn(next).take(limits::JSON_STARTS)
}

/// How far the brace that `text` starts with reaches. Skipping that far keeps a part of a broken
/// object from being taken for the answer.
fn braced_length(text: &str) -> usize {
    if !text[1..].trim_start().starts_with('"') {
        return 1;
    }
    let (mut depth, mut quoted, mut escaped) = (0, false, false);
    for (index, byte) in text.bytes().enumerate() {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = true,
            b'"' => quoted = !quoted,
            b'{' if !quoted => depth += 1,
            b'}' if !quoted && depth == 1 => return index + 1,
            b'}' if !quoted => depth -= 1,
            _ => {}
        }
    }
    text.len()
}

impl From<&serde_json::Error> for Rejection {
    fn from(error: &serde_json::Error) -> Self {
        Self { reason: Recovery::Syntax, error: json_problem(error) }
    }
}

/// Why a model's JSON could not be read.
pub fn json_problem(error: &serde_json::Error) -> String {
    if is_too_deep(error) {
        format!("the JSON is nested more than {} levels deep", limits::MODEL_JSON_DEPTH)
    } else {
        format!("it is not valid JSON: {error}")
    }
}

/// serde_json has no code for this.
pub fn is_too_deep(error: &serde_json::Error) -> bool {
    error.to_string().starts_with("recursion limit exceeded")
}

/// The output check. It names several faults at once, since each round costs a request.
pub fn accept(
    mut answer: Value,
    fields: &Fields,
    repair: Repair,
) -> Result<Map<String, Value>, Rejection> {
    const NAMED: usize = 8;
    repair(fields, &mut answer);
    let faults: Vec<_> =
        ir::mismatches(fields, &answer).iter().take(NAMED).map(ToString::to_string).collect();
    match answer {
        Value::Object(object) if faults.is_empty() => Ok(object),
        _ => Err(Rejection { reason: Recovery::Schema, error: faults.join("; ") }),
    }
}

/// Takes a scalar out of `{FIELD: x}`, `{value: x}` or `{result: x}`, if just one of them fits.
pub fn unwrap_scalars(fields: &Fields, answer: &mut Value) {
    for (name, field) in fields {
        let Some(slot) = answer.get_mut(&name.value) else { continue };
        let fitting = |(key, inner): &(&String, &Value)| {
            [&name.value, "value", "result"].contains(&key.as_str())
                && ValueKind::of(inner) == Some(field.kind)
                && !matches!(field.kind, ValueKind::Array | ValueKind::Object)
        };
        let candidates: Vec<_> = slot.as_object().into_iter().flatten().filter(fitting).collect();
        if let [(_, only)] = candidates[..] {
            *slot = only.clone();
        }
    }
}

/// Reads `"5"` as a number, `"yes"` as a boolean and JSON text as a list or an object, where the
/// field asks for one.
pub fn convert_leniently(fields: &Fields, answer: &mut Value) {
    for (name, field) in fields {
        if let Some(value) = answer.get_mut(&name.value) {
            convert_value(field, value);
        }
    }
}

fn convert_value(field: &Field, value: &mut Value) {
    let read_as = |text: &str, wanted| convert::set_value(text, wanted).ok();
    let converted = match (field.kind, &*value) {
        (ValueKind::Number, Value::String(text)) => read_as(text, convert::OutputType::Number),
        (ValueKind::Boolean, Value::String(text)) => read_as(text, convert::OutputType::Boolean),
        (ValueKind::Boolean, Value::Number(number)) => {
            read_as(&number.to_string(), convert::OutputType::Boolean)
        }
        (ValueKind::Array | ValueKind::Object, Value::String(text)) => {
            serde_json::from_str(text).ok().filter(|read| ValueKind::of(read) == Some(field.kind))
        }
        _ => None,
    };
    if let Some(converted) = converted {
        *value = converted;
    }
    match (&field.items, value) {
        (Some(item), Value::Array(items)) => {
            items.iter_mut().for_each(|value| convert_value(item, value));
        }
        (_, value) => convert_leniently(&field.properties, value),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::ir::output_tests::declared;

    fn score(reply: &str) -> Result<Value, Recovery> {
        let read = from_text(reply, &declared(json!({"n": {"type": "number"}})), unwrap_scalars);
        read.map(|object| object["n"].clone()).map_err(|rejection| rejection.reason)
    }

    #[test]
    fn json_is_found_wherever_a_model_puts_it() {
        for reply in [
            r#" {"n": 1} "#,
            "Here:\n```json\n{\"n\": 1}\n```\nDone.",
            "A draft was {\"n\": 2}, but:\n```\n{\"n\": 1}\n```",
            r#"With {braces} and {"other": 2} before: {"n": 1}. Bye."#,
            r#"{"n": 1, "code": "```json {\"n\": 2} ```"}"#,
            r#"{"n": {"value": 1, "why": "so"}}"#,
            "<think>Or {\"n\": 2}?</think>{\"n\": 1}",
            "Or {\"n\": 2}?\n</think>\n{\"n\": 1}",
            r#"{"n": 1, "tag": "</think>"}"#,
        ] {
            assert_eq!(score(reply), Ok(json!(1)), "{reply}");
        }
    }

    #[test]
    fn nothing_is_guessed() {
        for (reply, reason) in [
            ("One.", Recovery::Syntax),
            (r#"<think>Perhaps {"n": 2}"#, Recovery::Syntax),
            (r#"Perhaps {"n": 2}</think>I cannot say."#, Recovery::Syntax),
            (r#"{"rows": [{"n": 2}], "n": "#, Recovery::Syntax),
            (r#"[{"n": 1}, {"n": 2}]"#, Recovery::Schema),
            (r#"{"n": {"value": 1, "result": 2}}"#, Recovery::Schema),
            (r#"{"n": "1"}"#, Recovery::Schema),
        ] {
            assert_eq!(score(reply), Err(reason), "{reply}");
        }
    }

    #[test]
    fn json_is_read_up_to_the_stated_depth() {
        let nested = |levels: usize| {
            format!(r#"{{"n": 1, "x": {}{}}}"#, "[".repeat(levels - 1), "]".repeat(levels - 1))
        };
        assert_eq!(score(&nested(limits::MODEL_JSON_DEPTH)), Ok(json!(1)));
        assert_eq!(score(&nested(limits::MODEL_JSON_DEPTH + 1)), Err(Recovery::Syntax));
    }

    #[test]
    fn lenient_conversion_reaches_into_lists_and_leaves_text_alone() {
        let row = json!({"type": "object", "properties": {"ok": {"type": "boolean"}}});
        let fields = declared(json!({
            "n": {"type": "number"}, "s": {"type": "string"}, "rows": {"type": "array", "items": row},
        }));
        let mut answer = json!({"n": "5", "s": "7", "rows": r#"[{"ok": "yes"}, {"ok": 0}]"#});
        convert_leniently(&fields, &mut answer);
        assert_eq!(answer, json!({"n": 5, "s": "7", "rows": [{"ok": true}, {"ok": false}]}));
    }
}
