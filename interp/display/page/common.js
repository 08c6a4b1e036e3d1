// What every page has: its contents, its figures, its terms and its downloads.
// Users' text reaches the page as text nodes only, and Plotly's labels through plotText.
const select = (selector) => document.querySelector(selector);
const embedded = (id) => JSON.parse(document.getElementById(id).textContent);
const defined = (value) => value !== null && value !== undefined;
const plotText = (text) => text.replace(/[&<>$]/g, (character) => `&#${character.charCodeAt(0)};`);
const PLOT_CONFIG = { displaylogo: false, responsive: true, showSendToCloud: false, modeBarButtonsToRemove: ["toImage"] };

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(defined));
  return made;
}

// The contents

const entries = [...document.querySelectorAll("section[id] > h2")].map((heading) =>
  element("li", {}, element("a", { href: `#${encodeURIComponent(heading.parentNode.id)}` }, heading.textContent)),
);
select("#contents").append(element("ol", {}, ...entries));

// Figures are drawn one after the other, so that the page answers in between.

async function drawFigures() {
  for (const holder of document.querySelectorAll("script[data-figure]")) {
    await new Promise((resolve) => setTimeout(resolve, 10));
    const { data, layout } = JSON.parse(holder.textContent);
    await Plotly.newPlot(document.getElementById(holder.dataset.figure), data, layout, PLOT_CONFIG);
  }
  document.body.dataset.drawn = "all";
}
drawFigures();

// As wide as both columns of a paper, in 8-point type. The title belongs in the paper's caption, so it is left out.
const PAPER = { width: 648, font: { family: "Helvetica, Arial, sans-serif", size: 10.7 } };

function saveForAPaper(name) {
  const plot = document.getElementById(name);
  if (!plot.layout) return; // it is yet to be drawn
  const { title, ...layout } = structuredClone(plot.layout);
  const top = title?.text ? 45 : layout.margin.t;
  const height = Math.round(0.85 * (layout.height - layout.margin.t)) + top;
  Object.assign(layout, { font: PAPER.font, margin: { ...layout.margin, t: top } });
  for (const note of layout.annotations ?? []) note.font = { ...note.font, size: PAPER.font.size };
  for (const axis of Object.keys(layout).filter((key) => /^[xy]axis/.test(key))) {
    Object.assign(layout[axis], { automargin: true, title: { ...layout[axis].title, font: PAPER.font } });
  }
  Plotly.downloadImage({ data: plot.data, layout }, { format: "svg", width: PAPER.width, height, filename: name });
}

addEventListener("click", ({ target }) => target.dataset?.save && saveForAPaper(target.dataset.save));

// Terms

const terms = embedded("terms").sort((one, other) => other.pattern.length - one.pattern.length);
const anyTerm = new RegExp(
  `(?<![\\p{L}\\p{N}_-])(?:${terms.map(({ pattern }) => `(${pattern})`).join("|")})(?![\\p{L}\\p{N}_-])`,
  "giu",
);

// Marks each term once in this block. Only prose takes the keyboard's focus, or a table would have many stops.
function explain(block, { focusable = false } = {}) {
  const seen = new Set();
  const walker = document.createTreeWalker(block, NodeFilter.SHOW_TEXT);
  const texts = [];
  while (walker.nextNode()) texts.push(walker.currentNode);
  for (const text of texts.filter((node) => !node.parentNode.closest(".term"))) {
    const pieces = [];
    let done = 0;
    for (const match of text.data.matchAll(anyTerm)) {
      const term = terms[match.findIndex((group, index) => index && defined(group)) - 1];
      if (seen.has(term)) continue;
      seen.add(term);
      const marked = element("span", { className: "term", ariaDescription: term.meaning }, match[0]);
      if (!text.parentNode.closest("a, button")) marked.tabIndex = focusable ? 0 : -1;
      pieces.push(text.data.slice(done, match.index), marked);
      done = match.index + match[0].length;
    }
    if (done) text.replaceWith(...pieces, text.data.slice(done));
  }
}

function showMeaning({ target, type }) {
  const inner = type === "focusin" && target.matches("a, button") ? target.querySelector(".term") : null;
  const term = target.closest?.(".term") ?? inner;
  const tip = select("#meaning");
  tip.hidden = !term;
  if (!term) return;
  tip.textContent = term.ariaDescription;
  const { left, top, bottom } = term.getBoundingClientRect();
  const fitsBelow = bottom + tip.offsetHeight + 12 < innerHeight;
  tip.style.left = `${Math.max(8, Math.min(left, innerWidth - 390))}px`;
  tip.style.top = `${fitsBelow ? bottom + 6 : top - tip.offsetHeight - 6}px`;
}

for (const block of document.querySelectorAll("#finding .prose")) explain(block, { focusable: true });
for (const block of document.querySelectorAll(".prose, .note, .table h3, .numbers th, .header th")) {
  if (!block.querySelector(".term")) explain(block);
}
for (const row of document.querySelectorAll(".numbers tbody tr:nth-child(-n + 12)")) explain(row.cells[0]);
addEventListener("mouseover", showMeaning);
addEventListener("focusin", showMeaning);
addEventListener("keydown", ({ key }) => key === "Escape" && (select("#meaning").hidden = true));

// Tables

function download(name, content) {
  const href = URL.createObjectURL(new Blob([content], { type: "text/plain;charset=utf-8" }));
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

for (const button of document.querySelectorAll("button[data-file]")) {
  button.onclick = () => download(button.dataset.file, button.dataset.content);
}

// A table is one stop for the Tab key, and the arrow keys move within it.
for (const body of document.querySelectorAll(".numbers tbody")) {
  body.onkeydown = (event) => {
    const row = event.target.closest("tr");
    const link = { ArrowDown: row.nextElementSibling, ArrowUp: row.previousElementSibling }[event.key]?.querySelector("a");
    if (!link) return;
    event.preventDefault();
    link.focus();
  };
}
