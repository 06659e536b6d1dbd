// Batches of copies. A batch is cut into tiles, which the blocks take in turn.
#pragma once
#include "launch.h"

template <class Move, int CAPACITY> struct Batch {
  Launch launch;
  u64 count;
  Move moves[CAPACITY];  // `end` is the number of tiles up to and including each
};

struct Block {
  u64 from, to, len, end;
};
enum : u64 { BLOCK_TILE_BYTES = 16384 };

// Four loads in flight for each thread keep the memory system busy.
template <class T> DEVICE u32 copy_words(u64 from, u64 to, u32 len) {
  const u32 step = thread_count() * sizeof(T), whole = len - len % sizeof(T);
  u32 at = thread_index() * sizeof(T);
  for (; at + 3 * step < whole; at += 4 * step) {
    T words[4];
    UNROLL for (int i = 0; i < 4; i++) words[i] = load<T>(from + at + i * step);
    UNROLL for (int i = 0; i < 4; i++) store(to + at + i * step, words[i]);
  }
  for (; at < whole; at += step) store(to + at, load<T>(from + at));
  return whole;
}

DEVICE void copy_tile(const Block& block, u64 tile) {
  const u64 start = tile * BLOCK_TILE_BYTES, from = block.from + start, to = block.to + start;
  const u32 len = block.len - start < BLOCK_TILE_BYTES ? block.len - start : u64(BLOCK_TILE_BYTES);
  const u32 done = (from | to) % 16 == 0  ? copy_words<Quad>(from, to, len)
                   : (from | to) % 8 == 0 ? copy_words<u64>(from, to, len)
                   : (from | to) % 4 == 0 ? copy_words<u32>(from, to, len)
                                          : 0;
  copy_words<u8>(from + done, to + done, len - done);
}

// Three nested loops over a leaf of `leaf` packed bytes. The leaf is one block, or a table of `runs`
// pairs (packed start, offset).
struct Side {
  u64 base, start, leaf, table, runs;
  u64 counts[2];
  i64 strides[3];
};

struct Strided {
  Side from, to;
  u64 words, word_size, end;
};
enum : u64 { STRIDED_TILE_WORDS = 512 };

DEVICE u64 locate(const Side& side, u64 packed) {
  packed += side.start;
  u64 index = packed / side.leaf, within = packed - index * side.leaf, address = side.base;
  UNROLL for (int dim = 0; dim < 2; dim++) {
    const u64 outer = index < side.counts[dim] ? 0 : index / side.counts[dim];
    address += (index - outer * side.counts[dim]) * side.strides[dim];
    index = outer;
  }
  address += index * side.strides[2];
  if (side.runs == 0) return address + within;
  u64 low = 0;
  for (u64 high = side.runs; high - low > 1;) {
    const u64 middle = (low + high) / 2;
    if (load<u64>(side.table + 16 * middle) <= within) low = middle;
    else high = middle;
  }
  const Quad run = load<Quad>(side.table + 16 * low);
  return address + run.high + (within - run.low);
}

DEVICE void copy_tile(const Strided& move, u64 tile) {
  for (u64 i = thread_index(); i < STRIDED_TILE_WORDS; i += thread_count()) {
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

template <class Move, int CAPACITY> DEVICE void copy_batch(const Batch<Move, CAPACITY>& batch) {
  const bool stands = begin(batch.launch);
  const u64 tiles = stands ? batch.moves[batch.count - 1].end : 0;
  u32 move = 0;
  for (u64 tile = block_index(); tile < tiles; tile += block_count()) {
    for (u32 last = batch.count - 1; batch.moves[move].end <= tile;) {
      const u32 middle = (move + last) / 2;
      if (batch.moves[middle].end <= tile) move = middle + 1;
      else last = middle;
    }
    copy_tile(batch.moves[move], tile - (move ? batch.moves[move - 1].end : 0));
  }
  end(batch.launch, stands);
}
