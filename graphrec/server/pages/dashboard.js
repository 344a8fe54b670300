// Search, and the lists of a user, an item, a basket, a page or a visit. The question lives in the URL's fragment.
import { overview } from "./overview.js";
import { $, ask, card, day, html, isToken, load } from "./page.js";

const LENGTH = 6;
const DOUBLE_CLICK_MS = 400;
const FALLBACKS = { "fallback:popularity": "trending, for want of anything closer", "fallback:category": "by category alone" };

const question = () => new URLSearchParams(location.hash.slice(1));
const many = (name, ids) => ids.map((id) => [name, id]);
const hash = (pairs) => `#${new URLSearchParams(pairs)}`;
let moved = 0;

/** The second click of a double click would land on whatever the first has put there. */
function link(pairs, text, attributes = {}) {
  const onclick = (event) => {
    if (event.detail > 1 && event.timeStamp - moved < DOUBLE_CLICK_MS) return event.preventDefault();
    moved = event.timeStamp;
    if (event.currentTarget.hash === location.hash) show();
  };
  return html("a", { href: hash(pairs), onclick, ...attributes }, text);
}

/** Opening an entry goes on with the visit or the basket in view, if there is one. */
function opening(side, id) {
  const name = ["session", "basket"].find((each) => question().has(each));
  const earlier = name ? question().getAll(name) : [];
  if (side === "pages") return many("session", [...(name === "session" ? earlier : []), id]);
  return name === "basket" ? many("basket", [...new Set([...earlier, id])]) : [["item", id]];
}

async function found() {
  const answer = await ask("search", { q: $("search").value });
  const chip = (kind, { id, title }) => link(kind === "users" ? [["user", id]] : opening(kind, id), title || id, { class: "chip", title: id });
  const rows = Object.entries(answer).filter(([, entries]) => entries.length);
  // A user whose id merely holds the text is less likely to be meant than a title that does.
  const exact = ([, [first]]) => first.id === $("search").value.trim();
  rows.sort((a, b) => exact(b) - exact(a) || (a[0] === "users") - (b[0] === "users"));
  if (!rows.length) return [html("p", { class: "soft" }, "Nothing matches.")];
  return rows.map(([kind, entries]) => html("div", { id: kind }, html("span", {}, kind), entries.map((each) => chip(kind, each))));
}

const search = () => load($("found"), found);

/** One path for each reason: where it starts, what it passes through, and the result. */
function drawing(result, name) {
  const path = ({ via, support }, reason) => {
    const shared = reason.match(/: (both (?:are in|have) .*)$/)?.[1];
    const counted = support && reason.match(/[\d,]+ (?:people|orders|visits|times)/)?.[0];
    return html("div", { class: "path" },
      html("span", { class: via === null ? "node people" : "node" }, via === null ? "everyone" : name(via)),
      html("span", { class: shared ? "edge shared" : "edge" }, shared ?? counted ?? (/links to/.test(reason) ? "a link" : via === result.id ? "again" : "alike")),
    );
  };
  const paths = result.terms.map((term, k) => term.kind !== "filler" && (term.via !== result.id || term.support) && path(term, result.reasons[k]));
  return paths.some(Boolean) && html("figure", { "aria-label": `The paths to ${name(result.id)}` },
    html("div", {}, paths),
    html("span", { class: "node result" }, name(result.id)),
  );
}

function list(title, answer) {
  const name = (id) => answer.entries[id]?.title || id;
  const row = (result, k) => {
    const figure = drawing(result, name);
    return html("li", {},
      link(opening(answer.side, result.id), name(result.id), { title: result.id }),
      FALLBACKS[result.source] && html("small", {}, FALLBACKS[result.source]),
      html("ul", {}, result.reasons.map((reason) => html("li", {}, reason))),
      figure && html("details", { open: k === 0 && "" }, html("summary", {}, "Paths"), figure),
    );
  };
  return card(title, answer.results.length ? html("ol", {}, answer.results.map(row)) : html("p", { class: "soft" }, "Nothing."));
}

function history({ count, rows }) {
  const row = ({ id, title, did, rating, time }) =>
    html("li", {}, link([["item", id]], title || id), html("small", {}, [did, rating, time && `· ${day(time)}`].filter((each) => each !== null).join(" ")));
  const which = rows.some((each) => each.rating !== null) ? "best rated" : "latest";
  return card(count > rows.length ? `History: the ${which} of ${count.toLocaleString()}` : "History", html("ol", { id: "history" }, rows.map(row)));
}

const paths = (pairs) => ask("paths", [...pairs, ["n", LENGTH]]);
const heading = (text, ...links) => html("div", { id: "question" }, html("h2", {}, text), ...links);
const unknown = (text) => html("p", { class: "notice" }, text);
const cards = (...parts) => html("div", { class: "cards" }, ...parts);

async function ofUser(user) {
  const [fresh, again] = await Promise.all([paths([["user", user]]), paths([["user", user], ["repeats", "only"]])]);
  if (!fresh.history.count) return [unknown(`Nothing is known of a user called “${user}”.`), cards(list("What a stranger gets", fresh))];
  const buys = fresh.history.rows.some((each) => each.did === "bought");
  return [heading(`User ${user}`), cards(history(fresh.history), list("Recommended", fresh), buys && list("Buy again", again))];
}

async function ofEntry(kind, typed) {
  const alike = await paths([[kind, typed]]);
  const [id] = alike.asked;
  if (id === null) return [unknown(`There is no ${kind === "page" ? "public page" : "item"} called “${typed}”.`)];
  const [onward, title, start] = kind === "page" ? ["session", "Read next", "Start a visit here"] : ["basket", "Taken together", "Start a basket with it"];
  const { title: name, categories } = alike.entries[id];
  return [
    heading(name || id, link([[onward, id]], start, { class: "chip" })),
    categories.length > 0 && html("p", { class: "soft" }, categories.map((path) => path.join(" › ")).join(" · ")),
    cards(list("Similar", alike), list(title, await paths([[onward, id]]))),
  ];
}

async function ofSeveral(kind, typed) {
  const answer = await paths(many(kind, typed));
  const [noun, last] = [kind === "session" ? "visit" : "basket", answer.asked.findLast(Boolean)];
  const name = (k) => answer.entries[answer.asked[k]]?.title || typed[k];
  const absent = typed.filter((_, k) => answer.asked[k] === null);
  const alike = last && (await paths([[answer.side === "pages" ? "page" : "item", last]]));
  return [
    heading(
      `This ${noun}`,
      typed.map((_, k) => link(many(kind, typed.toSpliced(k, 1)), `${name(k)} ×`, { class: "chip step", "aria-label": `Remove ${name(k)}` })),
      link([], "Start again", { class: "chip" }),
    ),
    absent.length > 0 && unknown(`Not known, and so left out: ${absent.join(", ")}.`),
    cards(list(last ? (kind === "session" ? "Next" : "Taken together") : "What a stranger gets", answer), alike && list(`Similar to ${answer.entries[last].title || last}`, alike)),
  ];
}

function show() {
  const asked = question();
  const kind = ["user", "item", "page", "session", "basket"].find((each) => asked.get(each));
  $("search").value = "";
  $("found").turn = null;
  $("found").replaceChildren();
  if (!kind) return Promise.all([load($("view"), overview), search()]);
  if (kind === "user") return load($("view"), () => ofUser(asked.get(kind)));
  return load($("view"), () => (["item", "page"].includes(kind) ? ofEntry(kind, asked.get(kind)) : ofSeveral(kind, asked.getAll(kind))));
}

$("search").oninput = search;
$("finder").onsubmit = async (event) => {
  event.preventDefault();
  await search();
  $("found").querySelector("a")?.click();
};
$("login").onsubmit = (event) => {
  event.preventDefault();
  const token = $("token").value.trim();
  $("refused").textContent = isToken(token) ? "" : "A token has only plain letters, digits and signs. Look for a curly quote or a space.";
  if (!isToken(token)) return;
  sessionStorage.token = token;
  show();
};
onhashchange = () => {
  $("view").focus();
  show();
};
show();
