"""Results that several slow tests need, computed once in a session, by whichever worker."""

import fcntl
import os
import pickle


class SharedRuns:
    """Calls a function, unless another test of this session has done so or is doing so."""

    def __init__(self, tmp_path_factory):
        folder = tmp_path_factory.getbasetemp()
        self._folder = folder.parent if 'PYTEST_XDIST_WORKER' in os.environ else folder

    def __call__(self, function, *arguments):
        with (self._folder / f'{function.__name__}{arguments}.pickle').open('a+b') as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            if not file.seek(0, os.SEEK_END):
                file.write(pickle.dumps(function(*arguments)))
            file.seek(0)
            return pickle.load(file)
