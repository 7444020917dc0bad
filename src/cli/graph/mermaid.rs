//! A diagram as a Mermaid flowchart.

use super::diagram::{Diagram, Edge, Node, Shape, colours};
use crate::diagnostic::Level;

pub fn write(diagram: &Diagram) -> String {
    let mut out = String::from("flowchart TD\n");
    out.extend(diagram.nodes.iter().map(|it| format!("  {}\n", node(it))));
    for (index, frame) in diagram.frames.iter().enumerate() {
        out += &format!("  subgraph g{index} [\" \"]\n");
        out.extend(frame.iter().map(|it| format!("    {}\n", node(it))));
        out += &format!("  end\n  style g{index} fill:none,stroke:#888,stroke-dasharray:4\n");
    }
    out.extend(diagram.edges.iter().map(|it| format!("  {}\n", edge(it))));
    for level in [Level::Warning, Level::Error] {
        let marked: Vec<_> =
            diagram.all_nodes().filter(|node| node.level == level).map(|node| &*node.id).collect();
        if let Some((fill, line)) = colours(level).filter(|_| !marked.is_empty()) {
            let class = level.name();
            out += &format!("  classDef {class} fill:{fill},stroke:{line},color:#000\n");
            out += &format!("  class {} {class}\n", marked.join(","));
        }
    }
    out
}

fn node(node: &Node) -> String {
    let (open, close) = match node.shape {
        Shape::Terminal => ("([", "])"),
        Shape::Model => ("(", ")"),
        Shape::Plain => ("[", "]"),
        Shape::Person => ("{{", "}}"),
        Shape::Call => ("[[", "]]"),
        Shape::Group => ("[/", "\\]"),
        Shape::Note => (">", "]"),
    };
    format!("{}{open}{}{close}", node.id, label(&node.lines))
}

fn edge(edge: &Edge) -> String {
    let arrow = match &edge.lines[..] {
        _ if edge.membership => "-.-".to_owned(),
        [] => "-->".to_owned(),
        lines => format!("-->|{}|", label(lines)),
    };
    format!("{} {arrow} {}", edge.from, edge.to)
}

fn label(lines: &[String]) -> String {
    format!("\"{}\"", lines.iter().map(|line| escaped(line)).collect::<Vec<_>>().join("<br>"))
}

/// Even between quotes Mermaid reads HTML, Markdown, formulas, icons and some of its own statements.
/// So every sign is written as its number, but for a few that are harmless where they stand.
fn escaped(line: &str) -> String {
    let write = |(at, c): (usize, char)| {
        let (before, after) = (&line[..at], &line[at + c.len_utf8()..]);
        let in_word = before.trim_end_matches('_').ends_with(char::is_alphanumeric)
            && after.trim_start_matches('_').starts_with(char::is_alphanumeric);
        let harmless = match c {
            '_' | '-' => in_word,
            '.' => in_word && !before.ends_with("www"),
            ' ' => !before.is_empty() && !before.ends_with("direction"),
            ':' => after.starts_with(' '),
            ')' => before.contains('('),
            '=' | '!' | '?' | ',' | '\'' | '/' | '(' | '…' => true,
            '$' => !after.starts_with('$'),
            _ => c.is_alphanumeric(),
        };
        if harmless { c.to_string() } else { format!("#{};", c as u32) }
    };
    line.char_indices().map(write).collect()
}
