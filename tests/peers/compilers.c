/* The device kernel through NVIDIA's and AMD's own compilers, which need no driver. */
#include "device/vendor_compiler.h"
#include "launch/kernel.h"
#include "support/devices.h"

#include <dlfcn.h>

enum { MAX_VARIANTS = 1024, SHARES = 8 };

static const mo_backend_t gpu = {.group_size = MO_MAX_GROUP_SIZE,
                                 .max_argument_size = MO_MOST_ARGUMENT_BYTES,
                                 .exact_floats = true};

static bool is_real(mo_dtype_t dtype) {
    return mo_dtype_is_integral(dtype) || mo_traits[dtype].class_of == MO_CLASS_FLOAT;
}

static bool is_wanted(mo_variant_t variant) {
    if (!is_real(variant.dst) || !is_real(variant.src))
        return false;
    if (variant.measures)
        return variant.dst == MO_F32 && !variant.flags;
    if (variant.flags == MO_COPIES_BITS)
        return variant.dst == variant.src && mo_traits[variant.dst].class_of == MO_CLASS_UNSIGNED;
    return true;
}

static int list_tuned_variants(mo_variant_t *variants) {
    static const uint8_t flags[] = {0, 0, MO_COPIES_BITS, MO_QUANTIZES, MO_DEQUANTIZES};
    int count = 0;
    for (int kind = 0; kind < COUNT(flags); kind++)
        for (int dst = 1; dst < MO_DTYPE_END; dst++)
            for (int src = 1; src < MO_DTYPE_END; src++) {
                const mo_variant_t wanted = {(uint8_t)dst, (uint8_t)src, flags[kind], kind == 0};
                if (is_wanted(wanted) && mo_choose_variant(wanted, INT64_MAX).dst)
                    variants[count++] = wanted;
            }
    return count;
}

/* The stand-in is the driver, and has no GPU for real code. */
static mo_status_t build(mo_compiler_t *compiler, mo_compiler_kind_t kind, const char *source) {
    void *standin = dlopen(STANDIN, RTLD_NOW), *kernel = NULL;
    *compiler = (mo_compiler_t){kind, standin, standin, .home = ""};
    char path[4096];
    snprintf(path, sizeof path, "%s/lib/libnvrtc.so", getenv("PEERS"));
    setenv("MEMOBJ_NVRTC_LIBRARY", path, true);
    setenv("MEMOBJ_HIPRTC_LIBRARY", "libamdhip64.so", true);
    return mo_compiler_build(compiler, source, &kernel);
}

/* Returns the log. */
static const char *compile(const mo_compiler_t *compiler, mo_variant_t variant,
                           const char *const *options, int count) {
    static char log[1 << 20];
    char *source = mo_kernel_source(&gpu, variant);
    void *program = NULL;
    ck_assert(compiler->CreateProgram(&program, source, "memobj.cu", 0, NULL, NULL) == 0);
    const int code = compiler->CompileProgram(program, count, options);
    ck_assert(compiler->GetProgramLog(program, log) == 0 || code == 0);
    EXPECT(code == 0, "types %d from %d, flags %d: %.2000s", variant.dst, variant.src,
           variant.flags, log);
    compiler->DestroyProgram(&program);
    free(source);
    return log;
}

static const mo_variant_t samples[] = {
    {0}, {MO_BF16, MO_F32, 0, false}, {MO_S4, MO_F16, MO_QUANTIZES, false}};

TEST_EACH(nvrtc_takes_our_options_and_makes_machine_code, COUNT(samples)) {
    mo_compiler_t compiler;
    char *source = mo_kernel_source(&gpu, samples[_i]);
    FAILS(MO_DEVICE_ERROR, "failed to load a kernel from nvrtc (error 209)",
          build(&compiler, MO_NVRTC, source));
    free(source);
}

TEST(nvrtc_is_found_beside_the_runtime) {
    char path[4096];
    snprintf(path, sizeof path, "%s/lib/libcudart.so", getenv("PEERS"));
    mo_compiler_t compiler = {MO_NVRTC, dlopen(path, RTLD_NOW), dlopen(STANDIN, RTLD_NOW),
                              .home = ""};
    ck_assert_ptr_nonnull(compiler.runtime);
    FAILS(MO_DEVICE_ERROR, "nvrtc failed to compile",
          mo_compiler_build(&compiler, "int i = absent;", &(void *){NULL}));
}

/* It is never asked to compile, so it has not looked for them itself. */
TEST(the_builtins_of_nvrtc_are_loaded_with_it) {
    mo_compiler_t compiler = {MO_NVRTC, dlopen(STANDIN, RTLD_NOW), .home = ""};
    char name[4096];
    int major = 0, minor = 0;
    snprintf(name, sizeof name, "%s/lib/libnvrtc.so", getenv("PEERS"));
    setenv("MEMOBJ_NVRTC_LIBRARY", name, true);
    FAILS(MO_UNSUPPORTED, "cuModuleLoadData is missing",
          mo_compiler_build(&compiler, "", &(void *){NULL}));
    compiler.Version(&major, &minor);
    snprintf(name, sizeof name, "libnvrtc-builtins.so.%d.%d", major, minor);
    ck_assert_ptr_nonnull(dlopen(name, RTLD_NOW | RTLD_NOLOAD));
}

/* A GPU's stack is in its main memory. */
TEST_EACH(a_thread_keeps_its_work_in_registers, COUNT(samples)) {
    mo_compiler_t compiler;
    FAILS(MO_DEVICE_ERROR, "absent", build(&compiler, MO_NVRTC, "int i = absent;"));
    const char *log =
                   compile(&compiler, samples[_i],
                           (const char *[]){"--gpu-architecture=sm_90", "--ptxas-options=-v"}, 2),
               *frame = strstr(log, " bytes stack frame");
    ck_assert_ptr_nonnull(frame);
    while (frame[-1] != ' ')
        frame--;
    EXPECT(strtol(frame, NULL, 10) <= 64, "%s", log);
}

/* Optimising them all would take a quarter of an hour. */
TEST_EACH(nvrtc_compiles_every_variant, SHARES) {
    mo_variant_t variants[MAX_VARIANTS];
    mo_compiler_t compiler;
    FAILS(MO_DEVICE_ERROR, "error: identifier \"absent\"",
          build(&compiler, MO_NVRTC, "int i = absent;"));
    const int count = list_tuned_variants(variants);
    ck_assert_int_gt(count, 400);
    for (int i = _i; i < count; i += SHARES)
        compile(&compiler, variants[i],
                (const char *[]){"--gpu-architecture=compute_90", "--Ofast-compile=max"}, 2);
}

TEST_EACH(hiprtc_compiles_the_kernel, COUNT(samples)) {
    mo_compiler_t compiler;
    FAILS(MO_DEVICE_ERROR, "hiprtc failed to compile",
          build(&compiler, MO_HIPRTC, "int i = absent;"));
    compile(&compiler, samples[_i],
            (const char *[]){"--gpu-architecture=gfx90a", "-O3", "-ffp-contract=off", "-w"}, 4);
}
