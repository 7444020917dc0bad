//! A server's request for input, put to the user as menus.

use serde_json::{Map, Value, json};

use super::console::Console;
use crate::ir::arguments;
use crate::prompt::{Choice, Menu};

/// One field of a form.
struct Field<'a> {
    name: &'a str,
    schema: &'a Value,
    is_required: bool,
}

/// The result of `elicitation/create`.
pub async fn answer(console: &Console, params: &Value) -> Value {
    let message = params["message"].as_str().unwrap_or_default();
    let answer = match params["url"].as_str() {
        Some(url) => visit(console, message, url).await,
        None => fill(console, message, &params["requestedSchema"]).await,
    };
    answer.unwrap_or_else(|| {
        let message = console.excerpt(message);
        console.warn(&format!(
            "asked for input, and nobody could answer, so it was declined: {message}"
        ));
        json!({"action": "decline"})
    })
}

/// The address is only shown: the user decides whether to open it.
async fn visit(console: &Console, message: &str, url: &str) -> Option<Value> {
    let choices = vec![Choice::new("I have done so", "accept"), Choice::new("Decline", "decline")];
    let (action, _) = choose(console, format!("{message}\n\nOpen {url}"), choices).await?;
    Some(json!({"action": action}))
}

async fn fill(console: &Console, message: &str, schema: &Value) -> Option<Value> {
    let properties = schema["properties"].as_object().into_iter().flatten();
    let required = schema["required"].as_array().map_or(&[][..], Vec::as_slice);
    let fields: Vec<Field> = properties
        .map(|(name, schema)| Field { name, schema, is_required: required.contains(&json!(name)) })
        .collect();
    let mut content: Map<String, Value> =
        fields.iter().filter_map(|it| Some((it.name.into(), it.default()?.clone()))).collect();

    let mut choices =
        vec![Choice::new(if fields.is_empty() { "Accept" } else { "Answer" }, "accept")];
    if !content.is_empty() && fields.iter().all(|it| !it.is_required || it.default().is_some()) {
        choices.push(Choice::new("Accept the defaults", "defaults"));
    }
    choices.push(Choice::new("Decline", "decline"));
    let summary: String = fields.iter().map(|field| format!("\n  {}", field.summary())).collect();
    match choose(console, format!("{message}\n{summary}"), choices).await?.0.as_str() {
        "decline" => return Some(json!({"action": "decline"})),
        "defaults" => {}
        _ => {
            for field in &fields {
                content.extend(field.ask(console).await?.map(|value| (field.name.into(), value)));
            }
        }
    }
    Some(json!({"action": "accept", "content": content}))
}

/// The value of the choice, and any text that was typed for it.
async fn choose(
    console: &Console,
    prompt: String,
    choices: Vec<Choice>,
) -> Option<(String, String)> {
    let mut values: Vec<String> = choices.iter().map(|choice| choice.value.clone()).collect();
    let picked = console.ask(Menu { prompt, question: None, choices }).await?;
    Some((values.swap_remove(picked.index), picked.text.unwrap_or_default()))
}

impl Field<'_> {
    fn default(&self) -> Option<&Value> {
        self.schema.get("default").filter(|default| !default.is_null())
    }

    fn summary(&self) -> String {
        let mut summary = self.schema["title"].as_str().unwrap_or(self.name).to_owned();
        summary.extend(self.schema["description"].as_str().map(|text| format!(": {text}")));
        summary.extend(self.default().map(|default| format!(" (default: {default})")));
        summary
    }

    /// The inner `None` keeps the default, or leaves the field out.
    async fn ask(&self, console: &Console) -> Option<Option<Value>> {
        let mut prompt = self.summary();
        let items = options(&self.schema["items"]);
        if !items.is_empty() {
            let values: Vec<String> = items.into_iter().map(|item| item.value).collect();
            prompt += &format!("\nAny of these, separated by commas: {}", values.join(", "));
        }
        let mut problem = String::new();
        loop {
            let (value, text) =
                choose(console, format!("{problem}{prompt}"), self.choices()).await?;
            match self.read(match value.as_str() {
                Choice::SKIP => return Some(None),
                Choice::FREE_TEXT => &text,
                value => value,
            }) {
                Ok(value) => return Some(Some(value)),
                Err(reason) => problem = format!("That answer does not fit: {reason}.\n\n"),
            }
        }
    }

    fn choices(&self) -> Vec<Choice> {
        let mut choices = match self.schema["type"] == "boolean" {
            true => vec![Choice::new("Yes", "true"), Choice::new("No", "false")],
            false => options(self.schema),
        };
        if choices.is_empty() {
            let prompt_for = Some(self.name.to_owned());
            choices.push(Choice { prompt_for, ..Choice::new("Enter a value", Choice::FREE_TEXT) });
        }
        match self.default() {
            Some(_) => choices.push(Choice::new("Keep the default", Choice::SKIP)),
            None if !self.is_required => choices.push(Choice::new("Leave it out", Choice::SKIP)),
            None => {}
        }
        choices
    }

    fn read(&self, text: &str) -> Result<Value, String> {
        let value = match self.schema["type"] == "array" {
            true => text.split(',').map(str::trim).filter(|item| !item.is_empty()).collect(),
            false => text.into(),
        };
        let value = arguments::typed_value(value, self.schema)
            .map_err(|mismatch| format!("it {}", mismatch.problem))?;
        if let Ok(validator) =
            jsonschema::options().should_validate_formats(true).build(self.schema)
        {
            validator.validate(&value).map_err(|error| error.to_string())?;
        }
        Ok(value)
    }
}

/// The values of an enumeration, in any of the protocol's three spellings.
fn options(schema: &Value) -> Vec<Choice> {
    let list = |key: &str| schema[key].as_array().into_iter().flatten();
    let plain = list("enum").enumerate().map(|(at, value)| (value, &schema["enumNames"][at]));
    let titled = list("oneOf").chain(list("anyOf")).map(|it| (&it["const"], &it["title"]));
    let choice = |(value, title): (&Value, &Value)| {
        Some(Choice::new(title.as_str().or(value.as_str())?, value.as_str()?))
    };
    plain.chain(titled).filter_map(choice).collect()
}
