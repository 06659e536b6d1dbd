// Weft's kernels. `cargo xtask kernels` compiles them to kernels.ptx, which the library embeds.
// Each is right for any number of blocks and warps. `src/kernels/params.rs` mirrors their arguments.
#include "courier.h"

// A launch takes longer the larger its argument is, so a short batch has a kernel of its own.
typedef Batch<Block, 4> FewBlocks;
typedef Batch<Strided, 16> ManyStrided;

template <class Work> DEVICE void run(const Launched<Work>& launched) {
  const bool stands = begin(launched.launch);
  if (stands) carry_out<false>(launched.work);
  end(launched.launch, stands);
}

KERNEL void weft_copy_few(const Launched<FewBlocks> launched) { run(launched); }
KERNEL void weft_copy_many(const Launched<ManyBlocks> launched) { run(launched); }
KERNEL void weft_copy_strided(const Launched<ManyStrided> launched) { run(launched); }
// With five blocks on a multiprocessor it still has the registers that it needs.
KERNEL_OF(256, 5) void weft_fold(const Launched<Fold> launched) { run(launched); }

KERNEL_OF(512) void weft_courier(const Visit visit) { pay_visit(visit); }
