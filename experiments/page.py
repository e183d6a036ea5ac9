"""The report as one HTML file that needs no other."""

import base64
from collections.abc import Iterable
from html import escape
from pathlib import Path

from .tables import Table

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2430; background: #fff; margin: 0 auto;
       max-width: 1180px; padding: 1.5rem; overflow-wrap: break-word }
h1 { font-size: 1.6rem } h2 { font-size: 1.2rem; margin-top: 2.2rem }
h3 { font-size: 1rem; margin-bottom: .3rem }
.wide { overflow-x: auto } table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .3rem .6rem; text-align: right; border-bottom: 1px solid #e3e7ec }
td { white-space: nowrap } th { border-bottom: 2px solid #1c2430; vertical-align: bottom }
.name { text-align: left } tr.first td { border-top: 1.5px solid #8792a2 }
tbody tr:hover { background: #f3f6fa } .note, figcaption { color: #566070; font-size: .9rem }
img { max-width: 100% } figure { margin: 0 } figcaption { text-align: center }
.pictures { display: grid; gap: 1rem; grid-template-columns: repeat(auto-fill, minmax(270px, 1fr)) }
pre { background: #f3f6fa; padding: .8rem; overflow-x: auto } summary { cursor: pointer }
"""


def document(title: str, parts: Iterable[str]) -> str:
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{escape(title)}</title><style>{_STYLE}</style></head>\n"
        f"<body><h1>{escape(title)}</h1>\n" + "\n".join(parts) + "\n</body></html>\n"
    )


def heading(text: str, level: int = 2) -> str:
    return f"<h{level}>{escape(text)}</h{level}>"


def bullets(lines: Iterable[str]) -> str:
    return "<ul>" + "".join(f"<li>{escape(line)}</li>" for line in lines) + "</ul>"


def folded(title: str, text: str) -> str:
    return f"<details><summary>{escape(title)}</summary><pre>{escape(text)}</pre></details>"


def image(path: Path, description: str) -> str:
    encoded = base64.b64encode(path.read_bytes()).decode()
    return f'<img alt="{escape(description)}" src="data:image/png;base64,{encoded}">'


def pictures(captioned: list[tuple[str, Path]]) -> str:
    figures = (
        f"<figure><figcaption>{escape(caption)}</figcaption>{image(path, caption)}</figure>"
        for caption, path in captioned
    )
    return f'<div class="pictures">{"".join(figures)}</div>'


def table(content: Table) -> str:
    def row(texts: Iterable[str], tag: str, starts_group: bool = False) -> str:
        kinds = [' class="name"'] * content.text_columns + [""] * content.frame.shape[1]
        cells = (f"<{tag}{k}>{escape(str(t))}</{tag}>" for k, t in zip(kinds, texts, strict=False))
        return ('<tr class="first">' if starts_group else "<tr>") + "".join(cells) + "</tr>"

    first = content.frame.iloc[:, 0]
    starts = (first != first.shift()) & (content.text_columns > 1)
    body = (row(r, "td", new) for r, new in zip(content.frame.to_numpy(), starts, strict=True))
    return (
        f'{heading(content.title)}<div class="wide"><table>'
        f"<thead>{row(content.frame.columns, 'th')}</thead><tbody>{''.join(body)}</tbody>"
        f'</table></div><p class="note">{escape(" ".join(content.notes))}</p>'
    )
