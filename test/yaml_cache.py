"""A fixture for tests that read and write the same few YAML files hundreds of times.

PyYAML takes 20 ms for a calibration. The real parser and writer still do the work, once per text.
"""

from copy import deepcopy

import pytest

from sysid_ros import documents

_parse = documents.parse_yaml
_parsed, _formatted = {}, {}


def parse_yaml(text, origin):
    if text not in _parsed:
        _parsed[text] = _parse(text, origin)
    return deepcopy(_parsed[text])


def format_yaml(document):
    key = repr(document)
    if key not in _formatted:
        _formatted[key] = documents.format_yaml(document)
    return _formatted[key]


@pytest.fixture(autouse=True)
def cached_yaml(monkeypatch):
    monkeypatch.setattr(documents, 'parse_yaml', parse_yaml)
    monkeypatch.setattr('sysid_ros.export.parameter_file.parse_yaml', parse_yaml)
    monkeypatch.setattr('sysid_ros.store.files.format_yaml', format_yaml)
