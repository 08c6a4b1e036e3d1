// The list of examples. All of its state is in the address, so that Back and a copied link both work.
const ROWS_AT_ONCE = 200;
const rows = data.question_of_row.map((place, index) => {
  const [id, question, answers] = data.questions[place];
  const row = { place, id, question, answers };
  for (const key in data.values) row[key] = data.values[key][index];
  return row;
});
const columns = [{ key: "id", title: "Id" }, { key: "question", title: "Question" }, ...data.columns];
const filterKeys = ["id", ...Object.keys(data.values)];
const frame = select("#list-frame");
const search = select("#filters input");
const choices = columns
  .filter((column) => column.filter)
  .map(({ key, title }) => {
    const values = [...new Set(data.values[key].filter(defined))];
    const options = [new Option(`${title}: all`, ""), ...values.map((value) => new Option(value, value))];
    return element("select", { name: key, ariaLabel: title, autocomplete: "off", hidden: values.length < 2 }, ...options);
  });
let state = new URLSearchParams();
let matching = [];
let chosen = null;

// The address

const PLACE_KEYS = { example: "id", of: "method", in: "condition", at: "target" };

function addressOf(row) {
  const next = new URLSearchParams(state);
  next.delete("statement");
  for (const [name, key] of Object.entries(PLACE_KEYS)) defined(row[key]) ? next.set(name, row[key]) : next.delete(name);
  return next;
}

function rowInAddress() {
  const fits = (row) => Object.entries(PLACE_KEYS).every(([name, key]) => !state.has(name) || state.get(name) === row[key]);
  return state.has("example") ? rows.find(fits) : null;
}

function keepPlace() {
  const place = { top: frame.scrollTop, listed: select("#list tbody").rows.length, state: `${state}` };
  history.replaceState(place, "", `${state}` ? `#${state}` : location.href);
}

function change(name, value) {
  value ? state.set(name, value) : state.delete(name);
  history.replaceState(null, "", `#${state}`);
}

// The list

const collator = new Intl.Collator(undefined, { numeric: true });

function order() {
  const key = state.get("sort") ?? data.order;
  return { key: columns.some((column) => column.key === key) ? key : null, sign: state.get("up") ? 1 : -1 };
}

function matchingRows() {
  const words = (state.get("q") ?? "").trim().toLowerCase();
  const wanted = filterKeys.filter((key) => state.has(key)).map((key) => [key, state.get(key)]);
  const textOf = (row) => [row.id, row.question, ...row.answers, row.conclusion, row.response].join("\n").toLowerCase();
  const found = rows.filter(
    (row) => wanted.every(([key, value]) => `${row[key]}` === value) && (!words || textOf(row).includes(words)),
  );
  const { key, sign } = order();
  const compare = ({ [key]: a }, { [key]: b }) => {
    if (!defined(a) || !defined(b)) return defined(b) - defined(a);
    return sign * (typeof a === "number" ? a - b : collator.compare(a, b));
  };
  return key ? found.sort(compare) : found;
}

function heading({ key, title, digits, is_own }) {
  const { key: sorted, sign } = order();
  const onclick = () => {
    change("up", (sorted === key ? sign < 0 : !defined(digits)) ? "1" : "");
    change("sort", key);
    drawList();
    select("#list th[aria-sort] button").focus();
  };
  const button = element("button", { onclick }, title);
  if (!is_own) explain(button);
  const ariaSort = sorted !== key ? null : sign > 0 ? "ascending" : "descending";
  return element("th", { ariaSort, className: defined(digits) ? "number" : "" }, button);
}

function listRow(row) {
  const cells = columns.map(({ key, digits, is_own }) => {
    const text = !defined(row[key]) ? "" : defined(digits) ? row[key].toFixed(digits) : row[key];
    return element("td", { className: defined(digits) ? "number" : is_own ? "" : key, title: text }, text);
  });
  const line = element("tr", { tabIndex: -1, row }, ...cells);
  line.onclick = () => open(row, { isStep: true });
  line.onkeydown = (event) => {
    const next = { Enter: line, ArrowDown: line.nextSibling, ArrowUp: line.previousSibling }[event.key];
    if (!next) return;
    event.preventDefault();
    next.focus();
    open(next.row, { isStep: event.key === "Enter" || !state.has("example") });
  };
  return line;
}

// The list is one stop for the Tab key: its chosen row, or else its first.
function markChosen() {
  const lines = [...select("#list tbody").rows];
  const stop = lines.find((line) => line.row === chosen) ?? lines[0];
  for (const line of lines) {
    Object.assign(line, { ariaCurrent: line.row === chosen ? "true" : null, tabIndex: line === stop ? 0 : -1 });
  }
  return stop;
}

function drawList(listed = ROWS_AT_ONCE) {
  matching = matchingRows();
  select("#list thead").replaceChildren(element("tr", {}, ...columns.map(heading)));
  select("#list tbody").replaceChildren(...matching.slice(0, listed).map(listRow));
  const examples = new Set(matching.map((row) => row.place)).size;
  const parts = [`${matching.length} of ${rows.length} rows match`];
  if (examples !== matching.length) parts.push(`, of ${examples} example${examples > 1 ? "s" : ""}`);
  if (matching.length > listed) parts.push(`; the first ${listed} are listed`);
  select("#count").textContent = `${parts.join("")}.`;
  select("#more").hidden = matching.length <= listed;
  select("#clear").hidden = ![...filterKeys, "q"].some((key) => state.has(key));
  markChosen();
}

function show(row) {
  chosen = row;
  markChosen();
  if (!row) return select("#example").replaceChildren();
  const onChoice = (statement) => {
    state = addressOf(row);
    change("statement", statement);
  };
  return drawExample(row, rows.filter(({ place }) => place === row.place), Number(state.get("statement")), onChoice);
}

// A step is one that Back undoes. Moving on with the arrow keys is none.
function open(row, { isStep }) {
  keepPlace();
  state = addressOf(row);
  if (isStep) history.pushState(null, "", `#${state}`);
  keepPlace();
  show(row);
}

async function followAddress(event) {
  const place = history.state;
  const isSection = location.hash.length > 1 && !location.hash.includes("=");
  if (isSection && event && !place) return; // a link of the contents leaves the list as it is
  state = new URLSearchParams(isSection ? (place?.state ?? "") : location.hash.slice(1));
  search.value = state.get("q") ?? "";
  for (const choice of choices) choice.value = state.get(choice.name) ?? "";
  const named = rowInAddress();
  drawList(Math.max(ROWS_AT_ONCE, place?.listed ?? 0));
  frame.scrollTop = place?.top ?? 0;
  await show(named ?? matching[0]);
  if (state.has("example") && !named) {
    select("#example").prepend(element("p", { role: "alert" }, `This run has no example ${state.get("example")}.`));
  }
  if (place || isSection || !`${state}`) return;
  if (named) frame.scrollTop = markChosen().offsetTop - frame.clientHeight / 2;
  select(state.has("example") ? "#example" : "#section-examples").scrollIntoView();
}

function listAsCsv() {
  const cell = (value) => {
    if (typeof value !== "string") return value ?? "";
    return `"${(/^\s*[=+\-@]|^[\t\r]/.test(value) ? `'${value}` : value).replaceAll('"', '""')}"`;
  };
  const lines = [columns.map(({ title }) => title), ...matching.map((row) => columns.map(({ key }) => row[key]))];
  return lines.map((line) => `${line.map(cell).join(",")}\n`).join("");
}

select("#filters").append(...choices);
select("#filters").oninput = ({ target }) => {
  change(target === search ? "q" : target.name, target.value);
  drawList();
};
select("#more").onclick = () => drawList(select("#list tbody").rows.length + 5 * ROWS_AT_ONCE);
select("#clear").onclick = () => {
  for (const key of [...filterKeys, "q"]) change(key, "");
  followAddress();
};
select("#list-csv").onclick = () => download("examples.csv", listAsCsv());
addEventListener("popstate", followAddress);
await followAddress();
document.body.dataset.ready = "yes";
