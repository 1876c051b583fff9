// A rank's result as the bytes that pass to its parent.
#pragma once

#include <cstring>
#include <functional>
#include <tuple>
#include <variant>

#include "base.hpp"

namespace hivemem::detail {

template <class T, template <class> class Expression, class = void> inline constexpr bool has = false;
template <class T, template <class> class Expression>
inline constexpr bool has<T, Expression, std::void_t<Expression<T>>> = true;

// Strings, vectors, maps, sets and the other containers that own their items.
template <class T> using allocator_of = typename T::allocator_type;
template <class T> using mapped_of = typename T::mapped_type;
// Pairs, tuples and arrays.
template <class T> using tuple_size_of = decltype(std::tuple_size<T>::value);
// Spans, and also smart pointers.
template <class T> using element_type_of = typename T::element_type;
template <class T> using category_of = typename std::iterator_traits<T>::iterator_category;

template <class T> inline constexpr bool is_optional = false;
template <class T> inline constexpr bool is_optional<std::optional<T>> = true;

template <class T> constexpr bool points_elsewhere();

template <class T> inline constexpr bool is_view = has<T, element_type_of> || has<T, category_of>;
template <class T> inline constexpr bool is_view<Span<T>> = true;
template <class T> inline constexpr bool is_view<View<T>> = true;
template <class T> inline constexpr bool is_view<std::initializer_list<T>> = true;
template <class T> inline constexpr bool is_view<std::reference_wrapper<T>> = true;
template <class... T> inline constexpr bool is_view<std::basic_string_view<T...>> = true;
template <class T> inline constexpr bool is_view<std::optional<T>> = points_elsewhere<T>();
template <class... T> inline constexpr bool is_view<std::variant<T...>> = (points_elsewhere<T>() || ...);

// A struct's fields are found by initialising it from so many of these.
struct AnyField {
    template <class T> operator T() const;
};
struct OwnedField {
    template <class T, std::enable_if_t<!points_elsewhere<T>(), int> = 0> operator T() const;
    template <class T, std::enable_if_t<points_elsewhere<T>(), long> = 0> operator T() const = delete;
};

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wmissing-braces"
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"
template <class T, class Field, size_t... At>
auto takes(std::index_sequence<At...>) -> decltype(T{(void(At), Field{})...}, std::true_type{});
#pragma GCC diagnostic pop
template <class T, class Field> std::false_type takes(...);
template <class T, class Field, size_t Count>
inline constexpr bool takes_fields = decltype(takes<T, Field>(std::make_index_sequence<Count>{}))::value;

// Each item of an array counts as a field, and only so many are looked at.
template <class T, size_t Least = 0, size_t Most = std::min<size_t>(sizeof(T), 512)> constexpr size_t field_count() {
    constexpr size_t middle = (Least + Most + 1) / 2;
    if constexpr (Least == Most) return Least;
    else if constexpr (takes_fields<T, AnyField, middle>) return field_count<T, middle, Most>();
    else return field_count<T, Least, middle - 1>();
}

template <class T> constexpr bool points_elsewhere() {
    if constexpr (std::is_pointer_v<T> || std::is_reference_v<T>) return true;
    else if constexpr (is_view<std::remove_cv_t<T>>) return true;
    else if constexpr (std::is_class_v<T> && std::is_aggregate_v<T>)
        return field_count<T>() > 0 && !takes_fields<T, OwnedField, field_count<T>()>;
    else return false;
}

template <class T> void write_value(std::string &bytes, const T &value) {
    static_assert(!points_elsewhere<T>(), "a rank's result may have no pointer or view, which would dangle in the "
                                          "parent; return a std::vector or a std::string");
    if constexpr (has<T, allocator_of>) {
        write_value(bytes, static_cast<size_t>(std::distance(value.begin(), value.end())));
        for (const typename T::value_type &item : value) write_value(bytes, item);
    } else if constexpr (is_optional<T>) {
        write_value(bytes, value.has_value());
        if (value) write_value(bytes, *value);
    } else if constexpr (has<T, tuple_size_of> && !(std::is_trivially_copyable_v<T> && std::is_aggregate_v<T>)) {
        std::apply([&](const auto &...items) { (write_value(bytes, items), ...); }, value);
    } else {
        static_assert(std::is_trivially_copyable_v<T>, "a rank's result is trivially copyable, or is a container, "
                                                       "pair, tuple or optional of such values");
        bytes.append(reinterpret_cast<const char *>(&value), sizeof value);
    }
}

inline Error other_type() { return {HIVEMEM_ERROR_WRONG_SHAPE, "a rank's result is of another type"}; }

template <class T, class = void> struct ItemOf {
    using type = typename T::value_type;
};
template <class T> struct ItemOf<T, std::void_t<mapped_of<T>>> {
    using type = std::pair<typename T::key_type, mapped_of<T>>;
};

template <class T> void read_value(std::string_view &bytes, T &value) {
    static_assert(!points_elsewhere<T>(), "a rank's result may have no pointer or view");
    if constexpr (has<T, allocator_of>) {
        size_t count = 0;
        for (read_value(bytes, count); count > 0; --count) {
            typename ItemOf<T>::type item{};
            read_value(bytes, item);
            value.insert(value.end(), std::move(item));
        }
    } else if constexpr (is_optional<T>) {
        uint8_t has_value = 0;
        read_value(bytes, has_value);
        if (has_value) read_value(bytes, value.emplace());
    } else if constexpr (has<T, tuple_size_of> && !(std::is_trivially_copyable_v<T> && std::is_aggregate_v<T>)) {
        std::apply([&](auto &...items) { (read_value(bytes, items), ...); }, value);
    } else {
        if (bytes.size() < sizeof value) throw other_type();
        std::memcpy(static_cast<void *>(&value), bytes.data(), sizeof value);
        bytes.remove_prefix(sizeof value);
    }
}

// A string alone is just its bytes, as a rank in C would give them.
template <class T> std::string encode(const T &value) {
    std::string bytes;
    if constexpr (std::is_same_v<T, std::string>) bytes = value;
    else write_value(bytes, value);
    return bytes;
}

template <class T> T decode(std::string bytes) {
    if constexpr (std::is_same_v<T, std::string>) {
        return bytes;
    } else {
        T value;
        std::string_view rest = bytes;
        read_value(rest, value);
        if (!rest.empty()) throw other_type();
        return value;
    }
}

} // namespace hivemem::detail
