"""Tables in the form that the docs hold them."""

import numpy as np


def print_table(headers, rows, caption=""):
    if caption:
        print(caption, end="\n\n")
    for cells in (headers, ["---"] * len(headers), *rows):
        texts = (" ".join(str(cell).split()).replace("|", r"\|") for cell in cells)
        print(f"| {' | '.join(texts)} |")
    print(flush=True)


def share(hits):
    hits = np.array(list(hits), dtype=bool)
    return f"{hits.sum()} of {len(hits)} ({hits.mean():.1%})" if len(hits) else "-"


def median(values, form=".3g"):
    values = list(values)
    return format(np.median(values), form) if values else "-"


def shown(value, form=".3g"):
    return "-" if value is None else format(value, form)
