"""Reading a page as its user sees it."""

_PIXELS = """async (colour) => {
  await new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)));
  const canvas = document.querySelector("canvas");
  const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  const hex = getComputedStyle(canvas).getPropertyValue(`--${colour}`);
  const wanted = [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16));
  const found = [];
  for (let at = 0; at < data.length; at += 4) {
    if (data[at + 3] > 220 && wanted.every((part, i) => Math.abs(data[at + i] - part) < 8)) {
      found.push({ x: (at / 4) % canvas.width, y: Math.floor(at / 4 / canvas.width) });
    }
  }
  return { count: found.length, middle: found[found.length >> 1] };
}"""


def pixels(page, colour):
    """How many of the picture's pixels have one of the page's colours, and where one is."""
    return page.evaluate(_PIXELS, colour)


def cells(page, table):
    """The text of a table, without its header."""
    script = "rows => rows.map((row) => [...row.cells].map((cell) => cell.innerText))"
    return page.locator(f"{table} tr:has(td)").evaluate_all(script)


def fits_its_window(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")
