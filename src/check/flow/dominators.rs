//! Dominators by the Semi-NCA algorithm. petgraph's takes quadratic time when many steps share one exit.

use petgraph::Direction::Incoming;
use petgraph::graph::{DiGraph, NodeIndex};

const UNREACHED: u32 = u32::MAX;

/// Apart from `number`, everything is indexed by a node's number in a depth-first walk.
pub struct Dominators {
    number: Vec<u32>,
    /// The nodes that a node dominates are those whose `start` lies in its own `start..start + size`.
    start: Vec<u32>,
    size: Vec<u32>,
}

impl Dominators {
    pub fn new<E>(graph: &DiGraph<(), E>, entry: NodeIndex) -> Self {
        let mut number = vec![UNREACHED; graph.node_count()];
        let (mut nodes, mut parent) = (Vec::new(), Vec::new());
        let mut pending = vec![(entry, 0)];
        while let Some((node, from)) = pending.pop() {
            if number[node.index()] == UNREACHED {
                number[node.index()] = nodes.len() as u32;
                pending.extend(graph.neighbors(node).map(|next| (next, nodes.len())));
                nodes.push(node);
                parent.push(from);
            }
        }
        let predecessors = |of: usize| {
            let numbers =
                graph.neighbors_directed(nodes[of], Incoming).map(|node| number[node.index()]);
            numbers.filter(|&number| number != UNREACHED).map(|number| number as usize)
        };
        let immediate = immediate_dominators(&parent, predecessors);

        let mut size = vec![1; nodes.len()];
        (1..nodes.len()).rev().for_each(|node| size[immediate[node]] += size[node]);
        let (mut start, mut next_free) = (vec![0; nodes.len()], vec![1; nodes.len()]);
        for node in 1..nodes.len() {
            start[node] = next_free[immediate[node]];
            next_free[immediate[node]] += size[node];
            next_free[node] = start[node] + 1;
        }
        Self { number, start, size }
    }

    pub fn is_reached(&self, node: NodeIndex) -> bool {
        self.order(node) != UNREACHED
    }

    pub fn order(&self, node: NodeIndex) -> u32 {
        self.number[node.index()]
    }

    pub fn dominates(&self, above: NodeIndex, below: NodeIndex) -> bool {
        let (a, b) = (self.order(above) as usize, self.order(below) as usize);
        self.is_reached(above)
            && self.is_reached(below)
            && (self.start[a]..self.start[a] + self.size[a]).contains(&self.start[b])
    }
}

fn immediate_dominators<I: Iterator<Item = usize>>(
    parent: &[usize],
    predecessors: impl Fn(usize) -> I,
) -> Vec<usize> {
    let mut semi: Vec<usize> = (0..parent.len()).collect();
    // The least semidominator on the way from a node up to `ancestor`, which is shortened as we go.
    let (mut least, mut ancestor) = (semi.clone(), parent.to_vec());
    let mut trail = Vec::new();
    for node in (1..parent.len()).rev() {
        for from in predecessors(node) {
            let mut top = from;
            while top > node && ancestor[top] > node {
                trail.push(top);
                top = ancestor[top];
            }
            while let Some(below) = trail.pop() {
                least[below] = least[below].min(least[ancestor[below]]);
                ancestor[below] = ancestor[ancestor[below]];
            }
            semi[node] = semi[node].min(least[from]);
        }
        least[node] = semi[node];
    }
    let mut immediate = parent.to_vec();
    for node in 1..parent.len() {
        while immediate[node] > semi[node] {
            immediate[node] = immediate[immediate[node]];
        }
    }
    immediate
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn agree_with_petgraph(edges in prop::collection::vec((0..12u32, 0..12u32), 1..30)) {
            let graph = DiGraph::<(), ()>::from_edges(&edges);
            let entry = NodeIndex::new(0);
            let (ours, theirs) = (Dominators::new(&graph, entry), petgraph::algo::dominators::simple_fast(&graph, entry));
            for below in graph.node_indices() {
                let expected: Vec<_> = theirs.dominators(below).into_iter().flatten().collect();
                for above in graph.node_indices() {
                    prop_assert_eq!(ours.dominates(above, below), expected.contains(&above));
                }
            }
        }
    }
}
