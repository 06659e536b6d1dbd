//! The forms that layouts take, what they allocate, and what they refuse.

use std::alloc::{self, GlobalAlloc, System};
use std::cell::Cell;

use weft_layout::{Layout, Leaf, Overflow, Tile};

thread_local! {
    /// This thread's allocations, and the bytes that it holds.
    static HEAP: Cell<(usize, isize)> = const { Cell::new((0, 0)) };
}

struct Counting;

// SAFETY: every call goes on to the system allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: alloc::Layout) -> *mut u8 {
        HEAP.set((HEAP.get().0 + 1, HEAP.get().1 + layout.size() as isize));
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: alloc::Layout) {
        HEAP.set((HEAP.get().0, HEAP.get().1 - layout.size() as isize));
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn indexed(blocks: impl IntoIterator<Item = (usize, isize)>) -> Layout {
    Layout::concat(blocks.into_iter().map(|(len, at)| Layout::block(len).shifted(at).unwrap()))
        .unwrap()
}

fn looped(item: Layout, dims: &[(usize, isize)]) -> Layout {
    dims.iter().fold(item, |item, &(count, stride)| item.repeated(count, stride).unwrap())
}

/// The offset, the loops and the leaf's length, of a layout whose leaf is a block.
fn regular(layout: &Layout) -> (isize, Vec<(usize, isize)>, usize) {
    let strided = layout.strided();
    let Leaf::Block(len) = strided.leaf else { panic!("{strided:?} is irregular") };
    (strided.offset, strided.dims.iter().map(|dim| (dim.count, dim.stride)).collect(), len)
}

/// The identity and the size of an irregular leaf.
fn irregular(layout: &Layout) -> (u64, usize) {
    match layout.strided().leaf {
        Leaf::Irregular { id, layout } => (id, layout.size()),
        Leaf::Block(_) => panic!("{layout:?} is regular"),
    }
}

#[test]
fn faces_of_a_grid() {
    let part = |[z, y, x]: [usize; 3]| looped(Layout::block(8), &[(x, 8), (y, 1024), (z, 1 << 17)]);
    assert_eq!(regular(&part([128, 128, 1])), (0, vec![(1 << 14, 1024)], 8));
    assert_eq!(regular(&part([128, 1, 128])), (0, vec![(128, 1 << 17)], 1024));
    assert_eq!(regular(&part([1, 128, 128])), (0, vec![], 1 << 17));
    let interior = part([126, 126, 2]).shifted(40).unwrap();
    assert_eq!(regular(&interior), (40, vec![(126, 1024), (126, 1 << 17)], 16));
    let tiles = Vec::from_iter(interior.tiles(0..interior.size()));
    assert_eq!(
        (tiles.len(), tiles[0]),
        (126, Tile { offset: 40, width: 16, pitch: 1024, rows: 126 })
    );
}

#[test]
fn lists_become_loops() {
    assert_eq!(regular(&indexed((0..1000).map(|i| (4, 12 + 4 * i)))), (12, vec![], 4000));
    assert_eq!(regular(&indexed((0..997).map(|i| (4, -24 * i)))), (0, vec![(997, -24)], 4));
    let grid = indexed((0..120).map(|i| (8, i % 12 * 16 + i / 12 * 1000)));
    assert_eq!(regular(&grid), (0, vec![(12, 16), (10, 1000)], 8));
    let structs = indexed((0..50).flat_map(|i| [(4, 32 * i), (8, 32 * i + 8)]));
    assert_eq!(irregular(&structs).1, 12);
    let plane = |i: isize| looped(Layout::block(4), &[(2, 8), (3, 50)]).shifted(i * 500).unwrap();
    let planes = Layout::concat((0..5).map(plane)).unwrap();
    assert_eq!(regular(&planes), (0, vec![(2, 8), (3, 50), (5, 500)], 4));
}

#[test]
fn a_regular_stretch_of_a_list_is_one_tile() {
    let list = indexed((0..100).map(|i| (8, 32 * i)).chain([(3, 5000)]));
    assert_eq!(Vec::from_iter(list.tiles(0..list.size()).map(|tile| tile.rows)), [100, 1]);
}

#[test]
fn a_leaf_keeps_its_identity() {
    let pair = || indexed([(4, 0), (8, 8)]);
    let (first, second) = (pair(), pair());
    assert_ne!(irregular(&first), irregular(&second));
    for count in [1, 2, 1000] {
        let array = looped(first.shifted(64).unwrap(), &[(3, 16), (count, 100)]);
        assert_eq!(irregular(&array), irregular(&first));
    }
    let deep = looped(Layout::block(1), &[(2, 3), (2, 10), (2, 50)]);
    let [two, nine] = [2, 9].map(|count| irregular(&deep.repeated(count, 1000).unwrap()));
    assert_eq!((two, two.1), (nine, 2));
}

#[test]
fn a_million_blocks_take_16_bytes_each() {
    let before = HEAP.get().1;
    let list = indexed((0..1_000_000).map(|i| (4, 16 * i + i * i % 7)));
    assert!(HEAP.get().1 - before < 16_001_000);
    assert_eq!((list.size(), list.run_count()), (4_000_000, 1_000_000));
    assert_eq!(list.runs(3_999_997..4_000_000).next().map(|run| run.offset), Some(15_999_985));
}

#[test]
fn the_path_of_a_message_does_not_allocate() {
    let nested = looped(indexed([(4, 0), (8, 8)]), &[(3, 16), (2, 100)]);
    let (data, mut packed) = ([0u8; 1024], [0u8; 144]);
    let before = HEAP.get().0;
    let vector = looped(Layout::block(8), &[(4, 8), (4, 64)]).shifted(8).unwrap();
    for layout in [vector.clone(), nested] {
        std::hint::black_box(layout.strided());
        assert!(layout.runs(1..layout.size()).count() >= layout.tiles(1..layout.size()).count());
        // SAFETY: both layouts lie within `data`, and pack to less than `packed`.
        unsafe { layout.pack(data.as_ptr(), 1..layout.size(), packed.as_mut_ptr()) };
    }
    assert_eq!(HEAP.get().0, before);
}

#[test]
fn overflow_is_an_error() {
    let (word, max) = (Layout::block(8), isize::MAX);
    let at = |offset| word.shifted(offset).unwrap();
    for result in [
        word.shifted(max - 7),
        at(-1).shifted(isize::MIN),
        word.repeated(1 << 60, 8),
        word.repeated(usize::MAX, 0),
        word.repeated(3, max / 2),
        at(max - 8).repeated(2, isize::MIN),
        Layout::concat([at(-max), at(max - 8)]),
        Layout::concat([at(0), at(-max / 2 - 9), at(max / 2)]),
        Layout::concat([Layout::block(1 << 62), Layout::block(1 << 62)]),
    ] {
        assert_eq!(result.err(), Some(Overflow));
    }
    assert_eq!(at(max - 8).bounds().end, max);
    let vast = word.repeated(1 << 58, 16).unwrap();
    let last = vast.runs(vast.size() - 1..vast.size()).next();
    assert_eq!(last.map(|run| run.offset), Some((1 << 62) - 9));
}

#[test]
#[should_panic(expected = "passes the 16 packed bytes")]
fn a_window_past_the_end_panics() {
    Layout::block(8).repeated(2, 32).unwrap().runs(0..17).count();
}
