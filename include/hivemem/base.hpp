// Errors, handles, keys, and typed views.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <exception>
#include <initializer_list>
#include <iterator>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "../hivemem.h"

namespace hivemem {

namespace detail {
template <class Body> hivemem_status guard(Body &&body) noexcept;
}

class Error : public std::runtime_error {
  public:
    Error(hivemem_status status, const std::string &message) : std::runtime_error(message), status_(status) {}
    hivemem_status status() const noexcept { return status_; }

  private:
    friend void check(hivemem_status);
    template <class Body> friend hivemem_status detail::guard(Body &&) noexcept;

    hivemem_status status_;
    bool is_from_library_ = false;
};

// Throws the error of a C call that has failed.
inline void check(hivemem_status status) {
    if (status == HIVEMEM_OK) return;
    Error error(status, hivemem_last_error());
    error.is_from_library_ = true;
    throw error;
}

// The bits of the two 16-bit floats.
struct f16 {
    uint16_t bits;
};
struct bf16 {
    uint16_t bits;
};

namespace detail {

template <class T> constexpr hivemem_dtype dtype_of() {
    if constexpr (std::is_same_v<T, bool>) return HIVEMEM_BOOL;
    else if constexpr (std::is_same_v<T, uint8_t>) return HIVEMEM_U8;
    else if constexpr (std::is_same_v<T, int8_t>) return HIVEMEM_I8;
    else if constexpr (std::is_same_v<T, int16_t>) return HIVEMEM_I16;
    else if constexpr (std::is_same_v<T, int32_t>) return HIVEMEM_I32;
    else if constexpr (std::is_same_v<T, int64_t> || std::is_same_v<T, long long>) return HIVEMEM_I64;
    else if constexpr (std::is_same_v<T, f16>) return HIVEMEM_F16;
    else if constexpr (std::is_same_v<T, bf16>) return HIVEMEM_BF16;
    else if constexpr (std::is_same_v<T, float>) return HIVEMEM_F32;
    else if constexpr (std::is_same_v<T, double>) return HIVEMEM_F64;
    else static_assert(sizeof(T) == 0, "hivemem has no dtype for this type");
}

template <class T>
inline constexpr bool is_wide_unsigned = std::is_integral_v<T> && std::is_unsigned_v<T> && sizeof(T) > 1;

// Collectives and views also take unsigned integers such as size_t, as the signed ones that have the same bits.
template <class T> constexpr hivemem_dtype dtype_of_bits() {
    if constexpr (is_wide_unsigned<T>) return dtype_of<std::make_signed_t<T>>();
    else return dtype_of<T>();
}

inline std::string dtype_name(hivemem_dtype dtype) {
    const char *names[] = {"bool", "u8", "i8", "i16", "i32", "i64", "f16", "bf16", "f32", "f64"};
    return dtype >= HIVEMEM_BOOL && dtype <= HIVEMEM_F64 ? names[dtype - HIVEMEM_BOOL] : "unknown";
}

// Calls a C function whose last argument is its output, and gives that.
template <class Out, class... Parameters, class... Arguments>
Out get(hivemem_status (*function)(Parameters...), Arguments... arguments) {
    Out out{};
    check(function(arguments..., &out));
    return out;
}

// Runs the body of a callback. No exception may pass through the library, so it becomes a status.
template <class Body> hivemem_status guard(Body &&body) noexcept {
    try {
        body();
        return HIVEMEM_OK;
    } catch (const Error &error) {
        // The library still has this error, with all its facts.
        if (error.status() != HIVEMEM_OK && std::string_view(error.what()) == hivemem_last_error())
            return error.status();
        bool is_refusal = error.status() == HIVEMEM_ERROR_INVALID && !error.is_from_library_;
        return is_refusal ? hivemem_refuse(error.what()) : hivemem_fail(error.what());
    } catch (const std::invalid_argument &error) {
        return hivemem_refuse(error.what());
    } catch (const std::exception &error) {
        return hivemem_fail(error.what());
    } catch (...) {
        return hivemem_fail("an exception that is no std::exception");
    }
}

template <class C, void (*Free)(C *)> class Handle {
  public:
    using c_type = C;

    // Takes over a handle from the C API.
    explicit Handle(C *owned) : pointer_(owned, Free) {}
    // Borrows one, which must outlast this and its copies.
    explicit Handle(const C *borrowed) : pointer_(std::shared_ptr<void>(), const_cast<C *>(borrowed)) {}

    C *get() const noexcept { return pointer_.get(); }

  protected:
    std::shared_ptr<C> pointer_;
};

// Like get, for a handle.
template <class Wrapper, class Function, class... Arguments> Wrapper make(Function function, Arguments... arguments) {
    return Wrapper(get<typename Wrapper::c_type *>(function, arguments...));
}

// Like make, where the handle may be NULL.
template <class Wrapper, class Function, class... Arguments>
std::optional<Wrapper> make_optional(Function function, Arguments... arguments) {
    auto *handle = get<typename Wrapper::c_type *>(function, arguments...);
    return handle ? std::optional<Wrapper>(Wrapper(handle)) : std::nullopt;
}

inline const char *text_or_null(const std::string &text) { return text.empty() ? nullptr : text.c_str(); }

template <class List> using element_of = std::remove_pointer_t<decltype(std::data(std::declval<List &>()))>;
template <class List> using value_of = std::remove_cv_t<element_of<List>>;
// The elements of a tensor that is made from a list. Sizes become int64_t.
template <class List>
using stored_value_of = std::conditional_t<std::is_same_v<value_of<List>, size_t>, int64_t, value_of<List>>;

// Whether a list of IDs or of sizes can be copied from one of other integers.
template <class From, class To>
inline constexpr bool converts = (std::is_same_v<To, const int64_t> || std::is_same_v<To, const size_t>) &&
                                 std::is_integral_v<From> && sizeof(From) > 1 && !std::is_same_v<const From, To>;

template <class To, class List> std::shared_ptr<std::vector<To>> converted(const List &list) {
    auto copy = std::make_shared<std::vector<To>>(std::data(list), std::data(list) + std::size(list));
    for (size_t at = 0; at < copy->size(); ++at) {
        // Integers of the other signedness fit only if their top bit is clear.
        if (std::is_signed_v<To> != std::is_signed_v<value_of<List>> && static_cast<int64_t>((*copy)[at]) < 0)
            throw Error(HIVEMEM_ERROR_OUT_OF_RANGE, std::to_string(std::data(list)[at]) + " is no ID or size");
    }
    return copy;
}

} // namespace detail

template <class T> inline constexpr hivemem_dtype dtype_of = detail::dtype_of<std::remove_cv_t<T>>();

// One of the C API's options structs, with its size set and every other field at its default.
template <class C> struct Options : C {
    Options() : C{} { this->size = sizeof(C); }
};

// Elements that are borrowed for a call: a pointer and a length, a contiguous container, or a braced list. IDs and
// sizes may be integers of any other type too, which are copied.
template <class T> class Span {
  public:
    Span() = default;
    template <class Pointer, std::enable_if_t<std::is_convertible_v<Pointer, T *>, int> = 0>
    Span(Pointer data, size_t size) : data_(data), size_(size) {}
    template <class List, std::enable_if_t<std::is_convertible_v<detail::element_of<List> (*)[], T (*)[]> &&
                                               !std::is_same_v<std::decay_t<List>, Span>,
                                           int> = 0>
    Span(List &&list) : Span(std::data(list), std::size(list)) {}
    template <class U = std::remove_const_t<T>, std::enable_if_t<!std::is_same_v<U, bool>, int> = 0>
    Span(std::initializer_list<std::remove_const_t<T>> list) : Span(list.begin(), list.size()) {}
    // Here the type is deduced, since a pointer and a length would convert to two booleans.
    template <class U, std::enable_if_t<std::is_same_v<U, bool> && std::is_same_v<const U, T>, long> = 0>
    Span(std::initializer_list<U> list) : Span(list.begin(), list.size()) {}

    template <class List, std::enable_if_t<detail::converts<detail::value_of<List>, T>, long> = 0>
    Span(const List &list)
        : copy_(detail::converted<std::remove_const_t<T>>(list)), data_(copy_->data()), size_(copy_->size()) {}
    template <class U, std::enable_if_t<detail::converts<U, T> && std::is_signed_v<U> != std::is_signed_v<T>, char> = 0>
    Span(std::initializer_list<U> list) : Span(std::vector<U>(list)) {}

    T *data() const noexcept { return data_; }
    size_t size() const noexcept { return size_; }
    bool empty() const noexcept { return size_ == 0; }
    T *begin() const noexcept { return data_; }
    T *end() const noexcept { return data_ + size_; }
    T &operator[](size_t index) const noexcept { return data_[index]; }

  private:
    std::shared_ptr<std::vector<std::remove_cv_t<T>>> copy_;
    T *data_ = nullptr;
    size_t size_ = 0;
};

using Ids = Span<const int64_t>;
using Shape = Span<const size_t>;

// Typed elements where they lie, in row-major order. It keeps their memory alive, unless a callback borrowed that.
template <class T> class View {
  public:
    // Throws unless the elements are of type T, and that is const where they are read-only.
    View(const hivemem_view &view, std::shared_ptr<const void> owner) : view_(view), owner_(std::move(owner)) {
        constexpr hivemem_dtype needed = detail::dtype_of_bits<std::remove_cv_t<T>>();
        if (view.dtype != needed) {
            throw Error(HIVEMEM_ERROR_WRONG_DTYPE, "the array holds " + detail::dtype_name(view.dtype) +
                                                       " values, where " + detail::dtype_name(needed) +
                                                       " values are needed");
        }
        if (!view.writable && !std::is_const_v<T>) {
            throw Error(HIVEMEM_ERROR_FROZEN, "the array is read-only; view it as const elements");
        }
    }

    T *data() const noexcept { return static_cast<T *>(view_.data); }
    size_t size() const noexcept { return view_.len; }
    bool empty() const noexcept { return size() == 0; }
    T *begin() const noexcept { return data(); }
    T *end() const noexcept { return data() + size(); }
    T &operator[](size_t index) const noexcept { return data()[index]; }

    std::vector<size_t> shape() const { return {view_.shape, view_.shape + view_.ndim}; }
    size_t rows() const noexcept { return view_.ndim ? view_.shape[0] : 1; }
    size_t row_len() const noexcept {
        size_t len = 1;
        for (size_t axis = 1; axis < view_.ndim; ++axis) len *= view_.shape[axis];
        return len;
    }
    Span<T> row(size_t index) const noexcept { return {data() + index * row_len(), row_len()}; }
    T &operator()(size_t row, size_t column) const noexcept { return data()[row * row_len() + column]; }

  private:
    hivemem_view view_;
    std::shared_ptr<const void> owner_;
};

// Elements of any dtype, with whatever keeps them alive.
class Array : public detail::Handle<hivemem_array, hivemem_array_free> {
  public:
    using Handle::Handle;

    hivemem_view untyped() const { return detail::get<hivemem_view>(hivemem_array_view, get()); }
    template <class T> View<T> view() const { return {untyped(), pointer_}; }

    // The caller calls the result's deleter.
    DLManagedTensorVersioned *to_dlpack() const {
        return detail::get<DLManagedTensorVersioned *>(hivemem_array_to_dlpack, get());
    }
    DLManagedTensor *to_unversioned_dlpack() const {
        return detail::get<DLManagedTensor *>(hivemem_array_to_unversioned_dlpack, get());
    }
};

// A tensor's key: "x", or Key("paper", "x"). An empty group is none.
struct Key {
    std::string group, name;

    Key(const char *name_) : name(name_) {}
    Key(std::string name_) : name(std::move(name_)) {}
    Key(std::string group_, std::string name_) : group(std::move(group_)), name(std::move(name_)) {}

    // It borrows this key.
    hivemem_key c() const noexcept { return {detail::text_or_null(group), name.c_str()}; }

    friend bool operator==(const Key &a, const Key &b) { return a.group == b.group && a.name == b.name; }
    friend bool operator!=(const Key &a, const Key &b) { return !(a == b); }
};

namespace detail {

template <class Function, class... Arguments> std::vector<Key> keys(Function function, Arguments... arguments) {
    auto list = make<Handle<hivemem_keys, hivemem_keys_free>>(function, arguments...);
    const hivemem_key *first;
    size_t count;
    check(hivemem_keys_view(list.get(), &first, &count));
    std::vector<Key> copies;
    for (const auto &key : Span<const hivemem_key>(first, count))
        copies.emplace_back(key.group ? key.group : "", key.name);
    return copies;
}

// Lets a C function fill so many places with arrays.
template <class Call> std::vector<Array> arrays(size_t count, Call call) {
    std::vector<hivemem_array *> handles(count);
    check(call(handles.data()));
    return std::vector<Array>(handles.begin(), handles.end());
}

template <class T> std::vector<View<T>> views(const std::vector<Array> &arrays) {
    std::vector<View<T>> all;
    for (const auto &array : arrays) all.push_back(array.view<T>());
    return all;
}

} // namespace detail

} // namespace hivemem
