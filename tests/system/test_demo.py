import os
import re
import subprocess
from contextlib import ExitStack

import pytest
from PIL import Image

from tests.system.rig import PENWARD


@pytest.fixture(scope="module")
def demos(tmp_path_factory):
    """What each printed. They run side by side, since the pad's demo mostly waits for the pen."""
    environment = os.environ | {"TMPDIR": str(tmp_path_factory.mktemp("demo"))}
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with ExitStack() as stack:
        running = [
            stack.enter_context(subprocess.Popen([*PENWARD, "demo", *options], env=environment, **pipes))
            for options in ([], ["--office"])
        ]
        printed = [process.communicate() for process in running]
    assert [(each.returncode, errors) for each, (_, errors) in zip(running, printed, strict=True)] == [
        (0, "")
    ] * 2
    return [output for output, _ in printed]


def test_the_demo_accepts_settles_a_refused_sale_rejects_a_forger_and_leaves_a_picture(demos):
    assert re.findall(r"-> (\w+)", demos[0]) == ["accept", "reject", "reject", "settled", "reject"]
    with Image.open(demos[0].splitlines()[-1].strip()) as picture:
        assert (picture.format, picture.width, len(set(picture.getextrema()))) == ("PNG", 384, 2)


def test_the_offices_demo_lists_the_sales_of_both_tills(demos):
    listed = re.findall(r"(till-\d) +\w+ +customer-1042 +(\w+)", demos[1])
    assert listed == [("till-2", "accept"), ("till-1", "reject"), ("till-2", "reject")]
