import pytest
from toy_training import toy_benchmarks, toy_generator


@pytest.fixture(scope="session")
def toy(tmp_path_factory):
    """Training settings for two small benchmarks and a tiny T5."""
    folder = tmp_path_factory.mktemp("toy")
    return toy_benchmarks(folder) | {"generator": toy_generator(folder / "t5"), "passages": 3, "epochs": 2}
