#!/usr/bin/env bash
# Runs the example by itself and under mpirun.
set -euo pipefail
# shellcheck source=examples/test_helpers.sh
source examples/test_helpers.sh

write_set train 20
write_set t10k 20

on() { "$LAUNCH" "$1" "$example" --data="$data" "${@:2}"; }
first_loss() { "$@" --epochs=1 --batch=99 2>&1 | grep -o 'loss [0-9.]*'; }

# With this batch size the last one has two images, so the third rank goes without.
[[ $(first_loss on 3) == "$(first_loss run)" ]] || fail "three ranks differ from one process"

checkpoint=--checkpoint=$TEST_TMPDIR/run.safetensors
[[ $(on 2 "$checkpoint") == "test accuracy: 1.0000" ]] || fail "it did not learn"
output=$(on 3 "$checkpoint" 2>&1)
[[ $output == *"resuming after epoch 10"* && $output == *"test accuracy: 1.0000"* ]] ||
  fail "it did not resume: $output"

refuses "belongs to another run" "$checkpoint" --seed=1
refuses "hidden.weight" "$checkpoint" --model=cnn
refuses "--batch" --batch=0
