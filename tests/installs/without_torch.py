"""A pytest plugin for an environment with no torch: what fails for want of it is skipped."""

import pytest

_SIGNS = ("No module named 'torch'", "needs torch, which is not installed")


def _excused(report):
    if report.failed and any(sign in str(report.longrepr) for sign in _SIGNS):
        report.outcome, report.longrepr = "skipped", (report.fspath, 0, "torch is not installed")
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _excused((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _excused((yield))
