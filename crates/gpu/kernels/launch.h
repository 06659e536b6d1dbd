// The start and end of every launch. `src/kernels/queue.rs` is the other half of this protocol.
#pragma once
#include "target.h"

struct Launch {
  u64 ticket;   // counts launches on the stream, from 1
  u64 signals;  // pinned host memory
  u64 control;  // device memory
};

// Offsets into `signals`. Each word holds a ticket; the CPU writes only the last.
enum : u64 { BEGUN = 0, DONE = 8, SKIPPED = 16, REVOKED = 64 };
// Offsets into `control`.
enum : u64 { DECIDER = 0, VERDICT = 8, FINISHED_BLOCKS = 16 };

// Announces the launch, then looks whether the CPU has taken it back. The CPU does the same in the
// opposite order, so at least one of the two sees the other.
DEVICE bool decide(const Launch& launch) {
  store_flag(launch.signals + BEGUN, launch.ticket);
  fence_system();
  return load_flag(launch.signals + REVOKED) < launch.ticket;
}

// Whether the launch still stands. The first block to arrive decides for all. The others wait only
// for a block that is already running.
DEVICE bool begin(const Launch& launch) {
  SHARED u64 verdict;
  if (thread_index() == 0) {
    if (block_count() == 1) {
      verdict = decide(launch);
    } else if (exchange_flag(launch.control + DECIDER, launch.ticket) != launch.ticket) {
      verdict = 2 * launch.ticket + decide(launch);
      store_flag(launch.control + VERDICT, verdict);
    } else {
      u64 seen;
      do seen = load_flag(launch.control + VERDICT);
      while (seen / 2 != launch.ticket);
      verdict = seen;
    }
  }
  sync_block();
  return verdict & 1;
}

// The last block to finish tells the CPU, after every block has made its writes visible everywhere.
DEVICE void end(const Launch& launch, bool ran) {
  sync_block();
  if (thread_index() != 0) return;
  fence_system();
  if (block_count() > 1) {
    if (increment_flag(launch.control + FINISHED_BLOCKS) + 1 != block_count()) return;
    store_flag(launch.control + FINISHED_BLOCKS, 0);
    fence_system();
  }
  store_flag(launch.signals + (ran ? DONE : SKIPPED), launch.ticket);
}
