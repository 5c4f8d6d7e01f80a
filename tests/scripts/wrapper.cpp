/* The C++ header: references, exceptions and adopted containers. */
#include <memobj/memobj.hpp>

#include <cstdio>
#include <cstdlib>

#define EXPECT(...) ((__VA_ARGS__) ? (void)0 : (std::printf("line %d\n", __LINE__), std::exit(1)))

using memobj::memory;

template <class Work> static bool throws(mo_status_t status, Work work) {
    try {
        work();
    } catch (const memobj::error &error) {
        return error.status() == status && *error.what();
    }
    return false;
}

static void adopts_containers() {
    std::vector<float> numbers = {1, 2, 3, 4, 5, 6};
    const float *address = numbers.data();
    EXPECT(throws(MO_INVALID_ARGUMENT, [&] { memory::adopt("f32:7", std::move(numbers)); }));
    EXPECT(numbers.data() == address);
    const memory flipped =
        memory::adopt({MO_F32, {2, 3}}, std::move(numbers)).slice({0, 2}, {2, 3}, {1, -1});
    EXPECT(flipped.data<float>() == address && flipped.format() == "[[3. 2. 1.]\n [6. 5. 4.]]");

    int deletions = 0;
    const auto count = [&](const int *pointer) { deletions++, delete pointer; };
    memory one =
        memory::adopt("s32:1", std::unique_ptr<const int, decltype(count)>(new int(7), count), 1);
    memory copy = one;
    one = {};
    EXPECT(deletions == 0 && copy.at({0}) == 7 &&
           throws(MO_NOT_WRITABLE, [&] { copy.data<int>(); }));
    copy.make_writable();
    EXPECT(deletions == 1 && *copy.data<int>() == 7);

    const std::shared_ptr<double[]> shared(new double[2]{1, 2});
    one = memory::adopt("f64:2", shared, 2).broadcast({3, 2}).permute({1, 0});
    EXPECT(shared.use_count() == 2 && one.at({1, 2}) == 2);
    one = one.clone();
    EXPECT(shared.use_count() == 1 && one.ownership() == MO_OWNERSHIP_OWNED);
}

static void grows_and_compares() {
    const float row[] = {1, 2};
    const memory token = memory::borrow("f32:1x2", row, 2);
    const memobj::stream stream{memobj::device("cpu")};
    memory cache("bf16:0x2:Ab16a"), plain(memobj::desc::strided(MO_F32, {2, 2}, {1, 2}));
    cache.reserve({32, 2});
    cache.set_dims({2, 2}, MO_ZERO_DATA, stream);
    memobj::reorder_region(cache, {1, 0}, token, {}, {1, 2});
    memobj::reorder(plain, cache);
    stream.wait();
    EXPECT(cache.desc() == memobj::desc(MO_BF16, {2, 2}, "Ab16a") &&
           plain.desc().strides() == memobj::dims{1, 2});
    EXPECT(memobj::compare(plain, cache).differing == 0 &&
           cache.desc().format() == "bf16:2x2:Ab16a");
    plain.slice({0, 0}, {1, 1}).fill(4);
    EXPECT(memobj::compare(plain, cache, 1).worst_error == 4);
    EXPECT(token.reshape({2}).view("u32:1", 4).at({0}) == 0x40000000 &&
           token.as_layout("s8:1x2").at({0, 1}) == 2);
    EXPECT(throws(MO_INVALID_ARGUMENT, [&] { cache.set_dims({2}); }));
    EXPECT(throws(MO_INVALID_ARGUMENT, [] { memobj::desc("f33:2"); }));
}

static void derives_descriptors() {
    const auto base = memobj::desc::parse_with_dims("f32:strides=8,1", {2, 3});
    EXPECT(!base.is_dense() && base.with_dtype(MO_S8) == "s8:2x3:strides=8,1");
    EXPECT(base.with_dims({4, 5}) == "f32:4x5" && base.with_layout("ba").is_dense());
    EXPECT(throws(MO_INVALID_ARGUMENT, [&] { base.with_dims({4}); }));
}

static void scales_and_gathers() {
    const auto rows = memory::adopt("f32:2x2", std::vector<float>{127, 2, -254, 8});
    const auto order = memory::adopt("s32:2", std::vector<int32_t>{1, 0});
    const auto cache = memory::create_scaled("s8:2x2", MO_SCALES_ABSMAX, {1, 2}, MO_F16);
    memobj::scatter(cache, rows, 0, order);
    EXPECT(cache.is_scaled() && cache.at({0, 1}) == 8 && cache.view_codes().at({0, 1}) == 4);
    EXPECT(cache.scales().at({0, 0}) == 2 && !cache.zero_points() && !cache.tensor_scale());
    const memory back("f32:2x2");
    memobj::gather(back, cache.view_codes().with_scales(cache.scales(), cache.group()), 0, order);
    EXPECT(memobj::compare(back, rows).differing == 0);
    EXPECT(throws(MO_UNSUPPORTED, [&] { cache.reshape({4}); }));
    EXPECT(throws(MO_INVALID_ARGUMENT, [&] { rows.scales(); }));
}

int main() {
    scales_and_gathers();
    derives_descriptors();
    adopts_containers();
    grows_and_compares();
    EXPECT(mo_device_live_bytes(nullptr) == 0);
}
