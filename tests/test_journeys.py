"""Each kind of user gets from nothing to working by the commands of their page in docs/."""

import shutil

from support.journeys import follow
from support.wheels import make_environment


def test_an_embedder(installed, tmp_path):
    follow("embedding.md", installed, tmp_path)


def test_a_plugin_author(installed, tmp_path):
    follow("plugins.md", installed, tmp_path)


def test_a_python_user(wheel, tmp_path):
    shutil.copytree(wheel.parent, tmp_path / "dist")
    follow("python.md", make_environment(tmp_path / "venv"), tmp_path, PIP_NO_INDEX="1")


def test_a_user_of_tenon_files(installed, tmp_path):
    follow("tenon-file.md", installed, tmp_path)
