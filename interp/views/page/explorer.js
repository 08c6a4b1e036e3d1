// Users' text reaches the page as text nodes only, and Plotly's labels through plotText.
(() => {
  "use strict";
  const data = JSON.parse(document.getElementById("explorer-data").textContent);
  const ROWS_AT_ONCE = 500;
  const select = (selector) => document.querySelector(selector);
  const defined = (value) => value !== null && value !== undefined;
  const plotText = (text) => text.replace(/[&<>$]/g, (character) => `&#${character.charCodeAt(0)};`);

  function element(tag, properties, ...children) {
    const made = Object.assign(document.createElement(tag), properties);
    made.append(...children.filter(defined));
    return made;
  }

  // The list

  const verdict = (result) => ({ 1: "right", 0: "wrong" })[result.strict_accuracy];
  const rows = data.examples.flatMap((example) =>
    example.results.map((result) => ({
      ...result,
      example,
      id: example.id,
      question: example.question,
      known: example.known,
      answer: verdict(result),
      words: [example.id, example.question, ...example.answers, result.conclusion ?? ""].join("\n").toLowerCase(),
    })),
  );
  const valuesOf = (key) => [...new Set(rows.map((row) => row[key]).filter(defined))];
  const columns = [
    { key: "id", title: "Id" },
    { key: "question", title: "Question" },
    { key: "method", title: "Method", filter: true, ifVaried: true },
    { key: "condition", title: "Condition", filter: true },
    { key: "target", title: "Target", filter: true, ifVaried: true },
    { key: "known", title: "Known", filter: true },
    { key: "answer", title: "Answer", filter: true },
    { key: "css", title: "CSS", digits: 2 },
    { key: "margin", title: "Margin", digits: 2 },
    { key: "gold_logprob", title: "log p(gold)", digits: 2 },
    { key: "substitute_logprob", title: "log p(substitute)", digits: 2 },
    { key: "pks_change", title: "ΔPKS", digits: 4 },
    ...data.measures,
  ].filter((column) => valuesOf(column.key).length > (column.ifVaried ? 1 : 0));
  const search = select("#filters input");
  const filters = columns
    .filter((column) => column.filter && valuesOf(column.key).length > 1)
    .map(({ key, title }) => {
      const options = valuesOf(key).map((value) => new Option(value, value));
      return element("select", { name: key, ariaLabel: title }, new Option(`${title}: all`, ""), ...options);
    });
  let order = columns.some((column) => column.key === "css") ? { key: "css", sign: -1 } : { key: null, sign: 1 };
  let chosen = null;

  const collator = new Intl.Collator(undefined, { numeric: true });
  function compare(one, other) {
    const [a, b] = [one[order.key], other[order.key]];
    if (!defined(a) || !defined(b)) return defined(b) - defined(a);
    return order.sign * (typeof a === "number" ? a - b : collator.compare(a, b));
  }

  function heading({ key, title, digits }) {
    const onclick = () => {
      order = { key, sign: order.key === key ? -order.sign : digits ? -1 : 1 };
      drawList();
      select("#list th[aria-sort] button").focus();
    };
    const ariaSort = order.key !== key ? null : order.sign > 0 ? "ascending" : "descending";
    return element("th", { ariaSort, className: digits ? "number" : "" }, element("button", { onclick }, title));
  }

  function listRow(row) {
    const cells = columns.map(({ key, digits }) => {
      const text = !defined(row[key]) ? "" : digits ? row[key].toFixed(digits) : row[key];
      return element("td", { className: digits ? "number" : key, title: text }, text);
    });
    const line = element("tr", { tabIndex: 0, ariaCurrent: row === chosen ? "true" : null }, ...cells);
    line.onclick = () => {
      select("#list [aria-current]")?.removeAttribute("aria-current");
      line.ariaCurrent = "true";
      drawExample((chosen = row));
    };
    line.onkeydown = (event) => {
      const next = { Enter: line, ArrowDown: line.nextSibling, ArrowUp: line.previousSibling }[event.key];
      if (!next) return;
      event.preventDefault();
      next.focus();
      next.click();
    };
    return line;
  }

  function drawList() {
    const words = search.value.trim().toLowerCase();
    const passes = (row) => filters.every(({ name, value }) => !value || row[name] === value);
    const matching = rows.filter((row) => row.words.includes(words) && passes(row)).sort(compare);
    select("#list thead").replaceChildren(element("tr", {}, ...columns.map(heading)));
    select("#list tbody").replaceChildren(...matching.slice(0, ROWS_AT_ONCE).map(listRow));
    const cut = matching.length > ROWS_AT_ONCE ? `; the first ${ROWS_AT_ONCE} are listed` : "";
    select("#count").textContent = `${matching.length} of ${rows.length} rows match${cut}.`;
  }

  // One example, with its baseline on the left

  function marked(text, spans, className) {
    const characters = Array.from(text); // spans count code points
    const pieces = [];
    let done = 0;
    for (const [start, end] of spans) {
      pieces.push(characters.slice(done, start).join(""));
      pieces.push(element("mark", { className }, characters.slice(start, end).join("")));
      done = end;
    }
    return [...pieces, characters.slice(done).join("")];
  }

  function passageCard(example, side, index, edits, mostAttention) {
    if (index >= side.passages.length) return element("div");
    const [place, role] = side.passages[index];
    const [title, text] = ["title", "text"].map((field, part) => {
      const own = edits.filter((edit) => edit.passage === index && edit.field === field);
      return marked(example.passages[place][part], own.map((edit) => edit[side.marks]), side.marks);
    });
    const attention = side.attention?.[index];
    const about = `Passage ${index + 1}, ${role}` + (defined(attention) ? `; attention ${attention.toFixed(4)}` : "");
    const bar = defined(attention) ? element("div", { className: "bar" }, element("div")) : null;
    if (bar) bar.firstChild.style.width = `${(100 * attention) / (mostAttention || 1)}%`;
    const head = [element("small", {}, about), bar, element("b", {}, ...title), element("div", {}, ...text)];
    return element("div", { className: "card passage" }, ...head);
  }

  const STAGE_TITLES = new Map([
    ["closed-book", "Answer without passages"],
    ["knowledge", "Knowledge text"],
    ["internal", "Internal standpoint"],
    ["external", "External standpoint"],
    ["rationale", "Rationale"],
    ["link", "Link"],
    ["answer", "Response"],
  ]);
  const UNAIDED = { name: "closed-book", stored_under: "closed-book", per_condition: false };

  // `side` is given for a method's last stage, which has a verdict.
  function stageCard(stage, side, reasons) {
    if (!stage) return element("div");
    const judged = side && verdict(side);
    const title = STAGE_TITLES.get(stage.stage) ?? stage.stage;
    const about = [title, stage.finish_reason === "length" && "cut off", judged].filter(Boolean);
    const concluded = judged && reasons ? element("small", {}, `Conclusion: ${side.conclusion}`) : null;
    return element("div", { className: "card stage" }, element("small", {}, about.join("; ")), stage.text, concluded);
  }

  function stageCards(example, method, sides) {
    const { stages, rationale } = data.methods[method];
    return [UNAIDED, ...stages].flatMap((stage) => {
      const written = example.stages.filter((row) => row.stage === stage.name && row.method === stage.stored_under);
      if (!stage.per_condition) return written.map((row) => [stageCard(row)]);
      const own = sides.map((side) => written.find((row) => row.condition === side.condition));
      const isLast = stage === stages.at(-1);
      return own.some(defined) ? [own.map((row, place) => stageCard(row, isLast && sides[place], rationale))] : [];
    });
  }

  function drawMaps(place, sides) {
    const maps = sides.map((side) => ({ name: side.condition, z: side.pks, logprobs: side.logprobs }));
    if (maps.length === 2) {
      const minus = (own, other) => own.map((value, index) => value - other[index]);
      const z = maps[1].z.map((layer, index) => minus(layer, maps[0].z[index]));
      maps.push({ name: "change", z, logprobs: minus(maps[1].logprobs, maps[0].logprobs) });
    }
    const tokens = sides[0].tokens.map((token) => plotText(token.replace(/\n/g, "⏎").replace(/^ +$/, "␣")));
    const traces = maps.map(({ z, logprobs }, index) => ({
      type: "heatmap",
      z,
      transpose: true,
      text: z.map(() => tokens.map((token, at) => `${token} (log p ${logprobs[at].toFixed(2)})`)),
      hovertemplate: "%{text}<br>layer %{x}: %{z:.4f}<extra></extra>",
      xaxis: `x${index ? index + 1 : ""}`,
      coloraxis: index === 2 ? "coloraxis2" : "coloraxis",
    }));
    const colorbar = (text, x) => ({ title: { text, side: "right" }, thickness: 10, x });
    const ticks = { tickvals: [...tokens.keys()], ticktext: tokens };
    const highest = Math.max(...sides.flatMap((side) => side.pks.map((layer) => Math.max(...layer))));
    const above = { xref: "paper", xanchor: "center", y: 1, yref: "paper", yanchor: "bottom", showarrow: false };
    const layout = {
      height: 120 + Math.max(110, 15 * tokens.length),
      margin: { t: 30, b: 50, r: maps.length > 1 ? 150 : 80 },
      font: { family: "system-ui, sans-serif", size: 12 },
      yaxis: { ...ticks, autorange: "reversed", automargin: true, title: { text: "Token" } },
      coloraxis: { colorscale: "Viridis", cmin: 0, cmax: highest, colorbar: colorbar(`PKS (${data.unit})`, 1.01) },
      coloraxis2: { colorscale: "RdBu", cmid: 0, colorbar: colorbar("change", 1.1) },
      annotations: maps.map(({ name }, index) => ({ ...above, text: name, x: (index + 0.5) / maps.length })),
    };
    maps.forEach((_, index) => {
      const domain = [index / maps.length + 0.01, (index + 1) / maps.length - 0.01];
      layout[`xaxis${index ? index + 1 : ""}`] = { domain, anchor: "y", title: { text: "Layer" } };
    });
    Plotly.newPlot(place, traces, layout, { displayModeBar: false, responsive: true });
  }

  function drawExample({ example, method, condition, target }) {
    const { baseline, substitute, flags, edits } = example.conditions[condition];
    const sides = [baseline, condition]
      .filter((name) => Object.hasOwn(example.conditions, name))
      .map((name) => ({
        ...example.results.find((one) => one.method === method && one.condition === name && one.target === target),
        ...example.conditions[name],
        condition: name,
        marks: name === condition ? "after" : "before",
      }));
    const sideBySide = (cards) => element("div", { className: "sides" }, ...cards);
    const names = () => sideBySide(sides.map((side) => element("b", {}, side.condition)));
    const mostAttention = Math.max(0, ...sides.flatMap((side) => side.attention ?? []));
    const passages = Array.from({ length: Math.max(...sides.map((side) => side.passages.length)) }, (_, index) =>
      sideBySide(sides.map((side) => passageCard(example, side, index, edits, mostAttention))),
    );
    const stages = stageCards(example, method, sides).map(sideBySide);
    const probed = sides.filter((side) => side.pks);
    const facts = [`${example.id}, with ${method}.`];
    if (example.answers.length) facts.push(`Accepted: ${example.answers.join("; ")}.`);
    if (substitute) facts.push(`Substitute: ${substitute}.`);
    if (flags.length) facts.push(`Flags: ${flags.join(", ")}.`);
    if (select("#token-map")) Plotly.purge("token-map");
    const section = (title, shown, ...content) => (shown.length ? [element("h4", {}, title), ...content] : []);
    select("#example").replaceChildren(
      element("h3", {}, example.question),
      element("p", { className: "note" }, facts.join(" ")),
      ...section("Passages", passages, names(), ...passages),
      ...section("What the model wrote", stages, names(), ...stages),
      ...section("PKS by target token and layer", probed, element("div", { id: "token-map" })),
    );
    if (probed.length) drawMaps("token-map", probed);
  }

  select("#filters").append(...filters);
  select("#filters").oninput = drawList;
  drawList();
  select("#list tbody tr")?.click();
})();
