// Serving a model from ranks in pipeline stages, and calling one.
#pragma once

#include "dataset.hpp"

namespace hivemem {

namespace detail {

inline std::vector<const char *> c_strings(const std::vector<std::string> &texts) {
    std::vector<const char *> strings;
    for (const auto &text : texts) strings.push_back(text.c_str());
    return strings;
}

} // namespace detail

// The named arrays of a request, of a batch or of an answer.
class Arrays : public detail::Handle<hivemem_arrays, hivemem_arrays_free> {
  public:
    using Handle::Handle;
    Arrays() : Handle(detail::get<hivemem_arrays *>(hivemem_arrays_new)) {}

    template <class T> Arrays &add(const std::string &name, Shape shape, Span<const T> values) {
        check(hivemem_arrays_add(get(), name.c_str(), dtype_of<T>, shape.data(), shape.size(), values.data(),
                                 values.size()));
        return *this;
    }
    template <class List, class T = detail::stored_value_of<List>>
    Arrays &add(const std::string &name, Shape shape, const List &values) {
        return add<T>(name, shape, Span<const T>(values));
    }
    Arrays &add_texts(const std::string &name, Shape shape, const std::vector<std::string> &texts) {
        check(hivemem_arrays_add_texts(get(), name.c_str(), shape.data(), shape.size(), detail::c_strings(texts).data(),
                                       texts.size()));
        return *this;
    }
    std::vector<std::string> texts(const std::string &name) const {
        std::vector<std::string> all;
        for (const auto &key : detail::keys(hivemem_arrays_texts, get(), name.c_str())) all.push_back(key.name);
        return all;
    }
    Array array(const std::string &name) const {
        return detail::make<Array>(hivemem_arrays_array, get(), name.c_str());
    }
    template <class T> View<const T> view(const std::string &name) const { return array(name).view<const T>(); }
    std::vector<Key> keys() const { return detail::keys(hivemem_arrays_keys, get()); }
};

// It is borrowed for one batch.
class Outputs {
  public:
    explicit Outputs(hivemem_outputs *lent) : lent_(lent) {}
    hivemem_outputs *get() const noexcept { return lent_; }

    template <class T> void put(const std::string &name, Shape shape, Span<const T> values) {
        check(hivemem_outputs_put(lent_, name.c_str(), dtype_of<T>, shape.data(), shape.size(), values.data(),
                                  values.size()));
    }
    template <class List, class T = detail::stored_value_of<List>>
    void put(const std::string &name, Shape shape, const List &values) {
        put<T>(name, shape, Span<const T>(values));
    }
    void put_texts(const std::string &name, Shape shape, const std::vector<std::string> &texts) {
        check(hivemem_outputs_put_texts(lent_, name.c_str(), shape.data(), shape.size(),
                                        detail::c_strings(texts).data(), texts.size()));
    }

  private:
    hivemem_outputs *lent_;
};

// It is borrowed by a rank's function.
class Stage {
  public:
    explicit Stage(const hivemem_stage *lent) : lent_(lent) {}
    const hivemem_stage *get() const noexcept { return lent_; }

    size_t index() const { return describe().index; }
    Rank rank() const { return Rank(describe().rank); }
    Rank group() const { return Rank(describe().group); }
    Dataset dataset() const { return detail::make<Dataset>(hivemem_stage_dataset, lent_); }
    uint64_t generation() const { return detail::get<uint64_t>(hivemem_stage_generation, lent_); }

    // Runs `function(const Arrays &, Outputs &)` on each batch. A std::invalid_argument blames the request.
    template <class Function> void serve(Function function) const {
        auto call = [](const hivemem_arrays *inputs, hivemem_outputs *outputs, void *user) {
            return detail::guard([&] {
                const Arrays given(inputs);
                Outputs taken(outputs);
                (*static_cast<Function *>(user))(given, taken);
            });
        };
        check(hivemem_stage_serve(lent_, call, &function));
    }

  private:
    hivemem_stage_info describe() const { return detail::get<hivemem_stage_info>(hivemem_stage_describe, lent_); }

    const hivemem_stage *lent_;
};

class Caller : public detail::Handle<hivemem_caller, hivemem_caller_free> {
  public:
    using Handle::Handle;

    static Caller connect(const std::string &name) {
        return detail::make<Caller>(hivemem_caller_connect, name.c_str());
    }

    Arrays call(const Arrays &inputs, double seconds = 0) const {
        return detail::make<Arrays>(hivemem_caller_call, get(), inputs.get(), seconds);
    }
    bool is_ready() const { return detail::get<bool>(hivemem_caller_is_ready, get()); }
};

class Server : public detail::Handle<hivemem_server, hivemem_server_free> {
  public:
    using Handle::Handle;

    Caller caller() const { return detail::make<Caller>(hivemem_server_caller, get()); }
    uint16_t http_port() const { return detail::get<uint16_t>(hivemem_server_http_port, get()); }
    void wait(double seconds) const { check(hivemem_server_wait(get(), seconds)); }
    void run() { check(hivemem_server_run(get())); }
    void stop() { check(hivemem_server_stop(get())); }
};

// The C declaration, which keeps its name, inputs and outputs. Set other fields directly.
class Servable : public Options<hivemem_servable> {
  public:
    explicit Servable(const std::string &own_name) : name_(own_name) {}

    template <class T> Servable &input(const std::string &array, Ids shape = {}, bool has_batch_dim = true) {
        inputs_.push_back({array, {shape.begin(), shape.end()}, dtype_of<T>, !has_batch_dim});
        return *this;
    }
    template <class T> Servable &output(const std::string &array, Ids shape = {}) {
        outputs_.push_back({array, {shape.begin(), shape.end()}, dtype_of<T>, false});
        return *this;
    }
    Servable &text_input(const std::string &array, Ids shape = {}, bool has_batch_dim = true) {
        inputs_.push_back({array, {shape.begin(), shape.end()}, hivemem_dtype(HIVEMEM_TEXT), !has_batch_dim});
        return *this;
    }
    Servable &text_output(const std::string &array, Ids shape = {}) {
        outputs_.push_back({array, {shape.begin(), shape.end()}, hivemem_dtype(HIVEMEM_TEXT), false});
        return *this;
    }

    static bool is_rank() noexcept { return hivemem_servable_is_rank(); }

    // Each rank runs `body(const Stage &)`.
    template <class Body> Server fork(Body body) const {
        detail::flush_streams();
        return detail::make<Server>(hivemem_server_fork, Declared(*this).get(), &run<Body>, &body);
    }
    Server launch(const std::vector<std::string> &command) const {
        const auto words = detail::c_strings(command);
        return detail::make<Server>(hivemem_server_launch, Declared(*this).get(), words.data(), words.size());
    }
    template <class Body> void join(Body body) const {
        check(hivemem_servable_join(Declared(*this).get(), run<Body>, &body));
    }

  private:
    struct Field {
        std::string name;
        std::vector<int64_t> shape;
        hivemem_dtype dtype;
        bool no_batch_dim;
    };

    // The C struct, pointing into a Servable.
    class Declared {
      public:
        explicit Declared(const Servable &servable)
            : c_(servable), inputs_(listed(servable.inputs_)), outputs_(listed(servable.outputs_)) {
            c_.name = servable.name_.c_str();
            c_.inputs = inputs_.data(), c_.input_count = inputs_.size();
            c_.outputs = outputs_.data(), c_.output_count = outputs_.size();
        }
        const hivemem_servable *get() const noexcept { return &c_; }

      private:
        static std::vector<hivemem_declared_array> listed(const std::vector<Field> &fields) {
            std::vector<hivemem_declared_array> list;
            for (const auto &field : fields) {
                list.push_back(
                    {field.name.c_str(), field.shape.data(), field.shape.size(), field.dtype, field.no_batch_dim});
            }
            return list;
        }

        hivemem_servable c_;
        std::vector<hivemem_declared_array> inputs_, outputs_;
    };

    template <class Body> static hivemem_status run(const hivemem_stage *lent, void *body) noexcept {
        auto status = detail::guard([&] { (*static_cast<Body *>(body))(static_cast<const Stage &>(Stage(lent))); });
        detail::guard(detail::flush_streams);
        return status;
    }

    std::string name_;
    std::vector<Field> inputs_, outputs_;
};

} // namespace hivemem
