// Users' text only ever enters the page as text nodes. The question lives in the URL's fragment.
const $ = (id) => document.getElementById(id);
const question = () => new URLSearchParams(location.hash.slice(1));
const go = (pairs) => (location.hash = new URLSearchParams(pairs));
const latest = {};

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node[name] = value;
    else node.setAttribute(name, value);
  }
  node.append(...children);
  return node;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) => fill(document.createElementNS($("drawing").namespaceURI, tag), attributes, children);

/** The route's answer, or null if it failed or a later request has overtaken it. */
async function ask(route, parameters) {
  const turn = (latest[route] = Symbol());
  const headers = sessionStorage.token ? { Authorization: `Bearer ${sessionStorage.token}` } : {};
  const response = await fetch(`${route}?${parameters}`, { headers }).catch(() => null);
  const answer = response ? await response.json() : { error: "The server does not answer." };
  if (latest[route] !== turn) return null;
  $("login").hidden = response?.status !== 401;
  $("message").textContent = $("login").hidden ? (answer.error ?? "") : "";
  return answer.error ? null : answer;
}

const visit = (page) => go([...question().getAll("session"), page].map((each) => ["session", each]));
const OPEN = { users: (user) => go({ user }), items: (item) => go({ item }), pages: visit };

async function search() {
  const found = await ask("search", new URLSearchParams({ q: $("search").value }));
  if (!found) return;
  const rows = Object.entries(found).filter(([, entries]) => entries.length);
  const chip = (kind, { id, title }) => html("button", { title: id, onclick: () => OPEN[kind](id) }, title || id);
  $("found").replaceChildren(
    ...rows.map(([kind, entries]) => html("div", { id: kind }, html("span", {}, kind), ...entries.map((each) => chip(kind, each)))),
  );
  if (!rows.length) $("found").append("Nothing matches.");
}

async function show() {
  const asked = question();
  const pages = asked.getAll("session");
  if (!asked.has("n")) asked.set("n", 6);
  const answer = location.hash && (await ask("paths", asked));
  document.querySelector("main").hidden = !answer;
  if (!answer) return;
  const name = (id) => answer.entries[id]?.title || id;
  const subject = asked.get("item") ?? asked.get("page");
  const person = pages.length ? "this visit" : asked.has("user") ? `user ${asked.get("user")}` : "this history";
  const without = (k) => go(pages.toSpliced(k, 1).map((each) => ["session", each]));
  $("question").replaceChildren(
    html("h2", {}, subject === null ? `${pages.length ? "Next in" : "For"} ${person}` : `Like ${name(subject)}`),
    ...pages.map((page, k) => html("button", { title: "Remove from the visit", onclick: () => without(k) }, `${name(page)} ×`)),
  );
  const open = pages.length || asked.has("page") ? visit : OPEN.items;
  $("results").replaceChildren(
    ...answer.results.map((result, k) =>
      html("li", { onpointerenter: () => focus(k), onpointerleave: () => focus(null) },
        html("button", { title: result.id, onclick: () => open(result.id), onfocus: () => focus(k) }, name(result.id)),
        html("small", {}, `${result.source} · ${result.score.toPrecision(3)}`),
        html("ul", {}, ...result.reasons.map((reason) => html("li", {}, reason))),
      ),
    ),
  );
  draw(trace(answer, name, subject === null ? person : null), pages.length || asked.has("page"));
}

function focus(chosen) {
  $("drawing").classList.toggle("focused", chosen !== null);
  for (const part of $("drawing").querySelectorAll("[data-results]")) {
    part.classList.toggle("lit", part.dataset.results.split(" ").includes(String(chosen)));
  }
  [...$("results").children].forEach((row, k) => row.classList.toggle("chosen", k === chosen));
}

/** The nodes, in columns, and the edges that the reasons pass through, each with the results that it serves. */
function trace({ results, entries }, name, person) {
  const nodes = new Map();
  const edges = new Map();
  const largest = Math.max(...results.flatMap((result) => result.terms.map((term) => term.amount)), 1e-9);
  results.forEach((result, k) => {
    const served = (map, key, fresh) => {
      if (!map.has(key)) map.set(key, { ...fresh, key, results: new Set() });
      map.get(key).results.add(k);
      return map.get(key);
    };
    const node = (column, id, label) => served(nodes, `${column} ${id}`, { column, label });
    const edge = (from, to, tone, width = 1) => {
      const line = served(edges, `${from.key}\n${to.key}`, { from, to, tone, width });
      line.width = Math.max(line.width, width);
    };
    const target = node("results", result.id, name(result.id));
    for (const { kind, amount, via } of result.terms) {
      const width = 1 + (4 * amount) / largest;
      if (via !== null) {
        const source = node("evidence", via, name(via));
        if (person) edge(node("people", "self", person), source, "people");
        edge(source, target, "entries", width);
      } else if (kind === "sessions" || kind === "popularity") {
        const others = node("people", kind, kind === "sessions" ? "similar visits" : "everyone");
        if (kind === "sessions") edge(node("people", "self", person), others, "people");
        edge(others, target, "people", width);
      }
    }
    for (const path of entries[result.id].categories.slice(0, 2)) {
      const own = node("categories", path.join("/"), path.at(-1));
      edge(target, own, "categories");
      if (path.length > 1) edge(own, node("parents", path.slice(0, -1).join("/"), path.at(-2)), "categories");
    }
  });
  return { nodes: [...nodes.values()], edges: [...edges.values()] };
}

function draw({ nodes, edges }, web) {
  const TONES = { people: "people", evidence: "entries", results: "entries", categories: "categories", parents: "categories" };
  const WIDTHS = { people: 92, evidence: 150, results: 160, categories: 92, parents: 84 };
  const TITLES = { people: web ? "Session layer" : "Users", entries: web ? "Page layer" : "Items", categories: "Category tree" };
  const columns = Object.keys(TONES).map((column) => nodes.filter((node) => node.column === column)).filter((each) => each.length);
  const height = Math.max(380, 70 + 32 * Math.max(0, ...columns.map((each) => each.length)));
  const bands = {};
  let x = 0;
  for (const column of columns) {
    const kind = column[0].column;
    const [width, margin] = [WIDTHS[kind], TONES[kind] === "entries" ? 30 : 16];
    column.forEach((node, k) => Object.assign(node, { x: x + margin, width, y: 36 + ((height - 44) * (k + 0.5)) / column.length }));
    (bands[TONES[kind]] ??= { x }).end = x += width + 2 * margin;
  }
  const serving = (part) => ({ "data-results": [...part.results].join(" ") });
  const curve = ({ from, to }) => {
    const [start, end] = [from.x + from.width, to.x];
    if (from.column === to.column) return `M${from.x + from.width / 2},${from.y}V${to.y}`;
    return `M${start},${from.y}C${(start + end) / 2},${from.y} ${(start + end) / 2},${to.y} ${end},${to.y}`;
  };
  const fitted = ({ label, width }) => (label.length * 7.5 > width ? `${label.slice(0, width / 7.5 - 1)}…` : label);
  $("drawing").setAttribute("viewBox", `${Math.min(0, (x - 760) / 2)} 0 ${Math.max(x, 760)} ${height}`);
  $("drawing").replaceChildren(
    ...Object.entries(bands).map(([tone, band]) =>
      svg("g", { class: `band ${tone}` },
        svg("rect", { x: band.x, width: band.end - band.x, height }),
        svg("text", { x: (band.x + band.end) / 2, y: 18 }, TITLES[tone]),
      ),
    ),
    ...edges.map((edge) => svg("path", { class: `edge ${edge.tone}`, d: curve(edge), "stroke-width": edge.width, ...serving(edge) })),
    ...nodes.map((node) =>
      svg("g", { class: `node ${TONES[node.column]} ${node.column === "results" ? "result" : ""}`, ...serving(node) },
        svg("title", {}, node.label),
        svg("rect", { x: node.x, y: node.y - 12, width: node.width, height: 24, rx: TONES[node.column] === "entries" ? 5 : 12 }),
        svg("text", { x: node.x + node.width / 2, y: node.y }, fitted(node)),
      ),
    ),
  );
}

$("search").oninput = search;
$("login").onsubmit = (event) => {
  event.preventDefault();
  sessionStorage.token = $("token").value.trim();
  search().then(show);
};
onhashchange = show;
search().then(show);
