#!/usr/bin/env bash
# Kills the example in mid-run and resumes it, and offers it checkpoints that are not its own.
set -euo pipefail
# shellcheck source=examples/test_helpers.sh
source examples/test_helpers.sh

# kill_after_first_epoch CHECKPOINT ARGUMENT...
# The example reports an epoch after saving it. Its stderr is a full pipe, so it gets no further,
# however late the kill comes.
kill_after_first_epoch() {
  local checkpoint=$1 pipe=$1.pipe pid status=0
  shift
  mkfifo "$pipe"
  exec 3<>"$pipe"
  dd if=/dev/zero of="$pipe" bs=4096 oflag=nonblock 2>/dev/null || true
  "$example" --data="$data" --checkpoint="$checkpoint" "$@" 2>&3 &
  pid=$!
  until grep -aqs '"epochs_done": *"1"' "$checkpoint"; do
    kill -0 "$pid" || fail "it ended without saving"
    sleep 0.05
  done
  kill -KILL "$pid"
  wait "$pid" || status=$?
  exec 3>&-
  ((status == 128 + 9)) || fail "it ended with $status, and not by the kill"
}

# check_resuming MODEL TENS: with that many images, an epoch has a full batch and a partial one.
check_resuming() {
  local whole=$TEST_TMPDIR/$1.whole killed=$TEST_TMPDIR/$1.killed log
  local settings=(--model="$1" --epochs=5 --seed=3)
  write_set train "$2"
  [[ $(run "${settings[@]}" --checkpoint="$whole") == "test accuracy: 1.0000" ]] ||
    fail "the $1 did not learn"

  kill_after_first_epoch "$killed" "${settings[@]}"
  ! cmp -s "$whole" "$killed" || fail "the killed $1 had finished"
  log=$(run "${settings[@]}" --checkpoint="$killed" --threads=3 2>&1)
  [[ $log == $'resuming after epoch 1\nepoch 2/5'* ]] || fail "the $1 did not resume: $log"
  cmp "$whole" "$killed" || fail "the resumed $1 differs"

  log=$(run "${settings[@]}" --checkpoint="$killed" 2>&1)
  [[ $log == $'resuming after epoch 5\ntest accuracy: 1.0000' ]] || fail "it trained on: $log"
}

write_set t10k 1
check_resuming cnn 7
check_resuming mlp 20

checkpoint=$TEST_TMPDIR/mlp.killed
same=(--epochs=5 --seed=3 --checkpoint="$checkpoint")
refuses "its --model is mlp, not cnn" "${same[@]}" --model=cnn
refuses "its --epochs is 5, not 6" "${same[@]}" --epochs=6
refuses "its --seed is 3, not 4" "${same[@]}" --seed=4
BUILD_WORKING_DIRECTORY=$TEST_TMPDIR refuses "$checkpoint belongs to another run" --checkpoint=mlp.killed
printf '\1' | dd of="$data/train-images-idx3-ubyte" bs=1 seek=500 conv=notrunc status=none
refuses "its --data is 200 images with checksum" "${same[@]}"
cmp "$TEST_TMPDIR/mlp.whole" "$checkpoint" || fail "a refused run changed the checkpoint"

truncate --size=-1 "$checkpoint"
refuses "$checkpoint" "${same[@]}"
printf '\2\0\0\0\0\0\0\0{}' >"$checkpoint"
refuses "is not a checkpoint of this program" "${same[@]}"
refuses "no_such_folder" --epochs=0 --checkpoint="$TEST_TMPDIR/no_such_folder/run"
