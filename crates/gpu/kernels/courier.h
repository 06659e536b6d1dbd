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

// Each further cache line that it polls slows every job. So it polls 16 words, whose top bits all tell whether
// the job's number is odd, and one trip over the bus both finds a short job and fetches it, in whatever order
// its words arrive. The header holds the top bits that the other fifteen have given up.
enum : u32 { POLLED_WORDS = 16 };
union Job {
  struct {
    u16 kind, word_count;
    u32 top_bits;
    union {
      ManyBlocks copy;
      Fold fold;
    };
  } whole;
  u64 words[1 + sizeof(ManyBlocks) / 8];
};

// A block has a thread for each polled word, or else it has one thread.
DEVICE bool look_for(Job& job, u32 number, u64 mailbox) {
  u32 found = 0;
  for (u32 i = thread_index(); i < POLLED_WORDS; i += thread_count()) {
    const u64 word = load_flag(mailbox + 8 * i);
    job.words[i] = word << 1 >> 1;
    found += word >> 63 == number % 2;
  }
  if (sum_over_block(found) < POLLED_WORDS) return false;
  // The CPU has written the rest before those.
  for (u32 i = 1 + thread_index(); i < job.whole.word_count; i += thread_count())
    job.words[i] = i < POLLED_WORDS ? job.words[i] | u64(job.whole.top_bits >> i) << 63 : load_flag(mailbox + 8 * i);
  sync_block();
  return true;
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
