/* Finding the largest magnitudes in groups, over the operations of an instruction set, whose header
 * is included first. */
#ifndef MO_KERNELS_EXTREMES_VECTOR_H
#define MO_KERNELS_EXTREMES_VECTOR_H

#include "kernels/extremes.h"
#include "kernels/prefetch.h"

enum { EXTREMES_AHEAD = 2048 };

MO_VECTOR_INLINE ints_t most(ints_t a, ints_t b) {
    return greater(a, b, 4);
}

MO_VECTOR_INLINE ints_t most_of_zipped(ints_t a, ints_t b, int width) {
    return most(zip(a, b, width, false), zip(a, b, width, true));
}

/* Word i of the result is the greatest word of vector i. Folding the vectors together takes three
 * operations for each, where folding one vector alone would take eight. */
MO_VECTOR_INLINE ints_t fold(const ints_t vectors[WORDS]) {
    ints_t fours[LANES];
#pragma GCC unroll 4
    for (ptrdiff_t i = 0; i < LANES; i++)
        fours[i] = most_of_zipped(most_of_zipped(vectors[4 * i], vectors[4 * i + 1], 4),
                                  most_of_zipped(vectors[4 * i + 2], vectors[4 * i + 3], 4), 8);
#pragma GCC unroll 2
    for (ptrdiff_t count = LANES / 2; count > 0; count /= 2)
#pragma GCC unroll 2
        for (ptrdiff_t i = 0; i < count; i++)
            fours[i] = most(unzip_lanes(fours[2 * i], fours[2 * i + 1], false),
                            unzip_lanes(fours[2 * i], fours[2 * i + 1], true));
    return fours[0];
}

/* Loads the bits of magnitudes, with 0 for those past the limit. With `by_sign` the sign bit is
 * kept, so a negative value is below zero. */
MO_VECTOR_INLINE ints_t load_counted(const uint8_t *at, ints_t limit, bool by_sign) {
    MO_PREFETCH_NEAR(at, EXTREMES_AHEAD);
    const ints_t bits = load(at), size = bits & INT32_MAX;
    return (by_sign ? bits : size) & ~(size > limit);
}

MO_VECTOR_INLINE void raise_all(int32_t *extremes, ints_t found) {
    store(extremes, most(load(extremes), found));
}

MO_VECTOR_INLINE void raise_each(int32_t *extremes, int64_t stride, int64_t count, ints_t found) {
    if (stride == 1 && count == WORDS) {
        raise_all(extremes, found);
        return;
    }
    for (int64_t i = 0; i < count; i++)
        extremes[i * stride] = MO_MAX(extremes[i * stride], found[i]);
}

/* Each row lies in one group. If rows are shorter than a vector, more rows follow in memory, so
 * whole vectors can be loaded. */
MO_VECTOR_INLINE void find_along_rows(const mo_extremes_t call, bool by_sign) {
    static const int32_t places[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    const int64_t last = MO_MAX(call.run.count - WORDS, 0), pitch = call.rows.stride[MO_SCALE];
    const ints_t limit =
        splat(call.limit) & (load(places) < (int32_t)MO_MIN(call.run.count, WORDS));
    for (int64_t first = 0; first < call.rows.count; first += WORDS) {
        const int64_t count = MO_MIN(call.rows.count - first, WORDS);
        ints_t highs[WORDS], lows[WORDS];
        for (int64_t row = 0; row < count; row++) {
            const uint8_t *values = call.values + 4 * (first + row) * call.rows.stride[MO_SRC];
            ints_t high = load_counted(values + 4 * last, limit, by_sign), low = high ^ INT32_MIN;
            for (int64_t at = 0; at < last; at += WORDS) {
                const ints_t value = load_counted(values + 4 * at, limit, by_sign);
                high = most(high, value);
                low = most(low, value ^ INT32_MIN);
            }
            highs[row] = high;
            lows[row] = low;
        }
        for (int64_t row = count; row < WORDS; row++)
            highs[row] = lows[row] = splat(0);
        raise_each(call.high + first * pitch, pitch, count, fold(highs));
        if (by_sign)
            raise_each(call.low + first * pitch, pitch, count, fold(lows));
    }
}

/* Each element of a row has a group of its own. */
MO_VECTOR_INLINE void find_across_rows(const mo_extremes_t call, bool by_sign) {
    const int64_t last = call.run.count - WORDS;
    for (int64_t row = 0; row < call.rows.count; row++)
        for (int64_t at = 0; at < call.run.count; at += WORDS) {
            const int64_t index = row * call.rows.stride[MO_SRC] + MO_MIN(at, last),
                          group = row * call.rows.stride[MO_SCALE] + MO_MIN(at, last);
            const ints_t value = load_counted(call.values + 4 * index, splat(call.limit), by_sign);
            raise_all(call.high + group, value);
            if (by_sign)
                raise_all(call.low + group, value ^ INT32_MIN);
        }
}

/* Short rows follow on from each other, and each column has a group. Every vector starts at the
 * start of a row, so a word always holds the same column. Returns how many rows are done. */
MO_VECTOR_INLINE int64_t find_down_columns(const mo_extremes_t call, bool by_sign) {
    const int64_t length = call.run.count, together = WORDS / length;
    ints_t high = splat(0), low = high;
    int64_t row = 0;
    for (; (call.rows.count - row) * length >= WORDS; row += together) {
        const ints_t value =
            load_counted(call.values + 4 * row * length, splat(call.limit), by_sign);
        high = most(high, value);
        low = most(low, value ^ INT32_MIN);
    }
    for (int64_t column = 0; column < length; column++) {
        int32_t highest = 0, lowest = 0;
        for (int64_t i = column; i < together * length; i += length) {
            highest = MO_MAX(highest, high[i]);
            lowest = MO_MAX(lowest, low[i]);
        }
        const int64_t group = column * call.run.stride[MO_SCALE];
        call.high[group] = MO_MAX(call.high[group], highest);
        if (by_sign)
            call.low[group] = MO_MAX(call.low[group], lowest);
    }
    return row;
}

static MO_VECTOR void find_extremes(const mo_extremes_t *given) {
    mo_extremes_t call = *given;
    const int64_t step = call.run.stride[MO_SCALE], length = call.run.count;
    const bool is_dense = call.run.stride[MO_SRC] == 1 && call.rows.stride[MO_SRC] == length,
               overlap = !step && is_dense && call.rows.count * length >= INT64_C(2) * WORDS;
    if (length < WORDS && is_dense && !call.rows.stride[MO_SCALE]) {
        const int64_t done =
            call.low ? find_down_columns(call, true) : find_down_columns(call, false);
        call.values += 4 * done * length;
        call.rows.count -= done;
        mo_find_extremes_scalar(&call);
        return;
    }
    if ((length < WORDS && !overlap) || call.run.stride[MO_SRC] != 1 || (step != 0 && step != 1)) {
        mo_find_extremes_scalar(&call);
        return;
    }
    if (length < WORDS) { /* a vector at one of the last rows would pass the end */
        mo_extremes_t rest = call;
        rest.rows.count = WORDS / length;
        call.rows.count -= rest.rows.count;
        rest.values += 4 * call.rows.count * length;
        rest.high += call.rows.count * call.rows.stride[MO_SCALE];
        rest.low = call.low ? call.low + (rest.high - call.high) : NULL;
        mo_find_extremes_scalar(&rest);
    }
    if (step && call.low)
        find_across_rows(call, true);
    else if (step)
        find_across_rows(call, false);
    else if (call.low)
        find_along_rows(call, true);
    else
        find_along_rows(call, false);
}

#endif
