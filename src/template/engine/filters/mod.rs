//! Jinja's filters, and the three that workflows add or replace: `default`, `json` and `fromjson`.

mod lazy;
mod number;
mod sequence;
mod text;
mod web;
mod wrap;

use minijinja::Value;

use super::arguments::{Arguments, unknown};
use super::value::{self, Missing, Outcome, View, view};
use super::{access, budget, json, methods, print};
use crate::template::builtins::FILTERS;
pub use number::to_float;
pub use text::filler_text;
pub use web::escape;

pub fn apply(name: &str, subject: &Value, arguments: Arguments) -> Outcome {
    let arguments = &arguments.for_builtin(FILTERS, "filter", name)?;
    budget::spend(budget::ITEM_BYTES + subject.as_str().map_or(0, str::len))?;
    let printed = || print::text(subject);
    let same = |made: &str| value::text_like(subject, made);
    match name {
        "default" => default(subject, subject.is_none(), "default", arguments),
        "d" => default(subject, false, "default_value", arguments),
        "attr" => attribute(subject, arguments.text("name", "")?),
        "json" => json::json(subject, arguments.get("indent").unwrap_or(&2.into())),
        "tojson" => json::tojson(subject, &arguments.value("indent")),
        "fromjson" => json::fromjson(subject),
        "pprint" => value::text(print::pretty(subject)?),

        "string" => same(&printed()?),
        "lower" => same(&printed()?.to_lowercase()),
        "upper" => same(&printed()?.to_uppercase()),
        "capitalize" => same(&methods::capitalize(&printed()?)),
        "title" => value::text(text::title(&printed()?)),
        "trim" => same(methods::strip(&printed()?, "strip", arguments.optional_text("chars")?)),
        "center" => same(&methods::pad(&printed()?, "center", arguments.size("width", 80)?, ' ')?),
        "replace" => text::replace(&printed()?, arguments),
        "format" => text::format(&printed()?, arguments),
        "indent" => same(&text::indent(subject, arguments)?),
        "truncate" => text::truncate(subject, arguments),
        "wordcount" => Ok(text::count_words(&printed()?).into()),
        "wordwrap" => wrap::wrap(subject, arguments),

        "escape" | "e" => escape(subject),
        "forceescape" => escape(&value::text(printed()?)?),
        "safe" => Ok(Value::from_safe_string(printed()?.into_owned())),
        "striptags" => value::text(web::strip_tags(&printed()?)),
        "urlencode" => web::urlencode(subject),
        "urlize" => web::urlize(subject, arguments),
        "xmlattr" => web::attributes(subject, arguments.flag("autospace", true)?),

        "abs" => number::abs(subject),
        "int" => number::int(subject, arguments),
        "float" => number::float(subject, arguments),
        "round" => number::round(subject, arguments),
        "filesizeformat" => number::file_size(subject, arguments.flag("binary", false)?),

        "length" | "count" => value::length(subject).map(Value::from),
        "list" => value::list(value::iterate(subject)?),
        "first" | "last" | "random" => sequence::pick(subject, name),
        "reverse" => sequence::reverse(subject),
        "join" => sequence::join(subject, arguments),
        "sum" => sequence::sum(subject, arguments),
        "min" => sequence::extreme(subject, "<", arguments),
        "max" => sequence::extreme(subject, ">", arguments),
        "sort" => sequence::sort(subject, arguments),
        "dictsort" => sequence::sort_pairs(subject, arguments),
        "groupby" => sequence::group(subject, arguments),

        "map" => lazy::map(subject, arguments),
        "select" | "reject" | "selectattr" | "rejectattr" => lazy::choose(subject, name, arguments),
        "unique" => lazy::unique(subject, arguments),
        "items" => lazy::items(subject),
        "batch" => lazy::batch(subject, arguments),
        "slice" => lazy::share(subject, arguments),
        _ => Err(unknown("filter", name)),
    }
}

fn default(subject: &Value, counts_as_missing: bool, name: &str, arguments: &Arguments) -> Outcome {
    let replaced = counts_as_missing
        || matches!(view(subject), View::Missing(_))
        || arguments.flag("boolean", false)? && !subject.is_true();
    Ok(if replaced { arguments.get(name).cloned().unwrap_or("".into()) } else { subject.clone() })
}

fn attribute(subject: &Value, name: &str) -> Outcome {
    value::is_true(subject)?;
    let reason = || format!("{} has no attribute `{name}`", view(subject).noun());
    Ok(access::attribute(subject, name).unwrap_or_else(|| Missing::because(reason(), None)))
}

/// What a filter's `attribute=` names in `item`: a field, an index, or a path such as `a.0.b`.
fn follow(item: &Value, path: Option<&Value>, default: Option<&Value>) -> Outcome {
    let step = |item: Value, key: Value| {
        let found = access::item_or_attribute(&item, &key, None)?;
        Ok(default.filter(|_| matches!(view(&found), View::Missing(_))).cloned().unwrap_or(found))
    };
    let key = |part: &str| part.parse::<u64>().map_or_else(|_| part.into(), Value::from);
    match path.map(|path| (path, path.as_str())) {
        None => Ok(item.clone()),
        Some((_, Some(path))) => path.split('.').map(key).try_fold(item.clone(), step),
        Some((index, None)) => step(item.clone(), index.clone()),
    }
}

/// What an item is compared by. Case does not count unless `case_sensitive` is given.
fn comparison_key(item: &Value, path: Option<&Value>, arguments: &Arguments) -> Outcome {
    let key = follow(item, path, arguments.given("default"))?;
    match key.as_str() {
        Some(text) if !arguments.flag("case_sensitive", false)? => value::text(text.to_lowercase()),
        _ => Ok(key),
    }
}
