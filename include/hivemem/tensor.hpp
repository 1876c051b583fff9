// Tensors, and who owns their rows.
#pragma once

#include "base.hpp"

namespace hivemem {

namespace detail {

// A vector of so many elements, which a C function fills. std::vector<bool> has no array of its own.
template <class T, class Fill> std::vector<T> filled(size_t len, Fill fill) {
    std::vector<std::conditional_t<std::is_same_v<T, bool>, uint8_t, T>> out(len);
    check(fill(out.data(), len));
    if constexpr (std::is_same_v<T, bool>) return std::vector<bool>(out.begin(), out.end());
    else return out;
}

} // namespace detail

// A const Tensor is a const handle: the rows may still be pushed to.
class Tensor : public detail::Handle<hivemem_tensor, hivemem_tensor_free> {
  public:
    using Handle::Handle;

    template <class T> static Tensor frozen(Shape shape, Span<const T> values) {
        return detail::make<Tensor>(hivemem_tensor_frozen, dtype_of<T>, shape.data(), shape.size(), values.data(),
                                    values.size());
    }
    template <class List, class T = detail::stored_value_of<List>>
    static Tensor frozen(Shape shape, const List &values) {
        return frozen<T>(shape, Span<const T>(values));
    }
    // `fill` gets a Span<T> of zeros to write in place.
    template <class T, class Fill> static Tensor frozen_with(Shape shape, Fill fill) {
        auto call = [](void *values, size_t len, void *user) {
            return detail::guard([&] { (*static_cast<Fill *>(user))(Span<T>(static_cast<T *>(values), len)); });
        };
        return detail::make<Tensor>(hivemem_tensor_frozen_with, dtype_of<T>, shape.data(), shape.size(), +call, &fill);
    }
    // A mutable tensor.
    template <class T> static Tensor copy_of(Shape shape, Span<const T> values) {
        return detail::make<Tensor>(hivemem_tensor_mutable, dtype_of<T>, shape.data(), shape.size(), values.data(),
                                    values.size());
    }
    template <class List, class T = detail::stored_value_of<List>>
    static Tensor copy_of(Shape shape, const List &values) {
        return copy_of<T>(shape, Span<const T>(values));
    }
    static Tensor attach(const std::string &host) { return detail::make<Tensor>(hivemem_tensor_attach, host.c_str()); }
    template <class T> static Tensor zeros(Shape shape) {
        return detail::make<Tensor>(hivemem_tensor_zeros, dtype_of<T>, shape.data(), shape.size());
    }
    template <class T> static Tensor from_posix_segment(const std::string &name, Shape shape) {
        return detail::make<Tensor>(hivemem_tensor_from_posix_segment, name.c_str(), dtype_of<T>, shape.data(),
                                    shape.size());
    }
    void to_posix_segment(const std::string &name) const {
        check(hivemem_tensor_to_posix_segment(get(), name.c_str()));
    }
    Tensor to_frozen() const { return detail::make<Tensor>(hivemem_tensor_to_frozen, get()); }
    Tensor to_mutable() const { return detail::make<Tensor>(hivemem_tensor_to_mutable, get()); }

    hivemem_tensor_info describe() const { return detail::get<hivemem_tensor_info>(hivemem_tensor_describe, get()); }
    hivemem_dtype dtype() const { return describe().dtype; }
    size_t rows() const { return describe().rows; }
    size_t row_len() const { return describe().row_len; }
    bool is_frozen() const { return describe().frozen; }
    bool is_writable() const { return detail::get<bool>(hivemem_tensor_is_writable, get()); }
    std::vector<size_t> shape() const {
        auto info = describe();
        return {info.shape, info.shape + info.ndim};
    }
    size_t count_nonzero() const { return detail::get<size_t>(hivemem_tensor_count_nonzero, get()); }

    // T is const unless the tensor is writable.
    template <class T> View<T> view() const {
        return {detail::get<hivemem_view>(hivemem_tensor_view, get()), pointer_};
    }
    Array writable_array() const { return detail::make<Array>(hivemem_tensor_writable_array, get()); }
    hivemem_segment segment() const { return detail::get<hivemem_segment>(hivemem_tensor_segment, get()); }
    // The caller calls the result's deleter.
    DLManagedTensorVersioned *to_dlpack() const {
        return detail::get<DLManagedTensorVersioned *>(hivemem_tensor_to_dlpack, get());
    }

    template <class T> void pull_into(Ids ids, Span<T> out) const {
        check(hivemem_tensor_pull(get(), ids.data(), ids.size(), dtype_of<T>, out.data(), out.size()));
    }
    template <class List, class T = detail::element_of<List>> void pull_into(Ids ids, List &&out) const {
        pull_into<T>(ids, Span<T>(out));
    }
    template <class T> std::vector<T> pull(Ids ids) const { return pull_by<T>(hivemem_tensor_pull, ids); }
    template <class T> std::vector<T> pull_as(Ids ids) const { return pull_by<T>(hivemem_tensor_pull_as, ids); }
    template <class T> void push(Ids ids, Span<const T> values, hivemem_update update = HIVEMEM_UPDATE_ASSIGN) const {
        check(hivemem_tensor_push(get(), ids.data(), ids.size(), dtype_of<T>, values.data(), values.size(), update));
    }
    template <class List, class T = detail::stored_value_of<List>>
    void push(Ids ids, const List &values, hivemem_update update = HIVEMEM_UPDATE_ASSIGN) const {
        push<T>(ids, Span<const T>(values), update);
    }
    template <class T, std::enable_if_t<std::is_floating_point_v<T>, int> = 0>
    void push(Ids ids, std::initializer_list<T> values, hivemem_update update = HIVEMEM_UPDATE_ASSIGN) const {
        push<T>(ids, Span<const T>(values.begin(), values.size()), update);
    }
    // `change` gets a position in `ids`, and that row as a Span<T>.
    template <class T, class Change> void modify(Ids ids, Change change) const {
        auto call = [](size_t position, void *row, size_t len, void *user) {
            return detail::guard(
                [&] { (*static_cast<Change *>(user))(position, Span<T>(static_cast<T *>(row), len)); });
        };
        check(hivemem_tensor_modify(get(), ids.data(), ids.size(), dtype_of<T>, call, &change));
    }

  private:
    template <class T> std::vector<T> pull_by(decltype(hivemem_tensor_pull) function, Ids ids) const {
        return detail::filled<T>(ids.size() * row_len(), [&](void *out, size_t len) {
            return function(get(), ids.data(), ids.size(), dtype_of<T>, out, len);
        });
    }
};

class Policy : public detail::Handle<hivemem_policy, hivemem_policy_free> {
  public:
    using Handle::Handle;

    static Policy even(size_t len, size_t parts) { return detail::make<Policy>(hivemem_policy_even, len, parts); }
    static Policy from_sizes(Span<const size_t> sizes) {
        return detail::make<Policy>(hivemem_policy_from_sizes, sizes.data(), sizes.size());
    }
    static Policy from_owners(Ids owners, size_t parts) {
        return detail::make<Policy>(hivemem_policy_from_owners, owners.data(), owners.size(), parts);
    }

    size_t parts() const { return detail::get<hivemem_policy_info>(hivemem_policy_describe, get()).parts; }
    size_t size() const { return detail::get<hivemem_policy_info>(hivemem_policy_describe, get()).len; }
    hivemem_place locate(int64_t id) const { return detail::get<hivemem_place>(hivemem_policy_locate, get(), id); }
    View<int64_t> ids(size_t part) const {
        return detail::make<Array>(hivemem_policy_ids, get(), part).view<int64_t>();
    }
    View<int64_t> split(Ids all, size_t index, size_t ranks) const {
        return detail::make<Array>(hivemem_policy_split, get(), all.data(), all.size(), index, ranks).view<int64_t>();
    }
};

} // namespace hivemem
