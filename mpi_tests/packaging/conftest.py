import pytest
from consumers import git_copy


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return git_copy(tmp_path_factory.mktemp("source"))
