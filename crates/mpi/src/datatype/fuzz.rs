//! Whatever the constructors are given, they refuse it or make a type that adds up.

use super::{Basic, Datatype, Distribution, Grid, Lengths, Order, Unit, Width};
use crate::Result;

/// Reads the fuzzer's bytes as arguments, of which most are small and some extreme.
struct Arguments<'a>(std::slice::Iter<'a, u8>);

impl Arguments<'_> {
    fn choice(&mut self, among: usize) -> usize {
        usize::from(*self.0.next().unwrap_or(&0)) % among
    }

    fn size(&mut self) -> usize {
        match self.choice(256) {
            small @ ..200 => small % 5,
            200..240 => (1 << self.choice(63)) - self.choice(2),
            near => isize::MAX as usize - near % 16,
        }
    }

    fn distance(&mut self) -> isize {
        if self.choice(4) == 0 { !(self.size() as isize) } else { self.size() as isize }
    }

    fn list<T>(&mut self, len: usize, item: impl Fn(&mut Self) -> T) -> Vec<T> {
        (0..len).map(|_| item(self)).collect()
    }

    fn grid(&mut self, len: usize, order: Order) -> Grid {
        let psizes = self.list(len, |it| it.size() % (1 << 31));
        let ways = [Distribution::Block, Distribution::Cyclic, Distribution::None];
        Grid {
            size: psizes.iter().fold(1, |size, count| size * count % (1 << 31)),
            rank: self.size(),
            gsizes: self.list(len, Self::size),
            distribs: self.list(len, |it| ways[it.choice(3)]),
            dargs: self.list(len, |it| Some(it.size() % (1 << 31)).filter(|&length| length > 0)),
            psizes,
            order,
        }
    }

    fn construct(&mut self, types: &[Datatype]) -> Result<Datatype> {
        const WIDTH: Width = Width::Large;
        let (old, len) = (&types[self.choice(types.len())], self.choice(5));
        let (unit, order) =
            [(Unit::Bytes, Order::C), (Unit::Extents, Order::Fortran)][self.choice(2)];
        let (sizes, places) = (self.list(len, Self::size), self.list(len, Self::distance));
        match self.choice(8) {
            0 => old.contiguous(WIDTH, self.size()),
            1 => old.vector(WIDTH, self.size(), self.size(), self.distance(), unit),
            2 => old.indexed(WIDTH, Lengths::Each(&sizes), &places, unit),
            3 => old.indexed(WIDTH, Lengths::Same(self.size()), &places, unit),
            4 => old.resized(WIDTH, self.distance(), self.distance()),
            5 => old.subarray(
                WIDTH,
                &sizes,
                &self.list(len, Self::size),
                &self.list(len, Self::size),
                order,
            ),
            6 => old.darray(WIDTH, &self.grid(len, order)),
            _ => {
                let parts = self.list(len, |it| &types[it.choice(types.len())]);
                Datatype::structure(WIDTH, &sizes, &places, &parts)
            }
        }
    }
}

fn examine(datatype: &Datatype, count: usize) {
    let (size, (first, reach)) = (datatype.size(), datatype.true_extent());
    assert!(isize::try_from(size).is_ok() && reach >= 0);
    assert_eq!(datatype.upper() - datatype.lower(), datatype.extent());
    let layout = datatype.layout_of(1).unwrap();
    for window in [0..size, size / 2..size, size.saturating_sub(3)..size] {
        for run in layout.runs(window).take(16) {
            assert!(first <= run.offset && run.offset + run.len as isize <= first + reach);
        }
    }
    let elements = datatype.elements_in(size).unwrap();
    assert_eq!(datatype.bytes_of(elements).ok(), Some(size));
    if let Ok(many) = datatype.layout_of(count) {
        assert_eq!(Some(many.size()), size.checked_mul(count));
    }
    let _ = datatype.with_widths(&|basic| Ok(2 * basic.size()));
}

#[test]
fn constructors() {
    bolero::check!().for_each(|bytes| {
        let named = [Basic::Char, Basic::Long, Basic::DoubleInt, Basic::Lb, Basic::Ub];
        let mut types = Vec::from(named.map(|basic| Datatype::named(basic).clone()));
        let mut arguments = Arguments(bytes.iter());
        while arguments.0.len() > 0 && types.len() < 12 {
            if let Ok(made) = arguments.construct(&types) {
                examine(&made, arguments.size());
                types.push(made);
            }
        }
    });
}
