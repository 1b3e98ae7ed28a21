"""Takes the commands out of a page of the manual, so that tests run what its reader would."""

import re
import shlex

from harness import ROOT

DEMO = "deploy/demo"


def commands_in(page):
    """The words of each command in the page's `sh` blocks."""
    blocks = re.findall(r"^```sh\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)
    return [words for block in blocks for line in block.replace("\\\n", " ").splitlines()
            if (words := shlex.split(line, comments=True))]
