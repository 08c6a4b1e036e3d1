// One example, with its baseline on the left.
const data = embedded("explorer-data");
const bundles = new Map();

async function detailsOf(place) {
  const number = data.bundle_of_question[place];
  if (!defined(number)) return null;
  if (!bundles.has(number)) bundles.set(number, unpacked(embedded(`bundle-${number}`)));
  return (await bundles.get(number)).get(data.questions[place][0]);
}

async function unpacked(bundle) {
  if (typeof bundle !== "string") return new Map(bundle);
  const bytes = Uint8Array.from(atob(bundle), (character) => character.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Map(await new Response(stream).json());
}

// `text` between two places, with each span in it wrapped. Spans count code points, as Python does.
function wrapped(characters, from, to, spans, wrap, inside = (start, end) => [characters.slice(start, end).join("")]) {
  const pieces = [];
  let done = from;
  spans.forEach(([start, end], index) => {
    if (end < done || start > to || (start === to && end > start) || (end === done && end > start)) return;
    const [first, last] = [Math.max(start, done), Math.min(end, to)];
    pieces.push(...inside(done, first), wrap(index, inside(first, last)));
    done = last;
  });
  return [...pieces, ...inside(done, to)];
}

// Passages

function passageCard(details, side, index, edits, mostAttention) {
  if (index >= side.passages.length) return element("div");
  const [place, role] = side.passages[index];
  const [title, text] = ["title", "text"].map((field, part) => {
    const characters = Array.from(details.passages[place][part]);
    const spans = edits.filter((edit) => edit.passage === index && edit.field === field).map((edit) => edit[side.marks]);
    const mark = (_, content) => element("mark", { className: side.marks }, ...content);
    const edited = (from, to) => (from < to ? wrapped(characters, from, to, spans, mark) : []);
    const sources = field === "text" ? (side.cited?.sources ?? []).filter(([passage]) => passage === index) : [];
    const source = (_, content) => element("span", { className: "source" }, ...content);
    return wrapped(characters, 0, characters.length, sources.map(([, ...span]) => span), source, edited);
  });
  const attention = side.probe?.attention[index];
  const about = [`Passage ${index + 1}`, role && role !== "unknown" ? `, ${role}` : ""];
  if (defined(attention)) about.push(`; attention ${attention.toFixed(4)}`);
  const bar = defined(attention) ? element("div", { className: "bar" }, element("div")) : null;
  if (bar) bar.firstChild.style.width = `${(100 * attention) / (mostAttention || 1)}%`;
  const head = [element("small", {}, about.join("")), bar, element("b", {}, ...title), element("div", {}, ...text)];
  return element("div", { className: "card passage" }, ...head);
}

// A response with its citations

function responseCard(cited, chosen, onChoice) {
  const characters = Array.from(cited.response);
  const statement = (index, content) => {
    const made = element("span", { className: "statement", role: "radio" }, ...content);
    made.style.setProperty("--risk", cited.statements[index].risk ?? 0);
    made.onclick = () => choose(index);
    return made;
  };
  const spans = cited.statements.map(({ span }) => span);
  const properties = { className: "card", id: "response", role: "radiogroup", ariaLabel: "Statements" };
  const card = element("div", properties, ...wrapped(characters, 0, characters.length, spans, statement));
  const statements = [...card.querySelectorAll(".statement")];
  const best = element("div", { id: "best-sources", ariaLive: "polite" });

  function light(index) {
    chosen = index;
    statements.forEach((one, at) => Object.assign(one, { ariaChecked: at === index, tabIndex: at === index ? 0 : -1 }));
    lightSources(cited, cited.statements[index], best);
  }
  function choose(index) {
    light(index);
    statements[index].focus();
    onChoice(index + 1);
  }
  card.onkeydown = (event) => {
    const step = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 }[event.key];
    if (!step) return;
    event.preventDefault();
    choose((chosen + step + statements.length) % statements.length);
  };
  return { parts: [card, best], light: () => light(chosen) };
}

function lightSources(cited, { scores, carriers, reliance, risk, remarks, verdict, span }, place) {
  const sources = [...document.querySelectorAll("#example .source")];
  const ranked = carriers.filter((index) => scores[index] > 0).sort((a, b) => scores[b] - scores[a]);
  const most = scores[ranked[0]];
  const best = ranked.slice(0, 3).filter((index) => scores[index] >= 0.2 * most);
  sources.forEach((source, index) => {
    source.style.setProperty("--lit", ranked.includes(index) ? scores[index] / most : 0);
    source.classList.toggle("best", best.includes(index));
    source.title = `Score ${scores[index]}`;
  });
  const facts = [`The chosen statement has a reliance of ${reliance.toFixed(1)} nats`];
  if (defined(risk)) facts.push(` and a risk of ${risk.toFixed(2)}`);
  facts.push(best.length ? `. By ${cited.way}, it depends most on:` : ". It has no source.");
  const note = element("p", { className: "note" }, facts.join(""));
  explain(note);
  const item = (index) => {
    const about = element("small", {}, ` (passage ${cited.sources[index][0] + 1}, score ${scores[index]})`);
    return element("li", {}, element("q", {}, sources[index].textContent), about);
  };
  const said = remarks.filter((remark) => !(verdict && remark.endsWith(verdict.evidence))).map((remark) => element("p", { className: "remark" }, remark));
  const statement = Array.from(cited.response).slice(...span);
  place.replaceChildren(...(verdict ? verdictCards(statement, verdict) : []), ...said, note, element("ol", {}, ...best.map(item)));
}

// A statement beside the sentences that decided its verdict, with the words that differ marked.
function verdictCards(statement, { name, evidence, own_words, their_words }) {
  const card = (title, characters, spans, className) => {
    const mark = (_, content) => element("mark", { className }, ...content);
    return element("div", { className: "card" }, element("small", {}, title), ...wrapped(characters, 0, characters.length, spans, mark));
  };
  const sides = [card("The statement", statement, own_words, "after"), card("What the passages say", Array.from(evidence), their_words, "before")];
  return [element("p", { id: "verdict" }, element("b", {}, name)), element("div", { className: "sides", id: "evidence" }, ...sides)];
}

function plotWithItsButton(id) {
  const button = element("button", {}, "SVG for a paper");
  button.dataset.save = id;
  return [element("div", { id }), element("p", { className: "take" }, button)];
}

function riskiestStatement({ statements }) {
  return statements.reduce((worst, one, index) => ((one.risk ?? 0) > (statements[worst].risk ?? 0) ? index : worst), 0);
}

// What each stage wrote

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

// `row` is given for a method's last stage, which is right or wrong.
function stageCard(stage, row, reasons) {
  if (!stage) return element("div");
  const title = STAGE_TITLES.get(stage.stage) ?? stage.stage;
  const about = [title, stage.finish_reason === "length" && "cut off", row?.answer].filter(Boolean);
  const concluded = row?.answer && reasons ? element("small", {}, `Conclusion: ${row.conclusion}`) : null;
  return element("div", { className: "card stage" }, element("small", {}, about.join("; ")), stage.text, concluded);
}

function stageCards(details, method, sides) {
  const { stages, rationale } = data.methods[method] ?? { stages: [] };
  return [UNAIDED, ...stages].flatMap((stage) => {
    const written = details.stages.filter((row) => row.stage === stage.name && row.method === stage.stored_under);
    if (!stage.per_condition) return written.map((row) => [stageCard(row)]);
    const own = sides.map((side) => written.find((row) => row.condition === side.condition));
    const isLast = stage === stages.at(-1);
    return own.some(defined) ? [own.map((row, place) => stageCard(row, isLast ? sides[place].row : null, rationale))] : [];
  });
}

// The account, and the token map

const FONT = { family: "system-ui, sans-serif", size: 12 };

function accountCard({ account }) {
  if (!account) return element("div");
  const heads = account.top_heads.map(([name, term]) => `${name} (${term > 0 ? "+" : ""}${term.toFixed(2)})`);
  const note = element("small", {}, `The largest heads: ${heads.join(", ")}. Above 0 favours the true answer.`);
  explain(note);
  return element("div", { className: "card account" }, element("div", {}, account.sentence), note);
}

function drawAccounts(place, sides) {
  const traces = sides.map(({ account, condition, marks }) => {
    const parts = [{ x: -0.5, term: account.start, name: "embedding" }];
    account.ffn.forEach((term, layer) => {
      parts.push({ x: layer, term: account.recurrent?.[layer], name: `recurrent mixer of layer ${layer}` });
      parts.push({ x: layer, term: account.heads[layer], name: `heads of layer ${layer}` });
      parts.push({ x: layer + 0.5, term, name: `FFN of layer ${layer}` });
    });
    const steps = parts.filter(({ term }) => defined(term));
    let sum = 0;
    return {
      name: plotText(condition),
      x: steps.map(({ x }) => x),
      y: steps.map(({ term }) => (sum += term)),
      text: steps.map(({ name, term }) => `${name}: ${term.toFixed(2)}`),
      hovertemplate: "%{text}<br>so far %{y:.2f}",
      line: { shape: "hv", color: marks === "before" ? "#0072B2" : "#D55E00" },
    };
  });
  const xaxis = { title: { text: "Layer" }, zeroline: false };
  const yaxis = { title: { text: "True − false answer (logits)" } };
  const layout = { height: 280, margin: { t: 10, b: 45, r: 10 }, font: FONT, showlegend: true, xaxis, yaxis };
  Plotly.newPlot(place, traces, layout, { ...PLOT_CONFIG, displayModeBar: false });
}

function drawMaps(place, sides) {
  const maps = sides.map(({ condition, probe }) => ({ name: condition, pks: probe.pks, logprobs: probe.logprobs }));
  if (maps.length === 2) {
    const minus = (own, other) => own.map((value, index) => (defined(value) ? value - other[index] : null));
    const pks = maps[1].pks.map((layer, index) => minus(layer, maps[0].pks[index]));
    maps.push({ name: "change", pks, logprobs: minus(maps[1].logprobs, maps[0].logprobs) });
  }
  const tokens = sides[0].probe.tokens.map((token) => plotText(token.replace(/\n/g, "⏎").replace(/^ +$/, "␣")));
  // A row for each token, in the values and in their texts alike.
  const traces = maps.map(({ pks, logprobs }, index) => ({
    type: "heatmap",
    z: tokens.map((_, at) => pks.map((layer) => layer[at])),
    text: tokens.map((token, at) => pks.map(() => `${token} (log p ${logprobs[at].toFixed(2)})`)),
    hovertemplate: "%{text}<br>layer %{x}: %{z:.4f}<extra></extra>",
    xaxis: `x${index ? index + 1 : ""}`,
    coloraxis: index === 2 ? "coloraxis2" : "coloraxis",
  }));
  const colorbar = (text, x) => ({ title: { text, side: "right" }, thickness: 10, nticks: 5, x });
  const ticks = { tickvals: [...tokens.keys()], ticktext: tokens };
  const highest = Math.max(...sides.flatMap(({ probe }) => probe.pks.map((layer) => Math.max(...layer))));
  const above = { xref: "paper", xanchor: "center", y: 1, yref: "paper", yanchor: "bottom", showarrow: false };
  const layout = {
    height: 120 + Math.max(110, 17 * tokens.length),
    margin: { t: 30, b: 50, r: maps.length > 1 ? 190 : 90 },
    font: FONT,
    yaxis: { ...ticks, autorange: "reversed", automargin: true, title: { text: "Token" } },
    coloraxis: { colorscale: "Viridis", cmin: 0, cmax: highest, colorbar: colorbar(`PKS (${data.unit})`, 1.01) },
    coloraxis2: { colorscale: "RdBu", cmid: 0, colorbar: colorbar("change", 1.14) },
    annotations: maps.map(({ name }, index) => ({ ...above, text: plotText(name), x: (index + 0.5) / maps.length })),
  };
  maps.forEach((_, index) => {
    const domain = [index / maps.length + 0.01, (index + 1) / maps.length - 0.01];
    layout[`xaxis${index ? index + 1 : ""}`] = { domain, anchor: "y", title: { text: "Layer" } };
  });
  Plotly.newPlot(place, traces, layout, { ...PLOT_CONFIG, displayModeBar: false });
}

// The whole example

function sidesOf(details, row, siblings) {
  const contextOf = (name) => details.conditions.find(({ condition }) => condition === name);
  const own = contextOf(row.condition);
  return [contextOf(own.baseline), own].filter(defined).map((context) => {
    const isAlike = (one) => one.method === row.method && one.condition === context.condition;
    const accounts = details.accounts.filter(isAlike);
    return {
      ...context,
      row: siblings.find(isAlike),
      probe: details.probes.find((one) => isAlike(one) && one.target === row.target),
      account: accounts.find((one) => one.target === row.target) ?? accounts[0],
      cited: context === own ? details.citations.find(isAlike) : null,
      marks: context === own ? "after" : "before",
    };
  });
}

function factsOf(row, { substitute, flags }) {
  const facts = [`Example ${row.id}.`];
  if (defined(row.risk)) facts.push(`Risk ${row.risk.toFixed(2)}.`);
  if (row.verdict) facts.push(`Verdict: ${row.verdict}${row.reason ? ` (${row.reason})` : ""}.`);
  if (row.warning) facts.push(`Warning: ${row.warning}.`);
  if (Object.keys(data.methods).length > 1) facts.push(`Method: ${row.method}.`);
  if (row.answers.length) facts.push(`Accepted: ${row.answers.join("; ")}.`);
  if (substitute) facts.push(`Substitute: ${substitute}.`);
  if (flags.length) facts.push(`Flags: ${flags.join(", ")}.`);
  return element("p", { className: "note" }, facts.join(" "));
}

function turnCard({ role, text }) {
  return element("div", { className: "card stage turn" }, element("small", {}, role), text);
}

let latestRequest = 0;

// `siblings` are all the rows of its example. `statement` counts from 1, and `onChoice` is told of another.
async function drawExample(row, siblings, statement, onChoice) {
  const request = ++latestRequest;
  const details = await detailsOf(row.place);
  if (request !== latestRequest) return;
  for (const plot of document.querySelectorAll("#example .js-plotly-plot")) Plotly.purge(plot);
  const heading = element("h3", {}, row.question);
  if (!details) {
    const remedy = `This page had no room for its details. Run: interp report FOLDER --example ${row.id}`;
    return select("#example").replaceChildren(heading, element("p", {}, remedy));
  }
  const sides = sidesOf(details, row, siblings);
  const own = sides.at(-1);
  const sideBySide = (cards) => element("div", { className: "sides" }, ...cards);
  const names = () => {
    const shown = sides.length > 1 ? sideBySide(sides.map((side) => element("b", {}, side.condition))) : null;
    if (shown) explain(shown);
    return shown;
  };
  const section = (title, shown, ...content) => {
    const made = element("h4", {}, title);
    explain(made);
    return shown ? [made, ...content.filter(defined)] : [];
  };
  const mostAttention = Math.max(0, ...sides.flatMap((side) => side.probe?.attention ?? []));
  const passages = Array.from({ length: Math.max(...sides.map((side) => side.passages.length)) }, (_, index) =>
    sideBySide(sides.map((side) => passageCard(details, side, index, own.edits, mostAttention))),
  );
  const count = own.cited?.statements.length ?? 0;
  const first = statement >= 1 && statement <= count ? statement - 1 : count && riskiestStatement(own.cited);
  const response = own.cited ? responseCard(own.cited, first, onChoice) : null;
  const stages = response && !details.stages.some(({ stage }) => stage !== "answer") ? [] : stageCards(details, row.method, sides);
  const accounted = sides.filter((side) => side.account);
  const probed = sides.filter((side) => side.probe);
  select("#example").replaceChildren(
    element("button", { id: "to-the-list" }, "Back to the list (Esc)"),
    heading,
    factsOf(row, own),
    ...section("The conversation before the question", own.history.length, ...own.history.map(turnCard)),
    ...section("The response: choose a statement to see its sources", response, ...(response?.parts ?? [])),
    ...section("The response", !response && own.response, element("div", { className: "card" }, own.response)),
    ...section("What the model wrote", stages.length, names(), ...stages.map(sideBySide)),
    ...section("Passages", passages.length, names(), ...passages),
    ...section("The account of its choice", accounted.length, names(), sideBySide(sides.map(accountCard))),
    ...(accounted.length ? plotWithItsButton("example-account") : []),
    ...section("PKS by target token and layer", probed.length, ...plotWithItsButton("token-map")),
  );
  response?.light();
  if (accounted.length) drawAccounts("example-account", accounted);
  if (probed.length) drawMaps("token-map", probed);
}
