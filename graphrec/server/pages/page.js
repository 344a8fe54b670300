// What both views share. Users' text only ever enters the page as text nodes.
const PATIENCE_MS = 15_000;

export const $ = (id) => document.getElementById(id);

export function html(tag, attributes, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node[name] = value;
    else if (value !== false) node.setAttribute(name, value);
  }
  node.append(...children.flat().filter((each) => each || each === 0));
  return node;
}

export const card = (title, ...children) => html("section", { class: "card" }, html("h3", {}, title), ...children);
export const day = (seconds) => new Date(seconds * 1000).toLocaleDateString(undefined, { dateStyle: "medium" });
export const isToken = (text) => /^[!-~]+$/.test(text);

class Refusal extends Error {}

/** The route's answer. Any failure is an Error whose message is fit to show. */
export async function ask(route, parameters = "") {
  const token = isToken(sessionStorage.token ?? "") && sessionStorage.token;
  const options = { headers: token ? { Authorization: `Bearer ${token}` } : {}, signal: AbortSignal.timeout(PATIENCE_MS) };
  const response = await fetch(`${route}?${new URLSearchParams(parameters)}`, options).catch((error) => {
    throw new Error(error.name === "TimeoutError" ? "The server is taking too long." : "The server does not answer.");
  });
  if (response.status === 401) {
    sessionStorage.removeItem("token");
    if (token) $("refused").textContent = "That is not the server's token.";
    $("login").hidden = false;
    $("token").select();
    throw new Refusal();
  }
  const answer = await response.json().catch(() => null);
  if (!response.ok || !answer) throw new Error(answer?.error ?? `The server, or a proxy before it, failed (${response.status}).`);
  $("login").hidden = true;
  return answer;
}

/** Puts what `make` gives in the place. The old content goes at once, and only the latest call may fill it. */
export async function load(place, make) {
  const turn = (place.turn = Symbol());
  place.replaceChildren(html("p", { class: "loading", role: "status" }, "Loading…"));
  const content = await make().catch((error) => {
    const retry = html("button", { onclick: () => load(place, make) }, "Try again");
    return error instanceof Refusal ? [] : [html("p", { class: "notice", role: "alert" }, error.message, " ", retry)];
  });
  if (place.turn === turn) place.replaceChildren(...content.filter(Boolean));
}
