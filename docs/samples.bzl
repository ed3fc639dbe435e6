"""Turns the code samples of a Markdown page into tests."""

load("//tools:rules.bzl", "SANITIZED_FOR_RELEASE")

_EXTENSIONS = {"c": "c", "cpp": "cc", "python": "py"}

def sample_tests(name, page, language, count, test_rule, **kwargs):
    """One test per fenced block of a language, each of which must be a complete program.

    Args:
      name: The test suite. Its tests are <name>_1, <name>_2 and so on.
      page: The Markdown file.
      language: What follows the opening fence: "c", "cpp" or "python".
      count: How many such blocks the page has. The build fails if that is wrong.
      test_rule: Makes each test, given `name`, `srcs`, `tags` and `kwargs`.
      **kwargs: Such as `deps`.
    """
    tests = ["%s_%d" % (name, i + 1) for i in range(count)]
    sources = ["%s.%s" % (test, _EXTENSIONS[language]) for test in tests]
    extractor = Label("//docs:extract_samples.sh")
    native.genrule(
        name = name + "_sources",
        srcs = [page],
        outs = sources,
        cmd = "$(location %s) $< %s $(OUTS)" % (extractor, language),
        tools = [extractor],
    )
    for test, source in zip(tests, sources):
        test_rule(name = test, srcs = [source], tags = [SANITIZED_FOR_RELEASE], **kwargs)
    native.test_suite(name = name, tests = tests)
