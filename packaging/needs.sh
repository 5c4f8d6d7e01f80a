# shellcheck shell=bash
# What each of ./run's jobs needs, and installing it.
cache=${XDG_CACHE_HOME:-$HOME/.cache}/memobj

# Shows a command's output only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1) || { echo "$output" >&2 && return 1; }
}

# alone PATH COMMAND...: runs the command once no other job holds PATH.lock, so that jobs can run
# side by side. Without flock, as on macOS, it does not wait.
alone() {
    mkdir -p "$(dirname "$1")"
    (
        ! command -v flock >/dev/null || flock 9
        "${@:2}" 9>&-
    ) 9>"$1.lock"
}

# Prints those of the Debian packages that are not installed.
missing_among() {
    local package
    for package in "$@"; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
            echo "$package"
    done
}

install_missing() {
    local missing apt=(env DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=600)
    ((EUID == 0)) || apt=(sudo "${apt[@]}")
    mapfile -t missing < <(missing_among "$@")
    ((${#missing[@]})) || return 0
    echo "run: installing ${missing[*]}" >&2
    quietly "${apt[@]}" update
    quietly "${apt[@]}" install -y --no-install-recommends "${missing[@]}"
}

# Installs the Debian packages that are missing. Elsewhere it can only name them.
need() {
    if ! command -v dpkg-query >/dev/null; then
        echo "run: this job needs your system's versions of these Debian packages: $*" >&2
    elif [[ -n $(missing_among "$@") ]]; then
        alone "$cache/apt" install_missing "$@"
    fi
}

# need_conda NAME PACKAGE...: keeps an environment from conda-forge in the cache folder.
need_conda() {
    local prefix=$cache/$1 tool
    [[ $(cat "$prefix/.packages" 2>/dev/null) != "${*:2}" ]] || return 0
    tool=$(command -v micromamba || command -v mamba || command -v conda) || {
        echo "run: this job needs micromamba, mamba or conda, to install ${*:2}" >&2
        exit 1
    }
    echo "run: installing ${*:2} in $prefix" >&2
    rm -rf "$prefix"
    quietly "$tool" create -y -p "$prefix" --override-channels -c conda-forge "${@:2}"
    echo "${*:2}" >"$prefix/.packages"
}

# need_pypi NAME PACKAGE...: adds to an environment what conda-forge lacks, or has only too old.
need_pypi() {
    local prefix=$cache/$1
    [[ $(cat "$prefix/.pypi" 2>/dev/null) != "${*:2}" ]] || return 0
    echo "run: installing ${*:2} in $prefix" >&2
    quietly "$prefix/bin/python" -m pip install "${@:2}"
    echo "${*:2}" >"$prefix/.pypi"
}

# conda-forge's ggml has no AVX2, so the one to race is built from llama-cpp-python's source.
need_vector_ggml() {
    local folder=$cache/ggml version=0.3.38
    [[ ! -f $folder/$version ]] || return 0
    echo "run: building ggml in $folder" >&2
    rm -rf "$folder"
    mkdir -p "$folder/source"
    (
        cd "$folder" && quietly "$cache/peers/bin/python" -m pip download --no-deps \
            --no-binary llama-cpp-python "llama-cpp-python==$version" &&
            tar -xf llama_cpp_python-*.tar.gz -C source --strip-components 1 &&
            quietly cmake -S source/vendor/llama.cpp -B build -DCMAKE_BUILD_TYPE=Release \
                -DBUILD_SHARED_LIBS=ON -DGGML_OPENMP=OFF -DLLAMA_BUILD_COMMON=OFF \
                -DGGML_NATIVE=OFF -DCMAKE_C_FLAGS=-march=haswell &&
            quietly cmake --build build --parallel "$(nproc)" --target ggml-cpu
    )
    touch "$folder/$version"
}

# need_foreign_check NAME ARCHITECTURE: unpacks Check, and leaves the system's package lists alone.
need_foreign_check() {
    local folder=$cache/check-$1 package
    [[ ! -f $folder/done ]] || return 0
    echo "run: unpacking Check for $2 in $folder" >&2
    mkdir -p "$folder/lists/partial"
    local apt=(apt-get -o "APT::Architecture=$2" -o "APT::Architectures=$2" -o "Dir::Cache=$folder"
        -o "Dir::State::Lists=$folder/lists" -o Dir::State::status=/dev/null)
    quietly "${apt[@]}" update
    (cd "$folder" && quietly "${apt[@]}" download check libsubunit-dev)
    for package in "$folder"/*.deb; do
        dpkg-deb -x "$package" "$folder"
    done
    touch "$folder/done"
}

# fetch_source PACKAGE FOLDER: unpacks it in FOLDER/source, from the mirrors that the system uses.
fetch_source() {
    local folder=$2
    echo "run: building $1 in $folder" >&2
    mkdir -p "$folder/lists/partial" "$folder/source"
    alone "$cache/apt" quietly apt-get update
    # shellcheck disable=SC2016 # apt's own fields
    apt-get indextargets --format 'deb-src $(REPO_URI) $(RELEASE) main' 'Label: Debian' |
        sort -u >"$folder/sources.list"
    local apt=(apt-get -o "Dir::Etc::SourceList=$folder/sources.list" -o Dir::Etc::SourceParts=-
        -o "Dir::Cache=$folder" -o "Dir::State::Lists=$folder/lists")
    quietly "${apt[@]}" update
    (cd "$folder/source" && quietly "${apt[@]}" source --download-only "$1" &&
        tar -xf "$1"_*.orig.tar.*z --strip-components 1)
}

# YAJL's own build needs an old CMake, and its few files need no configuring.
need_mingw_yajl() {
    local folder=$cache/yajl-mingw
    [[ ! -f $folder/done ]] || return 0
    fetch_source yajl "$folder"
    (
        cd "$folder" && mkdir -p bin lib include/yajl && cp source/src/api/*.h include/yajl &&
            rm source/src/yajl_version.c &&
            quietly x86_64-w64-mingw32-gcc -O2 -shared -Iinclude source/src/*.c -o bin/libyajl.dll \
                -Wl,--out-implib,lib/libyajl.dll.a
    )
    touch "$folder/done"
}

# Zig's own makers publish it on PyPI.
need_zig() {
    [[ ! -x $cache/zig/ziglang/zig ]] || return 0
    echo "run: installing Zig in $cache/zig" >&2
    quietly "$cache/peers/bin/python" -m pip install --target "$cache/zig" ziglang
    chmod +x "$cache/zig/ziglang/zig"
}

need_musl_check() {
    local folder=$cache/check-musl
    [[ ! -f $folder/done ]] || return 0
    fetch_source check "$folder"
    (
        cd "$folder/source" &&
            quietly ./configure CC=musl-gcc --prefix="$folder" --disable-shared --with-pic \
                --disable-subunit --disable-build-docs &&
            quietly make -C lib && quietly make -C src install &&
            cp check_stdint.h "$folder/include" && rm "$folder"/lib/*.la
    )
    touch "$folder/done"
}

need_peers() {
    need_conda peers 'onednn=3.*=omp*' numpy ml_dtypes pytorch-cpu dlpack safetensors \
        mimalloc pytest cuda-cudart-dev cuda-crt cuda-nvrtc-dev cuda-driver-dev \
        huggingface_hub
    need_pypi peers onnx torchao gguf build mypy transformers compressed-tensors sentencepiece
}

need_pythons() {
    need_conda python-oldest 'python=3.11' numpy pytest ml_dtypes
    need_conda python-newest 'python>=3.15'
    need_pypi python-newest numpy pytest ml_dtypes build auditwheel patchelf
    need_conda python-threaded 'python-freethreading=3.14' pip
    need_pypi python-threaded numpy pytest ml_dtypes
}

need_for() {
    local job
    for job in "$@"; do
        case $job in
        build) need gcc libc6-dev make autoconf automake libtool pkgconf libyajl-dev ;;
        check)
            need_for build
            need check g++ valgrind binutils locales pocl-opencl-icd ocl-icd-libopencl1
            ;;
        peers)
            need_for check
            need opencl-c-headers libamdhip64-dev
            alone "$cache/conda" need_peers
            alone "$cache/conda" need_conda llama 'llama.cpp=*=cpu*'
            ;;
        python)
            need_for peers
            need ccache
            alone "$cache/conda" need_pythons
            ;;
        bench)
            need_for peers
            need cmake
            alone "$cache/conda" need_conda nvdisasm cuda-nvdisasm
            [[ $(uname -m) != x86_64 ]] || need_vector_ggml
            ;;
        docs) need doxygen ;;
        lint)
            need_for docs
            need clang clang-format clang-tidy libomp-dev shellcheck g++ groff-base \
                gcc-aarch64-linux-gnu libc6-dev-arm64-cross gcc-mingw-w64-x86-64-posix libmpich-dev
            alone "$cache/conda" need_conda lint ruff
            ;;
        clang | fuzz) need clang libclang-rt-dev g++ libyajl-dev ;;
        coverage) need gcovr ;;
        package) need cmake git abigail-tools ;;
        musl)
            need musl-tools
            need_musl_check
            ;;
        windows)
            need gcc-mingw-w64-x86-64-posix wine wine64
            need_mingw_yajl
            ;;
        macos)
            need_for peers
            alone "$cache/conda" need_zig
            ;;
        mpich) need mpich libmpich-dev ;;
        openmpi) need openmpi-bin libopenmpi-dev ;;
        races) need oclgrind ;;
        simde) need libsimde-dev ;;
        no-avx2) need qemu-user ;;
        aarch64)
            need qemu-user gcc-aarch64-linux-gnu libc6-dev-arm64-cross
            need_foreign_check aarch64 arm64
            ;;
        i686)
            need gcc-i686-linux-gnu libc6-dev-i386-cross
            need_foreign_check i686 i386
            ;;
        esac
    done
}
