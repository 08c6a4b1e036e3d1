// The list of examples. All of its state is in the address, so that Back and a copied link both work.
const ROWS_AT_ONCE = 200;
const LONGEST_CELL = 300; // on the screen. The search and the CSV have whole texts
const rows = data.question_of_row.map((place, index) => {
  const [id, question, answers] = data.questions[place];
  const row = { place, id, question, answers };
  for (const key in data.values) row[key] = data.values[key][index];
  return row;
});
const allColumns = [{ key: "id", title: "Id" }, { key: "question", title: "Question" }, ...data.columns];
const columns = allColumns.filter((column) => !column.is_hidden);
const ownKeys = allColumns.filter((column) => column.is_own).map(({ key }) => key);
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
const everyColumn = [new Option("Search: everywhere", ""), ...allColumns.map(({ key, title }) => new Option(`Search: ${title}`, key))];
choices.unshift(element("select", { name: "within", ariaLabel: "Where to search", autocomplete: "off" }, ...everyColumn));
let state = new URLSearchParams();
let matching = [];
let chosen = null;

// The address

const PLACE_KEYS = { example: "id", of: "method", in: "condition", at: "target" };

function addressOf(row) {
  const next = new URLSearchParams(state);
  next.delete("statement");
  next.delete("section");
  for (const [name, key] of Object.entries(PLACE_KEYS)) defined(row[key]) ? next.set(name, row[key]) : next.delete(name);
  return next;
}

function rowInAddress() {
  const fits = (row) => Object.entries(PLACE_KEYS).every(([name, key]) => !state.has(name) || state.get(name) === row[key]);
  return state.has("example") ? rows.find(fits) : null;
}

function keepPlace() {
  const place = { top: frame.scrollTop, listed: select("#list tbody").rows.length };
  history.replaceState(place, "", `${state}` ? `#${state}` : location.href);
}

function change(name, value) {
  state.delete("section");
  value ? state.set(name, value) : state.delete(name);
  history.replaceState(null, "", `#${state}`);
}

// The list

const collator = new Intl.Collator(undefined, { numeric: true });

function order() {
  const key = state.get("sort") ?? data.order;
  return { key: columns.some((column) => column.key === key) ? key : null, sign: state.get("up") ? 1 : -1 };
}

// Within one column, a search such as "> 0.8" compares numbers.
function searchTest() {
  const words = (state.get("q") ?? "").trim().toLowerCase();
  const within = state.get("within");
  const [, sign, bound] = words.match(/^([<>=])\s*(-?[\d.]+)$/) ?? [];
  if (!words) return () => true;
  if (within && sign) return (row) => defined(row[within]) && "<=>"[Math.sign(row[within] - bound) + 1] === sign;
  const keys = within ? [within] : ["id", "question", "answers", "false_answers", "conclusion", "response", ...ownKeys];
  return (row) => keys.some((key) => `${row[key] ?? ""}`.toLowerCase().includes(words));
}

function matchingRows() {
  const isFound = searchTest();
  const wanted = filterKeys.filter((key) => state.has(key)).map((key) => [key, state.get(key)]);
  const found = rows.filter((row) => wanted.every(([key, value]) => `${row[key]}` === value) && isFound(row));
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
    relist();
    select("#list th[aria-sort] button").focus();
  };
  const button = element("button", { onclick }, title);
  if (!is_own) explain(button);
  const ariaSort = sorted !== key ? null : sign > 0 ? "ascending" : "descending";
  return element("th", { ariaSort, className: defined(digits) ? "number" : "" }, button);
}

function listRow(row) {
  const cells = columns.map(({ key, digits, is_own }) => {
    const text = typeof row[key] === "number" ? row[key].toFixed(digits) : (row[key] ?? "").slice(0, LONGEST_CELL);
    return element("td", { className: defined(digits) ? "number" : is_own ? "" : key, title: text }, text);
  });
  const line = element("tr", { tabIndex: -1, row }, ...cells);
  line.onclick = () => goTo(row);
  line.onkeydown = (event) => {
    const next = { Enter: line, ArrowDown: line.nextSibling, ArrowUp: line.previousSibling }[event.key];
    if (!next) return;
    event.preventDefault();
    if (event.key === "Enter") return goTo(row);
    next.focus();
    open(next.row, { isStep: !state.has("example") });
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
  return show(row);
}

async function goTo(row) {
  await open(row, { isStep: true });
  select("#example").focus({ preventScroll: true });
  select("#example").scrollIntoView();
}

function backToTheList() {
  select("#section-examples").scrollIntoView();
  markChosen()?.focus();
}

// An address without an example opens the first of its list. So one that names none must not show another.
function relist() {
  drawList();
  const stays = state.has("example") && matching.includes(chosen);
  for (const name of stays ? [] : [...Object.keys(PLACE_KEYS), "statement"]) change(name, "");
  if (!stays && matching[0] !== chosen) show(matching[0]);
}

// A link of the contents keeps the list and the example in the address.
function goToSection(event) {
  const link = event.target.closest("a");
  if (!link) return;
  event.preventDefault();
  keepPlace();
  state.set("section", decodeURIComponent(link.hash.slice(1)));
  history.pushState(null, "", `#${state}`);
  keepPlace();
  document.getElementById(state.get("section")).scrollIntoView();
}

async function followAddress() {
  const place = history.state;
  const fragment = location.hash.slice(1);
  state = new URLSearchParams(!fragment || fragment.includes("=") ? fragment : `section=${fragment}`);
  search.value = state.get("q") ?? "";
  for (const choice of choices) choice.value = state.get(choice.name) ?? "";
  const named = rowInAddress();
  drawList(Math.max(ROWS_AT_ONCE, place?.listed ?? 0));
  frame.scrollTop = place?.top ?? 0;
  await show(named ?? matching[0]);
  if (state.has("example") && !named) {
    select("#example").prepend(element("p", { role: "alert" }, `This run has no example ${state.get("example")}.`));
  }
  if (place || !`${state}`) return;
  if (named) frame.scrollTop = markChosen().offsetTop - frame.clientHeight / 2;
  const inView = state.get("section") ?? (state.has("example") ? "example" : "section-examples");
  document.getElementById(inView)?.scrollIntoView();
}

// Text that a spreadsheet would run as a formula gets an apostrophe. A number that the log holds as text is none.
function csvCell(value) {
  if (typeof value !== "string" || /^-?\d+(\.\d+)?$/.test(value)) return value ?? "";
  return `"${(/^\s*[=+\-@]|^[\t\r]/.test(value) ? `'${value}` : value).replaceAll('"', '""')}"`;
}

async function passagesOf(row) {
  const details = await detailsOf(row.place);
  if (!details) return "This page had no room for them.";
  const { passages } = details.conditions.find(({ condition }) => condition === row.condition);
  return JSON.stringify(passages.map(([place]) => details.passages[place]).map(([title, text]) => (title ? { title, text } : text)));
}

async function listAsCsv() {
  const isLog = "response" in data.values;
  const lines = [[...allColumns.map(({ title }) => title), ...(isLog ? ["Passages"] : [])]];
  for (const row of matching) {
    lines.push([...allColumns.map(({ key }) => row[key]), ...(isLog ? [await passagesOf(row)] : [])]);
  }
  return lines.map((line) => `${line.map(csvCell).join(",")}\n`).join("");
}

select("#filters").append(...choices);
select("#filters").oninput = ({ target }) => {
  change(target === search ? "q" : target.name, target.value);
  relist();
};
select("#more").onclick = () => drawList(select("#list tbody").rows.length + 5 * ROWS_AT_ONCE);
select("#clear").onclick = () => {
  for (const key of [...filterKeys, "q", "within"]) change(key, "");
  for (const input of [search, ...choices]) input.value = "";
  relist();
};
select("#list-csv").onclick = async () => download("examples.csv", await listAsCsv());
select("#contents").onclick = goToSection;
select("#example").onclick = ({ target }) => target.id === "to-the-list" && backToTheList();
select("#example").onkeydown = ({ key }) => key === "Escape" && backToTheList();
addEventListener("popstate", followAddress);
await followAddress();
document.body.dataset.ready = "yes";
