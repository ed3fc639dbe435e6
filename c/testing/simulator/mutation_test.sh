#!/usr/bin/env bash
# Leaves out each barrier, shuffle and wait in the backend's sources in turn, and checks that the
# tests then fail. Without a shuffle or a file's first barrier, the check at start-up must fail too.
#
# Usage: mutation_test.sh TESTS SOURCE...
set -uo pipefail

tests=$1 sources=("${@:2}") failures=0

# sites GREP_ARGUMENT...: prints FILE:LINE for each match outside a comment.
sites() {
  grep -HnE "${@:1:$#-1}" "^[^/]*\b(${*: -1})\(" "${sources[@]}" | cut -d: -f1,2 | sed 's|.*/||'
}

# expect_failures FILTER SITE...
expect_failures() {
  local site
  (($# > 1)) || { echo "no calls were found" && exit 1; }
  for site in "${@:2}"; do
    if BACKTAPE_SKIPPED_CALL=$site "$tests" --gtest_fail_fast --gtest_filter="$1" &>/dev/null; then
      echo "$1 passes without $site"
      failures=$((failures + 1))
    else
      echo "$1 needs $site"
    fi
  done
}

unset XML_OUTPUT_FILE TEST_PREMATURE_EXIT_FILE
BACKTAPE_SKIPPED_CALL=nowhere:1 "$tests" --gtest_brief=1 || exit
mapfile -t in_kernels < <(sites '__sync\w+|__shfl\w+')
mapfile -t on_streams < <(sites 'cuda\w+Synchronize|cudaStreamWaitEvent|cudaEventRecord')
mapfile -t at_startup < <(sites -m1 __syncthreads && sites '__shfl\w+')
expect_failures 'Drivers.*' "${in_kernels[@]}"
expect_failures 'RuntimeTest.*' "${on_streams[@]}"
expect_failures PlantedFault.NoneIsFoundWhereThereIsNone "${at_startup[@]}"
((failures == 0))
