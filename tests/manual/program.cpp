// It prints what the manual's C++ snippet gives.

#include <cstdio>
#include <hivemem.hpp>
#include <numeric>

int main() {
    // c.md: hivemem::fork
    // Each of the 100 seeds brings at most two more nodes of the ring.
    size_t rows = std::accumulate(nodes.begin(), nodes.end(), size_t{0});
    std::printf("%zu ranks, %s rows\n", nodes.size(), rows > 100 && rows <= 300 ? "enough" : "wrong");
}
