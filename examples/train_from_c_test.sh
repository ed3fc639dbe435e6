#!/usr/bin/env bash
# Checks that a run that stops and resumes ends with the very checkpoint of one that does not.
#
# Usage: train_from_c_test.sh PROGRAM
set -euo pipefail

"$1" "$TEST_TMPDIR/whole"
"$1" "$TEST_TMPDIR/stopped" 150
if cmp --silent "$TEST_TMPDIR/whole" "$TEST_TMPDIR/stopped"; then
  echo "the second run did not stop early" >&2
  exit 1
fi
[[ $("$1" "$TEST_TMPDIR/stopped") == "resuming after step 150"* ]]
cmp "$TEST_TMPDIR/whole" "$TEST_TMPDIR/stopped"
