// Batches of copies. A batch is cut into tiles, which the warps take in turn.
#pragma once
#include "launch.h"

template <class Move, int CAPACITY> struct Batch {
  u64 count;
  Move moves[CAPACITY];  // `end` is the number of tiles up to and including each
};

struct Block {
  u64 from, to, len, end;
};
// With IS_VALUE in `len`, `from` holds the bytes themselves, eight at most.
enum : u64 { BLOCK_TILE_BYTES = 2048, IS_VALUE = 1ull << 63 };

DEVICE u32 lane_index() { return thread_index() % LANES; }

// Four loads in flight for each thread keep the memory system busy. The courier overlaps those of a
// ragged end too, which takes so many registers that a launch could fill only half of the GPU.
template <bool FRESH, class T> DEVICE u32 copy_words(u64 from, u64 to, u32 len) {
  const u32 step = LANES * sizeof(T), whole = len - len % sizeof(T);
  u32 at = lane_index() * sizeof(T);
  ROLLED for (; at + (FRESH ? 0 : 3 * step) < whole; at += 4 * step) {
    T words[4];
    UNROLL for (int i = 0; i < 4; i++)
      if (!FRESH || at + i * step < whole) words[i] = load_data<FRESH, T>(from + at + i * step);
    UNROLL for (int i = 0; i < 4; i++)
      if (!FRESH || at + i * step < whole) store(to + at + i * step, words[i]);
  }
  ROLLED for (; !FRESH && at < whole; at += step) store(to + at, load<T>(from + at));
  return whole;
}

template <bool FRESH> DEVICE void copy_tile(const Block& block, u64 tile) {
  if (block.len & IS_VALUE) {
    for (u32 at = lane_index(); at < u32(block.len); at += LANES)
      store(block.to + at, u8(block.from >> 8 * at));
    return;
  }
  const u64 start = tile * BLOCK_TILE_BYTES, from = block.from + start, to = block.to + start;
  const u32 len = block.len - start < BLOCK_TILE_BYTES ? block.len - start : u64(BLOCK_TILE_BYTES);
  const u32 done = (from | to) % 16 == 0  ? copy_words<FRESH, Quad>(from, to, len)
                   : (from | to) % 8 == 0 ? copy_words<FRESH, u64>(from, to, len)
                   : (from | to) % 4 == 0 ? copy_words<FRESH, u32>(from, to, len)
                                          : 0;
  copy_words<FRESH, u8>(from + done, to + done, len - done);
}

// Three nested loops over a leaf of `leaf` packed bytes. The leaf is one block, or a table of `runs`
// pairs (packed start, offset). Behind those lies a guide, which names the run that holds each multiple
// of 2 ^ `guide_shift` bytes, and then the last run.
struct Side {
  u64 base, start, leaf, table;
  u32 runs, guide_shift;
  u64 counts[2];
  i64 strides[3];
};

struct Strided {
  Side from, to;
  u64 words, word_size, end;
};
enum : u64 { STRIDED_TILE_WORDS = 64 };

DEVICE u64 locate(const Side& side, u64 packed) {
  packed += side.start;
  u64 index = packed < side.leaf ? 0 : packed / side.leaf, within = packed - index * side.leaf, address = side.base;
  UNROLL for (int dim = 0; dim < 2; dim++) {
    const u64 outer = index < side.counts[dim] ? 0 : index / side.counts[dim];
    address += (index - outer * side.counts[dim]) * side.strides[dim];
    index = outer;
  }
  address += index * side.strides[2];
  if (side.runs == 0) return address + within;
  const u64 guide = side.table + 16ull * side.runs + 4 * (within >> side.guide_shift);
  u32 low = load<u32>(guide);
  for (u32 high = load<u32>(guide + 4) + 1; high - low > 1;) {
    const u32 middle = (low + high) / 2;
    if (load<u64>(side.table + 16ull * middle) <= within) low = middle;
    else high = middle;
  }
  const Quad run = load<Quad>(side.table + 16ull * low);
  return address + run.high + (within - run.low);
}

template <bool FRESH> DEVICE void copy_tile(const Strided& move, u64 tile) {
  static_assert(!FRESH, "tables and data pass through the first-level cache");
  for (u64 i = lane_index(); i < STRIDED_TILE_WORDS; i += LANES) {
    const u64 word = tile * STRIDED_TILE_WORDS + i;
    if (word >= move.words) return;
    const u64 from = locate(move.from, word * move.word_size), to = locate(move.to, word * move.word_size);
    switch (move.word_size) {
      case 16: store(to, load<Quad>(from)); break;
      case 8: store(to, load<u64>(from)); break;
      case 4: store(to, load<u32>(from)); break;
      case 2: store(to, load<u16>(from)); break;
      default: store(to, load<u8>(from));
    }
  }
}

template <bool FRESH, class Move, int CAPACITY> DEVICE void carry_out(const Batch<Move, CAPACITY>& batch) {
  const u32 warps = thread_count() / LANES;
  const u64 tiles = batch.moves[batch.count - 1].end, first = block_index() * warps + thread_index() / LANES;
  u32 move = 0;
  for (u64 tile = first; tile < tiles; tile += block_count() * warps) {
    for (u32 last = batch.count - 1; batch.moves[move].end <= tile;) {
      const u32 middle = (move + last) / 2;
      if (batch.moves[middle].end <= tile) move = middle + 1;
      else last = middle;
    }
    copy_tile<FRESH>(batch.moves[move], tile - (move ? batch.moves[move - 1].end : 0));
  }
}
