"""The guard of every CSV file. It stands alone so that the command can use it without torch."""

import re

_FORMULA = re.compile(r"(?!-\d+\Z)'*(\s*[-=+@＝＋－＠]|[\t\r\n])")


def spreadsheet_text(text: str) -> str:
    """`text`, behind an apostrophe if a spreadsheet would run it as a formula.

    Args:
        text: A cell of a CSV file.

    Returns:
        What to write in its place.

    Example:
        >>> spreadsheet_text("=1+1"), spreadsheet_text("-5")
        ("'=1+1", '-5')
    """
    return "'" + text if _FORMULA.match(text) else text
