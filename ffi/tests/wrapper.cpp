// The C++ wrapper. It runs the case that the first argument names, or with none, lists them.

#include "check.h"

#include <fstream>
#include <hivemem.hpp>
#include <map>
#include <set>
#include <sys/stat.h>
#include <unistd.h>

namespace hm = hivemem;
using Floats = std::vector<float>;
using Longs = std::vector<int64_t>;

#define THROWS(expected, text, ...)                                                                                    \
    do {                                                                                                               \
        try {                                                                                                          \
            __VA_ARGS__;                                                                                               \
            CHECK(!"an exception");                                                                                    \
        } catch (const hm::Error &error) {                                                                             \
            CHECK(error.status() == expected && strstr(error.what(), text));                                           \
        }                                                                                                              \
    } while (false)

template <class Range> auto copy(const Range &range) { return std::vector(range.begin(), range.end()); }

static hm::Dataset library() {
    auto data = hm::Dataset::from_types({{"author", 2}, {"paper", 3}}, {{"author:writes:paper", {0, 1, 1}, {2, 0, 2}},
                                                                        {"paper:by:author", {2, 0, 2}, {0, 1, 1}}});
    data.insert(hm::Key("author", "age"), HIVEMEM_DOMAIN_NODE, hm::Tensor::frozen<float>({2}, {30, 40}));
    return data;
}

static void views_are_typed_and_keep_their_memory() {
    auto view = hm::Tensor::copy_of<float>({2, 3}, {1, 2, 3, 4, 5, 6}).view<float>();
    CHECK(view(1, 2) == 6 && view.rows() == 2 && copy(view.row(1)) == Floats{4, 5, 6});
    CHECK(view.shape() == std::vector<size_t>{2, 3});

    auto frozen = hm::Tensor::frozen_with<double>({2}, [](hm::Span<double> values) { values[1] = 7; });
    THROWS(HIVEMEM_ERROR_FROZEN, "const", frozen.view<double>());
    THROWS(HIVEMEM_ERROR_WRONG_DTYPE, "holds f64 values, where bf16", frozen.view<const hm::bf16>());
    THROWS(HIVEMEM_ERROR_OUT_OF_RANGE, "ID 2", frozen.pull<double>({2}));
    CHECK(frozen.view<const double>()[1] == 7 && frozen.pull_as<float>({1, 0}) == Floats{7, 0});
    CHECK(frozen.is_frozen() && frozen.dtype() == HIVEMEM_F64 && frozen.count_nonzero() == 1);
    CHECK(frozen.writable_array().view<double>()[1] == 7 && frozen.to_mutable().to_frozen().rows() == 2);
    auto *managed = frozen.to_dlpack();
    CHECK(managed->flags == 1);
    managed->deleter(managed);

    auto flags = hm::Tensor::zeros<bool>({3});
    flags.push<bool>({0}, {true});
    flags.modify<bool>({0, 2}, [](size_t, hm::Span<bool> row) { row[0] = !row[0]; });
    std::array<bool, 2> out{};
    flags.pull_into<bool>(Longs{2, 0}, out);
    CHECK(flags.pull<bool>({0, 1, 2}) == std::vector{false, false, true} && out[0] && !out[1]);
}

static void an_exception_in_a_callback_comes_back_as_an_error() {
    auto fill = [](auto thrown) { hm::Tensor::frozen_with<float>({1}, [&](hm::Span<float>) { throw thrown; }); };
    THROWS(HIVEMEM_ERROR_OTHER, "no luck", fill(std::runtime_error("no luck")));
    THROWS(HIVEMEM_ERROR_INVALID, "your fault", fill(std::invalid_argument("your fault")));
    THROWS(HIVEMEM_ERROR_OTHER, "no std::exception", fill(7));
    THROWS(HIVEMEM_ERROR_NOT_FOUND, "\"x\"",
           hm::Tensor::frozen_with<float>({1}, [](hm::Span<float>) { hm::Store().tensor("x"); }));
    THROWS(HIVEMEM_ERROR_RANK_FAILED, "rank one gives up", hm::fork(2, [](const hm::Rank &rank) {
               if (rank.index() == 1) throw std::runtime_error("rank one gives up");
               rank.barrier();
           }));
}

static void use_a_store(const hm::Rank &rank) {
    hm::Store store;
    auto own = hm::Init::with<float>(
        [&](hm::Ids, hm::Span<float> rows) { std::fill(rows.begin(), rows.end(), rank.index()); });
    THROWS(HIVEMEM_ERROR_WRONG_DTYPE, "init function", store.init_data<double>(rank, "x", {3}, own));
    store.init_data<float>(rank, "x", {3}, own.policy(hm::Policy::from_sizes({1, 2})).graph_data(false));
    store.put<int64_t>(rank, hm::Key("paper", "bits"), {1}, {int64_t{1} << rank.index()});
    CHECK(store.pull<float>("x", {0, 1, 2}) == Floats{0, 1, 1} && copy(store.policy("x").ids(1)) == Longs{1, 2});
    CHECK(store.keys().size() == 2 && store.graph_data_keys() == std::vector{hm::Key("paper", "bits")});

    auto factor = std::make_shared<float>(10);
    store.set_pull_handler<float>(rank, "x", [factor](const hm::Tensor &plain, hm::Ids ids, hm::Span<float> rows) {
        plain.pull_into(ids, rows);
        for (auto &value : rows) value *= *factor;
    });
    store.set_push_handler<float>(rank, "x", [](const hm::Tensor &plain, hm::Ids ids, hm::Span<const float> rows) {
        plain.push(ids, rows, HIVEMEM_UPDATE_ADD);
    });
    store.push<float>("x", {0}, {2});
    rank.barrier();
    CHECK(store.pull<float>("x", {0, 2}) == Floats{40, 10} && factor.use_count() == 2);

    hm::EmbeddingOptions options;
    options.optimizer = HIVEMEM_OPTIMIZER_SGD, options.learning_rate = 0.5;
    auto embedding = hm::Embedding::build(store, rank, "e", 4, 2, hm::Init::constant(1), options);
    embedding.add_gradients({3}, {1, 2});
    embedding.step(rank);
    CHECK(embedding.pull({3}) == Floats{0.5, 0});
    rank.barrier();
}

static void ranks_give_typed_results_on_both_transports() {
    for (auto transport : {HIVEMEM_TRANSPORT_SHARED, HIVEMEM_TRANSPORT_CHANNEL}) {
        hm::GroupOptions options;
        options.transport = transport;
        auto body = [](const hm::Rank &rank) {
            auto index = static_cast<int64_t>(rank.index());
            Longs values{index, 5};
            CHECK(copy(rank.all_gather<int64_t>(values)[1]) == Longs{1, 5});
            CHECK(copy(rank.all_to_all<int64_t>(values, {1, 1})[1]) == Longs{index ? 5 : 1});
            rank.broadcast<int64_t>(values, 1);
            rank.all_reduce<int64_t>(values);
            CHECK(values == Longs{2, 10} && rank.subgroup({1}).has_value() == (index == 1));
            CHECK(rank.role(index ? "b" : "a").size() == 1 && !rank.try_receive(0));
            rank.barrier();
            rank.send(1 - rank.index(), "one"), rank.send(1 - rank.index(), "two");
            CHECK(rank.receive(1 - rank.index()) == "one" && rank.receive_any().bytes == "two");
            use_a_store(rank);
            NO_LEAKS();
            return rank.reduced(index + 0.5) + index;
        };
        CHECK(hm::fork(2, body, options) == std::vector{2.0, 3.0});
    }
}

static void collectives_and_tensors_take_vectors_and_sizes() {
    hm::fork(2, [](const hm::Rank &rank) {
        Floats gradients{1, 2};
        rank.all_reduce(gradients);
        std::array<size_t, 1> sizes{rank.index() + 5};
        rank.broadcast(sizes, 1);
        CHECK(gradients == Floats{2, 4} && sizes[0] == 6 && rank.reduced(sizes[0]) == 12);
        const size_t own = rank.index() ? SIZE_MAX : 3;
        CHECK(rank.reduced(own, HIVEMEM_REDUCE_MIN) == 3 && rank.reduced(own, HIVEMEM_REDUCE_MAX) == SIZE_MAX);
        CHECK(rank.all_gather(std::vector<size_t>{own})[1][0] == SIZE_MAX && rank.reduced(1LL) == 2);
        CHECK(rank.all_to_all(Floats{7, 8}, std::vector<int>{1, 1})[0][0] == 7 + rank.index());
    });
    const int rows = 2;
    auto tensor = hm::Tensor::copy_of(std::vector<int>{rows, 1}, Floats{1, 2});
    size_t last = tensor.rows() - 1;
    tensor.push({last}, Floats{4}, HIVEMEM_UPDATE_ADD);
    tensor.push({1}, {1.f}, HIVEMEM_UPDATE_ADD);
    Floats out(2);
    tensor.pull_into(std::vector<size_t>{1, 0}, out);
    CHECK(out == Floats{7, 1} && hm::Tensor::frozen({1}, std::vector<size_t>{9}).pull<int64_t>({0}) == Longs{9});
    auto copied = [narrow = std::vector<int>{1}] {
        hm::Ids ids = narrow;
        return hm::Ids(ids);
    };
    CHECK(tensor.pull<float>(copied()) == Floats{7});
    THROWS(HIVEMEM_ERROR_OUT_OF_RANGE, "18446744073709551615", tensor.pull<float>(std::vector<size_t>{SIZE_MAX}));
    THROWS(HIVEMEM_ERROR_OUT_OF_RANGE, "-1 is no", hm::Tensor::zeros<float>(std::vector<int>{-1}));
}

static void results_may_be_containers_pairs_and_structs() {
    struct Score {
        int hits;
        double losses[3];
    };
    const auto all =
        std::make_tuple(Floats{1, 2}, std::pair<int, double>{3, 4.5}, std::vector<bool>{true, false},
                        std::map<std::string, std::vector<std::string>>{{"a", {"", "b"}}}, std::set<int>{2},
                        std::optional<std::string>("c"), std::array<std::string, 1>{"d"}, Longs{});
    CHECK(hm::fork(2, [&](const hm::Rank &) { return all; }) == std::vector{all, all});
    CHECK(hm::fork(1, [](const hm::Rank &) { return std::vector<Score>{{1, {2, 3, 4}}}; })[0][0].losses[2] == 4);
    THROWS(HIVEMEM_ERROR_WRONG_SHAPE, "another type", hm::detail::decode<Floats>("too short"));
}

static void a_job_imports_names_and_shares() {
    std::ofstream("edges.csv") << "source,target\nbob,ann\n";
    CHECK(hm::import_dataset({"edges.csv"}, "out").find("\"nodes\":2") != std::string::npos);
    CHECK(hm::Dataset::open("out").original_ids()->at(1) == "bob");
    auto data = library();
    data.set_original_texts({"ann", "bob"}, "author");
    data.set_original_integers({30, 20, 10}, "paper");
    CHECK(data.original_ids("author")->find("bob") == 1 && data.original_ids("paper")->find(10) == 2);

    auto own = hm::Tensor::zeros<int32_t>({1});
    auto host = hm::Host::share(own, HIVEMEM_LIVE_WRITABLE);
    hm::Tensor::attach(host.name()).view<int32_t>()[0] = 4;
    CHECK(own.pull_as<float>({0}) == Floats{4});
}

static void a_launchers_rank_knows_its_place_among_all() {
    const std::map<std::string, std::string> variables = {
        {"LOCAL_RANK", "0"},
        {"LOCAL_WORLD_SIZE", "1"},
        {"RANK", "2"},
        {"WORLD_SIZE", "3"},
        {"TORCHELASTIC_RUN_ID", std::to_string(getpid())},
    };
    THROWS(HIVEMEM_ERROR_INVALID, "nothing says which rank", hm::join_job());
    for (const auto &[name, value] : variables) CHECK(setenv(name.c_str(), value.c_str(), 1) == 0);
    auto rank = hm::join_job();
    CHECK(rank.index() == 0 && rank.size() == 1 && rank.global_index() == 2 && rank.global_size() == 3);
    rank.leave();
}

static void spawned_ranks_attach_to_a_host() {
    auto host = hm::Host::start(library());
    CHECK(hm::spawn<std::string>(2, "count", host.name()) == std::vector<std::string>{"0 has 5", "1 has 5"});
    auto client = hm::Client::attach(host.name());
    CHECK(host.publish(hm::Dataset::from_edges(2, {0}, {1})) == 2 && client.refresh() &&
          client.dataset().num_edges() == 1);
    THROWS(HIVEMEM_ERROR_WRONG_SHAPE, "2 sources and 1", hm::Dataset::from_edges(2, {0, 1}, {1}));
}

static void a_dataset_has_names_and_parts() {
    auto names = *hm::Dataset::open(getenv("HIVEMEM_IMPORTED")).original_ids();
    CHECK(names.size() == 3 && names.at(1) == "200" && names.find("200") == 1 && names.find(3000) == 2 &&
          !names.find(7));

    auto data = library();
    CHECK(copy(data.csc("author:writes:paper").indptr.view<const int32_t>()) == std::vector{0, 1, 1, 3});
    CHECK(data.aggregate<float>(data.tensor(hm::Key("author", "age")), 1, 2, HIVEMEM_AGGREGATE_SUM,
                                "author:writes:paper") == Floats{0, 70});
    CHECK(!data.partition_book() && data.partition(2).node_imbalance < 1.3);
    auto book = *data.partition_book();
    auto typed = book.to_typed(HIVEMEM_DOMAIN_NODE, book.to_homogeneous(HIVEMEM_DOMAIN_NODE, "paper", {2}));
    CHECK(book.policy("node~paper").size() == 3 && typed[0].type_index == 1 && typed[0].id == 2);
}

static void range_for_goes_through_a_loaders_epochs_in_turn() {
    hm::GenerateOptions shape;
    shape.nodes = 300, shape.features = 4;
    auto data = hm::Dataset::generate(shape);
    auto options = hm::LoaderOptions({3, 2}).set_seeds("train_idx").add_tensor("x").add_dtype<double>("x");
    options.batch_size = 8, options.shuffle = true;
    auto loader = hm::Loader::of_nodes(data, options);
    std::vector<Longs> orders;
    for (uint64_t number = 0; number < 2; ++number) {
        auto epoch = loader.epoch(number);
        std::vector<hm::Batch> held(epoch.begin(), epoch.end());
        size_t step = 0;
        auto same_loader = loader;
        for (const auto &batch : same_loader) {
            CHECK(batch.step() == step && copy(batch.n_id()) == copy(held.at(step++).n_id()));
            CHECK(copy(batch.rows<double>("x")) == data.tensor("x").pull_as<double>(batch.n_id()));
            CHECK(batch.keys() == std::vector<hm::Key>{"x"} && batch.edge_index().size() == 2 * batch.e_id().size());
        }
        CHECK(step == loader.size() && step == 4);
        orders.push_back(copy(held[0].n_id()));
    }
    CHECK(orders[0] != orders[1]);

    const bool flags[] = {false, true, false};
    auto count = [](hm::Span<const bool> list) { return list.size(); };
    CHECK(count({&flags[0], size_t{3}}) == 3 && count({true, false}) == 2);
}

static void a_loader_samples_given_nodes_times_and_pairs() {
    auto data = library();
    data.insert(hm::Key("author", "year"), HIVEMEM_DOMAIN_NODE, hm::Tensor::frozen<int64_t>({2}, {1990, 2000}));
    auto options = hm::LoaderOptions({-1}).set_json(R"({"seed_type": "paper"})");
    auto batch = hm::Loader::of_nodes(data, options).sample({2});
    CHECK(copy(batch.named_view(hm::Key("author", "n_id"))) == Longs{0, 1} && batch.array_keys().size() == 11);
    auto blocks = batch.blocks("author:writes:paper");
    CHECK(blocks.size() == 1 && blocks[0].num_sources == 2 && copy(blocks[0].neighbors(0)) == Longs{0, 1});
    options.time = "year";
    auto timed = hm::Loader::of_nodes(data, options);
    CHECK(copy(timed.sample_at({2}, {1995}).n_id("author")) == Longs{0});
    CHECK(copy(timed.sample_at<double>({2}, {2000.5}).n_id("author")) == Longs{0, 1});
    options.set_json(R"({"seed_type": "author:writes:paper"})").time = nullptr;
    auto links = hm::Loader::of_links(data, options);
    CHECK(copy(links.sample_pairs({1}, {2}).e_id("author:writes:paper")) == Longs{0});
    CHECK(links.sample_pairs({}, {}).batch_size() == 0);
}

static void options_take_many_tensors_and_a_copy_has_its_own() {
    hm::LoaderOptions options({1});
    size_t moves = 0;
    for (int at = 0; at < 1000; ++at) {
        const hivemem_key *before = options.tensors;
        moves += options.add_tensor(std::to_string(at)).tensors != before;
    }
    auto other = options;
    options.add_tensor("one"), other.add_tensor("other");
    CHECK(moves < 20 && options.tensor_count == 1001 && other.tensors[999].name == std::string("999"));
    CHECK(options.tensors[1000].name == std::string("one") && other.tensors[1000].name == std::string("other"));
}

static void a_link_batchs_view_outlasts_all_that_made_it() {
    auto labels = [] {
        auto options = hm::LoaderOptions({-1}).set_fanout_of("paper:by:author", {0}).set_seed_ids({2, 0});
        options.add_reverse_types("author:writes:paper", "paper:by:author").seed_type = "author:writes:paper";
        hm::LinkOptions links;
        links.labels = options.values<int32_t>({7, 8}), links.binary_negatives = 0.5;
        auto batch = *hm::Loader::of_links(library(), options, links).epoch(0).next();
        CHECK(batch.batch_size() == 2 && batch.e_id("paper:by:author").empty());
        return batch.view<int32_t>(HIVEMEM_EDGE_LABEL);
    }();
    CHECK(copy(labels) == std::vector{7, 8, 0});
}

static void a_stage_serves_until_its_server_goes() {
    auto servable = hm::Servable("scale").input<float>("x", {2}).input<float>("by", {}, false).output<float>("y", {2});
    servable.address = "./server";
    auto server = servable.fork([](const hm::Stage &stage) {
        stage.serve([&](const hm::Arrays &inputs, hm::Outputs &outputs) {
            auto x = inputs.view<float>("x");
            auto y = copy(x);
            if (inputs.view<float>("by")[0] == 0) throw std::invalid_argument("a factor of zero");
            if (inputs.view<float>("by")[0] == 1) stage.dataset();
            if (inputs.view<float>("by")[0] == 2) {
                try {
                    stage.dataset();
                } catch (const hm::Error &) {
                    hivemem_fail("a later error");
                    throw;
                }
            }
            for (auto &value : y) value *= stage.rank().reduced(inputs.view<float>("by")[0]);
            outputs.put<float>("y", x.shape(), y);
        });
        NO_LEAKS();
    });
    auto ask = [&](float by) {
        return server.caller().call(hm::Arrays().add<float>("x", {1, 2}, {1, 2}).add<float>("by", {}, {by}), 1000);
    };
    CHECK(copy(ask(3).view<float>("y")) == Floats{3, 6} && server.http_port() == 0);
    THROWS(HIVEMEM_ERROR_INVALID, "a factor of zero", ask(0));
    for (float by : {1.f, 2.f}) THROWS(HIVEMEM_ERROR_OTHER, "follows no host", ask(by));
}

static void a_stage_takes_and_gives_text() {
    using Texts = std::vector<std::string>;
    auto servable = hm::Servable("greet").text_input("who").text_output("greeting");
    servable.address = "./server";
    auto server = servable.fork([](const hm::Stage &stage) {
        stage.serve([](const hm::Arrays &inputs, hm::Outputs &outputs) {
            auto texts = inputs.texts("who");
            for (auto &text : texts) text = "dear " + text;
            outputs.put_texts("greeting", {texts.size()}, texts);
        });
    });
    auto answer = server.caller().call(hm::Arrays().add_texts("who", {2}, {"Zoë", ""}), 1000);
    CHECK(answer.texts("greeting") == Texts{"dear Zoë", "dear "});
    THROWS(HIVEMEM_ERROR_WRONG_DTYPE, "holds text", answer.array("greeting"));
}

// The C++ rank of the group in test_languages.py.
static void take_part() {
    auto memfd_of = [](const hm::Tensor &tensor) {
        struct stat file;
        CHECK(fstat(tensor.segment().descriptor, &file) == 0);
        return std::to_string(file.st_dev) + ":" + std::to_string(file.st_ino);
    };
    auto rank = hm::join("languages");
    auto data = hm::Dataset::attach(getenv("HIVEMEM_DATASET"));
    hm::Store store;
    store.init_data<int64_t>(rank, "marks", {4});
    store.push<int64_t>("marks", {static_cast<int64_t>(rank.index())}, {getpid()});
    rank.barrier();
    auto marks = store.pull<int64_t>("marks", {0, 1, 2, 3});
    std::cout << "C++ " << getpid() << ' ' << marks[0] << ',' << marks[1] << ',' << marks[2] << ',' << marks[3] << ' '
              << rank.reduced(int64_t{1} << rank.index()) << ' ' << memfd_of(store.tensor("marks")) << ' '
              << memfd_of(data.tensor("x")) << '\n';
    rank.leave();
}

int main(int count, char **words) {
    hm::enter("count", [](const hm::Rank &rank, std::string_view host) {
        return std::to_string(rank.index()) + " has " +
               std::to_string(hm::Dataset::attach(std::string(host)).num_nodes());
    });
#define CASE(name)                                                                                                     \
    {                                                                                                                  \
        #name, name                                                                                                    \
    }
    const std::map<std::string, void (*)()> cases = {
        CASE(views_are_typed_and_keep_their_memory),
        CASE(an_exception_in_a_callback_comes_back_as_an_error),
        CASE(ranks_give_typed_results_on_both_transports),
        CASE(collectives_and_tensors_take_vectors_and_sizes),
        CASE(results_may_be_containers_pairs_and_structs),
        CASE(a_job_imports_names_and_shares),
        CASE(a_launchers_rank_knows_its_place_among_all),
        CASE(spawned_ranks_attach_to_a_host),
        CASE(a_dataset_has_names_and_parts),
        CASE(range_for_goes_through_a_loaders_epochs_in_turn),
        CASE(a_loader_samples_given_nodes_times_and_pairs),
        CASE(options_take_many_tensors_and_a_copy_has_its_own),
        CASE(a_link_batchs_view_outlasts_all_that_made_it),
        CASE(a_stage_serves_until_its_server_goes),
        CASE(a_stage_takes_and_gives_text),
    };
    if (count == 1) {
        for (const auto &[name, run] : cases) std::cout << name << '\n';
    } else {
        (strcmp(words[1], "rank") == 0 ? take_part : cases.at(words[1]))();
    }
}
