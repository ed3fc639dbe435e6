#!/usr/bin/env bash
# Starts a test's job on this machine, however few its cores and whoever the user is.
#
# Usage: MPIRUN=... launch.sh RANKS COMMAND...
set -euo pipefail

# Bazel's own folder has too long a name for a socket in it.
session=$(mktemp -d /tmp/job.XXXXXX)
trap 'rm -rf "$session"' EXIT

# One rank uses Bazel's files. The others' failures show in the exit status.
# shellcheck disable=SC2016
one_reporter='if [ "$OMPI_COMM_WORLD_RANK" != 0 ]; then
  unset XML_OUTPUT_FILE GTEST_OUTPUT TEST_PREMATURE_EXIT_FILE
  export TEST_TMPDIR=$(mktemp -d)
fi
exec "$@"'

# Shared memory is named after mpirun's process id, which repeats from one sandbox to the next. So
# its files stay out of /dev/shm, which those share.
HOME=$session TMPDIR=$session "$MPIRUN" -n "$1" --host "localhost:$1" --allow-run-as-root \
  --oversubscribe --bind-to none --prtemca plm_ssh_agent false \
  --mca pml ob1 --mca btl self,sm --mca coll ^ucc --mca osc ^ucx --mca mpi_yield_when_idle 1 \
  --mca btl_sm_backing_directory "$session" \
  sh -c "$one_reporter" sh "${@:2}"
