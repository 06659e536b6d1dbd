//! Datatypes.
//!
//! A datatype is three things: a [`Shape`] says where its bytes lie, a [`Signature`] says what they
//! are, and a [`Recipe`] remembers how the program asked for it.

mod array;
mod basic;
mod construct;
pub(crate) mod external;
mod foreign;
mod fortran;
#[cfg(test)]
mod fuzz;
mod pack;
mod recipe;
mod shape;
mod signature;
mod slice;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;
use weft_layout::Layout;

pub use array::{Distribution, Grid, Order};
pub use basic::Basic;
pub(crate) use basic::Category;
pub use construct::{Lengths, Unit};
pub use fortran::TypeClass;
pub use pack::Representation;
pub use recipe::{Argument, Combiner, Recipe, Width};
use shape::Shape;
use signature::Signature;
pub(crate) use slice::Slice;

use crate::{Attributed, Attributes, Id, Object, Result, ensure};

/// Types are walked by recursion, and this many constructors around each other fit any thread's stack.
const DEEPEST: usize = 1024;

/// A datatype. Clones are the same datatype, and cloning a named one costs nothing.
#[derive(Clone)]
pub struct Datatype(Holder);

#[derive(Clone)]
enum Holder {
    Named(&'static Inner),
    Derived(Arc<Inner>),
}

struct Inner {
    id: Id,
    shape: Shape,
    /// What the path of every message needs of the shape.
    extent: isize,
    size: usize,
    is_dense: bool,
    signature: Signature,
    recipe: Recipe,
    /// The most constructors on a way down to a predefined type.
    depth: usize,
    committed: AtomicBool,
    name: Mutex<String>,
    attributes: Attributes,
}

impl Inner {
    fn new(shape: Shape, signature: Signature, recipe: Recipe) -> Inner {
        Inner {
            id: Id::fresh(),
            extent: shape.extent(),
            size: shape.layout.size(),
            is_dense: shape.layout.as_block() == Some(0)
                && shape.extent() == shape.layout.size() as isize,
            depth: recipe.datatypes.iter().map(|part| part.inner().depth + 1).max().unwrap_or(0),
            shape,
            signature,
            recipe,
            committed: AtomicBool::new(false),
            name: Mutex::default(),
            attributes: Attributes::default(),
        }
    }
}

static NAMED: LazyLock<Vec<Datatype>> = LazyLock::new(|| {
    let mut types: Vec<Datatype> = Vec::new();
    for basic in Basic::all() {
        let (shape, signature) = match basic.category() {
            Category::Pair(value, index) => {
                let (value, index) = (&types[value as usize], &types[index as usize]);
                (Shape::pair(value.shape(), index.shape()), Signature::pair(basic, value, index))
            }
            _ => (Shape::basic(basic), Signature::basic(basic)),
        };
        let inner = Inner::new(shape, signature, Recipe::new(Combiner::Named, Width::Int));
        let datatype = Datatype(Holder::Named(Box::leak(Box::new(inner))));
        datatype.commit();
        datatype.set_name(basic.name());
        types.push(datatype);
    }
    types
});

impl Datatype {
    /// A named datatype.
    #[inline(always)]
    pub fn named(basic: Basic) -> &'static Datatype {
        &NAMED[basic as usize]
    }

    fn derived(shape: Shape, signature: Signature, recipe: Recipe) -> Result<Datatype> {
        let inner = Inner::new(shape, signature, recipe);
        ensure!(
            inner.depth <= DEEPEST,
            Type,
            "the datatype would be nested more than {DEEPEST} deep; give one constructor all the parts"
        );
        Ok(Datatype(Holder::Derived(Arc::new(inner))))
    }

    #[inline]
    fn inner(&self) -> &Inner {
        match &self.0 {
            Holder::Named(inner) => inner,
            Holder::Derived(inner) => inner,
        }
    }

    #[inline]
    fn shape(&self) -> &Shape {
        &self.inner().shape
    }

    /// Its identity.
    pub fn id(&self) -> Id {
        self.inner().id
    }

    /// Which named type it is, if it is one.
    pub fn as_basic(&self) -> Option<Basic> {
        match self.0 {
            Holder::Named(_) => self.uniform(),
            Holder::Derived(_) => None,
        }
    }

    /// Whether it lasts as long as MPI does.
    pub fn is_predefined(&self) -> bool {
        use Combiner::{F90Complex, F90Integer, F90Real, Named};
        matches!(self.recipe().combiner, Named | F90Real | F90Complex | F90Integer)
    }

    /// How it was made.
    pub fn recipe(&self) -> &Recipe {
        &self.inner().recipe
    }

    /// The packed bytes of one item.
    #[inline]
    pub fn size(&self) -> usize {
        self.inner().size
    }

    /// Its lower bound.
    pub fn lower(&self) -> isize {
        self.shape().lower()
    }

    /// Its upper bound.
    pub fn upper(&self) -> isize {
        self.lower() + self.extent()
    }

    /// The distance from one item to the next.
    #[inline]
    pub fn extent(&self) -> isize {
        self.inner().extent
    }

    /// Where its first byte lies, and how far its bytes reach from there.
    pub fn true_extent(&self) -> (isize, isize) {
        let bounds = self.shape().layout.bounds();
        (bounds.start, bounds.end.wrapping_sub(bounds.start))
    }

    /// Whether any number of items are one block, from the buffer's address on.
    #[inline(always)]
    pub(crate) fn is_dense(&self) -> bool {
        self.inner().is_dense
    }

    /// Where the bytes of `count` items lie.
    #[inline(always)]
    pub(crate) fn layout_of(&self, count: usize) -> Result<Layout> {
        Ok(self.shape().layout.repeated(count, self.extent())?)
    }

    /// Allows it in communication.
    pub fn commit(&self) {
        self.inner().committed.store(true, Ordering::Relaxed);
    }

    /// Whether it is allowed in communication.
    #[inline]
    pub fn is_committed(&self) -> bool {
        self.inner().committed.load(Ordering::Relaxed)
    }

    #[inline]
    pub(crate) fn check_committed(&self) -> Result<()> {
        ensure!(
            self.is_committed(),
            Type,
            "the datatype is not committed; call MPI_Type_commit first"
        );
        Ok(())
    }

    /// Its name.
    pub fn name(&self) -> String {
        self.inner().name.lock().clone()
    }

    /// Names it.
    pub fn set_name(&self, name: &str) {
        name.trim_end_matches(' ').clone_into(&mut self.inner().name.lock());
    }
}

impl Attributed for Datatype {
    fn attributes(&self) -> (Object<'_>, &Attributes) {
        (Object::Datatype(self), &self.inner().attributes)
    }
}
