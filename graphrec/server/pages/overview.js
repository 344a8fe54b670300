// What is loaded, how fresh it is, how the lists do, and the rules in force.
import { ask, card, day, html } from "./page.js";

const count = (number) => number.toLocaleString();
const rate = ({ shown, clicked }) => (shown ? `${((100 * clicked) / shown).toFixed(1)}% of ${count(shown)} lists` : "no lists yet");
const facts = (pairs) => html("dl", {}, pairs.filter(([, value]) => value).flatMap(([name, value]) => [html("dt", {}, name), html("dd", {}, value)]));
const note = (text) => html("p", { class: "soft" }, text);

function ago(seconds) {
  const past = Math.max(0, Date.now() / 1000 - seconds);
  const [unit, length] = [["day", 86_400], ["hour", 3600], ["minute", 60]].find(([, each]) => past >= each) ?? [];
  if (past > 30 * 86_400) return day(seconds);
  return unit ? new Intl.RelativeTimeFormat("en").format(-Math.floor(past / length), unit) : "just now";
}

const side = ([name, own]) =>
  card(
    name === "items" ? "Items" : "Pages",
    facts([
      ["Catalogue", `${count(own.entries)}, of which ${count(own.recommendable)} can be recommended`],
      [name === "items" ? "Users" : "Visitors", count(own.users)],
      ["Events", count(own.events)],
      ["Latest event", own.latest && ago(own.latest)],
      ["Build", `${own.model}, ${ago(own.built)}${own.stale ? "; data has changed since" : ""}`],
    ]),
  );

const live = ({ waiting, set_aside, problem }) =>
  card("Live events", facts([
    ["Not yet in the graph", count(waiting)],
    ["Held up by", problem],
    ["Batches set aside", set_aside && `${count(set_aside)}; the server's log says why`],
  ]));

const placement = (own) =>
  html("div", { class: "placement" },
    html("h4", {}, own.placement),
    facts([["Clicked", rate(own)], ["Control", own.control && rate(own.control)]]),
    html("p", {}, own.verdict),
  );

function clicks(placements) {
  const empty = placements ? "No list has been shown yet." : "Start the server with --box-origin to show a box and count its clicks.";
  return card("Click-through, last 30 days", placements?.length ? placements.map(placement) : note(empty));
}

function rules({ where, deny, per_category, boost }) {
  const list = facts([
    ["Only", where.join(", ")],
    ["Never", deny.slice(0, 20).join(", ") + (deny.length > 20 ? ` and ${count(deny.length - 20)} more` : "")],
    ["From one category", per_category && `at most ${per_category}`],
    ["Boosted", Object.entries(boost).map(([condition, factor]) => `${condition} × ${factor}`).join(", ")],
  ]);
  return card("Rules", list.children.length ? list : note("No rule is in force."));
}

export async function overview() {
  const status = await ask("status");
  return [
    html("h2", {}, "Overview"),
    !status.following && html("p", { class: "notice" }, "The database cannot be read, so these are the last figures."),
    html("div", { class: "cards" }, Object.entries(status.sides).map(side), status.live && live(status.live), clicks(status.placements), rules(status.rules)),
  ];
}
