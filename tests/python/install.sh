#!/usr/bin/env bash
# The Python package, installed in each way and used from outside the checkout.
# shellcheck source=tests/scripts/harness.sh
source "$SOURCE/tests/scripts/harness.sh"
oldest=$PEERS/../python-oldest/bin/python newest=$PEERS/../python-newest/bin/python
python=$PEERS/bin/python tests=$SOURCE/tests/python
cd "$scratch" || exit
export LDSHARED="cc -shared" PYTHONDONTWRITEBYTECODE=1
# The two builds have the same flags and share a cache, so the library is compiled only once.
export CC="ccache cc" CCACHE_DIR=$scratch/ccache CFLAGS=-O1

# build makes the source archive, and the wheel from that.
builds() {
    "$newest" -m build --outdir dist "$SOURCE" &&
        "$oldest" -m pip install --target site dist/memobj-*-cp311-abi3-*.whl
}

installs_bare() {
    MEMOBJ_YAJL=0 "$oldest" -m pip install --no-cache-dir --target bare "$SOURCE" &&
        PYTHONPATH=bare "$newest" -S "$tests/bare.py" 0
}

exports_only_its_entry() {
    [[ $(nm -D --defined-only site/memobj/_core.abi3.so | awk '$2 == "T" && $3 !~ /^_(init|fini)$/ { print $3 }') == PyInit__core ]]
}

check "a source archive, and a wheel from it, with the newest Python" builds
check "from the checkout, with the oldest Python and no safetensors" installs_bare
check "the wheel, without NumPy" env PYTHONPATH=site "$oldest" -S "$tests/bare.py" 1
check "it exports only its entry" exports_only_its_entry
export PYTHONPATH=$scratch/site
check "its types" "$python" -m mypy --strict --cache-dir mypy "$SOURCE/python/memobj"
check "its stubs" "$python" -m mypy.stubtest memobj._core
finish >own.log
pytest="-m pytest -q -p no:cacheprovider"
"$SOURCE/tests/run-suites.sh" "cat own.log" \
    "$oldest $pytest $tests --ignore $tests/test_peers.py" \
    "$newest $pytest $tests --ignore $tests/test_peers.py" \
    "$python $pytest $tests/test_peers.py"
