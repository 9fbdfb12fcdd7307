//! Indexes that say what they count, and lists that only the right index opens.

use std::{
    fmt,
    marker::PhantomData,
    ops::{Add, Deref, DerefMut, Index, IndexMut, Range, Sub},
};

pub trait Id: Copy {
    fn at(position: usize) -> Self;
    fn position(self) -> usize;

    /// The first so many.
    #[inline]
    fn first(count: usize) -> impl DoubleEndedIterator<Item = Self> + ExactSizeIterator + Clone {
        (0..count).map(Self::at)
    }
}

macro_rules! ids {
    ($($(#[$about:meta])* $name:ident;)*) => {$(
        $(#[$about])*
        #[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
        pub struct $name(usize);

        impl Id for $name {
            #[inline]
            fn at(position: usize) -> Self {
                Self(position)
            }

            #[inline]
            fn position(self) -> usize {
                self.0
            }
        }
    )*};
}

ids! {
    /// Something with a price, and a speed for each stream of work: a `[gpu.NAME]` or an `[api.NAME]`.
    ResourceId;
    /// A quote, or the terms of a held contract.
    OfferId;
    /// A workload, or one phase of a disaggregated one.
    StreamId;
    /// A calendar month, counted from the horizon's first. A number of months is a plain `usize`.
    Month;
}

impl Month {
    pub const TODAY: Self = Self(0);

    /// The month so many earlier, or today.
    #[inline]
    pub fn before(self, months: usize) -> Self {
        Self(self.0.saturating_sub(months))
    }

    /// The months from this one up to, and without, `end`.
    #[inline]
    pub fn until(self, end: Self) -> impl DoubleEndedIterator<Item = Self> + ExactSizeIterator + Clone {
        (self.0..end.0).map(Self)
    }

    /// The twelve-month span that it is in, counted from 0.
    #[inline]
    pub fn year(self) -> usize {
        self.0 / 12
    }

    /// The first month of the next such span.
    #[inline]
    pub fn next_year(self) -> Self {
        Self(12 * (self.year() + 1))
    }

    #[inline]
    pub fn as_f64(self) -> f64 {
        self.0 as f64
    }
}

impl Add<usize> for Month {
    type Output = Self;
    #[inline]
    fn add(self, months: usize) -> Self {
        Self(self.0 + months)
    }
}

impl Sub for Month {
    type Output = usize;
    #[inline]
    fn sub(self, earlier: Self) -> usize {
        self.0 - earlier.0
    }
}

impl fmt::Display for Month {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// One `T` for each `I`.
#[derive(Debug, PartialEq)]
pub struct By<I, T>(Vec<T>, PhantomData<I>);

impl<I: Id, T> By<I, T> {
    pub fn filled(value: T, count: usize) -> Self
    where
        T: Clone,
    {
        Self(vec![value; count], PhantomData)
    }

    #[inline]
    pub fn ids(&self) -> impl DoubleEndedIterator<Item = I> + ExactSizeIterator + Clone + use<I, T> {
        (0..self.0.len()).map(I::at)
    }

    #[inline]
    pub fn entries(&self) -> impl DoubleEndedIterator<Item = (I, &T)> + ExactSizeIterator + Clone {
        self.0.iter().enumerate().map(|(position, item)| (I::at(position), item))
    }

    #[inline]
    pub fn entries_mut(&mut self) -> impl Iterator<Item = (I, &mut T)> {
        self.0.iter_mut().enumerate().map(|(position, item)| (I::at(position), item))
    }

    #[inline]
    pub fn get(&self, id: I) -> Option<&T> {
        self.0.get(id.position())
    }

    #[inline]
    pub fn get_mut(&mut self, id: I) -> Option<&mut T> {
        self.0.get_mut(id.position())
    }

    #[inline]
    pub fn within(&self, ids: Range<I>) -> &[T] {
        &self.0[ids.start.position()..ids.end.position()]
    }

    pub fn find(&self, is_it: impl FnMut(&T) -> bool) -> Option<I> {
        self.0.iter().position(is_it).map(I::at)
    }

    pub fn add(&mut self, item: T) -> I {
        self.0.push(item);
        I::at(self.0.len() - 1)
    }
}

impl<I: Id, T> Index<I> for By<I, T> {
    type Output = T;
    #[inline]
    fn index(&self, id: I) -> &T {
        &self.0[id.position()]
    }
}

impl<I: Id, T> IndexMut<I> for By<I, T> {
    #[inline]
    fn index_mut(&mut self, id: I) -> &mut T {
        &mut self.0[id.position()]
    }
}

impl<I, T> Deref for By<I, T> {
    type Target = Vec<T>;
    #[inline]
    fn deref(&self) -> &Vec<T> {
        &self.0
    }
}

impl<I, T> DerefMut for By<I, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Vec<T> {
        &mut self.0
    }
}

impl<I, T> Default for By<I, T> {
    fn default() -> Self {
        Self(Vec::new(), PhantomData)
    }
}

impl<I, T: Clone> Clone for By<I, T> {
    fn clone(&self) -> Self {
        Self(self.0.clone(), PhantomData)
    }

    /// A derived one would allocate, and the sampler calls this in every month.
    #[inline]
    fn clone_from(&mut self, other: &Self) {
        self.0.clone_from(&other.0);
    }
}

impl<I, T> FromIterator<T> for By<I, T> {
    fn from_iter<A: IntoIterator<Item = T>>(items: A) -> Self {
        Self(items.into_iter().collect(), PhantomData)
    }
}

impl<'a, I, T> IntoIterator for &'a By<I, T> {
    type Item = &'a T;
    type IntoIter = std::slice::Iter<'a, T>;
    #[inline]
    fn into_iter(self) -> Self::IntoIter {
        self.0.iter()
    }
}

impl<'a, I, T> IntoIterator for &'a mut By<I, T> {
    type Item = &'a mut T;
    type IntoIter = std::slice::IterMut<'a, T>;
    #[inline]
    fn into_iter(self) -> Self::IntoIter {
        self.0.iter_mut()
    }
}
