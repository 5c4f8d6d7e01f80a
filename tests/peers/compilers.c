/* The device kernel through NVIDIA's and AMD's own compilers, which need no driver. */
#include "device/vendor_compiler.h"
#include "support/kernel_cases.h"

#include <dlfcn.h>

/* Gives the last kernel that a case needs, or after the last case the general kernel. */
static const char *source_of(int which) {
    static const kernel_case_t small = {REORDER, "f16:3", "f32:3", .group = {0}};
    mo_checker_set_enabled(false); /* It would build a kernel to fill new buffers. */
    check_kernel_case(standin_device(0), which < KERNEL_CASES ? &kernel_cases[which] : &small);
    return use_standin()->last_source;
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

/* Returns the log. `*code` gets the machine code, and `*size` its length. */
static const char *compile(const mo_compiler_t *compiler, const char *source,
                           const char *const *options, int count, char **code, size_t *size) {
    static char log[1 << 20];
    void *program = NULL;
    ck_assert(compiler->CreateProgram(&program, source, "memobj.cu", 0, NULL, NULL) == 0);
    const int status = compiler->CompileProgram(program, count, options);
    ck_assert(compiler->GetProgramLog(program, log) == 0 || status == 0);
    EXPECT(status == 0, "%.2000s", log);
    ck_assert(compiler->GetCUBINSize(program, size) == 0 &&
              compiler->GetCUBIN(program, *code = (char *)scratch(0, *size)) == 0);
    compiler->DestroyProgram(&program);
    return log;
}

TEST(nvrtc_takes_our_options_and_makes_machine_code) {
    mo_compiler_t compiler;
    FAILS(MO_DEVICE_ERROR, "failed to load a kernel from nvrtc (error 209)",
          build(&compiler, MO_NVRTC, source_of(0)));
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

/* Private memory lies in a GPU's main memory. Before sm_70 arguments cannot be read in place, and
 * sm_75 is the oldest that this compiler knows, so that is told to take the older way. */
static void check_registers(int which, bool is_older) {
    const char *source = source_of(which),
               *options[] = {"--fmad=false", "--ptxas-options=-v",
                             is_older ? "--gpu-architecture=sm_75" : "--gpu-architecture=sm_90"};
    char *code = NULL;
    size_t size = 0;
    mo_compiler_t compiler;
    if (is_older)
        *strchr(strstr(source, "__CUDA_ARCH__ >= 700"), '7') = '9';
    FAILS(MO_DEVICE_ERROR, "error: identifier \"absent\"",
          build(&compiler, MO_NVRTC, "int i = absent;"));
    const char *log = compile(&compiler, source, options, COUNT(options), &code, &size),
               *used = strstr(log, "Used ");
    EXPECT(strstr(log, " 0 bytes stack frame") && used &&
               strtol(used + strlen("Used "), NULL, 10) <= 64,
           "%s", log);
}

/* The code's notes are in MessagePack, where 0 is a zero byte. */
static void check_hip(int which) {
    static const char none[] = ".private_segment_fixed_size";
    const char *source = source_of(which);
    char *code = NULL;
    size_t size = 0;
    mo_compiler_t compiler;
    FAILS(MO_DEVICE_ERROR, "hiprtc failed to compile",
          build(&compiler, MO_HIPRTC, "int i = absent;"));
    compile(&compiler, source,
            (const char *[]){"--gpu-architecture=gfx90a", "-O3", "-ffp-contract=off", "-w"}, 4,
            &code, &size);
    ck_assert_ptr_nonnull(memmem(code, size, none, sizeof none));
}

static void check_with_compiler(int which, int compiler) {
    if (compiler == 2)
        check_hip(which);
    else
        check_registers(which, compiler == 1);
}

TEST_EACH(samples_fit_in_registers, 12) {
    check_with_compiler(KERNEL_CASES - _i / 3 * 9, _i % 3);
}

TEST_EACH(every_kernel_fits_in_registers, 3 * KERNEL_CASES) {
    check_with_compiler(_i / 3, _i % 3);
}
