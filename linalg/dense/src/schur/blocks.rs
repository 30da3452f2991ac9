//! The permutation that makes a matrix block upper triangular, with the smallest blocks possible.
//!
//! They are the strong components of its graph, found by two searches as in Sharir, "A strong-connectivity algorithm
//! and its applications in data flow analysis" (1981). No later step mixes two blocks, so the rounding errors of one
//! never reach the eigenvalues of another, nor the places where a function of the matrix is zero.

use std::ops::Range;

use super::scalar::ZERO;
use super::square::Square;
use crate::number::c128;

pub(crate) struct Blocks<'a> {
    /// The rows and columns, block after block.
    pub order: &'a mut [usize],
    /// Where each block starts in `order`, and then where the last one ends.
    bounds: &'a mut [usize],
    count: usize,
    work: &'a mut [usize],
}

impl<'a> Blocks<'a> {
    /// The number of indices that it needs.
    pub fn room(n: usize) -> usize {
        5 * n + 1
    }

    pub fn new(memory: &'a mut [usize], n: usize) -> Self {
        let (order, rest) = memory.split_at_mut(n);
        let (bounds, work) = rest.split_at_mut(n + 1);
        Self { order, bounds, count: 0, work }
    }

    pub fn count(&self) -> usize {
        self.count
    }

    pub fn get(&self, index: usize) -> Range<usize> {
        self.bounds[index]..self.bounds[index + 1]
    }

    pub fn iter(&self) -> impl Iterator<Item = Range<usize>> {
        (0..self.count).map(|index| self.get(index))
    }

    /// Within a block, rows keep their order.
    pub fn find(&mut self, a: &Square<c128>) {
        let n = a.order();
        if (1..n).all(|k| a[(k, k - 1)] != ZERO && a[(k - 1, k)] != ZERO) {
            self.order.iter_mut().enumerate().for_each(|(i, place)| *place = i);
            (self.count, self.bounds[0], self.bounds[1]) = (1, 0, n);
            return;
        }
        let (finished, rest) = self.work.split_at_mut(n);
        let (cursors, path) = rest.split_at_mut(n);
        let (mut search, mut done) = (Search::new(cursors, path), 0);
        for root in (0..n).rev() {
            done += search.visit(root, |i, j| a[(i, j)] != ZERO, &mut finished[done..]);
        }
        let (mut search, mut start) = (Search::new(cursors, path), 0);
        (self.count, self.bounds[0]) = (0, 0);
        for &root in finished.iter().rev() {
            let len = search.visit(root, |i, j| a[(j, i)] != ZERO, &mut self.order[start..]);
            if len > 0 {
                self.order[start..][..len].sort_unstable();
                (self.count, start) = (self.count + 1, start + len);
                self.bounds[self.count] = start;
            }
        }
    }
}

/// A depth-first search that does not recurse.
struct Search<'a> {
    /// For each node, the next one to try from it.
    cursors: &'a mut [usize],
    path: &'a mut [usize],
}

impl<'a> Search<'a> {
    const UNSEEN: usize = usize::MAX;

    fn new(cursors: &'a mut [usize], path: &'a mut [usize]) -> Self {
        cursors.fill(Self::UNSEEN);
        Self { cursors, path }
    }

    /// Lists the unseen nodes that `root` leads to, each after those that were found from it, and counts them.
    fn visit(&mut self, root: usize, leads: impl Fn(usize, usize) -> bool, list: &mut [usize]) -> usize {
        if self.cursors[root] != Self::UNSEEN {
            return 0;
        }
        let (n, mut depth, mut count) = (self.cursors.len(), 1, 0);
        (self.path[0], self.cursors[root]) = (root, 0);
        while let Some(&node) = self.path[..depth].last() {
            match (self.cursors[node]..n).find(|&next| self.cursors[next] == Self::UNSEEN && leads(node, next)) {
                Some(next) => {
                    (self.cursors[node], self.cursors[next], self.path[depth]) = (next + 1, 0, next);
                    depth += 1;
                }
                None => (list[count], count, depth) = (node, count + 1, depth - 1),
            }
        }
        count
    }
}
