//! Batches and plain values, nested in lists, tuples and maps.

use std::collections::{BTreeMap, HashMap};
use std::fmt::{Debug, Write};
use std::hash::Hash;

use dali_core::{Batch, Node};

/// The arguments of a call, taken apart.
#[derive(Default)]
pub struct Flat {
    pub(super) batches: Vec<Batch>,
    /// Their nesting, and their plain values.
    pub(super) structure: String,
}

/// What a [`Jit`](crate::Jit) is called with: batches, numbers, bools and text, nested in tuples,
/// arrays, vectors and maps. The function gets the same with a node for each batch.
pub trait JitInputs {
    /// What the function takes.
    type Traced;

    #[doc(hidden)]
    fn flatten(&self, flat: &mut Flat);
    #[doc(hidden)]
    fn traced(&self, next: &mut dyn FnMut() -> Node) -> Self::Traced;
}

/// What the function of a [`Jit`](crate::Jit) returns: nodes, nested as its inputs may be.
pub trait JitOutputs: Send + Sync {
    /// The same with a batch for each node.
    type Batches;

    #[doc(hidden)]
    fn nodes(&self, nodes: &mut Vec<Node>);
    #[doc(hidden)]
    fn filled(&self, next: &mut dyn FnMut() -> Batch) -> Self::Batches;
}

impl JitInputs for Batch {
    type Traced = Node;

    fn flatten(&self, flat: &mut Flat) {
        flat.structure.push('b');
        flat.batches.push(self.clone());
    }

    fn traced(&self, next: &mut dyn FnMut() -> Node) -> Node {
        next()
    }
}

impl JitOutputs for Node {
    type Batches = Batch;

    fn nodes(&self, nodes: &mut Vec<Node>) {
        nodes.push(self.clone());
    }

    fn filled(&self, next: &mut dyn FnMut() -> Batch) -> Batch {
        next()
    }
}

impl<T: JitInputs + ?Sized> JitInputs for &T {
    type Traced = T::Traced;

    fn flatten(&self, flat: &mut Flat) {
        T::flatten(self, flat);
    }

    fn traced(&self, next: &mut dyn FnMut() -> Node) -> T::Traced {
        T::traced(self, next)
    }
}

macro_rules! plain_values {
    ($($type:ty),*) => {$(
        impl JitInputs for $type {
            type Traced = <$type as ToOwned>::Owned;

            fn flatten(&self, flat: &mut Flat) {
                _ = write!(flat.structure, "{self:?},");
            }

            fn traced(&self, _: &mut dyn FnMut() -> Node) -> Self::Traced {
                self.to_owned()
            }
        }
    )*};
}
plain_values!(bool, i32, i64, u32, u64, usize, f32, f64, str, String, dali_core::DType);

/// `$entries` gives the keys and items in a fixed order, and `$rebuild` maps each item with `$each`.
macro_rules! collection {
    ([$($generics:tt)*] $type:ty, $traced:ty, $batches:ty, |$it:ident| $entries:expr, |$each:ident| $rebuild:expr) => {
        impl<T: JitInputs, $($generics)*> JitInputs for $type {
            type Traced = $traced;

            fn flatten(&self, flat: &mut Flat) {
                let $it = self;
                for (key, item) in $entries {
                    _ = write!(flat.structure, "{key:?}:");
                    item.flatten(flat);
                }
                flat.structure.push(';');
            }

            fn traced(&self, next: &mut dyn FnMut() -> Node) -> $traced {
                let ($it, mut each) = (self, |item: &T| item.traced(next));
                let $each = &mut each;
                $rebuild
            }
        }

        impl<T: JitOutputs, $($generics)*> JitOutputs for $type {
            type Batches = $batches;

            fn nodes(&self, nodes: &mut Vec<Node>) {
                let $it = self;
                $entries.for_each(|(_, item)| item.nodes(nodes));
            }

            fn filled(&self, next: &mut dyn FnMut() -> Batch) -> $batches {
                let ($it, mut each) = (self, |item: &T| item.filled(next));
                let $each = &mut each;
                $rebuild
            }
        }
    };
}

collection!([] Vec<T>, Vec<T::Traced>, Vec<T::Batches>, |it| it.iter().enumerate(), |each| it.iter().map(each).collect());
collection!([const N: usize] [T; N], [T::Traced; N], [T::Batches; N], |it| it.iter().enumerate(), |each| it.each_ref().map(each));
collection!([] Option<T>, Option<T::Traced>, Option<T::Batches>, |it| it.iter().enumerate(), |each| it.as_ref().map(each));
collection!(
    [K: Ord + Clone + Debug + Send + Sync] BTreeMap<K, T>, BTreeMap<K, T::Traced>, BTreeMap<K, T::Batches>,
    |it| it.iter(), |each| it.iter().map(|(key, item)| (key.clone(), each(item))).collect()
);
collection!(
    [K: Ord + Hash + Clone + Debug + Send + Sync] HashMap<K, T>, HashMap<K, T::Traced>, HashMap<K, T::Batches>,
    |it| BTreeMap::from_iter(it).into_iter(), |each| BTreeMap::from_iter(it).into_iter().map(|(key, item)| (key.clone(), each(item))).collect()
);

macro_rules! tuples {
    ($(($($type:ident $place:tt),+))*) => {$(
        impl<$($type: JitInputs),+> JitInputs for ($($type,)+) {
            type Traced = ($($type::Traced,)+);

            fn flatten(&self, flat: &mut Flat) {
                $(self.$place.flatten(flat);)+
            }

            fn traced(&self, next: &mut dyn FnMut() -> Node) -> Self::Traced {
                ($(self.$place.traced(next),)+)
            }
        }

        impl<$($type: JitOutputs),+> JitOutputs for ($($type,)+) {
            type Batches = ($($type::Batches,)+);

            fn nodes(&self, nodes: &mut Vec<Node>) {
                $(self.$place.nodes(nodes);)+
            }

            fn filled(&self, next: &mut dyn FnMut() -> Batch) -> Self::Batches {
                ($(self.$place.filled(next),)+)
            }
        }
    )*};
}
tuples!((A 0) (A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3) (A 0, B 1, C 2, D 3, E 4) (A 0, B 1, C 2, D 3, E 4, F 5));
