// Two forked ranks train one table of node embeddings, so that the dot product of two is 1 for an edge and 0 otherwise.
//
// Usage: embed [DATASET]

#include <hivemem.hpp>
#include <iostream>
#include <numeric>

namespace hm = hivemem;

constexpr size_t width = 16;

static void train(const hm::Rank &rank, const hm::Dataset &data) {
    hm::Store store;
    hm::EmbeddingOptions adam;
    adam.learning_rate = 0.03;
    auto table = hm::Embedding::build(store, rank, "nodes", data.num_nodes(), width, hm::Init::normal(0, 0.1), adam);

    auto options = hm::LoaderOptions({0}).set_shard(rank);
    options.shuffle = options.no_tensors = true;
    hm::LinkOptions links;
    links.binary_negatives = 1;
    auto loader = hm::Loader::of_links(data, options, links);

    for (int epoch = 0; epoch < 5; ++epoch) {
        double error = 0, count = 0;
        for (const auto &batch : loader) {
            auto nodes = batch.n_id(), pairs = batch.view(HIVEMEM_EDGE_LABEL_INDEX);
            auto labels = batch.view<float>(HIVEMEM_EDGE_LABEL);
            std::vector<float> rows = table.pull(nodes), gradients(rows.size());
            for (size_t link = 0; link < labels.size(); ++link, ++count) {
                size_t a = pairs(0, link) * width, b = pairs(1, link) * width;
                float miss = std::inner_product(&rows[a], &rows[a] + width, &rows[b], -labels[link]);
                for (size_t at = 0; at < width; ++at) {
                    gradients[a + at] += miss * rows[b + at];
                    gradients[b + at] += miss * rows[a + at];
                }
                error += miss * miss;
            }
            table.add_gradients(nodes, gradients);
            table.step(rank);
        }
        error = rank.reduced(error), count = rank.reduced(count);
        if (rank.index() == 0) std::cout << "epoch " << epoch << ": squared error " << error / count << '\n';
    }
}

int main(int argc, char **argv) try {
    auto data = argc > 1 ? hm::Dataset::open(argv[1]) : hm::Dataset::generate();
    hm::fork(2, [&](const hm::Rank &rank) { train(rank, data); });
} catch (const hm::Error &error) {
    std::cerr << error.what() << '\n';
    return 1;
}
