"""Parametrising a test so that a few of its cases are quick and the others are marked slow."""

import pytest


def seeds(quick, full):
    """Run a test with `count` seeds: `quick` of them by default, and `full` as a slow test."""
    return pytest.mark.parametrize('count', [quick, pytest.param(full, marks=pytest.mark.slow)])


def mostly_slow(cases, *quick):
    """Return the cases for `parametrize`, all marked slow but those in `quick`."""
    cases = list(cases)
    assert all(case in cases for case in quick)
    return [
        pytest.param(
            *(case if isinstance(case, tuple) else (case,)),
            marks=() if case in quick else pytest.mark.slow,
        )
        for case in cases
    ]
