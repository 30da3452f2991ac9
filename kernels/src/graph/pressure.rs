//! How many values a graph holds at once, which is what a compiler has to find registers for.

use super::visit::Mention;
use super::{Graph, Node};

impl Graph {
    /// In the order of its nodes. Constants take no room.
    pub(crate) fn most_live(&mut self) -> usize {
        // From each definition to its last use, counted in mentions.
        let (mut lives, mut now) = (vec![0..0; self.vars], 0);
        for node in &mut self.nodes {
            let (start, mut reused) = (now, Vec::new());
            let state = match node {
                Node::For(each) => each.start.len(),
                Node::While(until) => until.start.len(),
                _ => usize::MAX,
            };
            node.visit(&mut |mention| {
                now += 1;
                match mention {
                    Mention::Definition(var) => lives[var.number()] = now..now,
                    Mention::Use(var) => {
                        lives[var.number()].end = now;
                        // A loop names its first state before all else. Each step needs the rest again.
                        reused.extend(
                            (now - start > state && lives[var.number()].start <= start).then_some(var.number()),
                        );
                    }
                    _ => {}
                }
            });
            reused.into_iter().for_each(|number| lives[number].end = now);
        }
        let mut changes = vec![0_isize; now + 1];
        for life in lives.into_iter().filter(|life| life.start > 0) {
            changes[life.start] += 1;
            changes[life.end] -= 1;
        }
        changes.into_iter().fold((0, 0), |(count, most), change| (count + change, most.max(count + change))).1 as usize
    }
}
