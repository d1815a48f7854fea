import pytest

from engines import Engine, instruction_sets


@pytest.fixture(scope="session")
def engines():
    engines = {name: Engine(name) for name in instruction_sets()}
    yield engines
    for engine in engines.values():
        engine.close()


@pytest.fixture(params=instruction_sets())
def engine(request, engines):
    return engines[request.param]
