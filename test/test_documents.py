import resource

import pytest

from sysid_ros import InputError
from sysid_ros.documents import format_yaml, parse_yaml, read_yaml, write_atomically


@pytest.mark.parametrize(
    ('text', 'value'),
    [('1e-3', 0.001), ('.5', 0.5), ('-7', -7), ('010', '010'), ('1:30', '1:30'), ('1_0', '1_0')],
)
def test_scalars_are_read_as_people_mean_them(text, value):
    assert parse_yaml(f'key: {text}', 'file') == {'key': value}


@pytest.mark.parametrize(
    'text', ['1e3', '010', 'no', 'null', 'a: b', '2026-12-25', '- x\n#', '*a', '\udcff']
)
@pytest.mark.parametrize('fast', [False, True])
def test_text_stays_text(text, fast):
    assert parse_yaml(format_yaml({'name': text}, fast=fast), 'file') == {'name': text}


@pytest.mark.parametrize('encoding', ['utf-8', 'utf-8-sig', 'utf-16', 'utf-16-le', 'cp1252'])
def test_files_from_windows_are_read(tmp_path, encoding):
    (tmp_path / 'file').write_bytes('name: Müller\r\n'.encode(encoding))
    assert read_yaml(tmp_path / 'file') == {'name': 'Müller'}


def test_a_last_letter_from_windows_is_not_taken_for_cut_off_utf_8(tmp_path):
    (tmp_path / 'file').write_bytes('name: café'.encode('cp1252'))
    assert read_yaml(tmp_path / 'file') == {'name': 'café'}


LAUGHS = 'a0: &a0 [x, x]\n' + ''.join(f'a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n' for n in range(1, 40))
CHAIN = 'a0: &a0 [x]\n' + ''.join(f'a{n}: &a{n} [*a{n - 1}]\n' for n in range(1, 1200))


@pytest.mark.parametrize(
    ('text', 'cause'),
    [
        ('a: 1\na: 2', "line 2: the key 'a' is given twice"),
        ('a:\n\tb: 1', 'not tabs'),
        ('a:\u00a01\nb: 2', 'no-break spaces'),
        ('- 1\n' * 70_000 + '@', 'line 70001'),
        ('[' * 1000, 'nested more than'),
        (LAUGHS, 'expands to more than'),
        ('&a [*a]', 'expands to more than'),
        ('!!python/object/apply:os.getpid []', 'the tag .* is not read'),
        ('a: !!bool perhaps', 'the tag .* is not read'),
        ('a: !!timestamp soon', 'the tag .* is not read'),
        ('a: "\\UFFFFFFFF"', 'not YAML'),
        (f'a: &a {"x" * 100_000}\nb: [{"*a, " * 1000}]', 'expands to more than'),
        (CHAIN, 'line 32: it is nested more than'),
        ('\0', 'not YAML'),
    ],
    ids=range(14),
)
def test_a_bad_document_gets_one_line(text, cause):
    with pytest.raises(InputError, match=cause) as caught:
        parse_yaml(text, 'file')
    assert '\n' not in str(caught.value)


def test_aliases_and_nesting_within_the_limits_are_read():
    assert parse_yaml('a: &a {x: 1}\nb: {<<: *a, y: 2}', 'file')['b'] == {'x': 1, 'y': 2}
    assert str(parse_yaml('[' * 32 + ']' * 32, 'file')).count('[') == 32


def test_an_oversized_file_is_refused(tmp_path):
    (tmp_path / 'file').write_text('#' * (9 << 20))
    with pytest.raises(InputError, match='over 8 MB'):
        read_yaml(tmp_path / 'file')


def test_a_full_disk_leaves_the_old_file_whole(tmp_path):
    path, limits = tmp_path / 'folder' / 'file', resource.getrlimit(resource.RLIMIT_FSIZE)
    write_atomically(path, 'old')
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 22, limits[1]))
    try:
        with pytest.raises(InputError, match='Free some space'):
            write_atomically(path, 'x' * (1 << 23))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [file.read_text() for file in path.parent.iterdir()] == ['old']
