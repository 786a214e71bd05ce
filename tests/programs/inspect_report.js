// Runs in a page that shows a report in frames of several widths, and prints what the browser made of each.
function overlap(a, b) {
  return a.left < b.right - 1 && b.left < a.right - 1 && a.top < b.bottom - 1 && b.top < a.bottom - 1;
}

function inspectFigure(figure) {
  const frame = figure.getBoundingClientRect();
  const plot = figure.querySelector(".plot > svg");
  const centre = (element) => {
    const box = element.getBoundingClientRect();
    return [box.x + box.width / 2, box.y + box.height / 2];
  };
  const all = (selector) => [...plot.querySelectorAll(selector)];
  const texts = all("text").filter((text) => text.getBoundingClientRect().width > 0);
  const boxes = texts.map((text) => text.getBoundingClientRect());
  const lines = all(".grid line").map(centre);
  return {
    ticks: all(".grid text").map((text, i) => [text.getAttribute("class"), text.textContent, lines[i]]),
    dots: all("circle").map((dot) => [dot.parentNode.getAttribute("class"), dot.textContent, centre(dot)]),
    lines: all("polyline").length,
    labels: texts.filter((text) => text.closest(".labels")).map((text) => text.textContent),
    smallest_text_px: Math.min(...boxes.map((box) => box.height)),
    cut_off: texts.filter((_, i) => boxes[i].left < frame.left - 1 || boxes[i].right > frame.right + 1).length,
    overlapping: boxes.filter((box, i) => boxes.slice(0, i).some((other) => overlap(box, other))).length,
  };
}

function inspect(frame) {
  const page = frame.contentDocument;
  const all = (selector) => [...page.querySelectorAll(selector)];
  const byId = (selector, describe) => Object.fromEntries(all(selector).map((e) => [e.id, describe(e)]));
  return {
    title: page.title,
    overflow_px: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    tags: [...new Set(all("*").map((element) => element.localName))],
    attributes: [...new Set(all("*").flatMap((element) => element.getAttributeNames()))],
    links: all("[href]").map((link) => link.getAttribute("href")),
    text: byId("[id]", (element) => element.innerText),
    figures: byId("figure", inspectFigure),
  };
}

addEventListener("load", () => {
  document.body.textContent = JSON.stringify([...document.querySelectorAll("iframe")].map(inspect));
});
