"""Tell a file's format by its own declaration or its extension, and call its reader."""

import re
from dataclasses import replace
from pathlib import Path

from neuromap_pyg.datasets._files import networkx_formats
from neuromap_pyg.datasets._files.links import Links
from neuromap_pyg.datasets._files.matrix import read_matrix_market
from neuromap_pyg.datasets._files.npz import read_npz
from neuromap_pyg.datasets._files.options import Options
from neuromap_pyg.datasets._files.pajek import PAJEK, read_pajek
from neuromap_pyg.datasets._files.tables import sheets
from neuromap_pyg.datasets._files.tables.edge_list import read_table
from neuromap_pyg.datasets._files.tables.points import read_points
from neuromap_pyg.datasets._files.text import OPENERS, GraphFileError, read_bytes, read_text

_HEAD = 1 << 16  # bytes that may hold a declaration
_COMMENTS = r"\A(?:\s|(?:#|%|//).*\n|/\*(?s:.*?)\*/)*+"
# Formats that are read: their declaration and their reader. Their names are extensions too.
_READ = {
    "graphml": (r"<graphml\b", networkx_formats.read_graphml),
    "gexf": (r"<gexf\b", networkx_formats.read_gexf),
    "mtx": (r"(?i)%MatrixMarket", read_matrix_market),
    "pajek": (PAJEK, read_pajek),
    "gml": (networkx_formats.GML, networkx_formats.read_gml),
    "json": (r'\A\s*(\{\s*"|\[\s*[\[{])', networkx_formats.read_json),
}
# Formats that are not: their extensions, and their declaration if they have one.
_UNREAD = {
    "GDF": (".gdf", r"(?i)\A\s*nodedef>"),
    "UCINET's DL format": (".dl", r"(?i)\A\s*dl[\s,]+(n[rcm]?|format)\s*[= ]"),
    "METIS": (".graph .metis", None),
    "DIMACS": (".col .clq .gr .dimacs .max", r"\A(c\b.*\n|\s)*+p\s+[a-z]+\s+\d+\s+\d+"),
    "LGL": (".lgl", r"\A(# \S+\n([^#\s\d]\S*( [\d.]+)?\n)+){2}"),
    "SIF": (".sif", None),
    "DOT": (".dot .gv", _COMMENTS + r'(?i:(strict\s+)?(di)?graph)\b\s*(\w+|".*")?\s*\{'),
    "CX": (".cx .cx2", None),
    "an adjacency list": (".adjlist .adj", _COMMENTS + r"(\w+ ?:( .*)?\n+){2,}+.*\Z"),
    "XML other than GraphML and GEXF": (".xgmml", r"(?i)\A\s*<(\?xml|!DOCTYPE|html)"),
    "another graph program's format": (".tgf .tlp .vna .gw .g6 .s6", None),
}
_BINARY = {
    "an archive; unpack it first": ".zip .tar .tgz .7z .rar .zst",
    "a kind of spreadsheet that is not read; save it as xlsx or CSV": ".xls .xlsb .ods .numbers",
    "another program's binary format; export an edge list or GraphML from there": (
        ".npy .pt .pkl .pickle .gpickle .mat .rds .rda .rdata .h5 .feather .gephi .cys .gt"
    ),
}


def read_links(path: Path, options: Options) -> Links:
    suffix = _extension(path)
    form = options.format or (suffix[1:] if suffix in (".graphml", ".gexf", ".npz") else None)
    if form == "npz":
        return read_npz(path, options)
    if form in ("graphml", "gexf"):  # XML states its own encoding
        return _READ[form][1](path, read_bytes(path, options), options)
    text, options = table_text(path, options, "edges?|links?|edgelist")
    form = form or _format_of(path, suffix, text[:_HEAD].decode(errors="ignore"))
    if form == "points":
        return read_points(path, text, options)
    reader = _READ[form][1] if form in _READ else read_table
    return reader(path, text, options)


def table_text(path: Path, options: Options, usual_sheet: str) -> tuple[bytes, Options]:
    """The file as text, a Parquet file or a workbook as CSV; and the options that read it."""
    suffix = _extension(path)
    if suffix in (".parquet", ".pq"):
        text = sheets.parquet_as_csv(path, options)
        return text, replace(options, separator=",", header=True, comments="")
    if suffix in (".xlsx", ".xlsm"):
        return sheets.xlsx_as_csv(path, options, usual_sheet), replace(options, separator=",")
    if suffix == ".npz" and not options.format:
        raise GraphFileError(f"{path}: .npz is read as a whole graph, not as a table of nodes")
    for kind, extensions in _BINARY.items():
        if suffix in extensions.split() and not options.format:
            raise GraphFileError(f"{path}: {suffix} is {kind}")
    return read_text(path, options), options


def _extension(path: Path) -> str:
    return (path.with_suffix("") if path.suffix.lower() in OPENERS else path).suffix.lower()


def _format_of(path: Path, suffix: str, head: str) -> str:
    for form, (declaration, _) in _READ.items():
        if re.search(declaration, head) and not suffix.startswith(".cx"):  # CX is JSON too
            return form
    for name, (extensions, declared) in _UNREAD.items():
        if suffix in extensions.split() or (declared and re.search(declared, head)):
            raise GraphFileError(
                f"{path}: this looks like {name}, which is not read; convert it to an edge list or "
                "GraphML. If it is an edge list already, pass format='edges'"
            )
    return suffix[1:] if suffix[1:] in _READ else "edges"
