#!/usr/bin/env bash
# Each fault ends its job with a message, and another number of ranks resumes from the checkpoint.
set -euo pipefail

job=$1
checkpoint=$TEST_TMPDIR/checkpoint
unset XML_OUTPUT_FILE

fail() {
  printf '%s\n' "$@" >&2
  exit 1
}

# fails_with TEXT COMMAND...: well within the library's default timeout, which is 600 s.
fails_with() {
  local output status=0
  output=$(timeout 120 "${@:2}" 2>&1) || status=$?
  ((status != 124)) || fail "'${*:2}' hung" "$output"
  ((status != 0)) || fail "'${*:2}' succeeded" "$output"
  [[ $output == *"$1"* ]] || fail "'${*:2}' did not say: $1" "$output"
}

# check FAULT RANKS TEXT RANKS_AFTER: the fault comes after the checkpoint of step 20.
check() {
  local output
  echo "== $1"
  fails_with "$3" "$LAUNCH" "$2" "$job" "$1" "$checkpoint"
  cp "$checkpoint" "$checkpoint.copy"
  output=$("$LAUNCH" "$4" "$job" none "$checkpoint.copy")
  [[ $output == "from step 20 to the weights of one process" ]] || fail "after $1: '$output'"
}

fresh() {
  rm -f "$checkpoint"
  check "$@"
}

fresh error 3 "MatMul" 2
fresh killed 2 "signal 9" 3
fresh stalls 3 "waited 3 s for the other ranks" 1
fresh exits 2 "waited 3 s for the other ranks" 3
fresh returns 3 "rank 0 is in the Gradient of model 1, but rank 1 is leaving" 2
fresh other_call 2 "rank 0 is in the Gradient of model 1, but rank 1 is in AllReduce" 1
fresh diverges 2 'for the values of "hidden"' 3
check other_model 3 'but rank 1 has "hidden" (trainable float64[5, 9] on a CPU)' 2
check never_starts 2 "waited 3 s for the other ranks" 1

fails_with "srun --mpi=pmix" env SLURM_STEP_NUM_TASKS=2 "$job" none "$checkpoint"
fails_with "BACKTAPE_MPI_LIBRARY" env BACKTAPE_MPI_LIBRARY="$TEST_TMPDIR/absent.so" \
  "$LAUNCH" 2 "$job" none "$checkpoint"
fails_with "not Open MPI's" env BACKTAPE_MPI_LIBRARY=libm.so.6 "$LAUNCH" 1 "$job" none "$checkpoint"

# As under Open MPI 4.1, only the PATH tells the ranks where the library is.
# shellcheck disable=SC2016
by_path='PATH=$OMPI_LIBDIR_LOC/../bin:$PATH; unset OMPI_LIBDIR_LOC LD_LIBRARY_PATH; exec "$@"'
rm -f "$checkpoint"
output=$("$LAUNCH" 2 sh -c "$by_path" sh "$job" none "$checkpoint")
[[ $output == "from step 0 to the weights of one process" ]] || fail "by the PATH: '$output'"
