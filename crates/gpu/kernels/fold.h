// Reductions: every target gets ((source 0 op source 1) op source 2)...
#pragma once
#include "launch.h"
#include "operations.h"

struct Fold {
  u64 len;
  u32 op, scalar;
  u32 step;       // the bytes that a thread takes at a time: whole elements, 16 at most
  u32 word_size;  // 16, 4 or 1: divides `step` and every address
  u32 source_count, target_count;
  u64 operands[32];  // the sources, and then the targets
};

template <bool FRESH, class T> DEVICE Quad load_words(u64 address, u32 len) {
  Lanes<T> words;
  UNROLL for (u32 i = 0; i < 16 / sizeof(T); i++)
    words.lane[i] = i * sizeof(T) < len ? load_data<FRESH, T>(address + i * sizeof(T)) : 0;
  return bits_as<Quad>(words);
}

template <class T> DEVICE void store_words(u64 address, u32 len, Quad value) {
  const Lanes<T> words = bits_as<Lanes<T>>(value);
  UNROLL for (u32 i = 0; i < 16 / sizeof(T); i++)
    if (i * sizeof(T) < len) store(address + i * sizeof(T), words.lane[i]);
}

template <bool FRESH> DEVICE Quad load_part(u64 address, u32 len, u32 word_size) {
  if (word_size == 16) return load_data<FRESH, Quad>(address);
  return word_size == 4 ? load_words<FRESH, u32>(address, len) : load_words<FRESH, u8>(address, len);
}

// A thread reads its bytes of every source before it writes any, so a target may be a source.
template <bool FRESH> DEVICE void carry_out(const Fold& fold) {
  const u64 first = u64(block_index()) * thread_count() + thread_index();
  const u64 stride = u64(block_count()) * thread_count() * fold.step;
  for (u64 at = first * fold.step; at < fold.len; at += stride) {
    const u32 len = fold.len - at < fold.step ? fold.len - at : fold.step;
    const u32 word_size = len == fold.step ? fold.word_size : 1;
    Quad result = load_part<FRESH>(fold.operands[0] + at, len, word_size);
    for (u32 i = 1; i < fold.source_count; i++)
      result = combine(fold.op, fold.scalar, result, load_part<FRESH>(fold.operands[i] + at, len, word_size));
    for (u32 i = fold.source_count; i < fold.source_count + fold.target_count; i++) {
      if (word_size == 16) store(fold.operands[i] + at, result);
      else if (word_size == 4) store_words<u32>(fold.operands[i] + at, len, result);
      else store_words<u8>(fold.operands[i] + at, len, result);
    }
  }
}
