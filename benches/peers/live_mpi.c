// MPI's side of live.py: ranks that meet once.

#include <mpi.h>

int main(int count, char **words) { return MPI_Init(&count, &words) || MPI_Barrier(MPI_COMM_WORLD) || MPI_Finalize(); }
