// The start and end of every launch. `src/kernels/queue.rs` is the other half of this protocol.
#pragma once
#include "target.h"

struct Launch {
  u64 ticket;   // counts launches on the stream, from 1
  u64 signals;  // pinned host memory
  u64 control;  // device memory
};

template <class Work> struct Launched {
  Launch launch;
  Work work;
};

// Each launch begins with an empty first-level cache. A kernel that outlasts one job must pass it by.
template <bool FRESH, class T> DEVICE T load_data(u64 address) {
  return FRESH ? load_fresh<T>(address) : load<T>(address);
}

// Offsets into `signals`. Each word holds the ticket of the last launch that ended so.
enum : u64 { DONE = 0, SKIPPED = 8 };
// Offsets into `control`.
enum : u64 { STATE = 0, VERDICT = 128, FINISHED_BLOCKS = 256 };
// STATE's low half is set by the CPU, through a copy engine, to take launches back. Above it are 16
// bits that count the running launch's started blocks, and 16 that count finished launches. So one
// atomic addition both announces a block and tells it whether it may run, with no trip over the bus.
enum : u64 { ONE_BLOCK = 1ull << 32, ONE_LAUNCH = 1ull << 48 };

// Whether the launch still stands, which the first block to start decides for all. A revocation is
// never lifted during a launch, so a block that sees none knows that the first saw none either.
DEVICE bool decide(const Launch& launch) {
  const u64 state = add_to_flag(launch.control + STATE, ONE_BLOCK);
  const bool stands = state % ONE_BLOCK == 0;
  if (state % ONE_LAUNCH < ONE_BLOCK) {
    store_flag(launch.control + VERDICT, 2 * launch.ticket + stands);
    return stands;
  }
  if (stands) return true;
  // The first block is already running, so this wait is short.
  u64 verdict;
  do verdict = load_flag(launch.control + VERDICT);
  while (verdict / 2 != launch.ticket);
  return verdict & 1;
}

DEVICE bool begin(const Launch& launch) {
  SHARED bool stands;
  if (thread_index() == 0) stands = decide(launch);
  sync_block();
  return stands;
}

// The last block to finish tells the CPU, after every block has made its writes visible everywhere.
DEVICE void end(const Launch& launch, bool ran) {
  sync_block();
  if (thread_index() != 0) return;
  fence_system();
  if (block_count() > 1 && add_to_flag(launch.control + FINISHED_BLOCKS, 1) + 1 != block_count()) return;
  store_flag(launch.signals + (ran ? DONE : SKIPPED), launch.ticket);
  store_flag(launch.control + FINISHED_BLOCKS, 0);
  add_to_flag(launch.control + STATE, ONE_LAUNCH - block_count() * ONE_BLOCK);
}
