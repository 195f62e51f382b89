#!/usr/bin/env bash
# Checks a GPU, then times gbrnn on it beside PyTorch, in under 5 minutes.
#
#   benches/gpu.sh GBRNN DATA_FOLDER [RESULTS_FOLDER]
#
# DATA_FOLDER holds sst/train.txt. PYTHON names a Python that has PyTorch for this GPU.
# The results are check.jsonl, bench.jsonl, peers.jsonl and table.md.
set -euo pipefail
if [ $# -lt 2 ]; then
  sed -n '2,7s/^# \{0,1\}//p' "$0" >&2
  exit 2
fi
gbrnn=$1 data=$2 results=${3:-gpu-results} python=${PYTHON:-python3} here=$(dirname "$0")
mkdir -p "$results"

# Stops a command after so many seconds; macOS has no `timeout`.
within() { perl -e 'alarm shift; exec @ARGV or die "$ARGV[0]: $!\n"' "$@"; }

bench() {
  within "$1" "$gbrnn" bench --backend gpu --data "$data/sst/train.txt" --json "${@:2}" \
    >>"$results/bench.jsonl" || echo "bench ${*:2}: failed, or was stopped after $1 s" >&2
}

within 90 "$gbrnn" check --backend gpu --json >"$results/check.jsonl"

: >"$results/bench.jsonl"
bench 10 --members 1,8 --profile
bench 15 --batch-size 30 --schedule fused,wide --trees 1,3 --tile-rows 4,8 --epochs 2
bench 20 --batch-size 512,4096 --repeat 4 --mode train,infer --schedule fused,wide --epochs 2

# The peers get what is left of the time.
rm -f "$results/peers.jsonl"
within $((290 - SECONDS)) "$python" "$here/peers/compare.py" "$gbrnn" "$data" --suite gpu \
  --python "$python" --rounds 1 --peer-epochs 2 --timeout 60 --json "$results/peers.jsonl" \
  >"$results/table.md" || echo "the comparison with PyTorch is incomplete" >&2

"$python" "$here/gpu_table.py" "$results" >>"$results/table.md"
cat "$results/table.md"
