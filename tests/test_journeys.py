"""Each kind of user gets from nothing to working by the commands of their page in docs/."""

from support.journeys import follow


def test_an_embedder(installed, tmp_path):
    follow("embedding.md", installed, tmp_path)


def test_a_plugin_author(installed, tmp_path):
    follow("plugins.md", installed, tmp_path)
