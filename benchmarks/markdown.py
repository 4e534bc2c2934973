"""Tables in the form that the docs hold them."""


def print_table(headers, rows):
    if rows:
        for cells in (headers, ["---"] * len(headers), *rows):
            print(f"| {' | '.join(map(str, cells))} |")
        print(flush=True)
