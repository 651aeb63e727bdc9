// Listings side by side. Rows that share a link are marked together, without asking Python.
// Python renders the rows, and has escaped all their text.
const STEPS = { ArrowUp: -1, ArrowDown: 1 };
const PAUSE_MS = 80;

const linksOf = (row) => row.dataset.links.split(" ").filter(Boolean);

function append(parent, className) {
  return parent.appendChild(Object.assign(document.createElement("div"), { className }));
}

class Pane {
  constructor(parent, title) {
    const frame = append(parent, "cx-pane");
    append(frame, "cx-heading").textContent = title;
    this.scroller = append(frame, "cx-scroller");
    this.body = append(this.scroller, "cx-rows");
  }

  fill(html) {
    if (html === this.html) return;
    this.html = html;
    this.body.innerHTML = html;
    this.rows = [...this.body.children];
    this.byLink = new Map();
    for (const row of this.rows.filter((each) => "links" in each.dataset)) {
      for (const link of linksOf(row)) {
        this.byLink.set(link, (this.byLink.get(link) ?? new Set()).add(row));
      }
    }
  }

  mark(className, origin) {
    for (const row of this.body.querySelectorAll(`.${className}`)) row.classList.remove(className);
    if (!origin) return [];
    const linked = linksOf(origin).flatMap((link) => [...(this.byLink.get(link) ?? [])]);
    const rows = this.body.contains(origin) ? [origin] : linked;
    for (const row of rows) row.classList.add(className);
    return rows;
  }

  // Unlike scrollIntoView, this never moves the notebook.
  reveal(rows) {
    if (!rows.length) return;
    const { scrollTop, clientHeight } = this.scroller;
    const top = Math.min(...rows.map((row) => row.offsetTop));
    const bottom = Math.max(...rows.map((row) => row.offsetTop + row.offsetHeight));
    if (top < scrollTop || Math.min(bottom, top + clientHeight) > scrollTop + clientHeight) {
      this.scroller.scrollTop = top - Math.max((clientHeight - (bottom - top)) / 2, 0);
    }
  }
}

class Listings {
  constructor(model, el) {
    this.model = model;
    this.root = append(el, `cx-listings cx-of-${model.get("titles").length}`);
    this.root.tabIndex = 0;
    this.root.style.cssText = model.get("colours");
    this.panes = model.get("titles").map((title) => new Pane(this.root, title));
  }

  fill() {
    for (const [at, html] of this.model.get("panes").entries()) this.panes[at].fill(html);
    this.showChoice();
  }

  showChoice() {
    const [pane, row] = this.model.get("value");
    const origin = this.panes[pane]?.rows?.[row];
    const chosen = origin && "links" in origin.dataset ? origin : null;
    for (const each of this.panes) each.reveal(each.mark("cx-chosen", chosen));
  }

  point(row) {
    if (row === this.pointed) return;
    this.pointed = row;
    for (const pane of this.panes) {
      const rows = pane.mark("cx-pointed", row);
      if (!pane.body.contains(row)) pane.reveal(rows);
    }
  }

  // Python draws the chosen value, so it hears only of the last of a quick run of choices.
  choose(row) {
    const pane = this.panes.findIndex((each) => each.body.contains(row));
    this.model.set("value", [pane, this.panes[pane].rows.indexOf(row)]);
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.model.save_changes(), PAUSE_MS);
  }

  step(by) {
    const [pane = 0, at = -1] = this.model.get("value");
    const { rows } = this.panes[pane];
    const ahead = by > 0 ? rows.slice(at + 1) : rows.slice(0, Math.max(at, 0)).reverse();
    const next = ahead.find((row) => "links" in row.dataset);
    this.point(null);
    if (next) this.choose(next);
  }
}

function render({ model, el }) {
  const listings = new Listings(model, el);
  const { root } = listings;
  const rowOf = (event) => event.target.closest("[data-links]");

  const onKey = (event) => {
    const isMine = event.target.closest?.(".cx-explorer")?.contains(root) && root.offsetParent;
    if (!(event.key in STEPS && isMine) || event.target.closest("input, select, [role=slider]")) {
      return;
    }
    event.preventDefault();
    event.stopPropagation();
    listings.step(STEPS[event.key]);
  };

  root.addEventListener("pointermove", (event) => listings.point(rowOf(event)));
  root.addEventListener("pointerleave", () => listings.point(null));
  root.addEventListener("click", (event) => rowOf(event) && listings.choose(rowOf(event)));
  window.addEventListener("keydown", onKey, true);
  model.on("change:panes", () => listings.fill());
  model.on("change:value", () => listings.showChoice());
  listings.fill();
  // Nothing can scroll until the view has a size.
  const sized = new ResizeObserver(() => listings.showChoice());
  sized.observe(root);
  return () => {
    sized.disconnect();
    window.removeEventListener("keydown", onKey, true);
  };
}

export default { render };
