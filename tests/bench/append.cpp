/* One token appended to a cache within its reserve, beside libtorch's narrow and copy_. */
#include <memobj/memobj.hpp>

#include <ATen/Parallel.h>
#include <ATen/core/Tensor.h>
#include <ATen/ops/ones.h>

#include <algorithm>
#include <chrono>
#include <cstdio>

constexpr int64_t heads = 8, width = 128, batch = 64, rounds = 101;

template <class Append> static double nanoseconds_each(int64_t first, Append append) {
    const auto start = std::chrono::steady_clock::now();
    for (int64_t at = first; at < first + batch; at++)
        append(at);
    return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start)
               .count() /
           batch;
}

static void race(int64_t tokens, bool blocked) {
    const int64_t token_dims[] = {heads, 1, width};
    memobj::memory cache({MO_BF16, {heads, tokens + batch, width}, blocked ? "aBc16b" : "abc"},
                         MO_ZERO_DATA);
    const memobj::memory token({MO_BF16, {heads, 1, width}}, MO_ZERO_DATA);
    mo_reorder_plan_t *plan = nullptr;
    memobj::check(
        mo_reorder_plan_create_region(&plan, cache.desc().get(), token.desc().get(), token_dims));
    const int64_t block = blocked ? 16 : 1;
    const at::Tensor theirs =
        at::ones({heads, (tokens + batch) / block, width, block}, at::kBFloat16);
    const at::Tensor their_token = at::ones({heads, 1, width, 1}, at::kBFloat16);
    std::vector<double> times[2];
    for (int round = 0; round < rounds; round++) {
        cache.set_dims({heads, tokens, width});
        times[0].push_back(nanoseconds_each(tokens, [&](int64_t at) {
            const int64_t dims[] = {heads, at + 1, width}, start[] = {0, at, 0};
            memobj::check(mo_memory_set_dims(cache.get(), dims, 0, nullptr));
            memobj::check(mo_reorder_plan_run_region(plan, cache.get(), start, token.get(), nullptr,
                                                     nullptr));
        }));
        times[1].push_back(nanoseconds_each(tokens, [&](int64_t at) {
            const at::Tensor row = theirs.narrow(1, at / block, 1);
            (blocked ? row.narrow(3, at % block, 1) : row).copy_(their_token);
        }));
    }
    for (std::vector<double> &samples : times)
        std::sort(samples.begin(), samples.end());
    const double ours = times[0][rounds / 2], peer = times[1][rounds / 2];
    std::printf("%-8s T = %-6d %8.0f %8.0f  ratio: %.2f, target at least 3: %s\n",
                blocked ? "blocked" : "plain", static_cast<int>(tokens), ours, peer, peer / ours,
                peer >= 3 * ours ? "met" : "MISSED");
    mo_reorder_plan_release(plan);
}

int main() {
    at::set_num_threads(1);
    std::printf("\none append to bf16:8xTx128, in ns: ours, libtorch\n");
    for (const bool blocked : {false, true})
        for (const int64_t tokens : {512, 32768})
            race(tokens, blocked);
}
