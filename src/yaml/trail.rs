//! Finding a place in a tree.

use super::{Kind, Node};

/// The way from a document's root to the innermost node at some offset.
#[derive(Clone)]
pub struct Trail<'n> {
    /// Each collection on the way, with the key that was taken if it is a mapping.
    pub levels: Vec<(&'n Node<'n>, Option<&'n str>)>,
    pub node: &'n Node<'n>,
    /// Whether `node` is the last level's key, and not its value.
    pub is_key: bool,
    /// Whether `node` follows `!file` or `!yamlfile`.
    pub is_file: bool,
}

impl<'n> Trail<'n> {
    pub fn to(root: &'n Node<'n>, offset: usize) -> Self {
        let holds = |node: &Node| (node.span.start..=node.span.end).contains(&(offset as u32));
        let mut trail = Self { levels: Vec::new(), node: root, is_key: false, is_file: false };
        loop {
            let (key, inner) = match &trail.node.kind {
                Kind::Map(entries) => {
                    let found =
                        entries.iter().find(|entry| holds(&entry.key) || holds(&entry.value));
                    let Some(entry) = found else { return trail };
                    trail.is_key = holds(&entry.key);
                    let inner = if trail.is_key { &entry.key } else { &entry.value };
                    (Some(entry.key.text().unwrap_or_default()), inner)
                }
                Kind::List(items) => match items.iter().find(|item| holds(item)) {
                    Some(item) => (None, item),
                    None => return trail,
                },
                Kind::Tagged(tag, inner) if holds(inner) => {
                    (trail.node, trail.is_file) = (inner, matches!(&**tag, "!file" | "!yamlfile"));
                    continue;
                }
                _ => return trail,
            };
            trail.levels.push((trail.node, key));
            trail.node = inner;
        }
    }

    /// The trail to the collection that holds this node.
    pub fn parent(&self) -> Option<Self> {
        let (&(node, _), levels) = self.levels.split_last()?;
        Some(Self { levels: levels.to_vec(), node, is_key: false, is_file: false })
    }

    /// The value of `key` in the nearest mapping around the node.
    pub fn sibling(&self, key: &str) -> Option<&'n Node<'n>> {
        self.levels.last()?.0.get(key)
    }
}
