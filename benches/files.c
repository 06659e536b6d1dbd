/* files PATH PIECE MIB: the ranks write MIB MiB to a file in alternating pieces of PIECE bytes, and read
   it back, with collective calls and with independent ones. Prints the median of five, in MB/s. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { RUNS = 5 };

static int rising(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double now(void) {
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Wtime();
}

int main(int argc, char **argv) {
    int rank, ranks;
    if (argc != 4) return fprintf(stderr, "usage: files PATH PIECE MIB\n"), 2;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    int piece = atoi(argv[2]), pieces = (atol(argv[3]) << 20) / ranks / piece, bytes = pieces * piece;
    char *out = malloc(bytes), *in = malloc(bytes);
    for (int i = 0; i < bytes; i++) out[i] = i % 251 + rank;
    MPI_Datatype filetype;
    MPI_Type_vector(pieces, piece, ranks * piece, MPI_BYTE, &filetype);
    MPI_Type_commit(&filetype);

    for (int all = 1; all >= 0; all--) {
        double writes[RUNS], reads[RUNS], total = 1e-6 * bytes * ranks;
        for (int run = 0; run < RUNS; run++) {
            MPI_File file;
            int mode = MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE;
            MPI_File_open(MPI_COMM_WORLD, argv[1], mode, MPI_INFO_NULL, &file);
            MPI_File_set_view(file, rank * piece, MPI_BYTE, filetype, "native", MPI_INFO_NULL);
            memset(in, 0, bytes);
            double start = now();
            (all ? MPI_File_write_at_all : MPI_File_write_at)(file, 0, out, bytes, MPI_BYTE, MPI_STATUS_IGNORE);
            double middle = now();
            (all ? MPI_File_read_at_all : MPI_File_read_at)(file, 0, in, bytes, MPI_BYTE, MPI_STATUS_IGNORE);
            reads[run] = now() - middle, writes[run] = middle - start;
            if (memcmp(in, out, bytes)) fprintf(stderr, "wrong data\n"), MPI_Abort(MPI_COMM_WORLD, 1);
            MPI_File_close(&file);
        }
        qsort(writes, RUNS, sizeof *writes, rising);
        qsort(reads, RUNS, sizeof *reads, rising);
        if (rank == 0)
            printf("%-11s  write %6.0f  read %6.0f\n", all ? "collective" : "independent",
                   total / writes[RUNS / 2], total / reads[RUNS / 2]);
    }
    return MPI_Finalize();
}
