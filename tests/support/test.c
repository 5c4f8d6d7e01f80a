#include "support/test.h"

#include <unistd.h>

const char *skip_unless_native(int turn) {
    (void)turn;
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    return "a sanitizer manages this process's memory";
#elif defined(MO_SIMULATED_AVX512)
    return "simulated vectors take memory that real ones do not";
#else
    return getenv("MEMOBJ_QEMU") ? "an emulator manages this process's memory" : NULL;
#endif
}

static mo_isa_t isa_of(int turn) {
    return turn == 0        ? MO_ISA_SCALAR
           : ISA_TURNS == 2 ? MO_ISA_NEON
           : turn == 1      ? MO_ISA_AVX2
                            : MO_ISA_AVX512;
}

const char *skip_without_isa(int turn) {
    const mo_isa_t before = mo_cpu_get_isa();
    const bool runs = mo_cpu_set_isa(isa_of(turn)) == MO_OK;
    mo_cpu_set_isa(before);
    return runs ? NULL : "this CPU lacks that instruction set";
}

void use_isa(int turn) {
    OK(mo_cpu_set_isa(isa_of(turn)));
    ck_assert_int_eq(mo_cpu_get_isa(), isa_of(turn));
}

const char *skip_without_vector_isa(int turn) {
    return skip_without_isa(1 + turn % (ISA_TURNS - 1));
}

int use_vector_isa(int turn) {
    use_isa(1 + turn % (ISA_TURNS - 1));
    return turn / (ISA_TURNS - 1);
}

const char *skip_on_32_bits(int turn) {
    (void)turn;
    return sizeof(size_t) == 4 ? "a 32-bit process cannot address it" : NULL;
}

bool same_bytes(const void *a, const void *b, size_t size) {
    return memcmp(a, b, size) == 0;
}

int scaled_down(int trials) {
    const char *slowdown = getenv("MEMOBJ_SLOWDOWN");
    long divisor = slowdown ? strtol(slowdown, NULL, 10) : 1;
    return divisor > 1 ? trials / (int)divisor + 1 : trials;
}

int scaled_down_over(int kinds, int trials) {
    return scaled_down(trials) > kinds ? scaled_down(trials) : kinds;
}

const char *skip_without_data(int turn) {
    (void)turn;
    const char *folder = getenv("MEMOBJ_DATA");
    return folder && access(folder, R_OK) == 0 ? NULL : "MEMOBJ_DATA names no folder";
}

FILE *open_data(const char *name) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%s", getenv("MEMOBJ_DATA"), name);
    FILE *file = fopen(path, "r");
    EXPECT(file, "cannot open %s", path);
    return file;
}
