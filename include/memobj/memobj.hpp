/** @file
 * The library for C++17: values that retain and release, and failures as exceptions.
 *
 * Each method is the C call of that name. A copy of a value is another reference to the same
 * object. For the rest, pass get() to the C call and its status to check(). */
#ifndef MO_MEMOBJ_HPP
#define MO_MEMOBJ_HPP

#include <memobj/memobj.h>

#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

namespace memobj {

/** What a failed call throws. what() is the library's message. */
class error : public std::runtime_error {
  public:
    /** The message is copied. */
    error(mo_status_t status, const char *message) : std::runtime_error(message), status_(status) {
    }
    /** The status that the C call returned. */
    mo_status_t status() const noexcept {
        return status_;
    }

  private:
    mo_status_t status_;
};

/** Throws an error unless the status is MO_OK. */
inline void check(mo_status_t status) {
    if (status != MO_OK)
        throw error(status, mo_last_error());
}

/** Dims, strides or an index: one number for each dim. */
using dims = std::vector<int64_t>;

namespace detail {

template <class T, auto Retain, auto Release> class reference {
  public:
    reference() noexcept = default;
    reference(const reference &other) noexcept : pointer_(Retain(other.pointer_)) {
    }
    reference(reference &&other) noexcept : pointer_(other.release()) {
    }
    ~reference() {
        Release(pointer_);
    }
    reference &operator=(reference other) noexcept {
        std::swap(pointer_, other.pointer_);
        return *this;
    }

    T *get() const noexcept {
        return pointer_;
    }
    explicit operator bool() const noexcept {
        return pointer_ != nullptr;
    }

    /** Hands the reference to the caller. */
    T *release() noexcept {
        return std::exchange(pointer_, nullptr);
    }

    /** Drops the reference, and is the `out` of a C call that gives another. */
    T **out() noexcept {
        Release(release());
        return &pointer_;
    }

  private:
    T *pointer_ = nullptr;
};

template <class Value, class Call, class... Arguments>
Value make(Call call, Arguments... arguments) {
    Value value;
    check(call(value.out(), arguments...));
    return value;
}

/* The C calls cannot see how long an array is. */
template <class T> const T *one_per_dim(const std::vector<T> &list, int rank) {
    if (list.size() != static_cast<size_t>(rank))
        throw error(MO_INVALID_ARGUMENT,
                    (std::to_string(list.size()) + " entries for " + std::to_string(rank) + " dims")
                        .c_str());
    return list.data();
}

inline int rank_of(const dims &list) {
    return static_cast<int>(list.size());
}

} // namespace detail

/** A reference to a mo_device_t. */
class device : public detail::reference<mo_device_t, mo_device_retain, mo_device_release> {
  public:
    /** The CPU. */
    device() = default;
    /** As mo_device_open. */
    explicit device(const char *name) {
        check(mo_device_open(out(), name));
    }
};

/** A reference to a mo_stream_t. */
class stream : public detail::reference<mo_stream_t, mo_stream_retain, mo_stream_release> {
  public:
    /** None, so work is done on return. */
    stream() = default;
    /** As mo_stream_create. */
    explicit stream(const device &on) {
        check(mo_stream_create(out(), on.get()));
    }
    /** As mo_stream_wait. */
    void wait() const {
        check(mo_stream_wait(get()));
    }
};

/** A reference to a mo_desc_t. Text converts to one. */
class desc : public detail::reference<mo_desc_t, mo_desc_retain, mo_desc_release> {
  public:
    desc() = default;
    /** As mo_desc_parse. */
    desc(const char *text) {
        check(mo_desc_parse(out(), text));
    }
    /** As mo_desc_parse. */
    desc(const std::string &text) : desc(text.c_str()) {
    }
    /** As mo_desc_create. */
    desc(mo_dtype_t type, const memobj::dims &sizes, const char *layout = nullptr) {
        check(mo_desc_create(out(), type, detail::rank_of(sizes), sizes.data(), layout));
    }
    /** For text that leaves out the dims, such as "f32:nChw16c". */
    static desc parse_with_dims(const char *text, const memobj::dims &sizes) {
        return detail::make<desc>(mo_desc_parse_with_dims, text, detail::rank_of(sizes),
                                  sizes.data());
    }
    /** As mo_desc_create_strided. */
    static desc strided(mo_dtype_t type, const memobj::dims &sizes, const memobj::dims &steps) {
        const int count = detail::rank_of(sizes);
        return detail::make<desc>(mo_desc_create_strided, type, count, sizes.data(),
                                  detail::one_per_dim(steps, count));
    }

    /** The type of the elements. */
    mo_dtype_t dtype() const noexcept {
        return mo_desc_dtype(get());
    }
    /** The number of dims. */
    int rank() const noexcept {
        return mo_desc_rank(get());
    }
    /** The bytes that a buffer must hold. */
    size_t size() const noexcept {
        return mo_desc_size(get());
    }
    /** The dims, in their logical order. */
    memobj::dims dims() const {
        return memobj::dims(mo_desc_dims(get()), mo_desc_dims(get()) + rank());
    }
    /** As mo_desc_strides. */
    memobj::dims strides() const {
        return memobj::dims(mo_desc_strides(get()), mo_desc_strides(get()) + rank());
    }
    /** As mo_desc_is_dense. */
    bool is_dense() const noexcept {
        return mo_desc_is_dense(get());
    }

    /** The same layout in another type, by mo_desc_create_like. */
    desc with_dtype(mo_dtype_t type) const {
        return detail::make<desc>(mo_desc_create_like, get(), type, nullptr, nullptr);
    }
    /** A dense descriptor with other dims, by mo_desc_create_like. */
    desc with_dims(const memobj::dims &sizes) const {
        return detail::make<desc>(mo_desc_create_like, get(), dtype(),
                                  detail::one_per_dim(sizes, rank()), nullptr);
    }
    /** A dense descriptor in another layout, by mo_desc_create_like. */
    desc with_layout(const char *layout) const {
        return detail::make<desc>(mo_desc_create_like, get(), dtype(), nullptr, layout);
    }

    /** The descriptor's text. */
    std::string format() const {
        char text[MO_DESC_TEXT_SIZE];
        return std::string(text, mo_desc_format(get(), text, sizeof text));
    }

    /** As mo_desc_equal. */
    friend bool operator==(const desc &a, const desc &b) noexcept {
        return mo_desc_equal(a.get(), b.get());
    }
    /** The opposite of mo_desc_equal. */
    friend bool operator!=(const desc &a, const desc &b) noexcept {
        return !(a == b);
    }
};

/** A reference to a mo_memory_t. */
class memory : public detail::reference<mo_memory_t, mo_memory_retain, mo_memory_release> {
  public:
    memory() = default;
    /** As mo_memory_create. */
    explicit memory(const memobj::desc &layout, unsigned flags = 0, const device &on = {}) {
        check(mo_memory_create(out(), layout.get(), on.get(), flags));
    }

    /** On `count` of your own elements, which you keep alive. Const ones make it read-only. */
    template <class T>
    static memory borrow(const memobj::desc &layout, T *data, size_t count, unsigned flags = 0) {
        return wrap(layout, data, count, flags, nullptr, nullptr);
    }

    /** Keeps the container until the last view has gone. If this throws, it is still yours. */
    template <class T, class A>
    static memory adopt(const memobj::desc &layout, std::vector<T, A> &&owner, unsigned flags = 0) {
        return hold(layout, owner, owner.data(), owner.size(), flags);
    }
    /** The same for `count` elements behind a pointer. */
    template <class T, class D>
    static memory adopt(const memobj::desc &layout, std::unique_ptr<T, D> &&owner, size_t count,
                        unsigned flags = 0) {
        return hold(layout, owner, owner.get(), count, flags);
    }
    /** The same, sharing the pointer's ownership. */
    template <class T>
    static memory adopt(const memobj::desc &layout, std::shared_ptr<T> owner, size_t count,
                        unsigned flags = 0) {
        return hold(layout, owner, owner.get(), count, flags);
    }

    /** Codes with their scales. Leave out `zero_point_type` for no zero points. */
    static memory create_scaled(const memobj::desc &layout, mo_scale_rule_t rule, const dims &group,
                                mo_dtype_t scale_type, mo_dtype_t zero_point_type = {},
                                unsigned flags = 0, const device &on = {}) {
        const mo_scheme_t scheme = {sizeof scheme, 0,
                                    rule,          detail::one_per_dim(group, layout.rank()),
                                    scale_type,    zero_point_type};
        return detail::make<memory>(mo_memory_create_scaled, layout.get(), &scheme, on.get(),
                                    flags);
    }

    /** `flags` are those of mo_quant_t. */
    memory with_scales(const memory &scales, const dims &group,
                       mo_scale_rule_t rule = MO_SCALES_GIVEN, const memory &zero_points = {},
                       const memory &tensor_scale = {}, unsigned flags = 0) const {
        const mo_quant_t quant = {sizeof quant,      flags,        rule,
                                  each(group),       scales.get(), zero_points.get(),
                                  tensor_scale.get()};
        return derive(mo_memory_with_scales, &quant);
    }
    /** As mo_memory_is_scaled. */
    bool is_scaled() const noexcept {
        return mo_memory_is_scaled(get());
    }

    /** A scaled object's codes, as an ordinary object. */
    memory view_codes() const {
        return derive(mo_memory_view_codes);
    }
    /** A scaled object's scales. */
    memory scales() const {
        return share(quant().scales);
    }
    /** A scaled object's zero points, or an empty value if it has none. */
    memory zero_points() const {
        return share(quant().zero_points);
    }
    /** A scaled object's tensor scale, or an empty value if it has none. */
    memory tensor_scale() const {
        return share(quant().tensor_scale);
    }
    /** On each dim of a scaled object, how many indices share a scale. */
    dims group() const {
        const int64_t *sizes = quant().group;
        return dims(sizes, sizes + rank());
    }

    /** The object's descriptor. */
    memobj::desc desc() const {
        memobj::desc shared;
        *shared.out() = mo_desc_retain(mo_memory_desc(get()));
        return shared;
    }
    /** The number of dims. */
    int rank() const noexcept {
        return mo_desc_rank(mo_memory_desc(get()));
    }
    /** Who frees the buffer. */
    mo_ownership_t ownership() const noexcept {
        return mo_memory_ownership(get());
    }
    /** As mo_memory_is_read_only. */
    bool is_read_only() const noexcept {
        return mo_memory_is_read_only(get());
    }

    /** The handle. `T` must be const if the object is read-only. */
    template <class T = void> T *data() const {
        if (!std::is_const_v<T> && is_read_only())
            throw error(MO_NOT_WRITABLE, "the object is read-only, so ask for const data");
        return static_cast<T *>(mo_memory_get_data_handle(get()));
    }

    /** As mo_memory_slice. */
    memory slice(const dims &start, const dims &sizes) const {
        return derive(mo_memory_slice, each(start), each(sizes));
    }
    /** As mo_memory_slice_step. */
    memory slice(const dims &start, const dims &sizes, const dims &steps) const {
        return derive(mo_memory_slice_step, each(start), each(sizes), each(steps));
    }
    /** As mo_memory_permute. */
    memory permute(const std::vector<int> &axes) const {
        return derive(mo_memory_permute, detail::one_per_dim(axes, rank()));
    }
    /** As mo_memory_reshape. */
    memory reshape(const dims &sizes) const {
        return derive(mo_memory_reshape, detail::rank_of(sizes), sizes.data());
    }
    /** As mo_memory_broadcast. */
    memory broadcast(const dims &sizes) const {
        return derive(mo_memory_broadcast, detail::rank_of(sizes), sizes.data());
    }
    /** As mo_memory_view. */
    memory view(const memobj::desc &layout, size_t byte_offset = 0, unsigned flags = 0) const {
        return derive(mo_memory_view, layout.get(), byte_offset, flags);
    }
    /** As mo_memory_as_layout. */
    memory as_layout(const memobj::desc &layout, size_t alignment = 0,
                     const stream &on = {}) const {
        return derive(mo_memory_as_layout, layout.get(), alignment, nullptr, on.get());
    }
    /** As mo_memory_clone. */
    memory clone(const device &to = {}, const stream &on = {}) const {
        return derive(mo_memory_clone, to.get(), on.get());
    }

    /** As mo_memory_reserve. */
    void reserve(const dims &sizes, const stream &on = {}) {
        check(mo_memory_reserve(get(), each(sizes), on.get()));
    }
    /** As mo_memory_set_dims, which keeps the data. */
    void set_dims(const dims &sizes, unsigned flags = 0, const stream &on = {}) {
        check(mo_memory_set_dims(get(), each(sizes), flags, on.get()));
    }
    /** As mo_memory_make_writable. */
    void make_writable(const stream &on = {}) {
        check(mo_memory_make_writable(get(), on.get()));
    }
    /** As mo_memory_fill. */
    void fill(double value, const stream &on = {}) const {
        check(mo_memory_fill(get(), value, on.get()));
    }

    /** Reads one element. It is slow, and meant for tests. */
    double at(const dims &index) const {
        double value = 0;
        check(mo_memory_get_element(get(), each(index), MO_F64, &value));
        return value;
    }
    /** The values as text, by mo_memory_format. */
    std::string format(const stream &on = {}) const {
        size_t length = 0;
        check(mo_memory_format(get(), nullptr, 0, &length, on.get()));
        std::string text(length, ' ');
        check(mo_memory_format(get(), text.data(), length + 1, nullptr, on.get()));
        return text;
    }

  private:
    mo_quant_t quant() const {
        mo_quant_t given = {};
        given.struct_size = sizeof given;
        check(mo_memory_get_quant(get(), &given));
        return given;
    }

    static memory share(mo_memory_t *object) {
        memory shared;
        *shared.out() = mo_memory_retain(object);
        return shared;
    }

    const int64_t *each(const dims &list) const {
        return detail::one_per_dim(list, rank());
    }

    template <class Call, class... Arguments>
    memory derive(Call call, Arguments... arguments) const {
        return detail::make<memory>(call, get(), arguments...);
    }

    template <class T>
    static memory wrap(const memobj::desc &layout, T *data, size_t count, unsigned flags,
                       void (*on_release)(void *, void *), void *context) {
        const mo_buffer_t buffer = {const_cast<std::remove_const_t<T> *>(data), count * sizeof(T),
                                    on_release, context};
        return detail::make<memory>(mo_memory_wrap, layout.get(), nullptr, &buffer,
                                    flags | (std::is_const_v<T> ? unsigned{MO_READ_ONLY} : 0U));
    }

    template <class Owner, class T>
    static memory hold(const memobj::desc &layout, Owner &owner, T *data, size_t count,
                       unsigned flags) {
        using holder = std::optional<Owner>;
        auto held = std::make_unique<holder>();
        memory made = wrap(
            layout, data, count, flags,
            [](void *, void *kept) { delete static_cast<holder *>(kept); }, held.get());
        held.release()->emplace(std::move(owner));
        return made;
    }
};

/** As mo_reorder. */
inline void reorder(const memory &dst, const memory &src,
                    const mo_reorder_options_t *options = nullptr, const stream &on = {}) {
    check(mo_reorder(dst.get(), src.get(), options, on.get()));
}

/** An empty start is the origin. */
inline void reorder_region(const memory &dst, const dims &dst_start, const memory &src,
                           const dims &src_start, const dims &sizes, const stream &on = {}) {
    const auto start = [&](const dims &list) {
        return list.empty() ? nullptr : detail::one_per_dim(list, dst.rank());
    };
    check(mo_reorder_region(dst.get(), start(dst_start), src.get(), start(src_start),
                            detail::one_per_dim(sizes, dst.rank()), on.get()));
}

/** As mo_gather. */
inline void gather(const memory &dst, const memory &src, int axis, const memory &indices,
                   unsigned flags = 0, const stream &on = {}) {
    check(mo_gather(dst.get(), src.get(), axis, indices.get(), flags, on.get()));
}

/** As mo_scatter. */
inline void scatter(const memory &dst, const memory &src, int axis, const memory &indices,
                    unsigned flags = 0, const stream &on = {}) {
    check(mo_scatter(dst.get(), src.get(), axis, indices.get(), flags, on.get()));
}

/** As mo_memory_compare. */
inline mo_comparison_t compare(const memory &actual, const memory &expected, double absolute = 0,
                               double relative = 0, const stream &on = {}) {
    mo_comparison_t result = {};
    result.struct_size = sizeof result;
    check(mo_memory_compare(actual.get(), expected.get(), absolute, relative, &result, on.get()));
    return result;
}

} // namespace memobj

#endif
