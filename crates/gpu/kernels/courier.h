// A kernel that stays for a moment, and takes short jobs from host memory.
// `src/kernels/courier.rs` is the other half of this protocol.
#pragma once
#include "copy.h"
#include "fold.h"

struct Visit {
  u64 mailbox, status;  // pinned host memory
  u32 first_job, last_job;
  u64 patience;  // how often it looks for a job before it leaves
};

enum : u32 { COPY = 0, FOLD = 1, LEAVE = 2 };
// The low half of the status. The high half is the number of the first job that has not been done.
enum : u64 { PRESENT = 1, GONE = 2 };

typedef Batch<Block, 120> ManyBlocks;

// In the mailbox each piece has a word to itself, with the job's number above it. So one trip over the
// bus both finds a short job and fetches it, in whatever order its words arrive.
union Job {
  struct {
    u32 kind, piece_count;
    union {
      ManyBlocks copy;
      Fold fold;
    };
  } whole;
  u32 pieces[2 + sizeof(ManyBlocks) / 4];
};
enum : u32 { POLLED_PIECES = 64 };

// A block has a thread for each polled piece, or else it has one thread.
DEVICE bool look_for(Job& job, u32 number, u64 mailbox) {
  u32 found = 0;
  for (u32 i = thread_index(); i < POLLED_PIECES; i += thread_count()) {
    const u64 word = load_flag(mailbox + 8 * i);
    const bool is_of_job = word >> 32 == number;
    job.pieces[i] = is_of_job ? u32(word) : ~0u;
    found += is_of_job;
  }
  found = sum_over_block(found);
  const u32 count = job.whole.piece_count;
  const bool is_there = found == (count < POLLED_PIECES ? count : u32(POLLED_PIECES));
  // The CPU has written the rest before those.
  for (u32 i = POLLED_PIECES + thread_index(); is_there && i < count; i += thread_count())
    job.pieces[i] = u32(load_flag(mailbox + 8 * i));
  sync_block();
  return is_there;
}

DEVICE bool await_job(Job& job, u32 number, const Visit& visit) {
  for (u64 polls = 0; polls < visit.patience; polls++) {
    if (look_for(job, number, visit.mailbox)) return job.whole.kind != LEAVE;
    pause_spinning();
  }
  return false;
}

DEVICE void report(const Visit& visit, u32 next_job, u64 state) {
  if (thread_index() == 0) store_flag(visit.status, u64(next_job) << 32 | state);
}

// It is one block.
DEVICE void pay_visit(const Visit& visit) {
  SHARED Job job;
  u32 number = visit.first_job;
  for (bool stays = true; stays; stays = number++ != visit.last_job) {
    report(visit, number, PRESENT);
    if (!await_job(job, number, visit)) break;
    if (job.whole.kind == COPY) carry_out<true>(job.whole.copy);
    else carry_out<true>(job.whole.fold);
    sync_block();
    if (thread_index() == 0) fence_system();
  }
  report(visit, number, GONE);
}
