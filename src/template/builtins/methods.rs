//! The methods of Python's values that templates and conditions can call.

use super::Returns::*;
use super::{Builtin, fixed, variadic};

/// Of `str`.
#[rustfmt::skip]
pub static TEXT_METHODS: &[Builtin] = &[
    fixed("capitalize", &[], 0, Text, "The first character in upper case, the rest in lower."),
    fixed("casefold", &[], 0, Text, "The text in a form for comparing without case."),
    fixed("center", &["width", "fillchar"], 1, Text, "The text in the middle of `width` characters."),
    fixed("count", &["sub", "start", "end"], 1, Number, "How often `sub` occurs."),
    fixed("endswith", &["suffix", "start", "end"], 1, Bool, "Whether it ends with `suffix`, or one of a tuple."),
    fixed("expandtabs", &["tabsize"], 0, Text, "The text with spaces for its tabs."),
    fixed("find", &["sub", "start", "end"], 1, Number, "Where `sub` first occurs, or -1."),
    variadic("format", &[], 0, Text, "The text with its `{}` fields filled in."),
    fixed("format_map", &["mapping"], 1, Text, "The text with its `{name}` fields filled in."),
    fixed("index", &["sub", "start", "end"], 1, Number, "Where `sub` first occurs. It must occur."),
    fixed("isalnum", &[], 0, Bool, "Whether it is all letters and digits."),
    fixed("isalpha", &[], 0, Bool, "Whether it is all letters."),
    fixed("isascii", &[], 0, Bool, "Whether it is all ASCII."),
    fixed("isdecimal", &[], 0, Bool, "Whether it is all decimal digits."),
    fixed("isdigit", &[], 0, Bool, "Whether it is all digits."),
    fixed("isidentifier", &[], 0, Bool, "Whether it could be a name in Python."),
    fixed("islower", &[], 0, Bool, "Whether its letters are in lower case."),
    fixed("isnumeric", &[], 0, Bool, "Whether it is all numerals."),
    fixed("isprintable", &[], 0, Bool, "Whether it has no control characters."),
    fixed("isspace", &[], 0, Bool, "Whether it is all space."),
    fixed("istitle", &[], 0, Bool, "Whether each word is capitalised."),
    fixed("isupper", &[], 0, Bool, "Whether its letters are in upper case."),
    fixed("join", &["iterable"], 1, Text, "The given texts, with this one between them."),
    fixed("ljust", &["width", "fillchar"], 1, Text, "The text padded on the right."),
    fixed("lower", &[], 0, Text, "The text in lower case."),
    fixed("lstrip", &["chars"], 0, Text, "The text without the space at its start."),
    fixed("partition", &["sep"], 1, TextList, "What comes before the first `sep`, it, and the rest."),
    fixed("removeprefix", &["prefix"], 1, Text, "The text without `prefix` at its start."),
    fixed("removesuffix", &["suffix"], 1, Text, "The text without `suffix` at its end."),
    fixed("replace", &["old", "new", "count"], 2, Text, "The text with `new` in place of `old`."),
    fixed("rfind", &["sub", "start", "end"], 1, Number, "Where `sub` last occurs, or -1."),
    fixed("rindex", &["sub", "start", "end"], 1, Number, "Where `sub` last occurs. It must occur."),
    fixed("rjust", &["width", "fillchar"], 1, Text, "The text padded on the left."),
    fixed("rpartition", &["sep"], 1, TextList, "What comes before the last `sep`, it, and the rest."),
    fixed("rsplit", &["sep", "maxsplit"], 0, TextList, "The parts between `sep`, split from the end."),
    fixed("rstrip", &["chars"], 0, Text, "The text without the space at its end."),
    fixed("split", &["sep", "maxsplit"], 0, TextList, "The parts between `sep`, or the words."),
    fixed("splitlines", &["keepends"], 0, TextList, "The lines."),
    fixed("startswith", &["prefix", "start", "end"], 1, Bool, "Whether it starts with `prefix`, or one of a tuple."),
    fixed("strip", &["chars"], 0, Text, "The text without the space at its ends."),
    fixed("swapcase", &[], 0, Text, "The text with upper and lower case exchanged."),
    fixed("title", &[], 0, Text, "The text with each word capitalised."),
    fixed("upper", &[], 0, Text, "The text in upper case."),
    fixed("zfill", &["width"], 1, Text, "The text padded with zeros on the left."),
];

/// Of `list`. Tuples have `count` and `index` only.
#[rustfmt::skip]
pub static LIST_METHODS: &[Builtin] = &[
    fixed("append", &["object"], 1, None, "Adds an item at the end."),
    fixed("clear", &[], 0, None, "Removes every item."),
    fixed("copy", &[], 0, Same, "A new list of the same items."),
    fixed("count", &["value"], 1, Number, "How many items equal `value`."),
    fixed("extend", &["iterable"], 1, None, "Adds several items at the end."),
    fixed("index", &["value", "start", "stop"], 1, Number, "Where `value` first occurs. It must occur."),
    fixed("insert", &["index", "object"], 2, None, "Adds an item before `index`."),
    fixed("pop", &["index"], 0, Item, "Removes an item, by default the last, and gives it."),
    fixed("remove", &["value"], 1, None, "Removes the first item that equals `value`."),
    fixed("reverse", &[], 0, None, "Turns the list round."),
    fixed("sort", &["key", "reverse"], 0, None, "Puts the list in order."),
];

/// Of `dict`.
#[rustfmt::skip]
pub static MAP_METHODS: &[Builtin] = &[
    fixed("clear", &[], 0, None, "Removes every field."),
    fixed("copy", &[], 0, Same, "A new mapping of the same fields."),
    fixed("fromkeys", &["iterable", "value"], 1, Map, "A new mapping of the given keys."),
    fixed("get", &["key", "default"], 1, Unknown, "The field `key`, or else `default` or `none`."),
    fixed("items", &[], 0, List, "The pairs of key and value."),
    fixed("keys", &[], 0, TextList, "The keys."),
    fixed("pop", &["key", "default"], 1, Unknown, "Removes a field and gives it."),
    fixed("popitem", &[], 0, List, "Removes the last field and gives its key and value."),
    fixed("setdefault", &["key", "default"], 1, Unknown, "The field `key`, set to `default` if it is missing."),
    variadic("update", &[], 0, None, "Sets the given fields."),
    fixed("values", &[], 0, List, "The values."),
];

/// Of `int` and `float`.
#[rustfmt::skip]
pub static NUMBER_METHODS: &[Builtin] = &[
    fixed("bit_count", &[], 0, Number, "How many binary digits of a whole number are 1."),
    fixed("bit_length", &[], 0, Number, "How many binary digits a whole number has."),
    fixed("conjugate", &[], 0, Number, "The number itself."),
    fixed("is_integer", &[], 0, Bool, "Whether it has no fractional part."),
];
