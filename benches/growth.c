/* `growth KIND`: an exchange round the ring, and one with ten times the bytes or ten times the irregular blocks.
   Prints "contiguous-SIZE microseconds" and "blocks-COUNT microseconds". */
#include "scattered.h"

static Memory out, in;

static void contiguous(const void *unused, int runs) {
    (void)unused;
    for (int i = 0; i < runs; i++) pass_on(out, in);
}

int main(int argc, char **argv) {
    Kind kind = start_with_kind(argc, argv, MPI_THREAD_SINGLE);
    for (int bytes = 64 << 20, tenfold = 0; tenfold < 2; tenfold++) {
        out = memory_new(kind, tenfold ? 10 * bytes : bytes), in = memory_new(kind, out.size);
        pattern_write(out, rank), pattern_write(in, ranks);
        print_row("contiguous", out.size, measure(contiguous, NULL));
        CHECK_PATTERN(in, previous);
        memory_free(out), memory_free(in);
    }
    for (int count = 100000; count <= 1000000; count *= 10) {
        Exchange it = exchange_new(kind, irregular_blocks(count, 2), irregular_blocks(count, 3));
        print_count("blocks", count, measure_exchange(exchange_typed, &it));
    }
    return MPI_Finalize();
}
