from fidex_core.testing import ExtractorCase, PostprocessorCase, parametrize_with_checks


@parametrize_with_checks([ExtractorCase("stumps"), PostprocessorCase("widest", wraps="fidexglo")])
def test_rules(check):
    check()
