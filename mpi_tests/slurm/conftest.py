import pytest
from login_node import Login


@pytest.fixture
def login(folder):
    shell = Login(folder)
    yield shell
    shell.run("scancel", "--signal=KILL", "--user=root")
