#!/usr/bin/env bash
# Checks and races a built wheel on a GPU, in under nine and a half minutes and with no network. See README.md.
set -uo pipefail

if [ $# -lt 1 ] || [ $# -gt 2 ]; then
    echo "usage: $0 WHEEL [FOLDER_FOR_RESULTS]" >&2
    exit 2
fi
race=$(dirname "$(readlink -f "$0")")
root=$race/../..
out=${2:-gpu-results}
python=${PYTHON:-python3}
workloads=${WORKLOADS:-$race/cuda.jsonl}
# Each stage is cut off at this many seconds from the start.
checks_end=120 hardware_end=150 race_end=390 gradients_end=470 frameworks_end=560

work=$(mktemp -d) && mkdir -p "$out" || exit
trap 'rm -rf "$work"' EXIT
"$python" -m pip install --quiet --no-index --no-deps --target "$work/site" "$1" || exit
export PYTHONPATH=$work/site${PYTHONPATH:+:$PYTHONPATH} OPSMITH_CACHE_DIR=$work/cache
"$python" -c 'import opsmith; opsmith.to_device([0], "cuda")' || exit
if command -v nvidia-smi >/dev/null; then
    nvidia-smi --query-gpu=name,driver_version,memory.total --format=csv | tee "$out/device.txt"
fi

failed=()
left() { echo $(($1 > SECONDS ? $1 - SECONDS : 1)); }
# stage NAME END COMMAND...
stage() {
    timeout --kill-after=3 "$(left "$2")" "${@:3}" >"$out/$1.txt" 2>&1
    local status=$?
    [ $status -ne 124 ] || echo "cut off at $SECONDS s" >>"$out/$1.txt"
    printf '\n== %s (status %d, at %d s)\n' "$1" $status $SECONDS
    tail -n 100 "$out/$1.txt"
    return $status
}

# The checks spend their time compiling kernels, so they run side by side. JAX would take most of the memory.
XLA_PYTHON_CLIENT_PREALLOCATE=false stage tests $checks_end \
    "$python" -m pytest --quiet -p no:cacheprovider "$root"/python/tests/test_cuda*.py ${TESTS:+-k "$TESTS"} &
tests=$!
for cases in "$root"/tests/corpus/{hard,cases}/*.jsonl; do
    op=$(basename "$cases" .jsonl)
    [[ $op =~ ${OPS:-.} ]] && mkdir -p "$work/cases/$op" && cp "$cases" "$work/cases/$op"
done
# shellcheck disable=SC2016
check='set -o pipefail; "$0" "$1" --device cuda "$2" | sed "s/^/${2##*/}: /"'
OPSMITH_NUM_THREADS=1 stage corpus $checks_end xargs -0 -n 1 -P "$(nproc)" -a <(printf '%s\0' "$work"/cases/*) \
    bash -c "$check" "$python" "$root/tests/corpus/check.py" || failed+=(corpus)
wait $tests || failed+=(tests)

stage hardware $hardware_end "$python" "$race/hardware.py" --workloads "$workloads" || failed+=(hardware)
stage race $((race_end + 10)) "$python" "$race/race.py" --device cuda --workloads "$workloads" --budget 0.1 \
    --limit "$(left $race_end)" --json "$out/race.json" || failed+=(race)
read -ra sizes <<<"--orders ${ORDERS:-3 8} --entries ${ENTRIES:-16000000} --budget 0.05"
stage gradients $gradients_end "$python" "$race/gradients.py" --device cuda "${sizes[@]}" || failed+=(gradients)
XLA_PYTHON_CLIENT_PREALLOCATE=false stage frameworks $frameworks_end \
    "$python" "$race/frameworks.py" --device "${FRAMEWORKS_ON:-cuda}" "${sizes[@]}" || failed+=(frameworks)

echo
echo "failed: ${failed[*]:-nothing} (in $SECONDS s)"
[ ${#failed[@]} -eq 0 ]
