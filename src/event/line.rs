//! An event as a line of the log: `{type, timestamp, data}`.

use std::borrow::Cow;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_json::Value;

use super::{Event, EventKind, StepRef, Timestamp};

#[derive(Serialize, Deserialize)]
struct Line<'a, D> {
    r#type: Cow<'a, str>,
    timestamp: f64,
    data: D,
}

#[derive(Serialize)]
struct Fields<'a> {
    #[serde(flatten)]
    subject: Subject<'a>,
    #[serde(flatten)]
    kind: &'a EventKind,
}

/// The fields by which every event names its step.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct Subject<'a> {
    /// The step; for an item, its group. For news of a whole workflow, the step at which it stands.
    agent_name: Cow<'a, str>,
    /// The group that the step is, or in which it runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    group_name: Option<Cow<'a, str>>,
    /// The item's key, or else its index.
    #[serde(skip_serializing_if = "Option::is_none")]
    item_key: Option<Cow<'a, str>>,
    /// The calls that lead to this workflow, each a step's name or `GROUP[KEY]`.
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    subworkflow_path: Cow<'a, [String]>,
}

impl Serialize for Event {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { time, step, kind } = self;
        let subject = Subject {
            agent_name: match kind {
                EventKind::ForEachAgentStarted(started) => {
                    format!("{}[{}]", started.step_name, step.item_key.as_deref().unwrap_or(""))
                        .into()
                }
                _ => step.name.as_str().into(),
            },
            group_name: step.group.as_deref().map(Cow::from),
            item_key: step.item_key.as_deref().map(Cow::from),
            subworkflow_path: step.path.as_slice().into(),
        };
        let data = Fields { subject, kind };
        Line { r#type: kind.name().into(), timestamp: time.seconds(), data }.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Event {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Line::<Value> { r#type, timestamp, data } = Line::deserialize(deserializer)?;
        let mut kind = EventKind::read(&r#type, &data).map_err(de::Error::custom)?;
        let Subject { agent_name, group_name, item_key, subworkflow_path } =
            Subject::deserialize(&data).map_err(de::Error::custom)?;
        if let EventKind::ForEachAgentStarted(started) = &mut kind {
            agent_name.split('[').next().unwrap_or_default().clone_into(&mut started.step_name);
        }
        let name = match (&kind, &group_name) {
            (EventKind::RouteTaken(route), _) => route.from_agent.clone(),
            (_, Some(group)) if item_key.is_some() || agent_name.is_empty() => group.to_string(),
            _ => agent_name.into_owned(),
        };
        let step = StepRef {
            path: subworkflow_path.into_owned().into(),
            group: group_name
                .map(Cow::into_owned)
                .or_else(|| item_key.as_ref().map(|_| name.clone())),
            name,
            item_key: item_key.map(Cow::into_owned),
            id: None,
        };
        Ok(Self { time: Timestamp((timestamp * 1e6).round() as u64), step, kind })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_of_the_first_release_is_read_whole() {
        for line in include_str!("../../fixtures/events-v1/events.jsonl").lines() {
            let stored: Value = serde_json::from_str(line).unwrap();
            let read = serde_json::json!(serde_json::from_str::<Event>(line).unwrap());
            for (name, value) in stored["data"].as_object().unwrap() {
                assert_eq!(&read["data"][name], value, "{name} in {line}");
            }
        }
    }
}
