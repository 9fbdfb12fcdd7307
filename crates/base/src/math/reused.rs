//! Lists of large items that are filled in again and again.

use std::ops::{Deref, DerefMut};

use super::{Lanes, one_by_one};

/// A list that keeps its old items, to be overwritten in place. Pushing a new one would build it first and then copy it.
#[derive(Debug, Clone)]
pub struct Reused<T> {
    items: Vec<T>,
    count: usize,
}

impl<T: Default> Reused<T> {
    #[inline(always)]
    pub fn clear(&mut self) {
        self.count = 0;
    }

    #[inline(always)]
    pub fn truncate(&mut self, count: usize) {
        self.count = self.count.min(count);
    }

    /// Adds an item, which holds whatever was last in its place.
    #[inline(always)]
    pub fn add(&mut self) -> &mut T {
        if self.count == self.items.len() {
            self.grow();
        }
        self.count += 1;
        &mut self.items[self.count - 1]
    }

    #[cold]
    fn grow(&mut self) {
        self.items.push(T::default());
    }
}

impl<T> Default for Reused<T> {
    fn default() -> Self {
        Self { items: Vec::new(), count: 0 }
    }
}

impl<T> Deref for Reused<T> {
    type Target = [T];
    #[inline(always)]
    fn deref(&self) -> &[T] {
        &self.items[..self.count]
    }
}

impl<T> DerefMut for Reused<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.items[..self.count]
    }
}

impl<'a, T> IntoIterator for &'a Reused<T> {
    type Item = &'a T;
    type IntoIter = std::slice::Iter<'a, T>;
    #[inline(always)]
    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

/// Makes a list so many zeros. `fill` calls `memset`, whose narrower stores stall the vector loads that follow.
#[inline(always)]
pub fn zero(list: &mut Vec<Lanes>, count: usize) {
    if list.len() != count {
        list.resize(count, Lanes::ZERO);
    }
    for lanes in list {
        *one_by_one(lanes) = Lanes::ZERO;
    }
}
