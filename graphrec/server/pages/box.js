// <graphrec-box> shows a list as plain links, which the page's own CSS styles. It sets no cookie.
(() => {
  const server = document.currentScript.src;
  const post = (route, body, more) =>
    fetch(new URL(`box/${route}`, server), { method: "POST", body: JSON.stringify(body), credentials: "omit", ...more });

  class Box extends HTMLElement {
    static observedAttributes = ["kind", "item", "basket", "page", "category", "n"];
    // A list counts as shown when it is fetched, so that waits until it is in view.
    #watcher = new IntersectionObserver((seen) => seen.some((each) => each.isIntersecting) && this.#load());
    #turn;

    connectedCallback() {
      this.#watcher.observe(this);
    }

    disconnectedCallback() {
      this.#watcher.disconnect();
    }

    attributeChangedCallback() {
      if (this.isConnected) this.#watcher.observe(this);
    }

    #question() {
      const read = (name) => this.getAttribute(name) || undefined;
      const items = read("basket") ? JSON.parse(read("basket")) : [read("item")].filter(Boolean);
      const page = items.length ? undefined : (read("page") ?? location.origin + location.pathname);
      return { kind: read("kind"), items, page, category: read("category"), n: read("n"), placement: read("placement") };
    }

    #entry({ id, title, url }, ticket) {
      const target = URL.parse(url ?? this.getAttribute("link")?.replaceAll("{id}", encodeURIComponent(id)) ?? "none:", location.href);
      const label = document.createElement(/^https?:$/.test(target?.protocol) ? "a" : "span");
      label.textContent = title ?? url ?? id;
      if (label.localName === "a") {
        label.href = target;
        label.onclick = label.onauxclick = ({ button }) => {
          if (ticket && button < 2) post("click", { ticket }, { keepalive: true }).catch(() => {});
        };
      } else console.warn(`graphrec-box: ${id} has no web address. Load its url, or give the box a link.`);
      const row = document.createElement("li");
      row.append(label);
      return row;
    }

    async #load() {
      this.#watcher.unobserve(this);
      const turn = (this.#turn = Symbol());
      let rows = [];
      try {
        const answer = await (await post("list", this.#question(), { signal: AbortSignal.timeout(10_000) })).json();
        if (answer.error) throw new Error(answer.error);
        if (!answer.known) console.warn("graphrec-box: its item or page is not known, so it shows what is trending.");
        rows = answer.results.map((each) => this.#entry(each, answer.ticket));
      } catch (error) {
        console.warn(`graphrec-box: ${error.message}`);
      }
      if (turn !== this.#turn) return;
      // A visitor is shown no error, and no heading over nothing.
      this.querySelector(":scope > ul")?.remove();
      if (rows.length) this.appendChild(document.createElement("ul")).append(...rows);
      this.style.visibility = rows.length ? "" : "hidden";
      this.dataset.state = rows.length ? "shown" : "empty";
    }
  }
  if (!customElements.get("graphrec-box")) customElements.define("graphrec-box", Box);
})();
