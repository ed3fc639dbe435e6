#!/usr/bin/env bash
# Runs the example as a user does, but briefly, at a viscosity that leaves no shock to resolve.
set -euo pipefail

example=$1

fail() {
  echo "$1" >&2
  exit 1
}

# error_of ARGUMENT...: the relative error that the example reports.
error_of() { "$example" --viscosity=0.1 --points=200 "$@" | sed -n 's/^relative L2 error: //p'; }
is_below() { awk -v a="$1" -v b="$2" 'BEGIN { exit !(a + 0 > 0 && a + 0 < b + 0) }'; }

untrained=$(error_of --adam_steps=0 --lbfgs_steps=0)
is_below 0.3 "$untrained" || fail "without training the error is only $untrained"
trained=$(error_of --adam_steps=200 --lbfgs_steps=300 2>"$TEST_TMPDIR/progress")
is_below "$trained" 0.02 || fail "after training the error is $trained"
grep -q "^Adam 200/200: loss" "$TEST_TMPDIR/progress" || fail "Adam shows no progress"
grep -q "^L-BFGS 300/300: loss" "$TEST_TMPDIR/progress" || fail "L-BFGS shows no progress"

# refuses TEXT ARGUMENT...: the example fails with a message that holds TEXT.
refuses() {
  local text=$1 output
  shift
  if output=$("$example" "$@" 2>&1); then fail "it accepted $*"; fi
  [[ $output == *"$text"* ]] || fail "no '$text' in: $output"
}
refuses "--viscosity" --viscosity=0
refuses "--points" --points=0
refuses "--lbfgs_steps" --lbfgs_steps=-1
refuses "threads" --threads=-1
refuses "stray" stray
