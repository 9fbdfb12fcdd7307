//! A list of large items that mostly leave from the front, and that reads as one slice.

use std::ops::{Deref, DerefMut};

/// Those that have left stay in memory until they are this many, so that the others seldom move.
const MOST_GONE: usize = 16;

#[derive(Debug, Clone)]
pub(super) struct Queue<T> {
    items: Vec<T>,
    gone: usize,
}

impl<T> Queue<T> {
    pub fn clear(&mut self) {
        self.items.clear();
        self.gone = 0;
    }

    #[inline(always)]
    pub fn push(&mut self, item: T) -> &T {
        self.items.push_mut(item)
    }

    /// Removes the items that are over, of which there are `count`.
    #[inline(always)]
    pub fn remove(&mut self, count: usize, is_over: impl Fn(&T) -> bool) {
        let leading = self.iter().take(count).take_while(|item| is_over(item)).count();
        self.gone += leading;
        if leading < count || self.gone > MOST_GONE {
            self.items.drain(..std::mem::take(&mut self.gone));
            self.items.retain(|item| !is_over(item));
        }
    }
}

impl<T> Default for Queue<T> {
    fn default() -> Self {
        Self { items: Vec::new(), gone: 0 }
    }
}

impl<T> Deref for Queue<T> {
    type Target = [T];
    #[inline(always)]
    fn deref(&self) -> &[T] {
        &self.items[self.gone..]
    }
}

impl<T> DerefMut for Queue<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.items[self.gone..]
    }
}
