"""docs/operators.md says what the library does."""

from scripts import operators_page


def test_the_page_is_current():
    assert operators_page.PAGE.read_text() == operators_page.render(), operators_page.__doc__
