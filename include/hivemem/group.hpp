// Groups of processes, their collectives and their messages.
#pragma once

#include <iostream>

#include "base.hpp"
#include "framework.hpp"
#include "results.hpp"

namespace hivemem {

using GroupOptions = Options<hivemem_group_options>;

struct Message {
    size_t from;
    std::string bytes;
};

namespace detail {

inline std::string bytes_of(const Array &array) {
    auto view = array.view<uint8_t>();
    return {view.begin(), view.end()};
}

// With their top bits flipped, unsigned integers are in the order of the signed ones that the library takes them for.
template <class T> void flip_if_unsigned([[maybe_unused]] Span<T> values) {
    if constexpr (is_wide_unsigned<T>) {
        for (T &value : values) value ^= T(1) << (8 * sizeof(T) - 1);
    }
}

// The library flushes only C's streams around a fork.
inline void flush_streams() {
    std::cout.flush();
    std::clog.flush();
}

} // namespace detail

class Rank : public detail::Handle<hivemem_rank, hivemem_rank_free> {
  public:
    using Handle::Handle;

    hivemem_rank_info describe() const { return detail::get<hivemem_rank_info>(hivemem_rank_describe, get()); }
    size_t index() const { return describe().index; }
    size_t size() const { return describe().size; }
    size_t global_index() const {
        size_t index = 0, size = 0;
        hivemem::check(hivemem_rank_global(get(), &index, &size));
        return index;
    }
    size_t global_size() const {
        size_t index = 0, size = 0;
        hivemem::check(hivemem_rank_global(get(), &index, &size));
        return size;
    }
    void check() const { hivemem::check(hivemem_rank_check(get())); }
    uint64_t group_pss_bytes() const { return detail::get<uint64_t>(hivemem_rank_group_pss_bytes, get()); }
    void leave() { hivemem::check(hivemem_rank_leave(get())); }

    void barrier() const { hivemem::check(hivemem_rank_barrier(get())); }
    template <class T> void all_reduce(Span<T> values, hivemem_reduce reduce = HIVEMEM_REDUCE_SUM) const {
        const bool compares = reduce == HIVEMEM_REDUCE_MIN || reduce == HIVEMEM_REDUCE_MAX;
        if (compares) detail::flip_if_unsigned(values);
        auto status = hivemem_rank_all_reduce(get(), detail::dtype_of_bits<T>(), values.data(), values.size(), reduce);
        if (compares) detail::flip_if_unsigned(values);
        hivemem::check(status);
    }
    template <class List, class T = detail::element_of<List>>
    void all_reduce(List &&values, hivemem_reduce reduce = HIVEMEM_REDUCE_SUM) const {
        all_reduce<T>(Span<T>(values), reduce);
    }
    // The all-reduce of one value.
    template <class T> T reduced(T value, hivemem_reduce reduce = HIVEMEM_REDUCE_SUM) const {
        all_reduce(Span<T>(&value, 1), reduce);
        return value;
    }
    template <class T> void broadcast(Span<T> values, size_t root) const {
        hivemem::check(hivemem_rank_broadcast(get(), detail::dtype_of_bits<T>(), values.data(), values.size(), root));
    }
    template <class List, class T = detail::element_of<List>> void broadcast(List &&values, size_t root) const {
        broadcast<T>(Span<T>(values), root);
    }
    template <class List, class T = detail::value_of<List>> auto all_gather(const List &values) const {
        return all_gather<T>(Span<const T>(values));
    }
    template <class List, class T = detail::value_of<List>>
    auto all_to_all(const List &values, Span<const size_t> lens) const {
        return all_to_all<T>(Span<const T>(values), lens);
    }
    template <class T> std::vector<View<T>> all_gather(Span<const T> values) const {
        return detail::views<T>(detail::arrays(size(), [&](hivemem_array **out) {
            return hivemem_rank_all_gather(get(), detail::dtype_of_bits<T>(), values.data(), values.size(), out,
                                           size());
        }));
    }
    template <class T> std::vector<View<T>> all_to_all(Span<const T> values, Span<const size_t> lens) const {
        return detail::views<T>(detail::arrays(lens.size(), [&](hivemem_array **out) {
            return hivemem_rank_all_to_all(get(), detail::dtype_of_bits<T>(), values.data(), values.size(), lens.data(),
                                           lens.size(), out);
        }));
    }

    Rank role(const std::string &name) const { return detail::make<Rank>(hivemem_rank_role, get(), name.c_str()); }
    std::vector<size_t> ranks_in_role(const std::string &name) const {
        auto indices = detail::make<Array>(hivemem_rank_ranks_in_role, get(), name.c_str()).view<int64_t>();
        return {indices.begin(), indices.end()};
    }
    std::optional<Rank> subgroup(Span<const size_t> indices) const {
        return detail::make_optional<Rank>(hivemem_rank_subgroup, get(), indices.data(), indices.size());
    }

    void send(size_t to, std::string_view bytes) const {
        hivemem::check(hivemem_rank_send(get(), to, bytes.data(), bytes.size()));
    }
    std::string receive(size_t from) const {
        return detail::bytes_of(detail::make<Array>(hivemem_rank_receive, get(), from));
    }
    Message receive_any() const {
        size_t from = 0;
        auto bytes = detail::make<Array>(hivemem_rank_receive_any, get(), &from);
        return {from, detail::bytes_of(bytes)};
    }
    std::optional<Message> try_receive(double seconds) const {
        size_t from = 0;
        auto bytes = detail::make_optional<Array>(hivemem_rank_try_receive, get(), seconds, &from);
        return bytes ? std::optional<Message>({from, detail::bytes_of(*bytes)}) : std::nullopt;
    }
};

namespace detail {

template <class Body, class... Arguments>
hivemem_status run_rank(void *body, const hivemem_rank *lent, Arguments... arguments) noexcept {
    auto run = [&] {
        const Rank rank(lent);
        auto call = [&] { return (*static_cast<Body *>(body))(rank, arguments...); };
        if constexpr (std::is_void_v<decltype(call())>) {
            call();
        } else {
            const std::string result = encode(call());
            check(hivemem_rank_set_result(lent, result.data(), result.size()));
        }
    };
    auto status = with_framework(lent, [&] { return guard(run); });
    guard(flush_streams);
    return status;
}

// The results of ranks that `start` runs.
template <class T, class Start> auto results(size_t ranks, Start start) {
    flush_streams();
    if constexpr (std::is_void_v<T>) {
        check(start(nullptr));
    } else {
        std::vector<T> all;
        for (const auto &array : arrays(ranks, start)) all.push_back(decode<T>(bytes_of(array)));
        return all;
    }
}

} // namespace detail

// Runs `body(const Rank &)` in forked processes. If it returns a value, this gives a vector of them. An exception in
// a rank fails the group, and its message comes back in the Error that this throws.
template <class Body> auto fork(size_t ranks, Body body, const GroupOptions &options = {}) {
    auto call = [](const hivemem_rank *rank, void *user) { return detail::run_rank<Body>(user, rank); };
    return detail::results<std::invoke_result_t<Body &, const Rank &>>(
        ranks, [&](hivemem_array **out) { return hivemem_fork(ranks, &options, call, &body, out); });
}

// In a rank that was spawned at `entry`, runs `body(const Rank &, std::string_view arguments)` and exits.
template <class Body> void enter(const std::string &entry, Body body) {
    auto call = [](const hivemem_rank *rank, const void *arguments, size_t len, void *user) {
        return detail::run_rank<Body>(user, rank, std::string_view(static_cast<const char *>(arguments), len));
    };
    check(hivemem_enter(entry.c_str(), call, &body));
}

// T is what the entry's function returns.
template <class T = void>
auto spawn(size_t ranks, const std::string &entry, std::string_view arguments = {}, const GroupOptions &options = {}) {
    return detail::results<T>(ranks, [&](hivemem_array **out) {
        return hivemem_spawn(ranks, &options, entry.c_str(), arguments.data(), arguments.size(), out);
    });
}

inline Rank join(const std::string &name, const GroupOptions &options = {}) {
    return detail::make<Rank>(hivemem_join, name.c_str(), &options);
}

inline Rank join_job(const GroupOptions &options = {}) { return detail::make<Rank>(hivemem_join_job, &options); }

inline Rank join_as(const std::string &name, size_t index, size_t ranks, const GroupOptions &options = {}) {
    return detail::make<Rank>(hivemem_join_as, name.c_str(), index, ranks, &options);
}

} // namespace hivemem
