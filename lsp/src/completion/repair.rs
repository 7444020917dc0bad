//! Makes half-typed YAML and Jinja parse, with the placeholder at the cursor.

use super::{PLACEHOLDER, Request};
use crate::lsp::templates::{Lexeme, lexemes};
use crate::lsp::trail;
use crate::template;

pub const BLOCKS: [&str; 9] =
    ["if", "for", "macro", "call", "filter", "with", "block", "autoescape", "set"];

/// The file with the least that must be added to the cursor's line. What is before the cursor stays in place.
pub fn yaml(request: &Request) -> String {
    let (text, offset, after) = (&request.file.lines.text, request.offset, request.after());
    let closers = flow_closers(&[request.before(), after].concat());
    // In a flow collection the quote belongs in front of the brackets that are already there.
    let quotes = closers.chars().take_while(|closer| "\"'".contains(*closer));
    let endings = [
        after.to_owned(),
        format!("{after}{closers}"),
        format!("{}{after}", String::from_iter(quotes)),
        format!(": {}", after.trim_start_matches(crate::lower::is_word)),
        flow_closers(request.before()),
    ];
    let mut best: Option<trail::Repaired> = None;
    for (at, ending) in endings.iter().enumerate() {
        if endings[..at].contains(ending) || best.as_ref().is_some_and(|best| best.errors == 0) {
            continue;
        }
        let attempt =
            [&text[..offset], PLACEHOLDER, ending, &text[offset + after.len()..]].concat();
        let repaired = trail::repair(&attempt, Some(offset));
        best = best.filter(|best| best.errors <= repaired.errors).or(Some(repaired));
    }
    best.map(|best| best.text).unwrap_or_default()
}

/// What closes the quote and the brackets that a line of YAML leaves open.
fn flow_closers(line: &str) -> String {
    let (mut open, mut starts_value) = (Vec::new(), true);
    let mut characters = line.chars().peekable();
    while let Some(character) = characters.next() {
        match (open.last(), character) {
            (Some('"'), '\\') => drop(characters.next()),
            (Some('\''), '\'') if characters.next_if_eq(&'\'').is_some() => {}
            (Some(&closer), _) if closer == character => drop(open.pop()),
            (Some('"' | '\''), _) => {}
            (_, '"' | '\'') if starts_value => open.push(character),
            (_, '[') if starts_value => open.push(']'),
            (_, '{') if starts_value => open.push('}'),
            _ => {}
        }
        starts_value = match character {
            ' ' | '-' | '[' | '{' => starts_value,
            ',' => !open.is_empty(),
            other => other == ':',
        };
    }
    open.iter().rev().collect()
}

/// The template that ends with `head`, which stops right after the placeholder, in its open tag.
/// Of all before that tag only the statements are kept, for the names that they bind.
pub fn jinja(head: &str) -> String {
    let mut tags = template::tags(head);
    let Some(own) = tags.pop() else { return head.to_owned() };
    tags.retain(|tag| head[tag.range()].starts_with("{%") && head[tag.range()].ends_with("%}"));
    let own_closer = if head[own.range()].starts_with("{%") { "%}" } else { "}}" };
    let mut text: String = tags.iter().map(|tag| &head[tag.range()]).collect();
    text += &format!("{} {own_closer}", expression(&head[own.range()]));

    let mut blocks = Vec::new();
    for tag in tags.iter().chain([&own]).filter(|tag| head[tag.range()].starts_with("{%")) {
        let words: Vec<_> =
            lexemes(head, tag.range()).iter().map(|it| it.text).filter(|it| *it != "+").collect();
        match words.get(1).copied().unwrap_or_default() {
            "set" if words.contains(&"=") => {}
            word if BLOCKS.contains(&word) => blocks.push(word),
            word if word.starts_with("end") => drop(blocks.pop()),
            _ => {}
        }
    }
    text.extend(blocks.iter().rev().map(|block| format!("{{% end{block} %}}")));
    // Without a print, a `when` would be read as a bare condition.
    text + "{{ '' }}"
}

/// `head` with its quote and its brackets closed.
pub fn expression(head: &str) -> String {
    let mut open = Vec::new();
    for Lexeme { text, .. } in lexemes(head, 0..head.len()) {
        match text {
            "(" => open.push(")"),
            "[" => open.push("]"),
            "{" => open.push("}"),
            ")" | "]" | "}" => drop(open.pop()),
            _ if text.starts_with(['"', '\'']) && text.ends_with(PLACEHOLDER) => {
                open.push(&text[..1])
            }
            _ => {}
        }
    }
    std::iter::once(head).chain(open.into_iter().rev()).collect()
}
