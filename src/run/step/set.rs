use serde_json::{Map, Value, json};

use super::{Task, cut};
use crate::ir::{Set, SetValue, Template};
use crate::run::record::keys;
use crate::run::{Cause, Failure};
use crate::template::convert::{self, OutputType};
use crate::template::python;

pub fn run(task: &Task, set: &Set) -> Result<Value, Failure> {
    task.record("set_started", json!({"iteration": task.round()}));
    let (output, output_type) = match &set.value {
        SetValue::One(template, wanted) => (value(task, template, *wanted)?, *wanted),
        SetValue::Many(entries) => {
            let values = (entries.iter()).map(|entry| {
                Ok((entry.name.value.clone(), value(task, &entry.value, OutputType::Auto)?))
            });
            (values.collect::<Result<Map<_, _>, Failure>>()?.into(), OutputType::Auto)
        }
    };
    if let Some(fields) = &set.output {
        task.check_output(fields, &output)?;
    }
    task.record(
        "set_completed",
        json!({
            "elapsed": task.elapsed(), "output_type": output_type, "output_keys": keys(&output),
            "value_repr": cut(&python::to_json(&output, None), 512),
        }),
    );
    Ok(output)
}

fn value(task: &Task, template: &Template, wanted: OutputType) -> Result<Value, Failure> {
    convert::set_value(&task.render(template)?, wanted)
        .map_err(|problem| Failure::new(Cause::BadValue, template.span, problem))
}
