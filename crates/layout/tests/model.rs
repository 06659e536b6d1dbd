//! Layouts against a naive model: the offset of every packed byte.

use std::ops::Range;

use proptest::collection::vec;
use proptest::prelude::*;
use weft_layout::{Layout, Leaf, copy};

/// A layout, and the byte map that the same operations give.
#[derive(Clone, Debug)]
struct Both {
    layout: Layout,
    map: Vec<isize>,
}

impl Both {
    fn block(len: usize) -> Both {
        Both { layout: Layout::block(len), map: (0..len as isize).collect() }
    }

    fn shifted(&self, by: isize) -> Both {
        let map = self.map.iter().map(|offset| offset + by).collect();
        Both { layout: self.layout.shifted(by).unwrap(), map }
    }

    fn repeated(&self, count: usize, stride: isize) -> Both {
        let map = repeat(&self.map, count, stride);
        Both { layout: self.layout.repeated(count, stride).unwrap(), map }
    }

    fn concat(parts: Vec<Both>) -> Both {
        let map = parts.iter().flat_map(|part| &part.map).copied().collect();
        Both { layout: Layout::concat(parts.into_iter().map(|part| part.layout)).unwrap(), map }
    }

    fn bounds(&self) -> Range<isize> {
        let ends = self.map.iter().min().zip(self.map.iter().max());
        ends.map_or(0..0, |(&low, &high)| low..high + 1)
    }

    fn window(&self, (a, b): (usize, usize)) -> Range<usize> {
        let (a, b) = (a % (self.map.len() + 1), b % (self.map.len() + 1));
        a.min(b)..a.max(b)
    }
}

fn repeat(map: &[isize], count: usize, stride: isize) -> Vec<isize> {
    (0..count as isize).flat_map(|i| map.iter().map(move |offset| offset + i * stride)).collect()
}

fn layouts() -> impl Strategy<Value = Both> {
    let distance = || prop_oneof![-40..40isize, (-8..8isize).prop_map(|n| n * 8), -900..900isize];
    let lens = prop_oneof![4 => 0..10usize, 2 => Just(8), 1 => Just(16), 2 => 10..70usize, 1 => 256..300usize];
    let leaf = (lens, distance()).prop_map(|(len, by)| Both::block(len).shifted(by));
    leaf.prop_recursive(6, 48, 4, move |inner| {
        let counts = || prop_oneof![1 => 0..2usize, 9 => 2..5usize];
        prop_oneof![
            (inner.clone(), distance()).prop_map(|(both, by)| both.shifted(by)),
            (inner.clone(), counts(), distance()).prop_map(|(both, n, by)| both.repeated(n, by)),
            // The strides that merge or fuse.
            (inner.clone(), counts())
                .prop_map(|(both, n)| both.repeated(n, both.bounds().len() as isize)),
            (inner.clone(), counts(), counts(), distance())
                .prop_map(|(both, m, n, by)| both.repeated(m, by).repeated(n, m as isize * by)),
            vec(inner.clone(), 0..5).prop_map(Both::concat),
            // Lists that are loops, or nearly.
            (vec(inner, 1..4), 2..7isize, distance(), 0..2isize).prop_map(
                |(parts, n, by, flaw)| {
                    let shifts = (1..=n).map(|i| i * by + flaw * (i / n));
                    Both::concat(
                        shifts.flat_map(|by| parts.iter().map(move |p| p.shifted(by))).collect(),
                    )
                }
            ),
        ]
        .prop_map(|both| if both.map.len() > 20_000 { Both::block(3) } else { both })
    })
}

/// Bytes that cover some bounds, with guards on both sides.
#[derive(Clone, Debug, PartialEq)]
struct Memory {
    bytes: Vec<u8>,
    base: isize,
}

impl Memory {
    const GUARD: usize = 64;

    fn new(bounds: Range<isize>, seed: u32) -> Memory {
        let len = (bounds.len() + 2 * Self::GUARD) as u32;
        let noise = |i: u32| ((i ^ seed << 20).wrapping_mul(0x9e37_79b1) >> 23) as u8;
        Memory { bytes: (0..len).map(noise).collect(), base: Self::GUARD as isize - bounds.start }
    }

    fn base(&mut self) -> *mut u8 {
        self.bytes.as_mut_ptr().wrapping_offset(self.base)
    }

    /// This memory after the bytes of `source` at `from` are copied to `to`, one at a time.
    fn after(&self, source: &Memory, from: &[isize], to: &[isize]) -> Memory {
        let mut result = self.clone();
        for (from, to) in from.iter().zip(to) {
            result.bytes[(self.base + to) as usize] = source.bytes[(source.base + from) as usize];
        }
        result
    }
}

fn bytes(layout: &Layout, window: Range<usize>) -> Vec<isize> {
    layout.runs(window).flat_map(|run| run.offset..run.offset + run.len as isize).collect()
}

fn check_copy(from: &Both, from_start: usize, to: &Both, to_start: usize, len: usize) {
    let (mut source, mut target) = (Memory::new(from.bounds(), 1), Memory::new(to.bounds(), 2));
    let expected = target.after(&source, &from.map[from_start..][..len], &to.map[to_start..]);
    // SAFETY: each memory covers its layout's bounds.
    unsafe {
        copy((&from.layout, source.base(), from_start), (&to.layout, target.base(), to_start), len)
    };
    assert!(target == expected);
}

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn descriptions(both in layouts()) {
        let mut words = Vec::new();
        both.layout.describe(&mut words);
        let mut words = words.into_iter();
        let copy = Layout::described(&mut words).unwrap();
        assert_eq!((bytes(&copy, 0..copy.size()), words.len()), (both.map, 0));
    }

    #[test]
    fn summaries(both in layouts()) {
        let Both { layout, map } = &both;
        let runs = Vec::from_iter(map.chunk_by(|a, b| a + 1 == *b));
        assert_eq!((layout.size(), layout.bounds()), (map.len(), both.bounds()));
        assert_eq!(layout.as_block(), (runs.len() <= 1).then_some(both.bounds().start));
        let own_runs = Vec::from_iter(layout.runs(0..map.len()));
        assert!(runs.len() <= own_runs.len() && own_runs.len() <= layout.run_count());
        let divides = |n: &usize| own_runs.iter().all(|run| (run.offset as usize | run.len).is_multiple_of(*n));
        assert_eq!(Some(layout.alignment()), [16, 8, 4, 2, 1].into_iter().find(divides));
    }

    #[test]
    fn runs_and_tiles(both in layouts(), cuts: (usize, usize)) {
        for window in [0..both.map.len(), both.window(cuts)] {
            assert_eq!(bytes(&both.layout, window.clone()), both.map[window.clone()]);
            let tiled = both.layout.tiles(window.clone()).flat_map(|tile| {
                assert!(tile.pitch >= tile.width && tile.width > 0 && tile.rows > 0);
                let row = Vec::from_iter(tile.offset..tile.offset + tile.width as isize);
                repeat(&row, tile.rows, tile.pitch as isize)
            });
            assert_eq!(Vec::from_iter(tiled), both.map[window]);
        }
    }

    #[test]
    fn strided_form(both in layouts()) {
        let strided = both.layout.strided();
        let leaf = match strided.leaf {
            Leaf::Block(len) => Layout::block(len),
            Leaf::Irregular { layout, .. } => layout,
        };
        let leaf = bytes(&leaf.shifted(strided.offset).unwrap(), 0..leaf.size());
        let map = strided.dims.iter().fold(leaf, |map, dim| repeat(&map, dim.count, dim.stride));
        assert_eq!(map, both.map);
    }

    #[test]
    fn pack_and_unpack(both in layouts(), cuts: (usize, usize)) {
        for window in [0..both.map.len(), both.window(cuts)] {
            let (map, stream) = (&both.map[window.clone()], Both::block(window.len()));
            let (mut data, mut packed) = (Memory::new(both.bounds(), 1), Memory::new(stream.bounds(), 2));
            let expected = packed.after(&data, map, &stream.map);
            // SAFETY: `data` covers the layout's bounds, and `packed` the window's length.
            unsafe { both.layout.pack(data.base(), window.clone(), packed.base()) };
            assert!(packed == expected);

            let mut packed = Memory::new(stream.bounds(), 3);
            let expected = data.after(&packed, &stream.map, map);
            // SAFETY: as above.
            unsafe { both.layout.unpack(data.base(), window, packed.base()) };
            assert!(data == expected);
        }
    }

    #[test]
    fn copies(from in layouts(), to in layouts(), cuts: [(usize, usize); 2]) {
        let (source, target) = (from.window(cuts[0]), to.window(cuts[1]));
        check_copy(&from, source.start, &to, target.start, source.len().min(target.len()));
    }
}

#[test]
fn every_window_of_a_nested_layout() {
    let list =
        Both::concat([(2, 9), (1, 0), (3, 4)].map(|(n, at)| Both::block(n).shifted(at)).into());
    let rows = Both::block(2).repeated(2, -3).repeated(2, 7);
    let both = Both::concat(vec![list.repeated(2, 20), Both::block(3), rows]).repeated(2, -64);
    let stream = Both::block(both.map.len());
    for end in 0..=both.map.len() {
        for start in 0..=end {
            assert_eq!(bytes(&both.layout, start..end), both.map[start..end]);
            check_copy(&both, start, &stream, 0, end - start);
            check_copy(&stream, 0, &both, start, end - start);
        }
    }
}

#[test]
fn every_row_width_and_long_copies() {
    for width in (1..=70).chain([256, 1000]) {
        let count = 20_000 / width;
        let from = Both::block(width).repeated(count, width as isize + 3);
        let to = Both::block(width + 1).repeated(count, -(width as isize) - 5);
        check_copy(&from, 1, &to, 2, from.map.len() - 1);
    }
}

#[test]
fn absolute_addresses_from_a_null_base() {
    let (stack, heap, mut packed) = ([1u8, 2], Box::new([3u8, 4, 5]), [0u8; 5]);
    let at = |bytes: &[u8]| {
        Layout::block(bytes.len()).shifted(bytes.as_ptr().expose_provenance() as isize).unwrap()
    };
    let layout = Layout::concat([at(&stack), at(&*heap)]).unwrap();
    // SAFETY: the offsets are the addresses of five live bytes.
    unsafe { layout.pack(std::ptr::null(), 0..5, packed.as_mut_ptr()) };
    assert_eq!(packed, [1, 2, 3, 4, 5]);
}
