//! A diagram in Graphviz's language.

use super::diagram::{Diagram, Edge, Node, Shape, colours};

pub fn write(diagram: &Diagram) -> String {
    let mut out = String::from(
        "digraph workflow {\n  node [fontname=\"sans-serif\", fontsize=11, style=filled, fillcolor=white];\n  \
         edge [fontname=\"sans-serif\", fontsize=10];\n",
    );
    out.extend(diagram.nodes.iter().map(|it| format!("  {}\n", node(it))));
    for (index, frame) in diagram.frames.iter().enumerate() {
        out += &format!(
            "  subgraph cluster_{index} {{\n    style=\"rounded,dashed\"; color=gray50;\n"
        );
        out.extend(frame.iter().map(|it| format!("    {}\n", node(it))));
        out += "  }\n";
    }
    out.extend(diagram.edges.iter().map(|it| format!("  {}\n", edge(it))));
    out + "}\n"
}

fn node(node: &Node) -> String {
    let shape = match node.shape {
        Shape::Terminal => "oval",
        Shape::Model => "box, style=\"filled,rounded\"",
        Shape::Plain => "box",
        Shape::Person => "hexagon",
        Shape::Call => "box, peripheries=2",
        Shape::Group => "box3d",
        Shape::Note => "note",
    };
    let mark =
        colours(node.level).map(|(fill, line)| format!(", fillcolor=\"{fill}\", color=\"{line}\""));
    format!(
        "{} [label={}, shape={shape}{}];",
        node.id,
        label(&node.lines),
        mark.unwrap_or_default()
    )
}

fn edge(edge: &Edge) -> String {
    let attributes = match &edge.lines[..] {
        _ if edge.membership => " [style=dotted, arrowhead=none]".to_owned(),
        [] => String::new(),
        lines => format!(" [label={}]", label(lines)),
    };
    format!("{} -> {}{attributes};", edge.from, edge.to)
}

/// Graphviz reads `\N` and `&lt;` even between quotes.
fn label(lines: &[String]) -> String {
    let escape =
        |line: &String| line.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;");
    format!("\"{}\"", lines.iter().map(escape).collect::<Vec<_>>().join("\\n"))
}
