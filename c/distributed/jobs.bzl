"""Tests that start real jobs with mpirun."""

load("//tools:rules.bzl", "ON_THE_CPU")

def job_test(
        name,
        program,
        ranks = None,
        script = None,
        args = [],
        data = [],
        env = {},
        size = "medium"):
    """Runs a program as a job on this machine, which passes if every rank does.

    Args:
      name: The test.
      program: What the ranks run.
      ranks: How many there are.
      script: In place of `ranks`, a test that gets the program and runs `$LAUNCH RANKS COMMAND...`.
      args: Further arguments.
      data: For sh_test.
      env: For sh_test.
      size: For sh_test.
    """
    launch = Label("//c/distributed:launch.sh")
    mpirun = Label("@backtape_openmpi//:mpirun")

    # buildifier: disable=native-sh-test
    native.sh_test(
        name = name,
        size = size,
        srcs = [script or launch],
        args = ([] if script else [str(ranks)]) + ["$(rootpath %s)" % program] + args,
        data = data + [program, launch, mpirun],
        env = ON_THE_CPU | env | {
            "LAUNCH": "$(rootpath %s)" % launch,
            "MPIRUN": "$(rootpath %s)" % mpirun,
        },
        # mpirun listens on every interface that it finds, so the sandbox leaves it only loopback.
        # Open MPI is not built with the sanitizers, and leaks from libraries that it has unloaded.
        tags = ["block-network", "no_sanitizer"],
    )
