"""The tutorial, from top to bottom."""

import re
import shutil
import sys

import pytest
from snippets import HERE


@pytest.mark.skipif(not shutil.which("curl"), reason="there is no curl")
def test_two_csv_files_become_a_served_model_that_has_learnt(empty):
    printed = empty.run(sys.executable, HERE / "tutorial.py")
    assert float(re.search(r"held out: ([\d.]+)%", printed)[1]) > 90
