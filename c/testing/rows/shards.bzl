"""Runs the op table a family at a time."""

load("//tools:rules.bzl", "ON_THE_CPU", "SANITIZED_FOR_RELEASE")

def family_tests(name):
    """A suite that checks one family's rows on the CPU and on the simulated GPU.

    Args:
      name: The family, and the suite.
    """
    table = ["//c/testing/suites:op_table_test"]

    # buildifier: disable=native-sh-test
    native.sh_test(name = name + "_test", srcs = table, env = ON_THE_CPU | {"BACKTAPE_FAMILY": name})

    # buildifier: disable=native-sh-test
    native.sh_test(
        name = "simulated_%s_test" % name,
        srcs = table,
        # Every kernel of a gradient has a row of its own, so sanitizers would see nothing new.
        args = select({
            "//tools:sanitized": ["--gtest_filter=-*.Gradients/*:*.Traced/*"],
            "//conditions:default": [],
        }),
        env = {"BACKTAPE_DEVICE": "SIMULATED", "BACKTAPE_FAMILY": name},
        tags = [SANITIZED_FOR_RELEASE],
    )
    native.test_suite(name = name, tests = [name + "_test", "simulated_%s_test" % name])
