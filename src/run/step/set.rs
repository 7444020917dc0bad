//! A step of `type: set`.

use crate::data::{Data, Map};
use crate::event;
use crate::ir::{Entry, Set, SetValue, Template, error_kind};
use crate::run::context::StepRun;
use crate::run::error::Raise;
use crate::run::failure::{Cause, Failure};
use crate::template::convert::{self, OutputType};

pub fn run(this: &StepRun, set: &Set) -> Result<Data, Failure> {
    this.emit(event::SetStarted { iteration: this.round() });
    let (output, output_type) = match &set.value {
        SetValue::One(template, wanted) => (value(this, template, *wanted)?, *wanted),
        SetValue::Many(entries) => {
            let entry =
                |it: &Entry| Ok((it.name.value.clone(), value(this, &it.value, OutputType::Auto)?));
            (entries.iter().map(entry).collect::<Result<Map, Failure>>()?.into(), OutputType::Auto)
        }
    };
    if let Some(fields) = &set.output {
        this.check_output(fields, &output)?;
    }
    let (output_keys, value_repr) = (output.keys(), output.preview(512));
    this.emit(event::SetCompleted {
        elapsed: this.elapsed(),
        output_type,
        output_keys,
        value_repr,
    });
    Ok(output)
}

fn value(this: &StepRun, template: &Template, wanted: OutputType) -> Result<Data, Failure> {
    let value = convert::set_data(&this.render(template)?, wanted);
    let is_typed = wanted != OutputType::Auto;
    let kind = if is_typed { error_kind::INVALID_OUTPUT } else { error_kind::RENDER_FAILED };
    value.map_err(|problem| {
        Failure::new(Cause::BadValue, template.span, problem).raising(Raise::of(kind, []))
    })
}
