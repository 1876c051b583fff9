// Named tensors that ranks make together, and embeddings.
#pragma once

#include "group.hpp"
#include "tensor.hpp"

namespace hivemem {

using EmbeddingOptions = Options<hivemem_embedding_options>;

// What a new tensor's rows start as, and who owns them. It keeps what it is given.
class Init {
  public:
    // Zeros or, for an embedding, the standard normal distribution.
    Init() = default;

    static Init constant(double value) {
        Init init(HIVEMEM_INIT_CONSTANT);
        init.options_.value = value;
        return init;
    }
    static Init uniform(double low, double high, uint64_t random_seed = 0) {
        Init init(HIVEMEM_INIT_UNIFORM);
        init.options_.low = low, init.options_.high = high, init.options_.random_seed = random_seed;
        return init;
    }
    static Init normal(double mean, double deviation, uint64_t random_seed = 0) {
        Init init(HIVEMEM_INIT_NORMAL);
        init.options_.mean = mean, init.options_.deviation = deviation, init.options_.random_seed = random_seed;
        return init;
    }
    static Init copy_of(const Tensor &source) {
        Init init(HIVEMEM_INIT_COPY);
        init.options_.source = source.get(), init.source_ = source;
        return init;
    }
    // `fill` gets some Ids, and their zeroed rows as a Span<T>.
    template <class T, class Fill> static Init with(Fill fill) {
        Init init(HIVEMEM_INIT_FUNCTION);
        init.function_ = std::make_shared<Fill>(std::move(fill));
        init.options_.user = init.function_.get(), init.dtype_ = dtype_of<T>;
        init.options_.function = [](const int64_t *ids, size_t count, void *rows, size_t len, void *user) {
            return detail::guard(
                [&] { (*static_cast<Fill *>(user))(Ids(ids, count), Span<T>(static_cast<T *>(rows), len)); });
        };
        return init;
    }

    Init &policy(const Policy &owners) { return options_.policy = owners.get(), policy_ = owners, *this; }
    Init &graph_data(bool is_graph_data) { return options_.not_graph_data = !is_graph_data, *this; }

    // For a tensor of this dtype. It borrows this object.
    const hivemem_data_options *c(hivemem_dtype dtype) const {
        if (dtype_ && *dtype_ != dtype) {
            throw Error(HIVEMEM_ERROR_WRONG_DTYPE, "the init function writes " + detail::dtype_name(*dtype_) +
                                                       " values, where " + detail::dtype_name(dtype) +
                                                       " values are needed");
        }
        return &options_;
    }

  private:
    explicit Init(hivemem_init kind) { options_.init = kind; }

    Options<hivemem_data_options> options_;
    std::optional<Tensor> source_;
    std::optional<Policy> policy_;
    std::shared_ptr<void> function_;
    std::optional<hivemem_dtype> dtype_;
};

class Store : public detail::Handle<hivemem_store, hivemem_store_free> {
  public:
    using Handle::Handle;
    Store() : Handle(detail::get<hivemem_store *>(hivemem_store_new)) {}

    static Store open(const std::string &folder) { return detail::make<Store>(hivemem_store_open, folder.c_str()); }
    void save(const std::string &folder) const { check(hivemem_store_save(get(), folder.c_str())); }
    void force_save(const std::string &folder) const { check(hivemem_store_force_save(get(), folder.c_str())); }
    void insert(const Key &key, const Tensor &tensor) {
        check(hivemem_store_insert(get(), key.c().group, key.c().name, tensor.get()));
    }
    void remove(const Key &key) { check(hivemem_store_remove(get(), key.c().group, key.c().name)); }
    Tensor tensor(const Key &key) const {
        return detail::make<Tensor>(hivemem_store_tensor, get(), key.c().group, key.c().name);
    }
    Policy policy(const Key &key) const {
        return detail::make<Policy>(hivemem_store_policy, get(), key.c().group, key.c().name);
    }
    std::vector<Key> keys() const { return detail::keys(hivemem_store_keys, get(), false); }
    std::vector<Key> graph_data_keys() const { return detail::keys(hivemem_store_keys, get(), true); }

    template <class T> std::vector<T> pull(const Key &key, Ids ids) const { return tensor(key).pull<T>(ids); }
    template <class T>
    void push(const Key &key, Ids ids, Span<const T> values, hivemem_update update = HIVEMEM_UPDATE_ASSIGN) const {
        tensor(key).push<T>(ids, values, update);
    }
    template <class List, class T = detail::stored_value_of<List>>
    void push(const Key &key, Ids ids, const List &values, hivemem_update update = HIVEMEM_UPDATE_ASSIGN) const {
        tensor(key).push(ids, values, update);
    }

    // The collectives.

    template <class T> void init_data(const Rank &rank, const Key &key, Shape shape, const Init &init = {}) {
        check(hivemem_store_init_data(get(), rank.get(), key.c().group, key.c().name, dtype_of<T>, shape.data(),
                                      shape.size(), init.c(dtype_of<T>)));
    }
    template <class T> void put(const Rank &rank, const Key &key, Shape shape, Span<const T> values) {
        check(hivemem_store_put(get(), rank.get(), key.c().group, key.c().name, dtype_of<T>, shape.data(), shape.size(),
                                values.data(), values.size()));
    }
    template <class List, class T = detail::stored_value_of<List>>
    void put(const Rank &rank, const Key &key, Shape shape, const List &values) {
        put<T>(rank, key, shape, Span<const T>(values));
    }
    void map_shared_data(const Rank &rank) { check(hivemem_store_map_shared_data(get(), rank.get())); }
    void delete_data(const Rank &rank, const Key &key) {
        check(hivemem_store_delete_data(get(), rank.get(), key.c().group, key.c().name));
    }
    void freeze(const Rank &rank, const Key &key) {
        check(hivemem_store_freeze(get(), rank.get(), key.c().group, key.c().name));
    }
    void union_of(const Rank &rank, const Key &a, const Key &b, const Key &result) const {
        const hivemem_key keys[] = {a.c(), b.c(), result.c()};
        check(hivemem_store_union(get(), rank.get(), &keys[0], &keys[1], &keys[2]));
    }
    void checkpoint(const Rank &rank, const std::string &folder) const {
        check(hivemem_store_checkpoint(get(), rank.get(), folder.c_str()));
    }
    void force_checkpoint(const Rank &rank, const std::string &folder) const {
        check(hivemem_store_force_checkpoint(get(), rank.get(), folder.c_str()));
    }
    void restore(const Rank &rank, const std::string &folder) const {
        check(hivemem_store_restore(get(), rank.get(), folder.c_str()));
    }

    // `handler` gets the plain tensor, Ids, and their zeroed rows as a Span<T>.
    template <class T, class Handler> void set_pull_handler(const Rank &rank, const Key &key, Handler handler) {
        set_handler<T, void>(hivemem_store_set_pull_handler, rank, key, std::move(handler));
    }
    // `handler` gets the plain tensor, Ids, and the pushed rows as a Span<const T>.
    template <class T, class Handler> void set_push_handler(const Rank &rank, const Key &key, Handler handler) {
        set_handler<const T, const void>(hivemem_store_set_push_handler, rank, key, std::move(handler));
    }

  private:
    template <class T, class Rows, class Set, class Handler>
    void set_handler(Set set, const Rank &rank, const Key &key, Handler handler) {
        auto call = [](const hivemem_tensor *tensor, const int64_t *ids, size_t count, Rows *rows, size_t len,
                       void *user) {
            return detail::guard([&] {
                const Tensor lent(tensor);
                (*static_cast<const Handler *>(user))(lent, Ids(ids, count), Span<T>(static_cast<T *>(rows), len));
            });
        };
        auto release = [](void *user) { delete static_cast<Handler *>(user); };
        check(set(get(), rank.get(), key.c().group, key.c().name, dtype_of<T>, call, new Handler(std::move(handler)),
                  release));
    }
};

class Embedding : public detail::Handle<hivemem_embedding, hivemem_embedding_free> {
  public:
    using Handle::Handle;

    // A collective. `init` stands for the options' `weights`, unless those are set.
    static Embedding build(Store &store, const Rank &rank, const Key &key, size_t rows, size_t width,
                           const Init &init = {}, EmbeddingOptions options = {}) {
        if (!options.weights) options.weights = init.c(HIVEMEM_F32);
        return detail::make<Embedding>(hivemem_embedding_new, store.get(), rank.get(), key.c().group, key.c().name,
                                       rows, width, &options);
    }

    Tensor weights() const { return detail::make<Tensor>(hivemem_embedding_weights, get()); }
    std::vector<float> pull(Ids ids) const { return weights().pull<float>(ids); }
    void add_gradients(Ids ids, Span<const float> gradients) {
        check(hivemem_embedding_add_gradients(get(), ids.data(), ids.size(), gradients.data(), gradients.size()));
    }
    void clear_gradients() { check(hivemem_embedding_clear_gradients(get())); }
    void set_learning_rate(double rate) { check(hivemem_embedding_set_learning_rate(get(), rate)); }
    void step(const Rank &rank) { check(hivemem_embedding_step(get(), rank.get())); }
};

} // namespace hivemem
