// Datasets, their names and parts, and their hosts. An empty type name stands for the only type.
#pragma once

#include "store.hpp"

namespace hivemem {

using OpenOptions = Options<hivemem_open_options>;
using GenerateOptions = Options<hivemem_generate_options>;
using PartitionOptions = Options<hivemem_partition_options>;
using HostOptions = Options<hivemem_host_options>;
using ImportOptions = Options<hivemem_import_options>;
using TableOptions = Options<hivemem_table_options>;

class Names : public detail::Handle<hivemem_names, hivemem_names_free> {
  public:
    using Handle::Handle;

    size_t size() const { return detail::get<size_t>(hivemem_names_len, get()); }
    // A name that is an integer comes in decimal.
    std::string at(int64_t number) const {
        auto name = detail::get<hivemem_name>(hivemem_names_get, get(), number);
        return name.text ? std::string(name.text, name.len) : std::to_string(name.integer);
    }
    std::optional<int64_t> find(const std::string &name) const {
        return find_by(hivemem_names_find_text, name.c_str());
    }
    std::optional<int64_t> find(int64_t name) const { return find_by(hivemem_names_find_integer, name); }

  private:
    template <class Function, class Name> std::optional<int64_t> find_by(Function function, Name name) const {
        int64_t number;
        auto status = function(get(), name, &number);
        if (status == HIVEMEM_ERROR_NOT_FOUND) return std::nullopt;
        check(status);
        return number;
    }
};

class PartitionBook : public detail::Handle<hivemem_book, hivemem_book_free> {
  public:
    using Handle::Handle;

    Policy policy(const std::string &name) const {
        return detail::make<Policy>(hivemem_book_policy, get(), name.c_str());
    }
    std::vector<int64_t> to_homogeneous(hivemem_domain domain, const std::string &type, Ids ids) const {
        return detail::filled<int64_t>(ids.size(), [&](int64_t *out, size_t len) {
            return hivemem_book_to_homogeneous(get(), domain, type.c_str(), ids.data(), ids.size(), out, len);
        });
    }
    std::vector<hivemem_typed_id> to_typed(hivemem_domain domain, Ids ids) const {
        return detail::filled<hivemem_typed_id>(ids.size(), [&](hivemem_typed_id *out, size_t len) {
            return hivemem_book_to_typed(get(), domain, ids.data(), ids.size(), out, len);
        });
    }
};

struct Csc {
    Tensor indptr, indices, edge_ids;
};

// The edges of the type "SOURCE:RELATION:DESTINATION", which are borrowed.
struct EdgeList {
    const char *edge_type;
    Ids sources, destinations;
};

namespace detail {

// They borrow the strings.
inline std::vector<const char *> c_strings(Span<const std::string> texts) {
    std::vector<const char *> pointers;
    for (const auto &text : texts) {
        if (text.find('\0') != std::string::npos) throw Error(HIVEMEM_ERROR_INVALID, "a name or a path has a NUL");
        pointers.push_back(text.c_str());
    }
    return pointers;
}

inline size_t pair_count(Ids sources, Ids destinations) {
    if (sources.size() == destinations.size()) return sources.size();
    throw Error(HIVEMEM_ERROR_WRONG_SHAPE, "there are " + std::to_string(sources.size()) + " sources and " +
                                               std::to_string(destinations.size()) + " destinations");
}

} // namespace detail

class Dataset : public detail::Handle<hivemem_dataset, hivemem_dataset_free> {
  public:
    using Handle::Handle;

    static Dataset open(const std::string &folder, const OpenOptions &options = {}) {
        return detail::make<Dataset>(hivemem_dataset_open, folder.c_str(), &options);
    }
    static Dataset attach(const std::string &host) {
        return detail::make<Dataset>(hivemem_dataset_attach, host.c_str());
    }
    static Dataset generate(const GenerateOptions &options = {}) {
        return detail::make<Dataset>(hivemem_dataset_generate, &options);
    }
    static Dataset from_edges(size_t nodes, Ids sources, Ids destinations) {
        return detail::make<Dataset>(hivemem_dataset_from_edges, nodes, sources.data(), destinations.data(),
                                     detail::pair_count(sources, destinations));
    }
    static Dataset from_types(Span<const hivemem_node_type> node_types, Span<const EdgeList> edges) {
        std::vector<hivemem_edge_list> lists;
        for (const auto &[type, sources, destinations] : edges) {
            lists.push_back({type, sources.data(), destinations.data(), detail::pair_count(sources, destinations)});
        }
        return detail::make<Dataset>(hivemem_dataset_from_types, node_types.data(), node_types.size(), lists.data(),
                                     lists.size());
    }
    void save(const std::string &folder) const { check(hivemem_dataset_save(get(), folder.c_str())); }
    void force_save(const std::string &folder) const { check(hivemem_dataset_force_save(get(), folder.c_str())); }

    hivemem_dataset_info describe() const { return detail::get<hivemem_dataset_info>(hivemem_dataset_describe, get()); }
    size_t num_nodes() const { return describe().nodes; }
    size_t num_edges() const { return describe().edges; }
    Csc csc(const std::string &edge_type = {}) const {
        auto csc = detail::get<hivemem_csc>(hivemem_dataset_csc, get(), detail::text_or_null(edge_type));
        return {Tensor(csc.indptr), Tensor(csc.indices), Tensor(csc.edge_ids)};
    }
    template <class T>
    std::vector<T> aggregate(const Tensor &rows, int64_t first, size_t count, hivemem_aggregate how,
                             const std::string &edge_type = {}) const {
        return detail::filled<T>(count * rows.row_len(), [&](void *out, size_t len) {
            auto type = detail::text_or_null(edge_type);
            return hivemem_dataset_aggregate(get(), type, rows.get(), first, count, how, dtype_of<T>, out, len);
        });
    }

    void insert(const Key &key, hivemem_domain domain, const Tensor &tensor) {
        check(hivemem_dataset_insert(get(), key.c().group, key.c().name, domain, tensor.get()));
    }
    void remove(const Key &key) { check(hivemem_dataset_remove(get(), key.c().group, key.c().name)); }
    Tensor tensor(const Key &key) const {
        return detail::make<Tensor>(hivemem_dataset_tensor, get(), key.c().group, key.c().name);
    }
    Store store() const { return detail::make<Store>(hivemem_dataset_store, get()); }

    std::optional<Names> original_ids(const std::string &node_type = {}) const {
        return detail::make_optional<Names>(hivemem_dataset_original_ids, get(), detail::text_or_null(node_type));
    }
    void set_original_integers(Ids ids, const std::string &node_type = {}) {
        check(hivemem_dataset_set_original_integers(get(), detail::text_or_null(node_type), ids.data(), ids.size()));
    }
    void set_original_texts(Span<const std::string> ids, const std::string &node_type = {}) {
        auto texts = detail::c_strings(ids);
        check(hivemem_dataset_set_original_texts(get(), detail::text_or_null(node_type), texts.data(), texts.size()));
    }
    std::optional<Names> class_names(const Key &key) const {
        return detail::make_optional<Names>(hivemem_dataset_class_names, get(), key.c().group, key.c().name);
    }

    hivemem_partition_report partition(size_t parts, const PartitionOptions &options = {}) {
        return detail::get<hivemem_partition_report>(hivemem_dataset_partition, get(), parts, &options);
    }
    std::optional<PartitionBook> partition_book() const {
        return detail::make_optional<PartitionBook>(hivemem_dataset_partition_book, get());
    }
};

// It gives the report, as JSON.
inline std::string import_dataset(Span<const std::string> files, const std::string &folder,
                                  const ImportOptions &options = {}) {
    auto paths = detail::c_strings(files);
    return detail::bytes_of(detail::make<Array>(hivemem_import, paths.data(), paths.size(), folder.c_str(), &options));
}

inline std::string import_dataset(const char *file, const std::string &folder, const ImportOptions &options = {}) {
    return import_dataset(std::vector<std::string>{file}, folder, options);
}

inline hivemem_partition_report partition_folder(const std::string &folder, size_t parts,
                                                 const PartitionOptions &options = {}) {
    return detail::get<hivemem_partition_report>(hivemem_partition_folder, folder.c_str(), parts, &options);
}

class Host : public detail::Handle<hivemem_host, hivemem_host_free> {
  public:
    using Handle::Handle;

    static Host start(const Dataset &dataset, const HostOptions &options = {}) {
        return detail::make<Host>(hivemem_host_start, dataset.get(), &options);
    }
    static Host share(const Tensor &tensor, hivemem_live access, const std::string &name = {},
                      HostOptions options = {}) {
        if (!name.empty()) options.name = name.c_str();
        return detail::make<Host>(hivemem_host_share, tensor.get(), access, &options);
    }
    static Host open(const std::string &folder, const HostOptions &options = {}) {
        return detail::make<Host>(hivemem_host_open, folder.c_str(), &options);
    }
    static uint64_t reload(const std::string &name) { return detail::get<uint64_t>(hivemem_host_reload, name.c_str()); }

    std::string name() const { return detail::get<const char *>(hivemem_host_name, get()); }
    uint64_t publish(const Dataset &dataset) const {
        return detail::get<uint64_t>(hivemem_host_publish, get(), dataset.get());
    }
};

class Client : public detail::Handle<hivemem_client, hivemem_client_free> {
  public:
    using Handle::Handle;

    static Client attach(const std::string &host) { return detail::make<Client>(hivemem_client_attach, host.c_str()); }

    Dataset dataset() const { return detail::make<Dataset>(hivemem_client_dataset, get()); }
    uint64_t generation() const { return detail::get<uint64_t>(hivemem_client_generation, get()); }
    bool refresh() { return detail::get<bool>(hivemem_client_refresh, get()); }
};

} // namespace hivemem
