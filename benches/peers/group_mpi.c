/* Times MPI's barrier and all-reduce as benches/group times hivemem's, and prints one JSON object. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { RUNS = 7 };

static int ascending(const void *a, const void *b) {
    double difference = *(const double *)a - *(const double *)b;
    return (difference > 0) - (difference < 0);
}

/* Microseconds a call. With no floats, the call is a barrier. */
static double latency(int calls, int floats) {
    static float values[1 << 20];
    double times[1 + RUNS];
    for (int run = 0; run <= RUNS; run++) {
        double start = MPI_Wtime();
        for (int call = 0; call < calls; call++) {
            if (floats == 0) {
                MPI_Barrier(MPI_COMM_WORLD);
            } else {
                MPI_Allreduce(MPI_IN_PLACE, values, floats, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
            }
        }
        times[run] = (MPI_Wtime() - start) * 1e6 / calls;
    }
    qsort(times + 1, RUNS, sizeof *times, ascending);
    return times[1 + RUNS / 2];
}

int main(void) {
    int rank;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    double barrier = latency(50000, 0);
    double small = latency(5000, 1 << 10);
    double large = latency(250, 1 << 20);
    if (rank == 0) {
        printf("{\"barrier_us\": %f, \"all_reduce_4kb_us\": %f, \"all_reduce_4mb_us\": %f}\n", barrier, small, large);
    }
    return MPI_Finalize();
}
