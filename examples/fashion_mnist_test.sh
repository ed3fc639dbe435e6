#!/usr/bin/env bash
# Runs the example as a user does, on small IDX files in which each class is one bright row.
set -euo pipefail
# shellcheck source=examples/test_helpers.sh
source examples/test_helpers.sh

write_set train 20
write_set t10k 20

[[ $(run --epochs=10 --threads=2) == "test accuracy: 1.0000" ]] || fail "it did not learn"
[[ $(run --epochs=0) != "test accuracy: 1.0000" ]] || fail "it scores 1 without training"

losses() { run --epochs=2 "$@" 2>&1 | cut -d, -f1; }
[[ $(losses --seed=1 --threads=1) == $(losses --seed=1 --threads=7) ]] || fail "threads matter"
[[ $(losses --seed=1) != $(losses --seed=2) ]] || fail "the seed does not matter"

refuses "--epochs" --epochs=-1
refuses 'mlp or cnn, not "rnn"' --model=rnn
refuses "threads" --threads=-1
refuses "stray" stray
BACKTAPE_DEVICE=GPU:99 refuses 'BACKTAPE_DEVICE: there is no device "GPU:99"'
write_set train 0
refuses "no images"
truncate --size=1000 "$data/t10k-images-idx3-ubyte"
refuses t10k-images-idx3-ubyte
