// Loaders, epochs and batches. An empty type name stands for the seeds' node type, or for the only edge type.
#pragma once

#include <atomic>
#include <tuple>

#include "dataset.hpp"

namespace hivemem {

// The edges that one layer of a model reads. It keeps its batch.
struct Block : hivemem_block {
    Ids neighbors(size_t destination) const {
        return {indices + indptr[destination], static_cast<size_t>(indptr[destination + 1] - indptr[destination])};
    }

    std::shared_ptr<const void> batch;
};

// A batch's views keep the whole batch.
class Batch : public detail::Handle<hivemem_batch, hivemem_batch_free> {
  public:
    using Handle::Handle;

    size_t step() const { return detail::get<hivemem_batch_info>(hivemem_batch_describe, get()).step; }
    size_t batch_size() const { return detail::get<hivemem_batch_info>(hivemem_batch_describe, get()).batch_size; }

    template <class T = int64_t> View<T> view(hivemem_field field, const std::string &type = {}) const {
        return {detail::get<hivemem_view>(hivemem_batch_view, get(), field, detail::text_or_null(type)), pointer_};
    }
    Array array(hivemem_field field, const std::string &type = {}) const {
        return detail::make<Array>(hivemem_batch_array, get(), field, detail::text_or_null(type));
    }
    View<int64_t> n_id(const std::string &node_type = {}) const { return view(HIVEMEM_N_ID, node_type); }
    View<int64_t> e_id(const std::string &edge_type = {}) const { return view(HIVEMEM_E_ID, edge_type); }
    View<int64_t> edge_index(const std::string &edge_type = {}) const { return view(HIVEMEM_EDGE_INDEX, edge_type); }

    // One for each hop, from that of a model's first layer on.
    std::vector<Block> blocks(const std::string &edge_type = {}) const {
        std::vector<Block> all;
        for (size_t layer = 0; layer + 1 < view(HIVEMEM_NUM_SAMPLED_NODES).size(); ++layer) {
            auto block = detail::get<hivemem_block>(hivemem_batch_block, get(), layer, detail::text_or_null(edge_type));
            all.push_back({block, pointer_});
        }
        return all;
    }

    // Any array that sampling has made, by one of its keys.
    template <class T = int64_t> View<T> named_view(const Key &key) const {
        return {detail::get<hivemem_view>(hivemem_batch_named_view, get(), key.c().group, key.c().name), pointer_};
    }
    Array named_array(const Key &key) const {
        return detail::make<Array>(hivemem_batch_named_array, get(), key.c().group, key.c().name);
    }
    std::vector<Key> array_keys() const { return detail::keys(hivemem_batch_array_keys, get()); }

    template <class T> View<T> rows(const Key &key) const {
        return {detail::get<hivemem_view>(hivemem_batch_rows_view, get(), key.c().group, key.c().name), pointer_};
    }
    Array rows_array(const Key &key) const {
        return detail::make<Array>(hivemem_batch_rows_array, get(), key.c().group, key.c().name);
    }
    std::vector<Key> keys() const { return detail::keys(hivemem_batch_keys, get()); }
};

// A range of batches, to go through once.
class Epoch : public detail::Handle<hivemem_epoch, hivemem_epoch_free> {
  public:
    using Handle::Handle;

    class iterator {
      public:
        using iterator_category = std::input_iterator_tag;
        using value_type = Batch;
        using difference_type = std::ptrdiff_t;
        using pointer = const Batch *;
        using reference = const Batch &;

        iterator() = default;
        explicit iterator(std::shared_ptr<hivemem_epoch> epoch) : epoch_(std::move(epoch)) { ++*this; }

        reference operator*() const { return *batch_; }
        pointer operator->() const { return &*batch_; }
        iterator &operator++() {
            // Its buffers are then free for the next.
            batch_.reset();
            batch_ = detail::make_optional<Batch>(hivemem_epoch_next, epoch_.get());
            return *this;
        }
        iterator operator++(int) {
            auto before = *this;
            ++*this;
            return before;
        }
        bool operator==(const iterator &other) const { return handle() == other.handle(); }
        bool operator!=(const iterator &other) const { return !(*this == other); }

      private:
        const hivemem_batch *handle() const { return batch_ ? batch_->get() : nullptr; }

        std::shared_ptr<hivemem_epoch> epoch_;
        std::optional<Batch> batch_;
    };

    iterator begin() const { return iterator(pointer_); }
    iterator end() const { return {}; }
    std::optional<Batch> next() { return detail::make_optional<Batch>(hivemem_epoch_next, get()); }
    bool wait(double seconds) { return detail::get<bool>(hivemem_epoch_wait, get(), seconds); }
};

// The C options of a loader, with setters that keep copies of what they are given. Set other fields directly.
class LoaderOptions : public Options<hivemem_loader_options> {
  public:
    LoaderOptions() = default;
    explicit LoaderOptions(Ids counts) { set_fanout(counts); }

    LoaderOptions &set_fanout(Ids counts) { return fanout = keep(counts), hops = counts.size(), *this; }
    LoaderOptions &set_fanout_of(const std::string &edge_type, Ids counts) {
        return append(fanouts, fanout_count, {keep(edge_type), keep(counts), counts.size()});
    }
    LoaderOptions &set_seeds(const Key &key) { return seeds = values(key), *this; }
    LoaderOptions &set_seeds(const Tensor &tensor) { return seeds = values(tensor), *this; }
    LoaderOptions &set_seed_ids(Ids ids) { return seeds = values<int64_t>(ids), *this; }
    LoaderOptions &set_shard(const Rank &own) { return rank = hold(own).get(), *this; }
    LoaderOptions &set_json(const std::string &object) { return json = keep(object), *this; }
    LoaderOptions &add_tensor(const Key &key) { return append(tensors, tensor_count, hold(key).c()); }
    template <class T> LoaderOptions &add_dtype(const Key &key) {
        return append(dtypes, dtype_count, {hold(key).c(), dtype_of<T>});
    }
    LoaderOptions &add_reverse_types(const std::string &one, const std::string &other) {
        return append(reverse_types, reverse_type_count, {keep(one), keep(other)});
    }

    // For a field of these options or of LinkOptions. Each lasts as long as this object or a copy of it.
    hivemem_values values(const Key &key) {
        auto kept = hold(key).c();
        return {kept.group, kept.name, nullptr, nullptr, 0, {}};
    }
    hivemem_values values(const Tensor &tensor) { return {nullptr, nullptr, hold(tensor).get(), nullptr, 0, {}}; }
    template <class T> hivemem_values values(Span<const T> list) {
        return {nullptr, nullptr, nullptr, keep(list), list.size(), dtype_of<T>};
    }

  private:
    template <class T> const T &hold(T value) {
        auto held = std::make_shared<T>(std::move(value));
        held_.push_back(held);
        return *held;
    }
    const char *keep(const std::string &text) { return hold(text).c_str(); }
    template <class T> const T *keep(Span<const T> list) {
        auto copy = std::make_unique<T[]>(list.size());
        std::copy(list.begin(), list.end(), copy.get());
        return hold(std::move(copy)).get();
    }
    template <class T> LoaderOptions &append(const T *&list, size_t &count, T item) {
        auto &own = std::get<List<T>>(lists_);
        // A list that has been handed out never moves, and one that a copy of these options has too never grows.
        if (own.use_count() != 1 || own->data() != list || own->size() != count || own->capacity() == count) {
            held_.push_back(std::exchange(own, std::make_shared<std::vector<T>>()));
            own->reserve(2 * count + 1);
            own->assign(list, list + count);
        }
        own->push_back(item);
        return list = own->data(), ++count, *this;
    }

    template <class T> using List = std::shared_ptr<std::vector<T>>;

    std::vector<std::shared_ptr<const void>> held_;
    std::tuple<List<hivemem_fanout>, List<hivemem_key>, List<hivemem_conversion>, List<hivemem_reverse_types>> lists_;
};

using LinkOptions = Options<hivemem_link_options>;
using SampleOptions = Options<hivemem_sample_options>;

// Range-for over a loader goes through epoch 0 the first time, then through epoch 1, and so on.
class Loader : public detail::Handle<hivemem_loader, hivemem_loader_free> {
  public:
    using Handle::Handle;

    static Loader of_nodes(const Dataset &dataset, const LoaderOptions &options) {
        return detail::make<Loader>(hivemem_node_loader, dataset.get(), &options);
    }
    static Loader of_links(const Dataset &dataset, const LoaderOptions &options, const LinkOptions &links = {}) {
        return detail::make<Loader>(hivemem_link_loader, dataset.get(), &options, &links);
    }

    size_t size() const { return detail::get<size_t>(hivemem_loader_len, get()); }
    // The hit rate and the bytes read so far, for the tensors that are on disk.
    hivemem_loader_statistics statistics() const {
        return detail::get<hivemem_loader_statistics>(hivemem_loader_get_statistics, get());
    }
    Epoch epoch(uint64_t number, size_t first = 0) const {
        return detail::make<Epoch>(hivemem_loader_epoch, get(), number, first);
    }
    // One batch of these seeds, made on this thread.
    Batch sample(Ids seeds, const SampleOptions &options = {}) const {
        return detail::make<Batch>(hivemem_loader_sample, get(), seeds.data(), seeds.size(), &options);
    }
    // With a time for each seed.
    template <class T = int64_t> Batch sample_at(Ids seeds, Span<const T> times, SampleOptions options = {}) const {
        require_as_many(seeds, times.size(), "time");
        options.times = times.data(), options.time_dtype = dtype_of<T>;
        return sample(seeds, options);
    }
    // In a link loader, from pairs of nodes.
    Batch sample_pairs(Ids sources, Ids destinations, SampleOptions options = {}) const {
        require_as_many(sources, destinations.size(), "destination");
        static const int64_t none = 0;
        options.destinations = destinations.empty() ? &none : destinations.data();
        return sample(sources, options);
    }
    Epoch::iterator begin() { return epoch((*next_epoch_)++).begin(); }
    Epoch::iterator end() const { return {}; }

  private:
    static void require_as_many(Ids seeds, size_t given, const std::string &what) {
        if (given != seeds.size()) {
            auto needed = std::to_string(seeds.size()) + " seeds need a " + what + " each";
            throw Error(HIVEMEM_ERROR_WRONG_SHAPE, needed + ", and have " + std::to_string(given));
        }
    }

    std::shared_ptr<std::atomic<uint64_t>> next_epoch_ = std::make_shared<std::atomic<uint64_t>>(0);
};

inline void sampler_enter() { check(hivemem_sampler_enter()); }

} // namespace hivemem
