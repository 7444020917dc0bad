//! The methods of Python's values that templates and conditions can call.

use super::Returns::*;
use super::kinds::*;
use super::{Builtin, fixed, variadic};

/// Of `str`.
#[rustfmt::skip]
pub static TEXT_METHODS: &[Builtin] = &[
    fixed("capitalize", &[], 0, Text, "The first character in upper case, the rest in lower."),
    fixed("casefold", &[], 0, Text, "The text in a form for comparing without case."),
    fixed("center", &[("width", WHOLE_OR_NONE), ("fillchar", TEXT)], 1, Text, "The text in the middle of `width` characters."),
    fixed("count", &[("sub", TEXT), ("start", WHOLE_OR_NONE), ("end", WHOLE_OR_NONE)], 1, Count, "How often `sub` occurs."),
    fixed("endswith", &[("suffix", TEXT.or(TUPLE)), ("start", WHOLE_OR_NONE), ("end", WHOLE_OR_NONE)], 1, Bool, "Whether it ends with `suffix`, or one of a tuple."),
    fixed("expandtabs", &[("tabsize", WHOLE_OR_NONE)], 0, Text, "The text with spaces for its tabs."),
    fixed("find", &[("sub", TEXT), ("start", WHOLE_OR_NONE), ("end", WHOLE_OR_NONE)], 1, Integer, "Where `sub` first occurs, or -1."),
    variadic("format", &[], 0, Text, "The text with its `{}` fields filled in."),
    fixed("format_map", &[("mapping", ANY)], 1, Text, "The text with its `{name}` fields filled in."),
    fixed("index", &[("sub", TEXT), ("start", WHOLE_OR_NONE), ("end", WHOLE_OR_NONE)], 1, Count, "Where `sub` first occurs. It must occur."),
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
    fixed("join", &[("iterable", ITERABLE)], 1, Text, "The given texts, with this one between them."),
    fixed("ljust", &[("width", WHOLE_OR_NONE), ("fillchar", TEXT)], 1, Text, "The text padded on the right."),
    fixed("lower", &[], 0, Text, "The text in lower case."),
    fixed("lstrip", &[("chars", TEXT_OR_NONE)], 0, Text, "The text without the space at its start."),
    fixed("partition", &[("sep", TEXT)], 1, TextTriple, "What comes before the first `sep`, it, and the rest."),
    fixed("removeprefix", &[("prefix", TEXT)], 1, Text, "The text without `prefix` at its start."),
    fixed("removesuffix", &[("suffix", TEXT)], 1, Text, "The text without `suffix` at its end."),
    fixed("replace", &[("old", TEXT), ("new", TEXT), ("count", WHOLE_OR_NONE)], 2, Text, "The text with `new` in place of `old`."),
    fixed("rfind", &[("sub", TEXT), ("start", WHOLE_OR_NONE), ("end", WHOLE_OR_NONE)], 1, Integer, "Where `sub` last occurs, or -1."),
    fixed("rindex", &[("sub", TEXT), ("start", WHOLE_OR_NONE), ("end", WHOLE_OR_NONE)], 1, Count, "Where `sub` last occurs. It must occur."),
    fixed("rjust", &[("width", WHOLE_OR_NONE), ("fillchar", TEXT)], 1, Text, "The text padded on the left."),
    fixed("rpartition", &[("sep", TEXT)], 1, TextTriple, "What comes before the last `sep`, it, and the rest."),
    fixed("rsplit", &[("sep", TEXT_OR_NONE), ("maxsplit", WHOLE_OR_NONE)], 0, TextList, "The parts between `sep`, split from the end."),
    fixed("rstrip", &[("chars", TEXT_OR_NONE)], 0, Text, "The text without the space at its end."),
    fixed("split", &[("sep", TEXT_OR_NONE), ("maxsplit", WHOLE_OR_NONE)], 0, TextList, "The parts between `sep`, or the words."),
    fixed("splitlines", &[("keepends", ANY)], 0, TextList, "The lines."),
    fixed("startswith", &[("prefix", TEXT.or(TUPLE)), ("start", WHOLE_OR_NONE), ("end", WHOLE_OR_NONE)], 1, Bool, "Whether it starts with `prefix`, or one of a tuple."),
    fixed("strip", &[("chars", TEXT_OR_NONE)], 0, Text, "The text without the space at its ends."),
    fixed("swapcase", &[], 0, Text, "The text with upper and lower case exchanged."),
    fixed("title", &[], 0, Text, "The text with each word capitalised."),
    fixed("upper", &[], 0, Text, "The text in upper case."),
    fixed("zfill", &[("width", WHOLE_OR_NONE)], 1, Text, "The text padded with zeros on the left."),
];

/// Of `tuple` and `range`.
pub static TUPLE_METHODS: &[Builtin] = LIST_METHODS.split_at(2).0;

/// Of `list`. Those that a tuple has too come first.
#[rustfmt::skip]
pub static LIST_METHODS: &[Builtin] = &[
    fixed("count", &[("value", ANY)], 1, Count, "How many items equal `value`."),
    fixed("index", &[("value", ANY), ("start", WHOLE_OR_NONE), ("stop", WHOLE_OR_NONE)], 1, Count, "Where `value` first occurs. It must occur."),
    fixed("append", &[("object", ANY)], 1, None, "Adds an item at the end."),
    fixed("clear", &[], 0, None, "Removes every item."),
    fixed("copy", &[], 0, Same, "A new list of the same items."),
    fixed("extend", &[("iterable", ITERABLE)], 1, None, "Adds several items at the end."),
    fixed("insert", &[("index", WHOLE_OR_NONE), ("object", ANY)], 2, None, "Adds an item before `index`."),
    fixed("pop", &[("index", WHOLE_OR_NONE)], 0, Item, "Removes an item, by default the last, and gives it."),
    fixed("remove", &[("value", ANY)], 1, None, "Removes the first item that equals `value`."),
    fixed("reverse", &[], 0, None, "Turns the list round."),
    fixed("sort", &[("key", NONE), ("reverse", ANY)], 0, None, "Puts the list in order."),
];

/// Of `dict`.
#[rustfmt::skip]
pub static MAP_METHODS: &[Builtin] = &[
    fixed("clear", &[], 0, None, "Removes every field."),
    fixed("copy", &[], 0, Same, "A new mapping of the same fields."),
    fixed("fromkeys", &[("iterable", ITERABLE), ("value", ANY)], 1, Map, "A new mapping of the given keys."),
    fixed("get", &[("key", KEY), ("default", ANY)], 1, Unknown, "The field `key`, or else `default` or `none`."),
    fixed("items", &[], 0, PairView, "The pairs of key and value."),
    fixed("keys", &[], 0, KeyView, "The keys."),
    fixed("pop", &[("key", KEY), ("default", ANY)], 1, Unknown, "Removes a field and gives it."),
    fixed("popitem", &[], 0, Pair, "Removes the last field and gives its key and value."),
    fixed("setdefault", &[("key", KEY), ("default", ANY)], 1, Unknown, "The field `key`, set to `default` if it is missing."),
    variadic("update", &[], 0, None, "Sets the given fields."),
    fixed("values", &[], 0, ValueView, "The values."),
];

/// Of `int` and `float`.
#[rustfmt::skip]
pub static NUMBER_METHODS: &[Builtin] = &[
    fixed("bit_count", &[], 0, Count, "How many binary digits of a whole number are 1.").on(WHOLE),
    fixed("bit_length", &[], 0, Count, "How many binary digits a whole number has.").on(WHOLE),
    fixed("conjugate", &[], 0, Number, "The number itself."),
    fixed("is_integer", &[], 0, Bool, "Whether it has no fractional part."),
];
