#!/usr/bin/env bash
# The Python package, installed in each way and used from outside the checkout.
# shellcheck source=tests/scripts/harness.sh
source "$SOURCE/tests/scripts/harness.sh"
oldest=$PEERS/../python-oldest/bin/python newest=$PEERS/../python-newest/bin/python
threaded=$PEERS/../python-threaded/bin/python
python=$PEERS/bin/python tests=$SOURCE/tests/python
cd "$scratch" || exit
export LDSHARED="cc -shared" PYTHONDONTWRITEBYTECODE=1
# Most builds have the same flags and share a cache, so they compile the library only once.
export CC="ccache cc" CCACHE_DIR=$scratch/ccache CFLAGS=-O1

# build makes the source archive, and the wheel from that. auditwheel puts YAJL inside it.
builds() {
    "$newest" -m build --outdir dist "$SOURCE" &&
        PATH=${newest%/*}:$PATH "$newest" -m auditwheel repair --wheel-dir repaired dist/*.whl &&
        "$oldest" -m pip install --target site repaired/memobj-*-cp311-abi3-manylinux*.whl
}

needs_only_the_c_library() {
    ldd site/memobj/_core.abi3.so | tee libraries && grep -q 'site/.*libyajl' libraries &&
        ! grep -vE 'site/|linux-vdso|ld-linux|lib(c|m|dl|pthread)\.so' libraries
}

gives_the_command() {
    "$newest" -m venv --without-pip clean &&
        "$newest" -m pip --python clean/bin/python install repaired/*.whl &&
        clean/bin/memobj layout f32:2x3 && clean/bin/python -m memobj --version
}

installs_bare() {
    MEMOBJ_YAJL=0 "$oldest" -m pip install --no-cache-dir --target bare "$SOURCE" &&
        PYTHONPATH=bare "$newest" -S "$tests/bare.py" 0
}

# conda's Python brings its own compiler flags, which put the environment's headers first.
installs_with_condas_flags() {
    env -u CC -u CFLAGS -u LDSHARED "$python" -m pip install --no-cache-dir --target conda "$SOURCE" &&
        PYTHONPATH=conda "$python" -S "$tests/bare.py" 1
}

exports_only_its_entry() {
    [[ $(nm -D --defined-only site/memobj/_core.abi3.so | awk '$2 == "T" && $3 !~ /^_(init|fini)$/ { print $3 }') == PyInit__core ]]
}

check "a source archive, and a wheel from it, with the newest Python" builds
check "from the checkout, with the oldest Python and no safetensors" installs_bare
check "from the checkout, with conda's own flags" installs_with_condas_flags
check "the wheel, without NumPy" env PYTHONPATH=site "$oldest" -S "$tests/bare.py" 1
check "the wheel is self-contained" needs_only_the_c_library
check "the command, in a clean environment" gives_the_command
check "from source, with a free-threaded Python" "$threaded" -m pip install --no-cache-dir --target threaded "$SOURCE"
check "it exports only its entry" exports_only_its_entry
export PYTHONPATH=$scratch/site
check "its types" "$python" -m mypy --strict --cache-dir mypy "$SOURCE/python/memobj"
check "its stubs" "$python" -m mypy.stubtest memobj._core
finish >own.log
pytest="-m pytest -q -p no:cacheprovider"
own="$tests --ignore $tests/test_peers.py --ignore $tests/test_torch.py"
"$SOURCE/tests/run-suites.sh" "cat own.log" "$oldest $pytest $own" "$newest $pytest $own" \
    "env PYTHONPATH=$scratch/threaded $threaded $pytest $own" \
    "$python $pytest $tests/test_peers.py $tests/test_torch.py"
