// Weft's kernels. `cargo xtask kernels` compiles them to kernels.ptx, which the library embeds.
// Each is right for any grid and block size. `src/kernels/params.rs` mirrors their arguments.
#include "copy.h"
#include "fold.h"

// A launch takes longer the larger its argument is, so a short batch has a kernel of its own.
typedef Batch<Block, 4> FewBlocks;
typedef Batch<Block, 120> ManyBlocks;
typedef Batch<Strided, 16> ManyStrided;

KERNEL void weft_copy_few(const FewBlocks batch) { copy_batch(batch); }
KERNEL void weft_copy_many(const ManyBlocks batch) { copy_batch(batch); }
KERNEL void weft_copy_strided(const ManyStrided batch) { copy_batch(batch); }

KERNEL void weft_fold(const Fold fold) {
  const bool stands = begin(fold.launch);
  if (stands) fold_all(fold);
  end(fold.launch, stands);
}
