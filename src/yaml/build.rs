//! From the parser's events to a tree.

use std::borrow::Cow;

use granit_parser::{Event, Parser, ScalarStyle, ScanError, StructureStyle, Tag, YamlVersion};
use rustc_hash::FxHashMap;

use super::{Document, Entry, Kind, Node, Scalar, Style, Type, errors, scalar};
use crate::diagnostic::{Diagnostic, rules};
use crate::limits;
use crate::source::{FileId, Span};

/// Up to this many keys, comparing each with each is quicker than hashing.
const FEW_KEYS: usize = 16;

/// The text that the parser reads.
#[derive(Clone, Copy, Default)]
pub struct Input<'input> {
    pub text: &'input str,
    /// Where it starts in the file.
    pub offset: usize,
    /// How many collections enclose it there.
    pub depth: usize,
    /// The values that are masked in it.
    pub hidden: &'input [Span],
}

/// Parses `input`, which is all or part of `text`.
/// After a syntax error, the open collections are closed and kept. Past a limit, nothing is.
pub fn build<'a, 'input>(
    file: FileId,
    text: &'a str,
    Input { text: input, offset, depth, hidden }: Input<'input>,
    keep: impl Fn(Cow<'input, str>) -> Cow<'a, str>,
) -> (Document<'a>, Option<ScanError>) {
    let options = granit_parser::options! {
        block_scalar_eof_without_line_feed: true,
        emit_unresolved_aliases: true,
        max_buffered_comment_events: usize::MAX,
    };
    let mut tree = Builder { text, most_open: limits::YAML_DEPTH - depth, ..Builder::default() };
    tree.document.complete = true;
    let mut error = None;

    for event in Parser::new_from_str_with_options(input, options) {
        let Ok((event, place)) = event else {
            error = event.err();
            break;
        };
        let range = place.byte_range().unwrap_or_default();
        let span = Span::new(file, offset + range.start..offset + range.end);
        let properties = |anchor, tag: Option<Cow<Tag>>| Properties {
            anchor,
            tag: tag.map(|tag| {
                let start = place.tag_start().and_then(|start| start.byte_offset());
                (tag.original().into(), start.map_or(span.start, |start| (offset + start) as u32))
            }),
        };
        match event {
            Event::DocumentStart { version, .. } => {
                tree.document.documents += 1;
                tree.legacy = version == Some(YamlVersion::new(1, 1));
            }
            Event::Comment { .. } => tree.document.comments.push(span),
            Event::Scalar { .. } if hidden.contains(&span) => tree.add(tree.verbatim(span)),
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                let node = tree.scalar(keep(value), style, span);
                tree.finish(node, properties(anchor_id, tag));
            }
            Event::SequenceStart { style, anchor_id, tag, .. } => {
                tree.open(false, style, span, properties(anchor_id, tag));
            }
            Event::MappingStart { style, anchor_id, tag, .. } => {
                tree.open(true, style, span, properties(anchor_id, tag));
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => tree.close(Some(span)),
            Event::Alias { anchor_id, .. } => tree.alias(anchor_id, span),
            Event::UnresolvedAlias { name, .. } => tree.invalid(errors::unknown_alias(&name, span)),
            _ => {}
        }
        if !tree.document.complete {
            break;
        }
    }
    while !tree.open.is_empty() && tree.document.complete {
        tree.close(None);
    }
    tree.document.root.take_if(|_| !tree.document.complete);
    tree.document.bytes = tree.copied.bytes + (tree.nodes + tree.copied.nodes) * size_of::<Node>();
    (tree.document, error)
}

#[derive(Default)]
struct Builder<'a> {
    text: &'a str,
    document: Document<'a>,
    open: Vec<Open>,
    most_open: usize,
    /// The children of all open collections, so that each collection is allocated once.
    children: Vec<Node<'a>>,
    anchors: FxHashMap<usize, (Node<'a>, Size)>,
    /// How many nodes have been written so far.
    nodes: usize,
    /// What anchors and aliases have copied so far.
    copied: Size,
    /// Whether the document asks for YAML 1.1.
    legacy: bool,
}

struct Open {
    is_map: bool,
    is_flow: bool,
    span: Span,
    properties: Properties,
    first_child: usize,
    first_diagnostic: usize,
}

struct Properties {
    /// Zero for none.
    anchor: usize,
    /// The tag, and where it starts.
    tag: Option<(Box<str>, u32)>,
}

#[derive(Clone, Copy, Default)]
struct Size {
    nodes: usize,
    bytes: usize,
    depth: usize,
}

impl<'a> Builder<'a> {
    fn scalar(&self, text: Cow<'a, str>, style: ScalarStyle, mut span: Span) -> Node<'a> {
        let (ty, style) = match style {
            ScalarStyle::Plain { implicit: true, .. } => {
                return Node::null(Span { end: span.start, ..span });
            }
            ScalarStyle::Plain { .. } => (scalar::type_of(&text, self.legacy), Style::Plain),
            ScalarStyle::SingleQuoted { .. } => (Type::Text, Style::SingleQuoted),
            ScalarStyle::DoubleQuoted { .. } => (Type::Text, Style::DoubleQuoted),
            _ => {
                span.end = span.start + self.source(span).trim_ascii_end().len() as u32;
                (Type::Text, Style::Block)
            }
        };
        Node { span, kind: Kind::Scalar(Scalar { text, ty, style }) }
    }

    fn source(&self, span: Span) -> &'a str {
        self.text.get(span.range()).unwrap_or_default()
    }

    /// The text under `span`, as if it had been quoted.
    fn verbatim(&self, span: Span) -> Node<'a> {
        let scalar = Scalar { text: self.source(span).into(), ty: Type::Text, style: Style::Plain };
        Node { span, kind: Kind::Scalar(scalar) }
    }

    fn open(&mut self, is_map: bool, style: StructureStyle, span: Span, properties: Properties) {
        if self.open.len() >= self.most_open {
            return self.stop(errors::too_deep(span));
        }
        self.open.push(Open {
            is_map,
            is_flow: style == StructureStyle::Flow,
            span,
            properties,
            first_child: self.children.len(),
            first_diagnostic: self.document.diagnostics.len(),
        });
    }

    fn close(&mut self, end: Option<Span>) {
        let Some(open) = self.open.pop() else { return };
        let children = &self.children[open.first_child..];
        // An alias has the span of its anchor, which lies further up.
        let last = children.iter().map(|child| child.span.end).max().unwrap_or_default();
        let end = end.filter(|_| open.is_flow).map_or(last, |end| end.end);
        let span = Span { end: end.max(open.span.end), ..open.span };

        let source = self.source(span);
        if open.is_flow && source.starts_with("{{") && source.ends_with("}}") {
            self.children.truncate(open.first_child);
            self.document.diagnostics.truncate(open.first_diagnostic);
            self.document.diagnostics.push(errors::unquoted_template(source, span));
            return self.finish(self.verbatim(span), open.properties);
        }
        let kind = if open.is_map {
            Kind::Map(self.entries(open.first_child))
        } else {
            Kind::List(self.children.drain(open.first_child..).collect())
        };
        self.finish(Node { span, kind }, open.properties);
    }

    /// Pairs up a mapping's children. Written keys beat merged ones, and earlier merges later ones.
    fn entries(&mut self, first_child: usize) -> Vec<Entry<'a>> {
        let diagnostics = &mut self.document.diagnostics;
        let mut children = self.children.drain(first_child..);
        let mut map = Distinct::with_capacity(children.len().div_ceil(2));
        let mut merged = Vec::new();
        while let Some(key) = children.next() {
            let end = Span { start: key.span.end, ..key.span };
            let value = children.next().unwrap_or(Node { span: end, kind: Kind::Invalid });
            if key.scalar().is_some_and(|key| key.style == Style::Plain && key.text == "<<") {
                match value.kind {
                    Kind::List(sources) => merged.extend(sources),
                    _ => merged.push(value),
                }
            } else if let Some(first) = map.find(&key) {
                diagnostics.push(errors::duplicate_key(&key, first));
            } else {
                map.push(Entry { key, value });
            }
        }
        for source in merged {
            match source.kind {
                Kind::Map(entries) => {
                    for entry in entries {
                        if map.find(&entry.key).is_none() {
                            map.push(entry);
                        }
                    }
                }
                // What is lost with it is unknown, so a reader must not miss any key.
                Kind::Invalid => map.push(Entry { key: source.clone(), value: source }),
                _ => diagnostics.push(errors::bad_merge(source.span)),
            }
        }
        map.entries
    }

    fn finish(&mut self, mut node: Node<'a>, properties: Properties) {
        if let Some((tag, start)) = properties.tag {
            let end = node.span.end.max(start + tag.len() as u32);
            node = Node {
                span: Span { start, end, ..node.span },
                kind: Kind::Tagged(tag, node.into()),
            };
        }
        if properties.anchor != 0 {
            let size = measure(&node);
            if self.spend(size, node.span) {
                self.anchors.insert(properties.anchor, (node.clone(), size));
            }
        }
        self.add(node);
    }

    fn alias(&mut self, anchor: usize, span: Span) {
        let Some(&(_, size)) = self.anchors.get(&anchor) else {
            let message = "this alias is inside the value that it refers to";
            return self.invalid(Diagnostic::new(rules::INVALID_YAML, span, message));
        };
        if self.open.len() + size.depth > self.most_open {
            self.stop(errors::too_deep(span));
        } else if self.spend(size, span) {
            self.add(self.anchors[&anchor].0.clone());
        }
    }

    /// Counts a copy against the budget, and says whether it may be made.
    fn spend(&mut self, size: Size, span: Span) -> bool {
        self.copied.nodes += size.nodes;
        self.copied.bytes += size.bytes;
        if self.copied.nodes > limits::ALIAS_NODES || self.copied.bytes > limits::ALIAS_BYTES {
            self.stop(errors::too_many_aliases(span));
        }
        self.document.complete
    }

    fn add(&mut self, node: Node<'a>) {
        self.nodes += 1;
        if self.nodes > limits::YAML_NODES {
            self.stop(errors::too_many_nodes(node.span));
        } else if !self.open.is_empty() {
            self.children.push(node);
        } else if node.span.is_empty() && node.is_null() {
            // A stray `---` makes an empty document, which is no reason to refuse the file.
        } else if self.document.root.is_none() {
            self.document.root = Some(node);
        } else {
            let first = node.entries().first().map_or(node.span, |entry| entry.key.span);
            self.document.diagnostics.push(errors::second_document(first));
        }
    }

    fn invalid(&mut self, diagnostic: Diagnostic) {
        let node = Node { span: diagnostic.span, kind: Kind::Invalid };
        self.document.diagnostics.push(diagnostic);
        self.add(node);
    }

    fn stop(&mut self, diagnostic: Diagnostic) {
        if std::mem::take(&mut self.document.complete) {
            self.document.diagnostics.push(diagnostic);
        }
    }
}

/// Entries, with a quick way to find a key among them.
struct Distinct<'a> {
    entries: Vec<Entry<'a>>,
    /// The keys after the first few.
    later: FxHashMap<Cow<'a, str>, Span>,
}

impl<'a> Distinct<'a> {
    fn with_capacity(capacity: usize) -> Self {
        Self { entries: Vec::with_capacity(capacity), later: FxHashMap::default() }
    }

    fn find(&self, key: &Node) -> Option<Span> {
        let key = key.text()?;
        let mut first = self.entries.iter().take(FEW_KEYS).map(|entry| &entry.key);
        let found = first.find(|other| other.text() == Some(key)).map(|other| other.span);
        found.or_else(|| self.later.get(key).copied())
    }

    fn push(&mut self, entry: Entry<'a>) {
        if self.entries.len() >= FEW_KEYS
            && let Some(key) = entry.key.scalar()
        {
            self.later.insert(key.text.clone(), entry.key.span);
        }
        self.entries.push(entry);
    }
}

fn measure(node: &Node) -> Size {
    let collection = Size { nodes: 1, bytes: 0, depth: 1 };
    let with = |total: Size, child: &Node| {
        let child = measure(child);
        Size {
            nodes: total.nodes + child.nodes,
            bytes: total.bytes + child.bytes,
            depth: total.depth.max(child.depth + 1),
        }
    };
    match &node.kind {
        Kind::Scalar(scalar) => Size { nodes: 1, bytes: scalar.text.len(), depth: 0 },
        Kind::List(items) => items.iter().fold(collection, with),
        Kind::Map(entries) => {
            entries.iter().flat_map(|entry| [&entry.key, &entry.value]).fold(collection, with)
        }
        Kind::Tagged(tag, inner) => with(Size { bytes: tag.len(), ..collection }, inner),
        Kind::Invalid => Size { depth: 0, ..collection },
    }
}
