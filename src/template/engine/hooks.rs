//! The calls that rewritten templates make, and the minijinja environment that offers them.

use minijinja::syntax::SyntaxConfig;
use minijinja::value::{Rest, ValueOrKwargs};
use minijinja::{AutoEscape, Environment, Output, State, Value};

use super::arguments::Arguments;
use super::rewrite::Scope;
use super::value::{self, Missing, Outcome, View, fail, view};
use super::{access, arithmetic, compare, filters, functions, predicates, print};
use crate::limits;
use crate::template::builtins::{BARE_FUNCTIONS, FUNCTIONS};

pub fn environment() -> Environment<'static> {
    let mut environment = Environment::empty();
    environment.set_debug(false);
    environment.set_fuel(Some(limits::RENDER_STEPS));
    environment.set_recursion_limit(limits::RENDER_DEPTH);
    let syntax = SyntaxConfig::builder().keep_trailing_newline(true).build();
    environment.set_syntax(syntax.unwrap_or_default());
    environment.set_formatter(write);
    add_reads(&mut environment);
    add_operators(&mut environment);
    add_calls(&mut environment);
    environment
}

fn add_reads(hooks: &mut Environment) {
    hooks.add_filter("path", path);
    hooks.add_filter("item", |base: &Value, key: &Value, site: usize| {
        access::item_or_attribute(base, key, Some(site))
    });
    hooks.add_filter("slice", access::slice);
    // In a bare condition nothing is ever undefined: the read itself fails.
    hooks.add_filter("bare_name", |found: &Value, name: &str, site: usize| {
        present(&functions::or_function(found, BARE_FUNCTIONS, name, site))
    });
    hooks.add_filter("bare_function", |_: &Value, name: &str, site: usize| {
        functions::or_function(&Value::UNDEFINED, BARE_FUNCTIONS, name, site)
    });
    hooks.add_filter("bare_field", |base: &Value, name: &Value, site: usize| {
        let method = name.as_str().and_then(|name| access::attribute(base, name));
        method.map_or_else(|| access::required_item(base, name, site), Ok)
    });
    hooks.add_filter("bare_item", access::required_item);
    hooks.add_filter("present", present);
    hooks.add_filter("items", items);
    hooks.add_filter("file", file);
}

fn add_operators(hooks: &mut Environment) {
    hooks.add_filter("list", |items: Vec<Value>| value::list(items));
    hooks.add_filter("tuple", |items: Vec<Value>| value::tuple(items));
    hooks.add_filter("mapping", |items: Vec<Value>| {
        value::mapping(items.chunks_exact(2).map(|pair| (pair[0].clone(), pair[1].clone())))
    });
    hooks.add_filter("concatenate", |parts: Vec<Value>| print::join(&parts, ""));
    hooks.add_filter("nothing", |_: &Value| Missing::lenient());
    hooks.add_filter("truth", value::is_true);
    hooks.add_filter("not", |operand: &Value| value::is_true(operand).map(|truth| !truth));
    hooks.add_filter("unary", arithmetic::unary);
    hooks.add_filter("binary", |state: &State, left: &Value, symbol: &str, right: &Value| {
        match symbol {
            "~" if escapes(state) && (left.is_safe() || right.is_safe()) => {
                arithmetic::binary(&filters::escape(left)?, "+", &filters::escape(right)?)
            }
            _ => arithmetic::binary(left, symbol, right),
        }
    });
    hooks.add_filter("compare", compare::holds);
    hooks.add_filter(
        "compare_and_keep",
        |state: &mut State, left: &Value, symbol: &str, right: &Value| {
            state.set_temp("compared", right.clone());
            compare::holds(left, symbol, right)
        },
    );
    hooks.add_filter("last_compared", |state: &State, _: &Value| state.get_temp("compared"));
}

fn add_calls(hooks: &mut Environment) {
    type Given = Rest<ValueOrKwargs>;
    hooks.add_filter("filter", |subject: &Value, name: &str, given: Given| {
        filters::apply(name, subject, Arguments::new(given.into_values()))
    });
    hooks.add_filter("test", |subject: &Value, name: &str, given: Given| {
        predicates::apply(name, subject, Arguments::new(given.into_values()))
    });
    hooks.add_filter("call", |state: &mut State, callee: &Value, given: Given| {
        functions::call(state, callee, Arguments::new(given.into_values()))
    });
    hooks.add_filter("macro", functions::wrap_macro);
    hooks.add_filter("omitted", |argument: &Value| argument.is_undefined());
    hooks.add_filter("assign", functions::assign);
    hooks.add_filter("fail", |message: &str| Outcome::<Value>::Err(fail(message)));
}

fn write(output: &mut Output, state: &mut State, value: &Value) -> Outcome<()> {
    let value = if escapes(state) { &filters::escape(value)? } else { value };
    Ok(output.write_str(&print::text(value)?)?)
}

fn escapes(state: &State) -> bool {
    !matches!(state.auto_escape(), AutoEscape::None)
}

/// `a.b.c`, given what `a` is. Its parts have consecutive sites.
fn path(found: &Value, path: &str, site: usize) -> Outcome {
    let mut parts = path.split('.');
    let first = functions::or_function(found, FUNCTIONS, parts.next().unwrap_or_default(), site);
    (parts.zip(site + 1..)).try_fold(first, |base, (field, site)| {
        access::item_or_attribute(&base, &field.into(), Some(site))
    })
}

fn present(found: &Value) -> Outcome {
    value::is_true(found).map(|_| found.clone())
}

/// What minijinja is to loop over or spread. It can unpack a list, but not text.
fn items(source: &Value, are_unpacked: Option<bool>) -> Outcome {
    let prepare = |item: Value| match view(&item) {
        View::Text(_) if are_unpacked == Some(true) => value::list(value::iterate(&item)?),
        // Loops that held each other could not be freed without recursion.
        View::Native => Err(fail("`loop` and imported files cannot be looped over")),
        _ => Ok(item),
    };
    value::iterate(source)?.into_iter().map(prepare).collect()
}

/// The name under which the first of the files that exists was compiled.
fn file(state: &State, wanted: &Value, isolated: bool, optional: bool) -> Outcome {
    let scope = if isolated { Scope::Isolated } else { Scope::Shared };
    let choices = match view(wanted) {
        View::Items(_) => value::iterate(wanted)?,
        _ => vec![wanted.clone()],
    };
    for choice in &choices {
        let name = scope.file_name(value::expect_text(choice, "the name of a file")?);
        if state.get_template(&name).is_ok() {
            return Ok(name.into());
        }
    }
    if optional {
        return Ok(Vec::<Value>::new().into());
    }
    Err(fail(format!(
        "there is no file {} to include; only a prompt given with `!file` can use the files beside it",
        print::excerpt(wanted)
    )))
}
