import re

import pytest

import uavhsi


@pytest.fixture
def steps(capsys):
    """Run a study. Gives the names of the steps that were done."""

    def run(study, **options):
        capsys.readouterr()
        uavhsi.run_study(study, **options)
        return re.findall(r"(?m)^(.*) …$", capsys.readouterr().err)

    return run
