// The kernel that Weft puts on an application's stream. `src/ordered/launch.rs` mirrors its argument.
// A launch with flags has one block. One with a single move may have any number.
#include "copy.h"

// A copy between GPU memory and its mirror, a block of pinned host memory.
struct Mirroring {
  u64 host, len, word_size;
  u64 arrived;  // the address of the number of bytes that a drain may deliver
  u64 skip;     // how many of those belong to earlier parts of the buffer
  u64 block;    // the address of the GPU's bytes if they are contiguous, and otherwise zero
  Side gpu;
};

// The seven stages run in this order, each over the next of `moves` or of `flags`.
struct Relay {
  u64 lifeline;
  u32 fills, signals, awaits, drains, resets, later_fills, later_signals, fences_resets;
  u64 flags[40];
  Mirroring moves[12];
};

// Linux sets this bit in a robust lock when the thread that holds it dies.
enum : u64 { OWNER_DIED = 0x40000000, POLLS_PER_LOOK = 64 };

DEVICE u64 first_word() { return u64(block_index()) * thread_count() + thread_index(); }
DEVICE u64 word_step() { return u64(block_count()) * thread_count(); }

DEVICE u64 on_gpu(const Mirroring& move, u64 at) { return move.block ? move.block + at : locate(move.gpu, at); }

template <class T> DEVICE void fill(const Mirroring& move) {
  for (u64 at = first_word() * sizeof(T); at < move.len; at += word_step() * sizeof(T))
    store(move.host + at, load<T>(on_gpu(move, at)));
}

template <class T> DEVICE void drain(const Mirroring& move) {
  SHARED u64 arrived;
  u64 at = first_word() * sizeof(T);
  // Asked for before it is known to be wanted, so that it shares a trip over the bus with the length.
  T word = at < move.len ? load_fresh<T>(move.host + at) : T();
  // Loads of one host address take their turns, at over a microsecond each.
  if (thread_index() == 0) arrived = block_count() == 1 ? load_flag(move.arrived) : load<u64>(move.arrived);
  sync_block();
  const u64 wanted = arrived < move.skip ? 0 : arrived - move.skip, end = wanted < move.len ? wanted : move.len;
  sync_block();
  while (at < end) {
    const u64 to = on_gpu(move, at);
    if (end - at >= sizeof(T)) store(to, word);
    else for (u64 i = 0; i < end - at; i++) store(to + i, load_fresh<u8>(move.host + at + i));
    at += word_step() * sizeof(T);
    if (at < end) word = load_fresh<T>(move.host + at);
  }
}

template <bool FILLS, class T> DEVICE void move_words(const Mirroring& move) {
  if (FILLS) fill<T>(move);
  else drain<T>(move);
}

template <bool FILLS> DEVICE void move_all(const Relay& relay, u32 first, u32 count) {
  for (u32 i = first; i < first + count; i++) {
    const Mirroring& move = relay.moves[i];
    switch (move.word_size) {
      case 16: move_words<FILLS, Quad>(move); break;
      case 8: move_words<FILLS, u64>(move); break;
      case 4: move_words<FILLS, u32>(move); break;
      default: move_words<FILLS, u8>(move);
    }
  }
}

// Gives up only if the process is dying, so that no kernel outlives it under MPS.
DEVICE void await_flag(u64 flag, u64 lifeline) {
  for (u64 polls = 1; !load_flag(flag); polls++) {
    if (polls % POLLS_PER_LOOK == 0 && load_flag(lifeline) & OWNER_DIED) return;
    pause_spinning();
  }
}

DEVICE void signal_all(const Relay& relay, u32 first, u32 count) {
  sync_block();
  for (u32 i = first + thread_index(); i < first + count; i += thread_count()) {
    fence_system();
    store_flag(relay.flags[i], 1);
  }
  sync_block();
}

DEVICE void reset_all(const Relay& relay, u32 first, u32 end) {
  for (u32 i = first + thread_index(); i < end; i += thread_count()) {
    if (relay.fences_resets) fence_device();
    store_flag(relay.flags[i], 0);
  }
}

KERNEL void weft_relay(const Relay relay) {
  const u32 awaits = relay.signals, resets = awaits + relay.awaits, end = resets + relay.resets;
  move_all<true>(relay, 0, relay.fills);
  signal_all(relay, 0, relay.signals);
  for (u32 i = awaits + thread_index(); i < resets; i += thread_count())
    await_flag(relay.flags[i], relay.lifeline);
  sync_block();
  // Resets that tell the host nothing cross the bus while the drains do.
  if (!relay.fences_resets) reset_all(relay, resets, end);
  move_all<false>(relay, relay.fills, relay.drains);
  sync_block();
  if (relay.fences_resets) reset_all(relay, resets, end);
  if (!relay.later_signals) return;
  move_all<true>(relay, relay.fills + relay.drains, relay.later_fills);
  signal_all(relay, end, relay.later_signals);
}
